"""Load each day's refunds into a Delta or Iceberg table, and total them by day in another.

It needs a Connection `refunds_lake` of the type `delta` or `iceberg`, and the extra of that name:

export AIRFLOW_CONN_REFUNDS_LAKE='{"conn_type": "delta", "host": "/data/lake"}'
"""

from datetime import datetime
from pathlib import Path

from airflow.sdk import dag

import dq

LAKE = "refunds_lake"
FILE_OF_THE_DAY = dq.File(str(Path(__file__).parents[1] / "data/refunds/{{ ds }}.csv"))


@dq.transform
def totals(refunds: dq.Table):
    return "SELECT day, count(*) AS refunds, sum(amount) AS amount FROM {{ refunds }} GROUP BY day"


# A write fails if another has committed to its table in the meantime, and the retry checks against that commit.
@dag(schedule="@daily", start_date=datetime(2026, 3, 1), end_date=datetime(2026, 3, 2), default_args={"retries": 2})
def refunds_lake():
    refunds = dq.publish(
        FILE_OF_THE_DAY, dq.Table("refunds", LAKE), "refunds@v1", replace_where="day = '{{ ds }}'", on_fail="quarantine"
    )
    totals(refunds, output_table=dq.Table("refund_totals", LAKE))


refunds_lake()

"""Replace one day at a time from that day's file, so that any day can be backfilled, or corrected and cleared.

airflow backfill create --dag-id refunds --from-date 2026-03-01 --to-date 2026-03-02
"""

from datetime import datetime
from pathlib import Path

from airflow.sdk import dag

import dq

FILE_OF_THE_DAY = dq.File(str(Path(__file__).parent / "data/refunds/{{ ds }}.csv"))


# There are sample files for these two days.
@dag(schedule="@daily", start_date=datetime(2026, 3, 1), end_date=datetime(2026, 3, 2))
def refunds():
    dq.publish(FILE_OF_THE_DAY, dq.Table("refunds"), "refunds@v1", replace_where="day = '{{ ds }}'")


refunds()

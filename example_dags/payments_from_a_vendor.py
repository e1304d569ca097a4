"""Load a messy file: its good rows are published, and what cannot be read is held with its line number."""

from pathlib import Path

from airflow.sdk import dag

import dq

BATCH = str(Path(__file__).parent / "data/payments.csv")


@dag(schedule=None)
def payments_from_a_vendor():
    dq.publish(dq.File(BATCH), dq.Table("payments"), "payments@v1", on_fail="quarantine", task_id="load_payments")


payments_from_a_vendor()

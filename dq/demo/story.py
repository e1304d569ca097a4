"""What the demo does, in a process whose AIRFLOW_HOME is the demo's folder: `python -m dq.demo.story DAYS`."""

from __future__ import annotations

import logging
import os
import random
import sys
from datetime import datetime, timedelta
from pathlib import Path
from textwrap import indent
from typing import Any, TextIO

from dq.core.report import Report
from dq.core.run import clock_set_to, now
from dq.demo.batches import spoil, write_batch

BATCH = Path("dags/data/payments.csv")


class Demo(logging.Handler):
    """Runs the example DAGs, and collects the reports that their tasks log."""

    def __init__(self, screen: TextIO) -> None:
        super().__init__()
        self.screen = screen
        self.reports: list[Report] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.reports += [argument for argument in record.args or () if isinstance(argument, Report)]

    def say(self, text: str = "") -> None:
        print(text, file=self.screen, flush=True)

    def set_up(self) -> None:
        from airflow.utils.db import upgradedb

        from dq.airflow import compat
        from dq.airflow.attempt import log

        upgradedb()
        compat.allow_in_xcom()
        self.dags = compat.DagBag(dag_folder="dags").dags
        log.addHandler(self)

    def run(self, dag_id: str, moment: datetime, expected: str = "success") -> Any:
        self.reports = []
        run = self.dags[dag_id].test(logical_date=moment)
        if run.state != expected:
            self.say(f"The DAG {dag_id} ended in {run.state}, not {expected}.")
            raise SystemExit(1)
        return run

    def history(self, days: int) -> None:
        """Daily runs with growth, quiet weekends, the odd bad rows and one batch that came half empty."""
        chance = random.Random(0)
        today = now()
        for days_ago in range(days, 0, -1):
            moment = today - timedelta(days=days_ago)
            rows = (500 - days_ago) * chance.uniform(0.98, 1.02) * (0.5 if days_ago == 2 else 1)
            bad_rows, bad_emails = chance.choice([0, 0, 0, 0, 3, 8]), chance.choice([0, 0, 0, 2])
            write_batch(BATCH, moment, rows=int(rows), bad_rows=bad_rows, bad_emails=bad_emails)
            with clock_set_to(moment):
                self.run("payments", moment)
            self.say(f"   {moment:%a %d %b}  {self.reports[0].summary().splitlines()[0]}")

    def act(
        self,
        title: str,
        dag_id: str,
        *,
        bad_rows: int = 0,
        bad_country: str | None = None,
        messy: bool = False,
        expected: str = "success",
    ) -> None:
        self.say(f"\n{title}\n")
        write_batch(BATCH, now(), bad_rows=bad_rows, bad_country=bad_country)
        if messy:
            spoil(BATCH)
        run = self.run(dag_id, now(), expected)
        self.say(indent(str(self.reports[0]), "   "))
        tasks = sorted(run.get_task_instances(), key=lambda task: task.start_date or now())
        self.say(f"\n   DAG {dag_id}: " + ", ".join(f"{task.task_id} {task.state}" for task in tasks))
        self.say(f"   The table payments now has {_rows_in_payments()} rows.")


def _rows_in_payments() -> int:
    import dq

    report: Report = dq.check(None, "payments@v1", select="*.rowCount", record=False)
    return report.row_count or 0


def main(days: int) -> None:
    demo = Demo(os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding=sys.stdout.encoding, errors="replace"))
    with Path("airflow.log").open("w") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    demo.say("Setting up Airflow, with SQLite for results and DuckDB for the warehouse ...")
    demo.set_up()
    if days:
        demo.say(f"\nRunning the DAG payments for each of the last {days} days:\n")
        demo.history(days)
    demo.act("1. A good batch meets payments@v1 and is published.", "payments_producer")
    demo.act(
        "2. A bad batch is stopped, and the table stays as it was.", "payments_producer", bad_rows=7, expected="failed"
    )
    demo.act('3. The same batch with on_fail="quarantine": bad rows are held, the rest go on.', "payments", bad_rows=7)
    demo.act("4. A messy file loads, and what cannot be read is held.", "payments_from_a_vendor", messy=True)
    demo.act("5. The report says where the bad rows gather.", "payments_from_a_vendor", bad_rows=14, bad_country="NL")


if __name__ == "__main__":
    main(int(sys.argv[1]))

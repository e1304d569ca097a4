"""A small shop's warehouse and contracts, with a history made by really running their checks."""

import os
import subprocess
from dataclasses import replace
from datetime import timedelta
from unittest import mock

import dq
from dq.backends.resolve import resolve_backend
from dq.core.check_options import CheckOptions
from dq.core.run import RunContext, now
from dq.service.check import check
from dq.service.publish import publish
from dq.service.record import record
from dq.writes.from_table import from_table
from dq.writes.request import Write
from tests.support.warehouse import Warehouse

PAYMENTS = """\
id: payments
version: 2
dataset: payments
owner: payments@example.com
description: {purpose: Settled card payments}
schema:
  - name: payments
    properties:
      - {name: payment_id, logicalType: integer, required: true, unique: true}
      - {name: amount, logicalType: number, required: true}
      - {name: currency, logicalType: string}
      - {name: email, logicalType: string}
      - {name: created_at, logicalType: timestamp, required: true}
quality:
  - {rule: valueRange, property: amount, params: {mustBeGreaterThan: 0}}
  - {rule: acceptedValues, property: currency, params: {allowedValues: [EUR, USD, GBP]}}
  - {rule: pattern, property: email, severity: warning, params: {pattern: "^[^@]+@[^@]+$"}}
  - {rule: rowCount, params: {mustBeGreaterThan: 100}}
  - {type: custom, engine: soda, name: refund_ratio, implementation: "refund_ratio < 0.1"}
slaProperties:
  - {property: latency, value: 6, unit: h, element: payments.created_at}
"""
PAYMENTS_V1 = PAYMENTS.replace("version: 2", "version: 1").replace("GBP", "GBP, CHF")

PLAIN = """\
id: {id}
version: 1
dataset: {dataset}
owner: {owner}@example.com
schema:
  - name: {dataset}
    properties:
      - {{name: id, logicalType: integer, required: true, unique: true}}
quality:
  - {{rule: valueRange, property: id, severity: warning, params: {{mustBeLessThan: 1000}}}}
"""

DAYS = 24


class Shop:
    def __init__(self, folder):
        self.folder, self.contracts = folder, folder / "contracts"
        self.contracts.mkdir(parents=True)
        self.warehouse = Warehouse("duckdb", f"duckdb:///{folder}/shop.duckdb")
        self.env = {
            "DQ_CONTRACTS_DIR": str(self.contracts),
            "DQ_DUCKDB_PATH": f"{folder}/shop.duckdb",
            "DQ_RESULTS_DSN": f"sqlite:///{folder}/results.db",
        }

    def contract_file(self, id, version=1):
        return self.contracts / id / f"{id}.v{version}.yaml"

    def save_contract(self, text, id, version=1):
        (self.contracts / id).mkdir(exist_ok=True)
        self.contract_file(id, version).write_text(text, encoding="utf-8")

    def git(self, *arguments, folder=None):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *author, *arguments], cwd=folder or self.contracts, text=True)

    def use_git(self):
        """Makes the contracts folder a checkout of `remote`, and turns proposals on."""
        self.remote = self.folder / "remote.git"
        self.git("init", "--quiet", "--bare", self.remote)
        self.git("init", "--quiet")
        self.git("remote", "add", "origin", self.remote)
        self.git("commit", "--allow-empty", "-m", "Start")
        self.env["DQ_CONTRACTS_GIT"] = "true"

    def run(self, ref, *, days_ago=0, **options):
        """Checks now, and records the report as a daily DAG's of that many days ago."""
        moment = now() - timedelta(days=days_ago)
        id = ref.partition("@")[0]
        task = RunContext(f"{id}_daily", f"scheduled__{moment.isoformat()}", f"check_{id}", logical_date=moment)
        options = CheckOptions(**{"on_fail": "warn", "record": False, **options})
        with mock.patch.dict(os.environ, self.env):
            try:
                report = check(None, ref, options, task).report
            except (dq.CheckError, dq.ContractViolation) as error:
                report = error.report
            return record(replace(report, executed_at=moment), task)

    def load_payments(self, rows, *changes):
        self.warehouse.run(f"""
            CREATE OR REPLACE TABLE payments AS
            SELECT 10001 + range AS payment_id, CAST(5 + range * 7919 % 40000 / 100 AS DECIMAL(10, 2)) AS amount,
                   ['EUR', 'USD', 'GBP'][range % 3 + 1] AS currency, 'user' || range || '@example.com' AS email,
                   date_trunc('second', now() AT TIME ZONE 'UTC') - to_seconds(range) AS created_at
            FROM range({rows});
            {";".join(f"UPDATE payments SET {change}" for change in changes)}
        """)

    def payments(self, rows=600, *changes, days_ago=0, **options):
        self.load_payments(rows, *changes)
        self.save_contract(PAYMENTS_V1, "payments", 1)
        self.save_contract(PAYMENTS, "payments", 2)
        return self.run("payments@v1" if days_ago > 10 else "payments@v2", days_ago=days_ago, **options)

    def bad_payments(self, rows=600, *changes, **options):
        """Of 600 rows, 12 have a negative amount, 3 an unknown currency and 2 a bad address."""
        return self.payments(
            rows,
            "amount = -amount WHERE payment_id % 50 = 0",
            "currency = 'usd' WHERE payment_id % 200 = 7",
            "email = 'unknown' WHERE payment_id % 300 = 11",
            *changes,
            **options,
        )

    def publish_payments(self):
        """Writes the table `settled` from `payments`, holding the bad rows back."""
        options, write = CheckOptions(on_fail="quarantine"), Write(dq.Table("settled", "duckdb"))
        with mock.patch.dict(os.environ, self.env):
            publish(
                resolve_backend("duckdb"), write, from_table(dq.Table("payments")), contract="payments", options=options
            )

    def plain(self, id, owner, *, rows=100, days_ago=(), dataset=None):
        """A contract on a table of ids, which warns from 1,000 rows up. With no rows, the table is missing."""
        self.save_contract(PLAIN.format(id=id, dataset=dataset or id, owner=owner), id)
        if rows:
            self.warehouse.run(f'CREATE TABLE "{id}" AS SELECT range AS id FROM range({rows})')
        for days in days_ago:
            self.run(id, days_ago=days)

    def fill(self):
        """A contract in each state. `latest` is the failed run of payments, whose row count also halved."""
        for days in range(DAYS, 0, -1):
            slips = {17: ["email = 'unknown' WHERE payment_id = 10011"], 6: ["amount = 0 WHERE payment_id < 10004"]}
            self.payments(1200 - 3 * days + days * 37 % 23, *slips.get(days, ()), days_ago=days)
        self.latest = self.bad_payments(on_fail="quarantine")
        week = range(7, -1, -1)
        self.plain("customers", "crm", days_ago=week)
        self.plain("orders", "sales", days_ago=week)
        self.plain("sessions", "growth", rows=1003, days_ago=week)
        self.plain("inventory", "supply", days_ago=range(14, 3, -1))
        self.plain("shipments", "supply", rows=0, days_ago=[1, 0])
        self.plain("refunds", "payments")
        self.save_contract("id: coupons\nversion: 1\nquality:\n  - {rule: notNul, property: code}\n", "coupons")
        return self

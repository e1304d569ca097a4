"""Made-up payments for the example DAGs."""

from __future__ import annotations

import csv
import random
from datetime import datetime, timedelta
from pathlib import Path

_CURRENCIES = {"DE": "EUR", "FR": "EUR", "NL": "EUR", "GB": "GBP", "US": "USD"}
_FAULTS = (("amount", "-25.00"), ("currency", "EURO"), ("amount", "0.00"), ("country", ""))


def write_batch(
    path: Path,
    until: datetime,
    *,
    rows: int = 500,
    bad_rows: int = 0,
    bad_emails: int = 0,
    bad_country: str | None = None,
) -> None:
    """Write the payments of the day before `until`. Bad rows break a blocking rule; a bad email only warns.

    The bad rows are scattered, unless `bad_country` is given. Then they are all from there, with a negative amount.
    """
    chance = random.Random(until.date().toordinal())
    payments = [_payment(chance, f"P{until:%y%m%d}-{n:04}", until - timedelta(days=1 - n / rows)) for n in range(rows)]
    eligible = [each for each in payments if each["status"] != "void" and bad_country in (None, each["country"])]
    bad = chance.sample(eligible, bad_rows + bad_emails)
    faults = _FAULTS[:1] if bad_country else _FAULTS
    for n, payment in enumerate(bad):
        column, value = faults[n % len(faults)] if n < bad_rows else ("email", "unknown")
        payment[column] = value
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(payments[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(payments)


def spoil(path: Path) -> None:
    """Give a batch what a vendor's file has: a mistyped number, a day that does not exist, and a line cut short."""
    rows = [line.split(",") for line in path.read_text(encoding="utf-8").splitlines()]
    rows[17][rows[0].index("amount")] = "12..5"
    rows[112][rows[0].index("created_at")] = "2024-02-30 09:00:00"
    del rows[305][3:]
    path.write_text("".join(",".join(row) + "\n" for row in rows), encoding="utf-8")


def _payment(chance: random.Random, id: str, moment: datetime) -> dict[str, str]:
    country = chance.choice(list(_CURRENCIES))
    return {
        "payment_id": id,
        "email": f"customer{chance.randrange(1000)}@example.com",
        "amount": f"{1 + chance.lognormvariate(3.5, 1):.2f}",
        "currency": _CURRENCIES[country],
        "country": country,
        "status": chance.choices(["settled", "pending", "void"], [90, 7, 3])[0],
        "created_at": f"{moment:%Y-%m-%d %H:%M:%S}",
    }

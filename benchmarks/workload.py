"""The benchmarks' tables, their checks, and how many rows should fail each.

Every value is integer arithmetic on the row number, so the same arguments give the same data. The peers' environments
import this module, so it needs the standard library alone.
"""

from dataclasses import dataclass

DIRTY = 1 / 1000
HALF_BAD = 1 / 24
"""Each of the twelve defects is given to this share of the rows, and no row gets two."""


@dataclass(frozen=True)
class Check:
    """NULL fails only `not_null`, bounds are inclusive, and `freshness` and `row_count` count 0 or 1."""

    name: str
    kind: str
    column: str = ""
    low: int | None = None
    high: int | None = None
    """For `freshness`, the newest row's greatest age in hours."""
    values: tuple = ()
    pattern: str = ""
    not_above: str = ""
    """For `expression`: a row is bad when `column > not_above`."""

    @property
    def judges_table(self):
        return self.kind in ("freshness", "row_count")


COLUMNS = {
    "payment_id": "text",
    "customer_id": "bigint",
    "amount": "numeric(12,2)",
    "fee": "numeric(12,2)",
    "currency": "text",
    "status": "text",
    "method": "text",
    "country": "text",
    "email": "text",
    "reference": "text",
    "attempts": "integer",
    "created_at": "timestamptz",
}
ACCEPTED = {
    "currency": ("USD", "EUR", "GBP", "JPY", "CHF"),
    "status": ("settled", "pending", "failed", "refunded"),
    "method": ("card", "transfer", "wallet", "direct_debit"),
    "country": ("US", "DE", "GB", "FR", "JP", "CH", "ES", "IT", "NL", "SE"),
}
REFERENCE = Check("fk_customer_id", "foreign_key", "customer_id")
PAYMENTS = (
    *(Check(f"not_null_{column}", "not_null", column) for column in COLUMNS if column not in ("email", "reference")),
    Check("unique_payment_id", "unique", "payment_id"),
    Check("range_amount", "range", "amount", low=0, high=100_000),
    Check("range_fee", "range", "fee", low=0, high=1_000),
    Check("range_attempts", "range", "attempts", low=1, high=10),
    Check("range_customer_id", "range", "customer_id", low=1, high=1_000_000_000),
    *(Check(f"accepted_{column}", "accepted", column, values=values) for column, values in ACCEPTED.items()),
    Check("regex_email", "regex", "email", pattern="^[a-z0-9._]+@[a-z0-9.-]+[.][a-z]{2,}$"),
    Check("regex_reference", "regex", "reference", pattern="^REF-[0-9]{10}$"),
    REFERENCE,
    Check("freshness_created_at", "freshness", "created_at", high=24),
    Check("row_count", "row_count", low=1),
    Check("fee_above_amount", "expression", "fee", not_above="amount"),
)
FIVE_MORE = (
    Check("regex_payment_id", "regex", "payment_id", pattern="^pay_[0-9a-f]{12}$"),
    Check("regex_country", "regex", "country", pattern="^[A-Z]{2}$"),
    Check("regex_method", "regex", "method", pattern="^[a-z_]+$"),
    Check("regex_status", "regex", "status", pattern="^[a-z]+$"),
    Check("accepted_attempts", "accepted", "attempts", values=tuple(range(11))),
)
WIDE_COLUMNS = tuple(f"c{number:03}" for number in range(500))
WIDE = tuple(
    check
    for column in WIDE_COLUMNS
    for check in (
        Check(f"not_null_{column}", "not_null", column),
        Check(f"min_{column}", "range", column, low=1),
        Check(f"max_{column}", "range", column, high=10),
        Check(f"accepted_{column}", "accepted", column, values=tuple(range(1, 11))),
        Check(f"above_{column}", "expression", column, not_above="99"),
    )
)
SUITES = {"payments": PAYMENTS, "thirty": PAYMENTS + FIVE_MORE, "reference": (REFERENCE,), "wide": WIDE}


def _payment_id(row):
    # Multiplying by an odd number modulo 2**48 is one-to-one: ids are scattered, never equal.
    return f"printf('pay_%012x', ({row}) * 2654435761 % {2**48})"


# The column values (SQL) that make a row fail that check and no other.
DEFECTS = {
    "not_null_customer_id": {"customer_id": "NULL"},
    "not_null_amount": {"amount": "NULL"},
    "not_null_country": {"country": "NULL"},
    "unique_payment_id": {"payment_id": _payment_id("i - 1")},
    "range_amount": {"amount": "100000.01"},
    "range_attempts": {"attempts": "0"},
    "accepted_currency": {"currency": "'usd'"},
    "accepted_status": {"status": "'unknown'"},
    "regex_email": {"email": "'user' || i || '.example.com'"},
    "regex_reference": {"reference": "printf('REF-%09dX', b % 1000000000)"},
    "fk_customer_id": {"customer_id": "900000000 + i % 100000000"},
    "fee_above_amount": {"amount": "5.00", "fee": "5.01"},
}
WIDE_DEFECTS = {
    f"{kind}_{column}": {column: value}
    for column in WIDE_COLUMNS[49::100]
    for kind, value in (("not_null", "NULL"), ("accepted", "0"))
}


def _defect_rows(defects, rows, bad_rate):
    """Each defect stops a little earlier than the one before, so that a count under the wrong check is noticed."""
    if not bad_rate:
        return {}
    return {name: range(n, rows - n * rows // 200, round(1 / bad_rate)) for n, name in enumerate(defects)}


def expected_counts(suite, rows, bad_rate):
    """Failing rows by check, from the generator and not from the data. A repeated id occurs twice, and counts once."""
    bad = _defect_rows(WIDE_DEFECTS if suite == "wide" else DEFECTS, rows, bad_rate)
    if suite == "wide":
        bad |= {name.replace("accepted", "min"): hit for name, hit in bad.items()}
    return {check.name: len(bad.get(check.name, ())) for check in SUITES[suite]}


def payments_sql(rows, customers, bad_rate, newest):
    """A DuckDB query for `payments`, whose rows span the thirty days up to `newest`, in seconds since the epoch."""
    step = 30 * 86_400 * 10**6 // rows
    values = {
        "payment_id": _payment_id("i"),
        "customer_id": f"1 + a % {customers}",
        "amount": "(100 + b % 500000) * 0.01",
        "fee": "((100 + b % 500000) // 40) * 0.01",
        **{
            column: f"{list(options)}[1 + (b >> {4 * n + 4}) % {len(options)}]"
            for n, (column, options) in enumerate(ACCEPTED.items())
        },
        "email": "if(b % 53 = 0, NULL, printf('user.%d@shop%d.example.com', a % 1000003, b % 97))",
        "reference": "if(a % 59 = 0, NULL, printf('REF-%010d', b))",
        "attempts": "1 + (a >> 8) % 10",
        "created_at": f"make_timestamp({newest * 10**6} - ({rows - 1} - i) * {step})",
    }
    return _table_sql(values, COLUMNS, DEFECTS, rows, bad_rate)


def wide_sql(rows, bad_rate):
    values = {column: f"1 + (a + b // {n + 1}) % 10" for n, column in enumerate(WIDE_COLUMNS)}
    return _table_sql(values, dict.fromkeys(WIDE_COLUMNS, "integer"), WIDE_DEFECTS, rows, bad_rate)


def customers_sql(customers):
    return f"SELECT i AS customer_id, 'Customer ' || i AS name FROM range(1, {customers + 1}) t(i)"


def _table_sql(values, types, defects, rows, bad_rate):
    for name, hit in _defect_rows(defects, rows, bad_rate).items():
        for column, bad in defects[name].items():
            values[column] = f"if(i % {hit.step} = {hit.start} AND i < {hit.stop}, {bad}, {values[column]})"
    select = ", ".join(f"CAST({values[column]} AS {type}) AS {column}" for column, type in types.items())
    # a and b are two pseudo-random numbers below 2**31.
    return f"""
        WITH seeds AS (SELECT i, (i + 1) * 1103515245 % 2147483647 AS s FROM range({rows}) t(i)),
             first AS (SELECT i, (s * s + 12345) % 2147483629 AS a FROM seeds),
             mixed AS (SELECT i, a, (a * a + i) % 2147483587 AS b FROM first)
        SELECT {select} FROM mixed"""

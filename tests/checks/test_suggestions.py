"""What a profile suggests: what the catalog declares, nothing personal, and nothing that later rows break."""

import random
from datetime import timedelta

import pytest

from dq.backends.base.declarations import keys_from, standard_keys_query
from dq.backends.resolve import resolve_backend
from dq.checks.profile_names import is_own_key
from dq.checks.profile_personal import is_personal_name, is_personal_value
from dq.contracts.edit.editing import from_draft
from dq.contracts.parse.odcs_schema import violations
from dq.core.run import now
from dq.service.authoring.profile import profile, suggested_draft
from tests.support.checking import report_of

SHOP = """
CREATE SCHEMA s;
CREATE TABLE s.shelves (aisle INT, "Level" INT, label TEXT UNIQUE, PRIMARY KEY ("Level", aisle));
CREATE TABLE s.makers (code TEXT PRIMARY KEY);
CREATE TABLE s.t (sku TEXT PRIMARY KEY, maker TEXT NOT NULL REFERENCES s.makers (code), a INT, l INT, hint TEXT,
    UNIQUE (maker, a), FOREIGN KEY (l, a) REFERENCES s.shelves ("Level", aisle));
COMMENT ON TABLE s.t IS 'What we sell: "all" # of it';
COMMENT ON COLUMN s.t.sku IS 'yes';
COMMENT ON COLUMN s.t.hint IS 'Contains PII';
INSERT INTO s.shelves VALUES (1, 2, NULL), (1, 3, NULL); INSERT INTO s.makers VALUES ('m');
INSERT INTO s.t VALUES ('x', 'm', 1, 2, NULL)"""


def contract_for(warehouse, table="t"):
    return from_draft(suggested_draft(profile(table, warehouse.url)))


def blocking(contract):
    return {(check.rule_name, *check.columns) for check in contract.checks if check.severity() == "blocking"}


def problems(contract, warehouse):
    return {result.check_name: result.status for result in report_of(contract, warehouse, as_of=now()).problems}


def test_the_catalogs_keys_and_comments_are_used_and_each_is_said_once(warehouse):
    warehouse.run(SHOP)
    contract = contract_for(warehouse, "s.t")
    assert blocking(contract) == {
        *(("notNull", "sku"), ("unique", "sku"), ("notNull", "maker"), ("unique", "maker", "a")),
        *(("referentialIntegrity", "maker"), ("referentialIntegrity", "l", "a")),
    }
    assert {check.origin for check in contract.checks if check.columns == ("sku",)} == {"implied"}
    assert contract.document["description"] == {"purpose": 'What we sell: "all" # of it'}
    assert contract.document["schema"][0]["properties"][0]["description"] == "yes"
    [dataset] = contract.datasets
    assert (dataset.sensitive_columns, dataset.schema_changes.removed) == ({"hint"}, "fail")
    assert (violations(contract.document), problems(contract, warehouse)) == ([], {})
    assert blocking(contract_for(warehouse, "s.shelves")) == {
        *(("notNull", "aisle"), ("notNull", "Level"), ("unique", "Level", "aisle"), ("unique", "label"))
    }


def test_the_standard_views_give_the_same_keys_as_the_engines_own(postgres):
    postgres.run(SHOP)
    with resolve_backend(postgres.url).reading() as session:
        table = session.find_named("s.t").name
        standard = keys_from(session.query(standard_keys_query(table)).rows)
        assert (len(standard), set(standard)) == (4, set(session.declarations(table).keys))


def test_a_declared_key_that_the_rows_break_is_left_out_and_named(postgres):
    postgres.run(
        "CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE t (p INT, v INT); INSERT INTO t VALUES (1, 1), (2, 1);"
        "ALTER TABLE t ADD FOREIGN KEY (p) REFERENCES p NOT VALID; CREATE UNIQUE INDEX ON t (v) WHERE p = 1"
    )
    [note] = profile("t", postgres.url).notes
    assert note == "The foreign key constraint on p is left out, since it is broken: 2 of 2 rows."
    assert blocking(contract_for(postgres)) == set()


def orders(seed, count):
    """Three a day until today, with all that grows, repeats or goes missing only later."""
    chance, start = random.Random(seed), now().replace(tzinfo=None) - timedelta(hours=8 * count)
    for n in range(1, count + 1):
        late = n > count // 2
        at = start + timedelta(hours=8 * (n - (late and n % 9 == 0)))
        weight = "NULL" if late and n % 100 == 0 else chance.lognormvariate(0, 2)
        status = chance.choices(["new", "paid", "sent"], [1, 3, 6])[0]
        reason = chance.choice(["late", "lost"]) if late else "late" if n == 5 else "none"
        yield (
            f"({n}, {chance.randrange(50 if late else 10**9)}, '{at}', '{at:%B}', 'v1.{n // 60}', '{status}', "
            f"'{reason}', {weight}, {n * n}, {100 - n * 0.4})"
        )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_contract_from_the_first_half_passes_on_the_second_and_still_catches_faults(warehouse, seed, monkeypatch):
    rows = list(orders(seed, 400))
    warehouse.run(
        "CREATE TABLE orders (order_id INT, buyer_id INT, created_at TIMESTAMP, month TEXT, app TEXT, status TEXT, "
        f"reason TEXT, weight FLOAT, running_total INT, temp FLOAT); INSERT INTO orders VALUES {', '.join(rows[:200])}"
    )
    with monkeypatch.context() as halfway:
        halfway.setattr("dq.checks.profile_arrivals.now", lambda: now() - timedelta(hours=8 * 200))
        contract = contract_for(warehouse, "orders")
    assert problems(contract, warehouse) == {"orders.created_at.freshness": "warn"}

    warehouse.run(f"DELETE FROM orders; INSERT INTO orders VALUES {', '.join(rows[200:])}")
    assert problems(contract, warehouse) == {}

    warehouse.run(
        "UPDATE orders SET order_id = 1, buyer_id = NULL, status = '?', weight = -1, app = NULL WHERE temp > 0"
    )
    assert problems(contract, warehouse) == {
        "orders.order_id.unique": "fail",
        "orders.buyer_id.notNull": "fail",
        "orders.status.acceptedValues": "warn",
        "orders.weight.valueRange": "warn",
        "orders.app.notNull": "warn",
    }


@pytest.mark.parametrize(
    ("days_ago", "limit"),
    [
        ("i", 3),
        ("i + 2", 5),
        ("7 * i", 15),
        ("i + 400", None),
        ("i - 10", None),
        ("0", None),
        ("i + i // 29 * 9999", 3),
    ],
)
def test_freshness_follows_the_tables_pace(duck, days_ago, limit):
    duck.run(f"CREATE TABLE t AS SELECT DATE '{now().date()}' - CAST({days_ago} AS INT) AS day FROM range(30) s(i)")
    limits = [check.params["mustBeLessThan"] for check in profile("t", duck.url).checks if check.rule == "freshness"]
    assert limits == ([limit] if limit else [])


def test_personal_columns_are_marked_and_none_of_their_values_is_written(warehouse):
    warehouse.run(
        """CREATE TABLE customers AS SELECT i AS id, (ARRAY['Ada', 'Bob'])[i % 2 + 1] AS name,
            (ARRAY['Ada', 'Bob'])[i % 2 + 1] AS "firstName", 'ada' || i % 2 || '@example.com' AS a,
            '+49 30 5550' || i % 2 AS b, 4111111111111111 AS c, CASE WHEN i > 900 THEN 'ask ada@example.com' END AS d,
            CAST('{"ada@example.com": 1}' AS JSON) AS e, CAST('{"phone": "Ada"}' AS JSON) AS f,
            (ARRAY['ok', 'no', '078-05-1120'])[i % 3 + 1] AS stray, (ARRAY['ok', 'no'])[i % 2 + 1] AS email_status
        FROM generate_series(1, 1000) AS s(i)"""
    )
    found = profile("customers", warehouse.url)
    contract = from_draft(suggested_draft(found))
    assert contract.datasets[0].sensitive_columns == {"name", "firstname", *"abcdef"}
    written = (contract.text + found.model_dump_json()).lower()
    assert [value for value in ("ada", "5550", "4111", "078-05") if value in written] == []
    assert problems(contract, warehouse) == {}


def test_what_looks_personal():
    names = ["EMail", "billing_address_2", "userName", "DOB", "client_ip", "zipcode", "card_number", "home_phones"]
    assert [name for name in names if not is_personal_name(name)] == []
    assert not any(map(is_personal_name, ["ship", "product_name", "hotel", "phone_type", "description", "", "名"]))
    values = ["(212) 555-0100", "DE89 3704 0044 0532 0130 00", "192.0.2.1", "2001:db8::1", "4111 1111 1111 1111"]
    assert [value for value in values if not is_personal_value(value)] == []
    assert not any(map(is_personal_value, ["2026-01-31", "12:30:00", "1.2.3", "orders@v1.2", "4111111111111112"]))


def test_a_key_is_named_after_its_own_table():
    assert all(is_own_key(name, "order_items") for name in ("ID", "itemId", "order_item_id"))
    assert is_own_key("category_code", "dim_categories")
    assert not any(is_own_key(name, "order_items") for name in ("order_id", "key", "item_count", "paid", "_"))

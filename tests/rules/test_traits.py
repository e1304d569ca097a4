"""What rules declare about themselves, which the engine, quarantine and the diff rely on."""

import pytest

from dq.core.names import TableName
from dq.rules import registry

SHIPPED = registry.shipped_rules()


def rule(name, **params):
    return registry.build(SHIPPED[name], params, "v")


@pytest.mark.parametrize(
    ("name", "params", "level"),
    [
        ("notNull", {}, "row"),
        ("rowCount", {}, "table"),
        ("runAnomaly", {}, "run"),
        ("drift", {}, "run"),
        ("freshness", {}, "table"),
        ("query", {"query": "SELECT * FROM t", "hold": "true"}, "row"),
        ("freshness", {"mode": "row_age"}, "row"),
        ("nullValues", {"mustBeLessThan": 3}, "row"),
        ("nullValues", {"mustBeGreaterThan": 3}, "table"),
    ],
)
def test_the_level_follows_the_parameters(name, params, level):
    assert rule(name, **params).level == level


@pytest.mark.parametrize(
    ("name", "params", "reads"),
    [
        ("notNull", {}, False),
        ("anomaly", {}, True),
        ("referentialIntegrity", {"refDataset": "shop.Orders", "refColumn": "id"}, True),
        ("referentialIntegrity", {"refDataset": "customers", "refColumn": "id"}, False),
        ("expression", {"expression": "v NOT IN (SELECT id FROM ORDERS)"}, True),
        ("expression", {"expression": "EXISTS (SELECT 1 FROM a JOIN shop.orders o ON a.id = o.id)"}, True),
        ("expression", {"expression": "v NOT IN (SELECT id FROM query_table('orders'))"}, True),
        ("expression", {"expression": "v NOT IN (SELECT id FROM old_orders)"}, False),
        ("expression", {"expression": "EXTRACT(year FROM orders.placed) < 2000"}, False),
        ("expression", {"expression": "v = 'select from orders'"}, False),
        ("notNull", {"where": "day = '{{ ds }}' AND v < (SELECT max(v) FROM orders)"}, True),
        ("reconciliation", {"against": "orders"}, False),
        ("query", {"query": "SELECT * FROM orders WHERE v < 0"}, False),
    ],
)
def test_a_rule_knows_whether_a_row_depends_on_other_rows_of_its_table(name, params, reads):
    assert rule(name, **params).reads_other_rows([TableName("orders")]) is reads


def test_the_rules_that_look_for_duplicates_say_so():
    assert {name for name, kind in SHIPPED.items() if kind.compares_keys} == {"unique", "duplicateValues"}


@pytest.mark.parametrize("kind", SHIPPED.values(), ids=SHIPPED)
def test_roles_are_declared_only_for_parameters_that_exist(kind):
    assert {name for base in kind.__mro__ for name in vars(base).get("parameter_roles", ())} <= set(kind.model_fields)

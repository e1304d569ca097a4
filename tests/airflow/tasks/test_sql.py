from datetime import date
from decimal import Decimal

import pandas as pd
import pytest
from airflow.sdk import task

import dq
from dq.airflow.tasks.sql.statements import Script, run_script
from dq.core.errors import BackendError, UsageError
from tests.support.tables import table_names

AWKWARD = "it's 100% :a {{ b }} \\ ? $1; --"


def query(warehouse, template, **values):

    return run_script(Script(template, values), warehouse.url).rows


@pytest.mark.parametrize(
    ("template", "values", "rows"),
    [
        ("SELECT {{ a }}, '50%', {{ a }}", {"a": AWKWARD}, [(AWKWARD, "50%", AWKWARD)]),
        ("SELECT '%%' LIKE '%', 7 % 4 -- {{ a }}", {"a": 1}, [(True, 3)]),
        ("SELECT :a::text, ':a', 2::int /* :a */;", {"a": 1, "int": 0}, [("1", ":a", 2)]),
        ("SELECT 1 IN {{ a }}, 1 NOT IN {{ b }}, 2 = ANY({{ a }})", {"a": [1, 2], "b": []}, [(True, True, True)]),
        ("SELECT {% if a %}1{% else %}{{ b.day }}{% endif %}", {"a": 0, "b": {"day": date.min}}, [(date.min,)]),
        ("SELECT 0{% for n in a %} + {{ n }}{% endfor %}", {"a": [1, 2]}, [(3,)]),
        (
            "SELECT 1 {% if a is not none %}+ {{ a }}{% endif %}{% if b | length > 1 %}+ 1{% endif %}",
            {"a": None, "b": "xy"},
            [(2,)],
        ),
        ("SELECT {{ a | upper }}, {{ '%' ~ a ~ '%' }}, {{ b * 2 }}", {"a": "o'b", "b": 2}, [("O'B", "%o'b%", 4)]),
        ("SELECT concat({{ a | join(', ') }})", {"a": ["x'", "y"]}, [("x'y",)]),
        ("SELECT 1 {{ 'WHERE 2 = ' ~ a if a else '' }}", {"a": 2}, [(1,)]),
        ("{% set b = a.strip() %}{% with c = b %}SELECT {{ c }}{% endwith %}", {"a": " x' "}, [("x'",)]),
        ("{% macro m(f, v) %}{{ f }}({{ v }}){% endmacro %}SELECT {{ m('upper', a) }}", {"a": "x'"}, [("X'",)]),
        (
            "SELECT {% for c in a %}{{ c }} c{{ loop.index }}, {% endfor %}{% for c in ['1+1'] %}{{ c }}{% endfor %}",
            {"a": ["1+1"]},
            [("1+1", 2)],
        ),
        (
            "{% set n = namespace(v='') %}SELECT {% for c in a %}{{ n.v }}, {% set n.v = c %}{% endfor %}1",
            {"a": ["x'", "y"]},
            [("", "x'", 1)],
        ),
        ("{% set l = [] %}{% set _ = l.append(a) %}SELECT {{ l[0] }}", {"a": "x'"}, [("x'",)]),
        ("SELECT {{ {'one': '0+1'}[a] }}{% for n in range(b) %}+{{ n }}{% endfor %}", {"a": "one", "b": 3}, [(4,)]),
        ("SELECT 5-{{ a }}", {"a": -1}, [(6,)]),
        ("CREATE TABLE t AS SELECT {{ a }} AS a; SELECT a || ';' || {{ a }} FROM t", {"a": "x"}, [("x;x",)]),
    ],
)
def test_values_are_bound_and_text_is_left_alone(warehouse, template, values, rows):
    assert query(warehouse, template, **values) == rows


def test_a_block_is_not_cut_at_its_semicolons(postgres):
    query(postgres, "CREATE FUNCTION one() RETURNS int BEGIN ATOMIC SELECT 1; END")
    assert query(postgres, "DO $$ BEGIN PERFORM one(); END $$; SELECT one()") == [(1,)]


def test_several_statements_are_one_transaction(warehouse):
    warehouse.run("CREATE TABLE t AS SELECT 1 AS a")
    with pytest.raises(BackendError):
        query(warehouse, "DELETE FROM t; SELECT * FROM absent")
    assert warehouse.run("SELECT * FROM t") == [(1,)]


def test_raw_sql_can_create_a_table_in_a_new_default_schema(postgres):
    query(postgres, "CREATE TABLE {{ t }} (a int)", t=dq.Table("New"))
    assert table_names(postgres) == ["tmp_astro.New"]


@pytest.mark.parametrize(
    ("template", "cause"),
    [("SELECT '{{ a }}'", "inside quotes"), ("SELECT 'a", "never closed"), ("-- nothing", "no SQL")],
)
def test_mistakes_are_named(duck, template, cause):
    with pytest.raises(UsageError, match=cause):
        query(duck, template, a=1)


def test_a_table_of_another_backend_is_refused(duck, postgres):
    duck.run("CREATE TABLE t (a int)")
    with pytest.raises(UsageError, match="t is in postgresql"):
        query(duck, "SELECT * FROM {{ t }}", t=dq.Table("t", postgres.url))


def test_transforms(run, dwh, csv):
    dwh.run("""CREATE TABLE "Order Lines" AS SELECT 1 AS n UNION ALL SELECT 2 UNION ALL SELECT 3""")
    lines = dq.Table("Order Lines", "dwh")

    @dq.transform
    def above(table, minimum, ds=None):
        sql = "SELECT n, :label AS label, :day = '{{ ds }}' AND :same = :day FROM {{ table }} WHERE n > {{ minimum }};"
        return sql, {"day": ds, "same": "{{ ds }}", "label": AWKWARD}

    @dq.transform(conn_id="dwh", parameters={"table": lines})
    def joined(frame):
        return "SELECT name FROM {{ frame }} JOIN {{ table }} USING (n)"

    @dq.dataframe
    def names():
        return pd.DataFrame({"n": [2, 9], "name": ["two", "nine"]})

    @task
    def count(tables):
        return len({table.name for table in tables})

    def build():
        first = above(lines, 1, output_table=dq.Table("above_{{ params.suffix }}"))
        dq.transform_file(
            csv("-- a comment\nSELECT sum(n) AS n FROM {{ source }}\nWHERE n < {{ most }}", "sum.sql"),
            parameters={"source": first, "most": 3},
            op_kwargs={"output_table": dq.Table("summed")},
        )
        joined(names(), output_table=dq.Table("joined"), upstream_tasks=[first])
        dq.cleanup()
        count(above.override(task_id="each").partial(table=lines).expand(minimum=[1, 2]))

    done = run(build, params={"suffix": "one"}).succeeded()
    assert done.returned["above"] == dq.Table("above_one", "dwh", dq.Metadata(dwh.schema))
    assert sorted(dwh.run(f"SELECT * FROM {dwh.schema}.above_one")) == [(2, AWKWARD, True), (3, AWKWARD, True)]
    assert dwh.run(f"SELECT * FROM {dwh.schema}.summed, {dwh.schema}.joined") == [(2, "two")]
    assert done.returned["count"] == 2
    assert not [name for name in table_names(dwh) if "_tmp_" in name]


def test_raw_sql_and_value_lists(run, dwh, monkeypatch):
    dwh.run("CREATE TABLE t AS SELECT 1 AS n UNION ALL SELECT 2 UNION ALL SELECT 3")
    monkeypatch.setenv("AIRFLOW__ASTRO_SDK__RUN_RAW_SQL_RESPONSE_SIZE", "2")
    monkeypatch.setenv("AIRFLOW__CORE__MAX_MAP_LENGTH", "3")

    def select(table):
        return "SELECT n FROM {{ table }} ORDER BY n"

    @task
    def double(row):
        return row[0] * 2

    @task
    def digits(row):
        return repr(row)

    exact = Decimal("12345678901234567890.123456789")

    def build():
        table = dq.Table("t", "dwh")
        dq.run_raw_sql(select, task_id="none")(table)
        dq.run_raw_sql(select, task_id="list", results_format="list")(table)
        dq.run_raw_sql(select, task_id="frame", results_format="pandas_dataframe", response_size=1)(table)
        dq.run_raw_sql(select, task_id="scalar")(table, handler=lambda result: result.scalar())
        dq.run_raw_sql(select, task_id="named", handler=lambda result: result.mappings().all(), response_size=-1)(table)
        double.expand(row=dq.get_value_list("SELECT n FROM t ORDER BY n", "dwh"))
        digits.expand(row=dq.get_value_list(f"SELECT {exact}, 0.25", "dwh", task_id="decimals"))
        dq.get_value_list("SELECT a.n FROM t AS a, t AS b", "dwh")

    done = run(build)
    assert list(done.errors) == ["get_value_list__1"]
    assert "more than 3 rows" in str(done.errors["get_value_list__1"])
    assert done.returned.pop("frame").to_dict("list") == {"n": [1]}
    assert done.returned == {
        "list": [[1], [2]],
        "scalar": 1,
        "named": [{"n": 1}, {"n": 2}, {"n": 3}],
        "get_value_list": [[1], [2], [3]],
        "decimals": [[exact, Decimal("0.25")]],
        ("digits", 0): repr([exact, Decimal("0.25")]),
        **{("double", index): value for index, value in enumerate([2, 4, 6])},
    }


def test_a_name_that_needs_quotes_is_pointed_out(postgres):
    with pytest.raises(BackendError, match=r"t\.Title"):
        run_script(Script('SELECT title FROM (SELECT 1 AS "Title") t'), postgres.url)

"""On good data, the staged form leaves the table that the SQL itself would."""

from collections import Counter

from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from tests.support.operators import HOLD, execute, guarded, operator

OTHER_COLUMNS = {
    "note": "note varchar(20) DEFAULT 'none'",
    "rate": "rate numeric(4, 1)",
    "n": "n bigint DEFAULT nextval('{s}.numbers')",
    "twice": "twice int GENERATED ALWAYS AS (amount * 2){stored}",
}
VALUES = {"id": "id", "day": "day", "amount": "amount", "note": "note || '{percent}'", "rate": "amount / 7.0"}
ADDS = ["insert", "by position", "values"]
REPLACES = ["truncate", "delete all", "delete some"]
UPSERTS = ["update", "ignore", "merge"]
CREATES = ["create", "drop and create"]

batches = st.lists(st.tuples(st.integers(1, 2), st.integers(1, 99), st.sampled_from(["a", "", None])), max_size=4)


def table_rows(batch, first_id):
    cells = [
        (first_id + n, day, amount, "NULL" if note is None else f"'{note}'")
        for n, (day, amount, note) in enumerate(batch)
    ]
    rows = ", ".join("({}, DATE '2026-03-0{}', {}, CAST({} AS text))".format(*row) for row in [*cells, (0, 1, 1, "''")])
    return f"SELECT * FROM (VALUES {rows}) v (id, day, amount, note) WHERE id > 0"


def statements(form, columns, day):
    names, values = ", ".join(columns), ", ".join(f"{VALUES[name]} AS {name}" for name in columns)
    query = f"SELECT {values} FROM {{s}}.src ORDER BY id"
    insert, others = f"INSERT INTO {{s}}.t ({names}) {query}", [name for name in columns if name != "id"]
    return {
        "insert": [insert],
        "by position": ["INSERT INTO {s}.T SELECT *{rest} FROM (SELECT id, day, amount FROM {s}.src ORDER BY id) q"],
        "values": ["INSERT INTO {s}.t (amount, id, day) VALUES (1.5, 50, '2026-03-01'), (3, 51, DEFAULT)"],
        "truncate": ["TRUNCATE {s}.t", insert],
        "delete all": ['DELETE FROM {s}."t"', insert],
        "delete some": [f"DELETE FROM {{s}}.t WHERE t.day = {day} OR id {{percent}} 2 = 0", insert],
        "update": [f"{insert} ON CONFLICT (id) DO UPDATE SET {', '.join(f'{n} = excluded.{n}' for n in others)}"],
        "ignore": [f"{insert} ON CONFLICT (id) DO NOTHING"],
        "merge": [
            f"MERGE INTO {{s}}.t USING ({query}) AS new ON t.id = new.id "
            f"WHEN MATCHED THEN UPDATE SET {', '.join(f'{n} = new.{n}' for n in others)} "
            f"WHEN NOT MATCHED THEN INSERT ({names}) VALUES ({', '.join(f'new.{n}' for n in columns)})"
        ],
        "create": [f"CREATE TABLE {{s}}.t AS {query}"],
        "drop and create": ["DROP TABLE IF EXISTS {s}.t", f"CREATE TABLE {{s}}.t AS {query}"],
    }[form]


def state(dwh, schema):
    described = "column_name, data_type, numeric_scale, character_maximum_length, is_nullable, column_default IS NULL"
    where = f"table_schema = '{schema}' AND table_name = 't' ORDER BY ordinal_position"
    columns = dwh.run(f"SELECT {described} FROM information_schema.columns WHERE {where}")
    return columns, Counter(dwh.run(f"SELECT * FROM {schema}.t"))


def test_the_staged_form_equals_the_plain_sql(dwh):
    is_postgres, numbers = dwh.engine == "postgres", iter(range(1000))

    def every_form(test):
        for form in [*ADDS, *REPLACES, *UPSERTS, *CREATES]:
            rows = [(1, 5, "a"), (2, 6, None), (1, 7, "")]
            test = example(form, list(OTHER_COLUMNS), ["day", "rate", "id", "amount"], rows, rows[::-1], "bound")(test)
        return test

    @every_form
    @settings(max_examples=15, phases=[Phase.explicit, Phase.generate])
    @given(
        st.sampled_from([*ADDS, *REPLACES, *UPSERTS, *CREATES]),
        st.lists(st.sampled_from(list(OTHER_COLUMNS)), unique=True),
        st.permutations(list(VALUES)),
        batches,
        batches,
        st.sampled_from(["list", "text", "wrapped", "bound"]),
    )
    def same(form, others, order, old, new, style):
        # An upsert that numbers rows is not staged, and a generated column must be left out by name.
        unfit = "n" if form in UPSERTS else "twice" if form == "by position" else None
        others = [name for name in others if name != unfit]
        columns = [name for name in order if name in ("id", "day", "amount") or (name in others and old != new)]
        is_bound = style == "bound" and form == "delete some"
        day = ("%(day)s" if is_postgres else "$day") if is_bound else "'2026-03-01'"
        sql = statements(form, columns, day)
        if is_bound and not is_postgres:
            # DuckDB wants every statement to use every parameter.
            sql[1] = sql[1].replace("ORDER BY", "WHERE $day IS NOT NULL ORDER BY")
        sql = ["BEGIN", *sql, "COMMIT"] if style == "wrapped" else sql
        parts = {
            "percent": "%%" if is_bound and is_postgres else "%",
            "stored": " STORED" * is_postgres,
            # PostgreSQL fills the columns that are left over, and DuckDB wants them all.
            "rest": "" if is_postgres else ", NULL" * len(others),
        }
        number, results = next(numbers), {}
        for schema in (f"plain{number}", f"staged{number}"):
            definition = ", ".join(
                ["id int PRIMARY KEY, day date, amount int NOT NULL", *map(OTHER_COLUMNS.get, others)]
            )
            first_id = 3 if form in ("insert", "by position", "delete some") else 0
            setup = [
                "CREATE SCHEMA {s}; CREATE SEQUENCE {s}.numbers",
                f"CREATE TABLE {{s}}.src AS {table_rows(new, 2 + 10 * first_id)}",
            ]
            if form != "create":
                setup.append(f"CREATE TABLE {{s}}.t ({definition})")
                setup.append(
                    f"INSERT INTO {{s}}.t (id, day, amount) SELECT id, day, amount FROM ({table_rows(old, 1)}) q"
                )
            dwh.run("; ".join(setup).format(s=schema, **parts))
            texts = [text.format(s=schema, **parts) for text in sql]
            arguments = {"parameters": {"day": "2026-03-01"} if is_bound else None}
            texts = ";\n-- next; step\n".join(texts) if style == "text" else texts
            if schema.startswith("plain"):
                results[schema] = execute(operator(texts, **arguments))
            else:
                results[schema] = guarded(texts, HOLD, **arguments)
        (plain, by_sql), (staged, by_dq) = results.items()
        assert by_dq.protection == "before_publish"
        assert state(dwh, staged) == state(dwh, plain)
        # DuckDB returns a count, which for ignored rows is that of the query.
        if is_postgres or form != "ignore":
            assert by_dq.result == by_sql.result

    same()

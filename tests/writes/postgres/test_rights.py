"""Missing rights, and who can read dq's own tables."""

import re
from pathlib import Path

import pytest

import dq
from dq.backends.base.session import Session
from dq.core.errors import MissingRight
from tests.support.checking import contract_of, report_of
from tests.support.pipeline import POSITIVE, RULES, bag, hold, write

ROWS = [(1, 1), (2, -2)]
RELEASED_TABLE = Path(__file__).parents[2] / "quarantine/fixtures/0.1.0.postgres.sql"


def granted_until_it_works(postgres, role, work):
    """Runs each statement that an error asks for, and returns them."""
    statements = []
    while True:
        try:
            work()
            return [re.sub(rf'"| TO "?{role.name}"?;', "", statement) for statement in statements]
        except dq.DqError as error:
            statement = re.search(r"run: (.*?;)", str(error))[1]
        assert statement not in statements
        statements.append(statement)
        postgres.run(statement)


def readable(postgres, role):
    found = postgres.run(
        "SELECT relname FROM pg_class WHERE relnamespace = 's'::regnamespace AND relkind = 'r' "
        f"AND has_any_column_privilege('{role.name}', oid, 'SELECT')"
    )
    return {re.sub(r"(refused|stage)_.*", r"\1", name) for (name,) in found}


def test_each_missing_right_comes_with_its_grant(postgres, new_role):
    role = new_role(rights=None)
    postgres.run("CREATE TABLE s.t (id SERIAL, amount INT); CREATE TABLE s.source AS SELECT 1 AS id, 5 AS amount")
    hold(postgres, ROWS, POSITIVE, mode="append", run="first")

    def work():
        hold(role, "SELECT amount FROM s.source UNION SELECT -1", POSITIVE, mode="append", run="r")
        write(role, "TABLE s.source", mode="merge", how=(["id"], "update"))
        write(role, "TABLE s.source", replace_where="id = 1")

    assert set(granted_until_it_works(postgres, role, work)) == {
        "GRANT USAGE ON SCHEMA s",
        "GRANT USAGE, CREATE ON SCHEMA s",
        "GRANT SELECT ON s.source",
        "GRANT USAGE ON SEQUENCE s.t_id_seq",
        *(f"GRANT {privilege} ON s.t" for privilege in ("SELECT", "INSERT", "UPDATE", "DELETE")),
        *(f"GRANT SELECT, INSERT, UPDATE, DELETE ON s.{name}" for name in ("_dq_writes_t", "t__quarantine")),
    }
    assert granted_until_it_works(postgres, role, lambda: write(role, "SELECT 1 AS other")) == ["ALTER TABLE s.t OWNER"]


def test_a_new_schema_and_a_check_name_their_grants(postgres, new_role):
    role = new_role()
    postgres.run("CREATE TABLE s.t (amount INT)")
    [result] = report_of(contract_of(POSITIVE), role, "s.t").results
    assert f'GRANT SELECT ON "s"."t" TO "{role.name}";' in result.observed_value
    postgres.run("DROP SCHEMA s CASCADE")
    database = postgres.url.rpartition("/")[2]
    assert granted_until_it_works(postgres, role, lambda: write(role, ROWS)) == [f"GRANT CREATE ON DATABASE {database}"]


@pytest.mark.parametrize(
    "limit",
    [
        "GRANT SELECT (id) ON s.t TO {0}",
        "GRANT SELECT ON s.t TO {0}; ALTER TABLE s.t ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY own ON s.t USING (id = 0); CREATE POLICY everything ON s.t TO {1} USING (true)",
    ],
    ids=["a column", "some rows"],
)
def test_held_rows_are_never_open_to_a_reader_of_part_of_the_table(postgres, new_role, monkeypatch, limit):
    limited, full = new_role("USAGE"), new_role("USAGE")
    postgres.run(
        f"CREATE TABLE s.t (id INT, amount INT); GRANT SELECT ON s.t TO {full.name};"
        f"{limit.format(limited.name, full.name)}; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;"
        f"ALTER DEFAULT PRIVILEGES IN SCHEMA s GRANT SELECT ON TABLES TO {limited.name}, {full.name}"
    )
    query, exposed = Session.query, set()

    def watched(session, statement, *others, **named):
        rows = query(session, statement, *others, **named)
        if isinstance(statement, str) and statement.startswith(("CREATE", "INSERT", "COMMIT")):
            names = readable(postgres, limited) - {"t"}
            exposed.update(name for name in names if name == "_dq_stage" or postgres.run(f"TABLE s.{name}"))
        return rows

    monkeypatch.setattr(Session, "query", watched)
    hold(postgres, ROWS, *RULES, mode="append", run="r")
    with pytest.raises(dq.ContractViolation):
        write(postgres, ROWS, *RULES)

    assert (exposed, readable(postgres, limited)) == (set(), {"t"})
    assert readable(postgres, full) == {"t", "t__quarantine", "t__refused", "_dq_writes_t"}


def test_a_new_target_gets_the_default_privileges_and_keeps_its_key(postgres, new_role):
    import pandas as pd
    from sqlalchemy import Column, Integer

    from dq.backends.resolve import resolve_backend
    from dq.service.publish import publish
    from dq.writes.load import from_frame
    from dq.writes.request import Write

    reader = new_role("USAGE")
    postgres.run(f"ALTER DEFAULT PRIVILEGES IN SCHEMA s GRANT SELECT ON TABLES TO {reader.name}")
    hold(postgres, ROWS, *RULES)
    keyed = dq.Table("keyed", metadata=dq.Metadata("s"), columns=[Column("id", Integer, primary_key=True)])
    publish(resolve_backend(postgres.url), Write(keyed), from_frame(pd.DataFrame({"id": [1]}), keyed))

    assert (bag(reader), bag(reader, "t__quarantine"), bag(reader, "keyed", "id")) == (
        {(1, 1): 1},
        {(2, -2): 1},
        {(1,): 1},
    )
    assert postgres.run("SELECT indexname FROM pg_indexes WHERE tablename = 'keyed'") == [("keyed_pkey",)]


def test_a_quarantine_table_of_the_last_release_is_closed_by_the_next_publish(postgres, new_role):
    reader, writer = new_role("USAGE"), new_role()
    postgres.run(
        f"CREATE TABLE s.t (id INT, amount INT); {RELEASED_TABLE.read_text()};"
        f"GRANT SELECT (amount) ON s.t__quarantine TO {reader.name}; GRANT ALL ON s.t, s.t__quarantine TO {writer.name}"
    )
    with pytest.raises(MissingRight, match=f'REVOKE ALL ON "s"."t__quarantine" FROM {reader.name}'):
        hold(writer, ROWS, *RULES)
    write(postgres, [(1, 1)], *RULES)
    assert readable(postgres, reader) == set()
    assert hold(writer, ROWS, *RULES).report.rows_held == 1

"""Triggers, rules, row security, cascades and inheritance."""

from collections import Counter
from contextlib import suppress

import pytest

import dq
from dq.backends.resolve import resolve_backend
from dq.core.errors import UsageError
from tests.support.checking import contract_of, report_of
from tests.support.pipeline import POSITIVE, RULES, UNIQUE, bag, hold, tables, write

TABLE = "CREATE SCHEMA IF NOT EXISTS s; CREATE TABLE s.t (id INT, amount INT); INSERT INTO s.t VALUES (1, 1), (9, 9);"
OLD, NEW = Counter([(1, 1), (9, 9)]), [(2, 2), (3, 3)]
MODES = {
    "replace": {},
    "slice": {"replace_where": "id < 5"},
    "append": {"mode": "append"},
    "merge": {"mode": "merge", "how": (["id"], "update")},
}
every_mode = pytest.mark.parametrize("how", MODES.values(), ids=MODES)


def trigger(body, when="BEFORE INSERT", on="s.t", deferred=False):
    kind, timing = ("CONSTRAINT TRIGGER", "INITIALLY DEFERRED") if deferred else ("TRIGGER", "")
    return (
        f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {body}; RETURN coalesce(new, old); END$$;"
        f"CREATE {kind} f {when} ON {on} {timing} FOR EACH ROW EXECUTE FUNCTION f();"
    )


@every_mode
@pytest.mark.parametrize(
    ("loses_a_row", "message"),
    [
        (trigger("IF new.id = 2 THEN RETURN NULL; END IF"), "affected 1 rows, and should have affected 2"),
        ("CREATE RULE r AS ON INSERT TO s.t WHERE new.id = 2 DO INSTEAD NOTHING", "affected 1 rows"),
        (trigger("DELETE FROM s.t WHERE id = 2", "AFTER INSERT", deferred=True), "row count would change by"),
    ],
    ids=["before", "rule", "deferred"],
)
def test_a_lost_row_rolls_the_write_back(postgres, how, loses_a_row, message):
    postgres.run(TABLE + loses_a_row)
    with pytest.raises(UsageError, match=message):
        write(postgres, NEW, **how)
    assert (bag(postgres), tables(postgres)) == (OLD, ["t"])


def test_a_skipped_delete_or_update_rolls_the_write_back(postgres):
    postgres.run(TABLE + trigger("RETURN NULL", "BEFORE DELETE OR UPDATE"))
    for mode, verb in {"replace": "DELETE", "slice": "DELETE", "merge": "UPDATE"}.items():
        with pytest.raises(UsageError, match=f"The {verb} on s.t affected 0 rows"):
            write(postgres, [(1, 5)], **MODES[mode])
    write(postgres, [(2, 2), (3, -3)], mode="append", run="r")
    with pytest.raises(UsageError, match=r"The DELETE on s\.t affected 0 rows"):
        hold(postgres, [(2, 2), (3, -3)], POSITIVE, mode="append", run="r")
    assert bag(postgres) == OLD + Counter([(2, 2), (3, -3)])


def test_partitioning_by_a_trigger_is_refused(postgres):
    routing = trigger("INSERT INTO s.part VALUES (new.*); RETURN NULL")
    postgres.run(f"{TABLE} CREATE TABLE s.part () INHERITS (s.t); {routing}")
    with pytest.raises(UsageError, match="use declarative partitioning"):
        write(postgres, NEW, mode="append")
    assert bag(postgres) == OLD


def test_a_held_row_that_is_not_stored_rolls_the_write_back(postgres):
    hold(postgres, [(1, 1), (2, -2)], POSITIVE)
    postgres.run(trigger("RETURN NULL", on="s.t__quarantine"))
    with pytest.raises(UsageError, match=r"INSERT on s\.t__quarantine affected 0 rows"):
        hold(postgres, [(3, 3), (4, -4)], POSITIVE)
    assert bag(postgres) == {(1, 1): 1}


@every_mode
@pytest.mark.parametrize(
    "spoils_a_row",
    [
        trigger("IF new.id = 2 THEN new.amount = -1; END IF"),
        trigger(
            "BEGIN UPDATE s.t SET amount = -1 WHERE id = 2; EXCEPTION WHEN OTHERS THEN END",
            "AFTER INSERT",
            deferred=True,
        ),
    ],
    ids=["before", "deferred, in a savepoint"],
)
def test_a_row_that_a_trigger_makes_bad_is_not_published(postgres, how, spoils_a_row):
    postgres.run(TABLE + spoils_a_row)
    with pytest.raises(dq.ContractViolation, match=r"Triggers of s\.t changed the rows") as refusal:
        hold(postgres, [*NEW, (4, -4)], *RULES, **how)
    [problem] = refusal.value.report.problems
    assert problem.sample == [{"id": 2, "amount": -1}]
    assert (bag(postgres), bag(postgres, "t__quarantine")) == (OLD, Counter())


def test_a_trigger_on_a_partition_cannot_double_a_key_unseen(postgres):
    postgres.run(
        "CREATE SCHEMA s; CREATE TABLE s.t (id INT, amount INT) PARTITION BY LIST (amount);"
        "CREATE TABLE s.rest PARTITION OF s.t DEFAULT; INSERT INTO s.t VALUES (1, 1);"
        + trigger("new.id = abs(new.id)", on="s.rest")
    )
    with pytest.raises(dq.ContractViolation, match=r"broke t\.id\.unique"):
        write(postgres, [(-1, 2)], UNIQUE, mode="append")
    report = write(postgres, [(-1, 2)], UNIQUE, mode="append", on_fail="warn").report
    assert (report.status, report.published, bag(postgres)) == ("fail", True, {(1, 1): 1, (1, 2): 1})


def test_a_trigger_cannot_move_a_row_out_of_its_slice(postgres):
    postgres.run(TABLE + trigger("new.id = new.id + 2"))
    with pytest.raises(UsageError, match="only 1 of 2 rows would be found in the slice"):
        write(postgres, NEW, **MODES["slice"])


@every_mode
def test_a_harmless_trigger_publishes_beside_old_bad_rows(postgres, how):
    postgres.run(TABLE + "UPDATE s.t SET amount = -9 WHERE id = 9;" + trigger("new.amount = new.amount * 10"))
    for _ in range(2):
        report = hold(postgres, [*NEW, (4, -4)], *RULES, run="r", **how).report
        assert (report.published, report.rows_held) == (True, 1)
        assert bag(postgres, columns="id", where="id BETWEEN 2 AND 4") == {(2,): 1, (3,): 1}


def test_a_release_is_verified_too(postgres, recorded, release):
    recorded(postgres, [(1, 1), (2, -2)])
    postgres.run("UPDATE s.t__quarantine SET amount = 2;" + trigger("new.amount = 0"))
    assert release() == 0
    postgres.run("DROP FUNCTION f CASCADE;" + trigger("RETURN NULL"))
    assert release() == 0
    assert (bag(postgres), bag(postgres, "t__quarantine", "dq_state")) == ({(1, 1): 1}, {("open",): 1})


def test_triggers_and_defaults_run_in_the_connections_own_zone(postgres, recorded, release):
    zone = "current_setting('TimeZone')"
    postgres.run(f"ALTER DATABASE {postgres.url.rpartition('/')[2]} SET TimeZone = 'Asia/Tokyo'")
    postgres.run(
        f"CREATE SCHEMA s; CREATE TABLE s.t (id INT, amount INT, at TIMESTAMPTZ, zone TEXT DEFAULT {zone});"
        "CREATE TABLE s.seen (event TEXT, zone TEXT);"
        + trigger(f"INSERT INTO s.seen VALUES (tg_op, {zone})", "AFTER INSERT OR DELETE", deferred=True)
        + "CREATE TRIGGER g AFTER DELETE ON s.t FOR EACH ROW EXECUTE FUNCTION f()"
    )
    rows = "SELECT {} AS id, -1 AS amount, TIMESTAMPTZ '2020-01-01 00:00' AS at".format
    write(postgres, rows(1), mode="append", run="r")
    recorded(postgres, rows(1), mode="append")
    recorded(postgres, rows(2), mode="append", run="next")
    postgres.run("UPDATE s.t__quarantine SET amount = 1")
    assert release() == 2
    assert bag(postgres, "seen", "*") == {("INSERT", "Asia/Tokyo"): 3, ("DELETE", "Asia/Tokyo"): 2}
    assert bag(postgres, columns="zone") == {("Asia/Tokyo",): 2}


def test_a_session_goes_back_to_utc_even_after_an_error(warehouse):
    with resolve_backend(warehouse.url).writing() as session:

        def zone():
            return session.query("SELECT current_setting('TimeZone')").rows[0][0]

        session.execute("SET TimeZone = 'Asia/Tokyo'")
        session.use_utc()
        with suppress(ZeroDivisionError), session.transaction(), session.in_own_zone():
            seen = zone()
            raise ZeroDivisionError
        assert (seen, zone(), session.own_zone_is_utc()) == ("Asia/Tokyo", "UTC", False)


@pytest.fixture
def tenant(postgres, new_role):
    """A role from which a policy hides the row with id 1."""
    role = new_role()
    postgres.run(
        f"{TABLE} GRANT ALL ON s.t TO {role.name}; ALTER TABLE s.t ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY own ON s.t USING (id > 1) WITH CHECK (true)"
    )
    return role


def test_a_write_that_needs_to_see_every_row_is_refused_under_row_security(postgres, tenant):
    for mode in ("replace", "slice", "merge"):
        with pytest.raises(UsageError, match="Row security may hide rows"):
            write(tenant, [(1, 5)], **MODES[mode])
    with pytest.raises(UsageError, match=r"t\.id\.unique cannot be checked"):
        write(tenant, [(1, 5)], UNIQUE, mode="append")
    assert bag(postgres) == OLD


def test_an_append_of_hidden_rows_is_never_doubled(postgres, tenant):
    write(tenant, [(0, 5)], POSITIVE, mode="append", run="r")
    postgres.run("DELETE FROM s.t WHERE id = 9")
    with pytest.raises(UsageError, match="on_rerun"):
        write(tenant, [(0, 5)], POSITIVE, mode="append", run="r")
    assert bag(postgres) == {(0, 5): 1, (1, 1): 1}


def test_a_policy_that_shows_every_row_may_still_keep_one_from_being_deleted(postgres, tenant):
    postgres.run("CREATE POLICY everything ON s.t FOR SELECT USING (true)")
    with pytest.raises(UsageError, match="affected 1 rows, and should have affected 2"):
        write(tenant, NEW)
    write(tenant, [(9, 5)], *RULES, **MODES["merge"])
    assert bag(postgres) == {(1, 1): 1, (9, 5): 1}


def test_a_report_says_when_row_security_may_hide_rows(postgres, tenant):
    tenant.run("CREATE VIEW s.v AS TABLE s.t")
    contract = contract_of(POSITIVE)
    for reader, name in [(tenant, "s.t"), (postgres, "s.v")]:
        [note] = report_of(contract, reader, name).notes
        assert note.startswith(f"Row security may hide rows of {name}")
    assert report_of(contract, postgres, "s.t").notes == []


@pytest.mark.parametrize(
    "other",
    [
        "CREATE TABLE s.t (id INT, amount INT UNIQUE) PARTITION BY LIST (amount);"
        "CREATE TABLE s.rest PARTITION OF s.t DEFAULT; INSERT INTO s.t VALUES (1, 1);"
        "CREATE TABLE s.other (amount INT REFERENCES s.rest (amount) ON DELETE CASCADE ON UPDATE SET NULL);"
        "INSERT INTO s.other VALUES (1)",
        "CREATE TABLE s.t (id INT, amount INT); CREATE TABLE s.other () INHERITS (s.t);"
        "INSERT INTO s.other VALUES (1, 1)",
    ],
    ids=["cascade from a partition", "inheritance"],
)
def test_a_write_touches_no_other_table(postgres, other):
    postgres.run(f"CREATE SCHEMA s; {other}")
    for mode in ("replace", "slice", "merge"):
        with pytest.raises(UsageError, match=r"would change s\.other"):
            write(postgres, [(1, 5)], **MODES[mode])
    write(postgres, [(2, -2)], mode="append", run="r")
    with pytest.raises(UsageError, match=r"would change s\.other"):
        hold(postgres, [(2, -2)], POSITIVE, mode="append", run="r")
    assert (bag(postgres), bag(postgres, "other", "amount")) == ({(1, 1): 1, (2, -2): 1}, {(1,): 1})


def test_a_cascade_that_reaches_nothing_else_is_no_obstacle(postgres):
    postgres.run(
        "CREATE SCHEMA s; CREATE TABLE s.t (id INT UNIQUE, amount INT UNIQUE REFERENCES s.t (id) ON DELETE CASCADE);"
        "CREATE TABLE s.other (amount INT REFERENCES s.t (amount) ON UPDATE CASCADE)"
    )
    write(postgres, [(1, 1), (9, 9)])
    write(postgres, [(1, 1), (2, 2)], **MODES["merge"])
    with pytest.raises(UsageError, match=r"would change s\.t,"):
        write(postgres, [(1, 1)], **MODES["slice"])
    assert bag(postgres) == {(1, 1): 1, (2, 2): 1, (9, 9): 1}

"""Publishing as a task does, in this process or in one that can be killed."""

import multiprocessing
import os
import re
import signal
from collections import Counter

from dq.backends.base.session import Session
from dq.backends.resolve import resolve_backend
from dq.core.check_options import CheckOptions
from dq.core.run import RunContext
from dq.core.table import Metadata, Table
from dq.service.publish import publish
from dq.writes.request import Write
from tests.support.checking import contract_of

UNIQUE = "rule: unique, property: id"
POSITIVE = "rule: valueRange, property: amount, params: {mustBeGreaterThan: 0}"
RULES = (UNIQUE, POSITIVE)
_CHANGES = re.compile(r"(CREATE|INSERT|DELETE|UPDATE|ALTER|DROP|COMMIT)\b")


def rows_sql(rows, names="id, amount"):
    """A query for rows of integers."""
    cells = [", ".join(f"CAST({'NULL' if v is None else v} AS INT)" for v in row) for row in rows]
    blank = ", ".join("0" for _ in names.split(","))
    return f"SELECT * FROM (VALUES ({'), ('.join(cells or [blank])})) v({names}) WHERE {bool(rows)}"


def run_of(run_id, task="write"):
    return RunContext("dag", run_id, task) if run_id else RunContext()


def write(warehouse, rows, *rules, mode="replace", run=None, name="t", contract=None, how=(), **options):
    """`rows` is a query or a list of (id, amount). The table is in the schema `s`."""
    of_write = {name: options.pop(name) for name in ("replace_where", "on_rerun") if name in options}
    sql = rows if isinstance(rows, str) else rows_sql(rows)
    return publish(
        resolve_backend(warehouse.url),
        Write(Table(name, metadata=Metadata("s")), mode, *how, **of_write),
        lambda stage: stage.create_as(sql),
        contract=contract_of(*rules) if rules else contract,
        options=CheckOptions(**{"record": False} | options),
        run=run_of(run),
    )


def hold(warehouse, rows, *rules, **options):
    return write(warehouse, rows, *rules, **{"on_fail": "quarantine", "max_held": "100%"} | options)


def bag(warehouse, table="t", columns="id, amount", where="true"):
    return Counter(warehouse.run(f'SELECT {columns} FROM s."{table}" WHERE {where}'))


def tables(warehouse):
    listed = warehouse.run("SELECT table_name FROM information_schema.tables WHERE table_schema = 's'")
    return sorted(name for (name,) in listed if not name.startswith("_dq_writes_"))


def process(function, *arguments, **named):
    """Started from a server that has done the imports, so that there can be many."""
    context = multiprocessing.get_context("forkserver")
    backends = [f"dq.backends.{kind}.{part}" for kind in ("duckdb", "postgres") for part in ("backend", "writer")]
    context.set_forkserver_preload([__name__, *backends, "sqlalchemy.dialects.postgresql"])
    started = context.Process(target=_at_home, args=(os.environ["AIRFLOW_HOME"], function, arguments, named))
    started.start()
    return started


def _at_home(home, function, arguments, named):
    os.environ["AIRFLOW_HOME"] = home
    function(*arguments, **named)


def exit_code(started):
    started.join(300)
    return started.exitcode


def killed_after(changes, *arguments, **named):
    """Dies, with no chance to tidy up, once that many statements have changed something."""
    query, done = Session.query, []

    def counted(session, statement, *others, **options):
        result = query(session, statement, *others, **options)
        if _CHANGES.match(statement if isinstance(statement, str) else statement.key.upper()):
            done.append(statement)
        if len(done) == changes:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    Session.query = counted
    hold(*arguments, **named)

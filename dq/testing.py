"""Running a contract or a task on small frames, in a test. Nothing here records or alerts, whatever the settings."""

from __future__ import annotations

import inspect
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from dq.airflow import compat
from dq.airflow.contracts.bound_contract import Guard, peel
from dq.backends.resolve import resolve_backend
from dq.core.check_options import CheckOptions
from dq.core.errors import CheckError, UsageError
from dq.core.file import as_file
from dq.core.frames import frame_kind, to_arrow, to_frame
from dq.core.isolation import isolated as isolated
from dq.core.report import Report
from dq.core.run import RunContext, in_utc
from dq.core.table import Table, as_table
from dq.service import check as checking

__all__ = ["Output", "assert_fails", "assert_passes", "check", "isolated", "run"]

_READ_AS_TABLE = re.compile(r"\b(?:FROM|JOIN)\s+\{\{\s*(\w+)\s*\}\}", re.IGNORECASE)


@dataclass(frozen=True)
class Output:
    """What a task produced.

    Attributes:
        frame: Its rows: a pandas frame from SQL, else what the function returned. Under quarantine, the good ones.
        report: The results of its `@dq.contract`; None if it has none.
    """

    frame: Any
    report: Report | None

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The rows as dicts, with None for NULL."""
        return list(to_arrow(self.frame).to_pylist())


def check(
    rows: Any, contract: Any, *, tables: Mapping[str, Any] | None = None, as_of: datetime | None = None
) -> Report:
    """The report of a contract on some rows. Unlike `dq.check`, it raises for no verdict.

    Args:
        rows: A pandas, Polars or Arrow frame, a `dq.File`, or a list of dicts.
        contract: A ref such as "payments@v1", a path, or a `dq.Contract`.
        tables: Rows of the same kinds for the other datasets that the contract refers to, by their names.
        as_of: The time that ages are measured from; now by default.
    """
    options = CheckOptions(on_fail="warn", as_of=as_of, record=False, tables=_frames(tables))
    try:
        with isolated():
            return checking.check(_frame(rows), contract, options, RunContext()).report
    except CheckError as error:
        return error.report


def assert_passes(rows: Any, contract: Any, **options: Any) -> Report:
    """Fail the test unless every check passes. A warning is not a pass.

    Args:
        rows: As for `check`.
        contract: As for `check`.
        **options: `tables` and `as_of`, as for `check`.
    """
    __tracebackhide__ = True
    report = check(rows, contract, **options)
    if report.status != "pass":
        raise AssertionError(str(report))
    return report


def assert_fails(rows: Any, contract: Any, *checks: str, **options: Any) -> Report:
    """Fail the test unless the rows break the contract. A check that could not be measured fails the test too.

    Args:
        rows: As for `check`.
        contract: As for `check`.
        *checks: Globs over check names. Each must match a check that fails or warns, and no other check may do so.
            With none, the contract's status must be `fail`.
        **options: `tables` and `as_of`, as for `check`.
    """
    __tracebackhide__ = True
    report = check(rows, contract, **options)
    broken = [result.check_name for result in report.problems]
    matched = [set(filter(CheckOptions(select=glob).selects, broken)) for glob in checks]
    is_as_expected = all(matched) and set().union(*matched) == set(broken) if checks else report.status == "fail"
    if report.status == "error" or not is_as_expected:
        raise AssertionError(f"Expected the rows to break {', '.join(checks) or 'the contract'}, but got:\n{report}")
    return report


def run(
    task: Any,
    /,
    *args: Any,
    tables: Mapping[str, Any] | None = None,
    logical_date: datetime | None = None,
    **kwargs: Any,
) -> Output:
    """Run a task's function on frames, under its `@dq.contract`, which raises as it would in a DAG.

    SQL runs in a temporary DuckDB. The task's own backend and output table are never opened.

    Args:
        task: A function under `@dq.transform`, `@dq.dataframe`, `@task` or `@dq.contract`, or a `.sql` file's path.
        *args: The function's arguments, with a frame in place of each table.
        tables: Rows for the other datasets that the contract refers to, by their names.
        logical_date: The run's date, for `{{ ds }}` and its like. Ages are measured from the end of that day.
        **kwargs: More of the function's arguments, or the tables and values that a `.sql` file names.
    """
    start = logical_date and in_utc(logical_date)
    end = start and start + timedelta(days=1)
    dates = RunContext(logical_date=start, data_interval_start=start, data_interval_end=end, backfill=True)
    with isolated():
        if isinstance(task, str | Path) or compat.is_task_decorator(task):
            return _run_operator(_operator(task, args, kwargs), _frames(tables), dates)
        if not callable(task):
            raise UsageError(f"dq.testing.run takes a task's function, not yet called, and got {type(task).__name__}.")
        function, guards = peel(task)
        return _checked(function(*args, **kwargs), guards, _frames(tables), dates)


def _operator(task: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    from dq.airflow.operator import leaves
    from dq.airflow.tasks.sql.transform import transform_file

    for name, value in (*enumerate(args, 1), *kwargs.items()):
        if name != "output_table" and any(map(as_table, leaves(value))):
            raise UsageError(f"The argument {name} is a table, and dq.testing opens no warehouse. Give a frame.")
    with compat.DAG("dq_testing"):
        is_file = isinstance(task, str | Path)
        return compat.task_behind(transform_file(task, parameters=kwargs) if is_file else task(*args, **kwargs))


def _run_operator(operator: Any, tables: dict[str, Any], dates: RunContext) -> Output:
    from dq.airflow.operator import guards_of
    from dq.airflow.tasks.sql.task import SqlTask
    from dq.airflow.tasks.sql.transform import TransformOperator
    from dq.airflow.templates.partition import date_variables

    context: Any = {"task": operator, "params": {}}
    if dates.logical_date:
        context |= date_variables(dates.logical_date)
        context |= {"data_interval_start": dates.data_interval_start, "data_interval_end": dates.data_interval_end}
    guards = [
        replace(guard, options=replace(guard.options, tables=None)).rendered(context) for guard in guards_of(operator)
    ]
    if isinstance(operator, TransformOperator):
        return _transformed(operator.script(context), guards, tables, dates)
    if isinstance(operator, SqlTask):
        raise UsageError(f"{operator.task_id} runs SQL that gives no table. dq.testing runs those of @dq.transform.")
    function = peel(operator.python_callable)[0]
    parameters = inspect.signature(function).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    given = list(parameters)[: len(operator.op_args)]
    wanted = {name: value for name, value in context.items() if (takes_all or name in parameters) and name not in given}
    return _checked(function(*operator.op_args, **(wanted | dict(operator.op_kwargs))), guards, tables, dates)


def _transformed(script: Any, guards: Sequence[Guard], tables: dict[str, Any], dates: RunContext) -> Output:
    from dq.airflow.tasks.sql.statements import from_query
    from dq.service.publish import publish
    from dq.service.reading import table_rows
    from dq.writes.request import Write

    if len(guards) > 1:
        raise UsageError("A table is published under one contract. Keep one, and check the other with dq.check.")
    guard = guards[0] if guards else Guard(None)
    # Anywhere else in the SQL, a list is a value.
    read = {name: script.values.get(name) for name in _READ_AS_TABLE.findall(script.template)}
    frames = _frames({name: rows for name, rows in read.items() if isinstance(rows, list)})
    script = replace(script, values={**script.values, **frames})
    with tempfile.TemporaryDirectory(prefix="dq-testing-") as folder:
        url = f"duckdb:///{folder}/testing.duckdb"
        write, options = Write(Table("output", url), assume_schema_exists=False), _local(guard.options, tables)
        done = publish(
            resolve_backend(url), write, from_query(script), contract=guard.contract, options=options, run=dates
        )
        return Output(to_frame(table_rows(done.table)[0]), done.report)


def _checked(result: Any, guards: Sequence[Guard], tables: dict[str, Any], dates: RunContext) -> Output:
    report = None
    for guard in guards:
        outcome = checking.check(_frame(result), guard.contract, _local(guard.options, tables), dates)
        report = outcome.report
        result = outcome.output if guard.options.on_fail == "quarantine" else result
    return Output(result, report)


def _local(options: CheckOptions, tables: dict[str, Any]) -> CheckOptions:
    return replace(options, backend=None, record=False, tables=tables, incremental=None, lookback=None)


def _frames(tables: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: _frame(rows) for name, rows in (tables or {}).items()}


def _frame(rows: Any) -> Any:
    if frame_kind(rows) or as_file(rows) or isinstance(rows, Path):
        return rows
    if isinstance(rows, list) and rows and all(isinstance(row, Mapping) for row in rows):
        import pandas as pd

        names = dict.fromkeys(name for row in rows for name in row)
        # As objects, integers beside a None do not become floats.
        return pd.DataFrame({name: [row.get(name) for row in rows] for name in names}, dtype=object)
    raise UsageError(
        f"dq.testing opens no warehouse, so it cannot check this {type(rows).__name__}. "
        "Give a frame, a dq.File, or a list of one or more dicts."
    )

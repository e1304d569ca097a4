"""The Assets of contracts, tables and files: their names, who declares them, and when they fire."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from dq.airflow import compat
from dq.airflow.attempt import attempt_of
from dq.core import options, settings
from dq.core.errors import UsageError
from dq.core.file import File, as_file
from dq.core.secrets import without_passwords
from dq.core.table import Table, as_table

if TYPE_CHECKING:
    from dq.airflow.compat import Asset, Context
    from dq.core.report import Report

_ALIAS_PREFIX = "dq/"
_CONTRACT_FILE = re.compile(r"(.+)\.v\d+\.ya?ml")
_REF = re.compile(r"([^/\\@]+)(?:@[^/\\]+)?")


def asset(subject: Any) -> Asset:
    """The Asset to schedule a DAG on.

    Args:
        subject: A contract's id such as "payments", whose Asset fires when a task's data has met any version of it. Or
            a `dq.Table` or a `dq.File`, whose Asset fires when a task has written it.
    """
    uri = asset_uri(subject)
    if uri is None:
        raise UsageError(
            f'dq.asset takes a contract\'s id, such as "payments", a dq.Table or a dq.File, not {subject!r}.'
        )
    return compat.new_asset(uri)


def asset_uri(subject: Any) -> str | None:
    """The URI of a contract, a table or a file; None for anything else.

    The scheme is dq's own, because two Assets with one name fail their tasks. It starts with `x-`, because for
    other schemes Airflow imports every provider at each parse to look for a normaliser.
    """
    if file := as_file(subject):
        return f"x-dq://file/{quote(file.label, safe='/:*')}"
    if table := as_table(subject):
        backend = table.conn_id or settings.get(options.DEFAULT_BACKEND)
        parts = (backend, table.metadata.database, table.metadata.schema, table.name)
        return "x-dq://table/" + "/".join(_part(part) for part in parts if part)
    id = contract_id(subject)
    return f"x-dq://contract/{_part(id)}" if id else None


def _part(text: str) -> str:
    return quote(without_passwords(text) if "://" in text else text, safe="")


def contract_id(contract: Any) -> str | None:
    """The id, if it is known without reading a file."""
    if not isinstance(contract, str | PurePath):
        return contract.id if hasattr(contract, "checksum") else None
    name = PurePath(contract).name
    match = _CONTRACT_FILE.fullmatch(name) if name.endswith((".yaml", ".yml")) else _REF.fullmatch(str(contract))
    return match[1] if match else None


def declare(task: Any, *, inputs: Iterable[Any] = (), outputs: Iterable[Any] = ()) -> None:
    """Add the Assets of these tables, files and contracts to the task's own inlets and outlets."""
    automatic = settings.get(options.AUTO_ADD_INLETS_OUTLETS)
    task.inlets = _joined(task.inlets, inputs if automatic else ())
    task.outlets = _joined(task.outlets, outputs if automatic else ())


def _joined(own: Sequence[Any], subjects: Iterable[Any]) -> list[Any]:
    joined = [item for item in own if not isinstance(item, Table | File)]
    known = {getattr(item, "uri", None) for item in joined}
    for uri in _lasting_uris([*(item for item in own if isinstance(item, Table | File)), *subjects]):
        if uri not in known:
            known.add(uri)
            joined.append(compat.new_asset(uri))
    return joined


def _lasting_uris(subjects: Iterable[Any]) -> Iterator[str]:
    for subject in subjects:
        uri = asset_uri(subject)
        table = as_table(subject)
        if uri and not is_templated(subject) and not (table and table.temp):
            yield uri


def is_templated(subject: Any) -> bool:
    return quote("{") in (asset_uri(subject) or "")


def declare_alias(task: Any) -> None:
    """Airflow drops the event of an Asset that was not declared at the parse, unless it comes through an alias."""
    # Airflow 2 does not drop it, and its `dags test` fails on an alias that no scheduler has seen.
    dag = task.get_dag()
    if dag and not compat.is_airflow_2() and settings.get(options.AUTO_ADD_INLETS_OUTLETS) and not _alias_of(task):
        # A mapped instance is built outside its DAG, and has the alias already.
        task.outlets = [*task.outlets, compat.AssetAlias(f"{_ALIAS_PREFIX}{dag.dag_id}/{task.task_id}")]


def _alias_of(task: Any) -> Any:
    aliases = (outlet for outlet in task.outlets if type(outlet).__name__ == "AssetAlias")
    return next((alias for alias in aliases if alias.name.startswith(_ALIAS_PREFIX)), None)


def fire_late_names(context: Context, outputs: Iterable[Any], expected: Iterable[Any] | None = None) -> None:
    """Send the events of what was written under a name or to a backend that the parse could not know.

    `expected` are the outputs that the parse declared, by default the task's `products`. Only those written fire.
    """
    task: Any = context["task"]
    alias, parsed = _alias_of(task), compat.as_parsed(task)
    written = set(_lasting_uris(outputs))
    guessed = set(_lasting_uris(type(task).products(parsed) if expected is None else expected)) - written
    late = written - {getattr(outlet, "uri", None) for outlet in parsed.outlets} if alias else set()
    events: Any = context["outlet_events"]
    for outlet in task.outlets:
        if getattr(outlet, "uri", None) in late:
            events[alias].add(outlet, extra=dict(events[outlet].extra))
    task.outlets = [outlet for outlet in task.outlets if getattr(outlet, "uri", None) not in late | guessed]


def settle(
    context: Context, reports: Sequence[Report], promised: Iterable[Any] = (), written: Iterable[Table] = ()
) -> None:
    """Let a contract's Asset fire only if the task's data met the whole contract, and put the verdict in the event.

    `promised` are the contracts that the task was to verify. The events of `written` tables get the verdict too.
    """
    task: Any = context["task"]
    broken = {report.contract_id for report in reports if not _met(report)}
    whole = (report for report in reports if report.contract_id not in broken and not report.is_partial)
    met = {asset_uri(report.contract_id): report for report in whole}
    withheld = {*map(asset_uri, promised), *(asset_uri(report.contract_id) for report in reports)} - set(met)
    # A task's later check may yet verify what an earlier one left open.
    outlets = [*task.outlets, *attempt_of(task).withheld_outlets]
    attempt_of(task).withheld_outlets = [outlet for outlet in outlets if getattr(outlet, "uri", "") in withheld]
    task.outlets = [outlet for outlet in outlets if getattr(outlet, "uri", "") not in withheld]
    by_table = {report.table.name.casefold(): report for report in reports if report.table}
    described = met | {
        asset_uri(table): by_table[name] for table in written if (name := table.name.casefold()) in by_table
    }
    for outlet in task.outlets:
        if (uri := getattr(outlet, "uri", "")) in described:
            context["outlet_events"][outlet].extra |= _extra(described[uri])


def _met(report: Report) -> bool:
    only_good_rows_went_on = report.status == "fail" and bool(report.published and report.rows_held)
    return report.status in ("pass", "warn") or only_good_rows_went_on or report.approval is not None


def _extra(report: Report) -> dict[str, Any]:
    from dq.core.links import report_link

    extra = {
        "ref": report.contract,
        "status": report.status,
        "counts": report.counts,
        "skipped": len(report.skipped),
        "rows": report.row_count,
        "rows_held": report.rows_held,
        "scope": report.scope,
        "protection": report.protection,
        "good_table": asdict(report.good_table) if report.good_table else None,
        "link": report_link(report),
    }
    if report.approval:
        extra |= {"approved": True, "approval": asdict(report.approval)}
    if let_through := [result.check_name for result in report.results if result.muted and result.muted.let_through]:
        extra["let_through"] = let_through
    return extra

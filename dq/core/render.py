"""A report for people: in a log, in an exception and in a notebook."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from dq.core.names import TableName

if TYPE_CHECKING:
    from dq.core.report import Cause, Muted, Report, Result

_HEADER = ("status", "check", "observed", "expected")
_MAX_IN_SUMMARY = 5
_MAX_PROBLEMS = 50
_MAX_PASSES = 30
_MAX_SAMPLE_ROWS = 5
_MAX_SAMPLE_COLUMNS = 8
_OF_A_FILE = ("dq_file", "dq_line", "dq_raw_line")
_WIDEST_SAMPLE_CELL = 32
_WIDEST_CELL = 70
_WHEN_CHECKED = {
    "before_publish": "checked in a staging table",
    "in_transaction": "checked before the commit",
    "after_write": "checked when readers could already see the rows",
}


def headline(report: Report) -> str:
    counts = [f"{count} {status}" for status, count in reversed(report.counts.items()) if count]
    counts += [f"{len(report.skipped)} not checked"] if report.skipped else []
    copies = " as copies and still in the table" if report.protection == "after_write" else ""
    counts += [f"{report.rows_held:,} rows held{copies}"] if report.rows_held else []
    return f"{report.contract} on {report.dataset}: {report.status.upper()} ({', '.join(counts)})"


def observed(result: Result) -> str:
    """`observed_value`, with a bare count of bad rows put into words."""
    count = str(result.rows_failed)
    if result.row_level and result.observed_value.split(" ")[0] == count and result.rows_scanned is not None:
        return f"{result.rows_failed:,} of {result.rows_scanned:,} rows{result.observed_value.removeprefix(count)}"
    return result.observed_value


def cause_in_words(cause: Cause) -> str:
    value = "NULL" if cause.value is None else str(cause.value) or "''"
    # A file's path is told from others by its end.
    value = value if len(value) <= _WIDEST_CELL else "…" + value[1 - _WIDEST_CELL :]
    of_bad, of_all = _percent(cause.share_of_bad), _percent(cause.share_of_all)
    return f"{of_bad} of the bad rows have {cause.column} = {value}, against {of_all} of all rows"


def _percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def summary(report: Report) -> str:
    problems = report.problems
    lines = [headline(report)]
    for result in problems[:_MAX_IN_SUMMARY]:
        expected = "" if result.status == "error" else f"; expected {result.expected}"
        lines.append(one_line(f"  {result.check_name}: {observed(result)}{expected}"))
    return "\n".join(lines + _more(problems, _MAX_IN_SUMMARY, "checks") + report.notes)


def as_text(report: Report) -> str:
    problems = report.problems
    passes = [result for result in report.results if result.status == "pass"]
    shown = problems[:_MAX_PROBLEMS] + passes[:_MAX_PASSES]
    lines = [headline(report), *_context(report), ""]
    lines += _grid([_HEADER, *map(_cells, shown)], _WIDEST_CELL)
    lines += _more(problems, _MAX_PROBLEMS, "that did not pass") + _more(passes, _MAX_PASSES, "that passed")
    for message, names in _errors(problems[:_MAX_PROBLEMS]).items():
        others = f" and {len(names) - 1} more" if len(names) > 1 else ""
        lines += ["", one_line(f"{names[0]}{others}: {message}")]
    for result in problems[:_MAX_PROBLEMS]:
        if result.status != "error" and (result.sample or result.causes or len(observed(result)) > _WIDEST_CELL):
            lines += ["", one_line(f"{result.check_name}: {observed(result)}")]
            lines += [one_line(f"  {cause_in_words(cause)}.") for cause in result.causes[:1]]
            lines += _grid(_sample(result), _WIDEST_SAMPLE_CELL)
    if report.skipped:
        lines += ["", "Not checked:"]
        lines += [one_line(f"  {item.name}: {item.reason}") for item in report.skipped[:_MAX_PROBLEMS]]
        lines += _more(report.skipped, _MAX_PROBLEMS, "not checked")
    return "\n".join(lines)


def as_html(report: Report) -> str:
    ordered = report.problems + [result for result in report.results if result.status == "pass"]
    parts = [f"<p><strong>{escape(headline(report))}</strong></p>"]
    parts += [f"<p>{escape(line)}</p>" for line in _context(report)]
    parts.append(_html_table([_HEADER, *map(_cells, ordered)]))
    parts += [f"<p>{escape(r.check_name)}: {escape(cause_in_words(r.causes[0]))}.</p>" for r in ordered if r.causes]
    parts += [
        f"<details><summary>{escape(result.check_name)}</summary>{_html_table(_sample(result))}</details>"
        for result in ordered
        if result.sample
    ]
    if report.skipped:
        parts.append(_html_table([("not checked", "why"), *((item.name, item.reason) for item in report.skipped)]))
    return "\n".join(parts)


def _context(report: Report) -> list[str]:
    lines = [f"Backend: {report.backend}"] if report.backend else []
    lines += [_protection(report, report.protection)] if report.protection else []
    lines += [f"Approved by {report.approval.by}: {report.approval.reason}"] if report.approval else []
    lines += [_mute(result.check_name, result.muted) for result in report.results if result.muted]
    lines += [f"Rows covered: {report.scope}"] if report.scope else []
    lines += [f"Anomaly: {anomaly.message}" for anomaly in report.anomalies]
    return [one_line(line) for line in lines + report.notes]


def _mute(check_name: str, muted: Muted) -> str:
    verb = "let through" if muted.let_through else "muted"
    return f"{check_name} is {verb} until {muted.until}, by {muted.by}: {muted.reason}"


def _protection(report: Report, protection: str) -> str:
    if good := report.good_table:
        outcome = f"Good rows: {TableName(good.name, good.schema, good.catalog)}."
    elif protection != "after_write" and not report.published:
        outcome = "The table is unchanged."
    else:
        outcome = "The table has rows that did not pass." if report.status == "fail" else "The table is not verified."
    return f"Protection: {protection} ({_WHEN_CHECKED[protection]}). {outcome}"


def _errors(results: Sequence[Result]) -> dict[str, list[str]]:
    names_by_message: dict[str, list[str]] = {}
    for result in results:
        if result.status == "error":
            names_by_message.setdefault(result.observed_value, []).append(result.check_name)
    return names_by_message


def _cells(result: Result) -> tuple[str, ...]:
    return result.status.upper(), result.check_name, observed(result), result.expected


def _sample(result: Result) -> list[Sequence[str]]:
    """A header and a few rows. In a wide table the checked columns are among those shown, as is a row's line."""
    if not result.sample:
        return []
    names = list(result.sample[0])
    first = {*result.columns, *(name for name in names if name.lower() in _OF_A_FILE)}
    kept = sorted(names, key=lambda name: name not in first)[:_MAX_SAMPLE_COLUMNS]
    names = [name for name in names if name in kept]
    rows = result.sample[:_MAX_SAMPLE_ROWS]
    return [names, *(["NULL" if row[name] is None else str(row[name]) for name in names] for row in rows)]


def _grid(rows: Sequence[Sequence[str]], widest: int) -> list[str]:
    return [f"  {line}" for line in aligned([[_cut(one_line(cell), widest) for cell in row] for row in rows])]


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _html_table(rows: Sequence[Sequence[str]]) -> str:
    def line(tag: str, row: Sequence[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in row) + "</tr>"

    return f"<table>{line('th', rows[0])}{''.join(line('td', row) for row in rows[1:])}</table>"


def _more(items: Sequence[object], shown: int, what: str) -> list[str]:
    return [f"  … and {len(items) - shown:,} more {what}"] if len(items) > shown else []


def one_line(text: str) -> str:
    """The text with control characters escaped, so that it cannot forge a log line or drive a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _cut(text: str, widest: int) -> str:
    return text if len(text) <= widest else text[: widest - 1] + "…"

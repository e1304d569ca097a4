"""Two drafts into one: edits that were made side by side, or a suggestion on top of a contract."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from textwrap import shorten
from typing import Any, TypeVar

from dq.contracts.contract import Contract
from dq.contracts.edit.draft import Draft, DraftCheck, DraftColumn
from dq.contracts.edit.editing import exact_json, to_draft
from dq.contracts.edit.pairing import partners

Entry = dict[str, Any]
AnyDraft = TypeVar("AnyDraft", bound=Draft)

_FLAGS = {"notNull": "required", "unique": "unique"}
_LABELS: dict[str, Callable[[Entry], str]] = {
    "columns": lambda column: f"the column {column['name']}",
    "checks": lambda check: _label(check["rule"], check.get("params", {}).get("name") or check.get("column")),
    "sla": lambda sla: _label(f"the {sla['property']} SLA", sla.get("element")),
}


def merged(ancestor: Draft, mine: Draft, theirs: Draft) -> tuple[Draft, list[str]]:
    """Both sides' edits since `ancestor`, and a sentence on each clash. There, mine is taken."""
    was, ours, other = (
        draft.model_dump(include={*_LABELS, "dataset", "owner", "extra"}) for draft in (ancestor, mine, theirs)
    )
    conflicts: list[str] = []
    fields = {}
    for key in ours:
        if key in _LABELS:
            fields[key] = list(_merged_entries(was[key], ours[key], other[key], _LABELS[key], conflicts))
        else:
            fields[key] = _merged(was[key], ours[key], other[key], key, conflicts)
    removed = {column["name"] for column in was["columns"]} - {column["name"] for column in fields["columns"]}
    orphans = (check for check in fields["checks"] if check.get("column") in removed)
    conflicts += [f"{_LABELS['checks'](check)}: its column is removed, but the rule stays" for check in orphans]
    return Draft(id=mine.id, **fields), conflicts


def _merged_entries(
    was: list[Entry], mine: list[Entry], theirs: list[Entry], label: Callable[[Entry], str], conflicts: list[str]
) -> Iterator[Entry]:
    """In their order, with my additions last."""

    def identified(side: list[Entry]) -> dict[object, Entry]:
        before = partners(was, side, repr, label)
        return {before.get(index, (id(side), index)): entry for index, entry in enumerate(side)}

    ours, other, original = identified(mine), identified(theirs), dict[object, Entry](enumerate(was))
    my_new, their_new = ([key for key in side if key not in original] for side in (ours, other))
    both = partners([other[key] for key in their_new], [ours[key] for key in my_new], repr, label)
    for index, their_index in both.items():
        ours[their_new[their_index]] = ours.pop(my_new[index])
    for key in other | ours:
        name = label(other.get(key) or ours[key])
        if entry := _merged(original.get(key), ours.get(key), other.get(key), name, conflicts):
            yield entry


def _merged(was: Any, mine: Any, theirs: Any, name: str, conflicts: list[str]) -> Any:
    """None stands for what a side does not have."""
    if was == mine or mine == theirs:
        return theirs
    if was == theirs:
        return mine
    if not all(isinstance(side, dict) for side in (was, mine, theirs)):
        conflicts.append(f"{name}: {_clash(mine, theirs)}")
        return mine
    # Only a draft has these two keys, so a reader would not know them.
    names = {key: name if key in ("params", "extra") else f"{key} of {name}" for key in theirs | mine}
    values = {key: _merged(was.get(key), mine.get(key), theirs.get(key), names[key], conflicts) for key in names}
    return {key: value for key, value in values.items() if value is not None}


def _clash(mine: Any, theirs: Any) -> str:
    if mine is None:
        return "they changed it and you removed it, so it is removed"
    if theirs is None:
        return "they removed it and you changed it, so it stays"
    if isinstance(mine, dict):
        return "both added it, and yours stays"
    ours, other = (shorten(json.dumps(side, ensure_ascii=False, default=str), 200) for side in (mine, theirs))
    return f"your {ours} replaces their {other}"


def with_repeated_flags(draft: AnyDraft) -> AnyDraft:
    """With a rule for each column's `required` and `unique`."""
    rules = [
        DraftCheck(rule=rule, column=column.name, severity="blocking")
        for column in draft.columns
        for rule, flag in _FLAGS.items()
        if getattr(column, flag)
    ]
    return draft.model_copy(update={"checks": [*rules, *draft.checks]})


def without_repeated_flags(draft: Draft) -> Draft:
    """Without the rules that only repeat a column's `required` or `unique`, so that each check is in one place."""
    flags = {(column.name, rule) for column in draft.columns for rule, flag in _FLAGS.items() if getattr(column, flag)}

    def repeats(check: DraftCheck) -> bool:
        return (check.column, check.rule) in flags and check.severity == "blocking" and not check.params

    return draft.model_copy(update={"checks": [check for check in draft.checks if not repeats(check)]})


def on_top_of(contract: Contract, suggested: Draft) -> tuple[Draft, list[str]]:
    """The contract with what it lacks of the suggestion, and the suggested rules that it has in another way."""
    draft, table = to_draft(contract), contract.datasets[0]
    names = {name.casefold(): each.name for each in table.properties for name in (each.name, each.column)}
    own = {column.name: column for column in draft.columns}
    has_key = any(column.extra.get("primaryKey") for column in draft.columns)
    for column in suggested.columns:
        extra = {key: value for key, value in column.extra.items() if not (has_key and key.startswith("primaryKey"))}
        if (name := names.get(column.name.casefold())) is None:
            draft.columns.append(column.model_copy(update={"extra": extra}))
        elif name in own:
            _fill_in(own[name], column, extra)
    existing = [(check.rule_name, check.column, exact_json(dict(check.params))) for check in table.checks]
    differing = []
    for check in suggested.checks:
        on = names.get((check.column or "").casefold(), check.column)
        alike = [params for rule, column_name, params in existing if (rule, column_name) == (check.rule, on)]
        if not any(_is_same_subject(params, check.params) for params in alike):
            draft.checks.append(check.model_copy(update={"column": on}))
        elif check.params not in alike:
            differing.append(_label(check.rule, on))
    draft.sla += [sla for sla in suggested.sla if sla.property not in {each.property for each in draft.sla}]
    draft.owner = draft.owner or suggested.owner
    return draft, differing


def _fill_in(column: DraftColumn, suggested: DraftColumn, extra: Entry) -> None:
    column.description = column.description or suggested.description
    is_key = bool(column.extra.get("primaryKey"))
    column.required |= suggested.required and not is_key
    column.unique |= suggested.unique and not is_key
    column.extra = extra | column.extra


def _is_same_subject(params: Entry, others: Entry) -> bool:
    return all(params.get(key) == others.get(key) for key in ("expression", "query", "columns"))


def _label(what: str, on: str | None) -> str:
    return f"{what} on {on}" if on else what

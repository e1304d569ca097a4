"""A draft from one model, seed, snapshot or source table of a dbt properties file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from pydantic import ValidationError

from dq.contracts.edit.draft import UNTYPED, DraftCheck, DraftColumn, ImportedDraft, SkippedTest, id_from, logical_type
from dq.contracts.edit.editing import exact_json
from dq.contracts.importers.dbt.generic_tests import Checks
from dq.contracts.importers.dbt.properties import DbtColumn, DbtDataset, Properties, known
from dq.contracts.importers.dbt.translation import Translator
from dq.contracts.importers.imported import without_empty
from dq.contracts.parse import yaml_text
from dq.contracts.parse.odcs_schema import line_at
from dq.core.errors import ContractError, suggest
from dq.core.names import matching
from dq.sql.dialect import Dialect

_FLAGS = ("notNull", "unique")
_AGES = {"error_after": "error", "warn_after": "warn"}


class PendingTest(NamedTuple):
    column: str | None
    test: Any
    translate: Callable[[], Checks]


def import_dbt(text: str, dataset: str | None = None, source: str = "schema_yml") -> ImportedDraft:
    """`dataset` is a model's name, or a source's table as `table` or `source.table`; the first if not given."""
    datasets = _datasets(text, source)
    chosen = _chosen(datasets, dataset, source) if dataset else datasets[0]
    draft = draft_of(chosen, Translator({item.full_name: item.table for item in datasets}))
    draft.datasets = [item.full_name for item in datasets]
    return draft


def draft_of(chosen: DbtDataset, translator: Translator, more: Iterable[PendingTest] = ()) -> ImportedDraft:
    """`more` are tests that are not listed in the node itself."""
    node = chosen.node
    checks: list[DraftCheck] = []
    skipped: list[SkippedTest] = []

    def add(column: str | None, test: Any, translate: Callable[[], Checks]) -> None:
        try:
            checks.extend(translate())
        except ValueError as reason:
            skipped.append(SkippedTest(column=column, test=test, reason=str(reason)))

    for column, parent in [*((column.name, column) for column in node.columns), (None, node)]:
        for test in parent.tests + parent.data_tests:
            add(column, test, partial(translator.test, test, column))
        for constraint in parent.constraints:
            add(column, {"constraint": constraint}, partial(translator.constraint, constraint, column))
    for pending in more:
        add(*pending)
    for key, severity in _AGES.items():
        if isinstance(limit := chosen.freshness.get(key), dict) and limit.get("count") is not None:
            field, where = chosen.loaded_at_field, chosen.freshness.get("filter")
            add(field, {"freshness": {key: limit}}, partial(translator.freshness, limit, field, where, severity))
    skipped += [
        SkippedTest(column=None, test={"version": version}, reason="A version is read only from manifest.json.")
        for version in node.versions
        if version.keys() & {"columns", "tests", "data_tests", "constraints"}
    ]
    checks = list({check.model_dump_json(): check for check in checks}.values())
    flags = _flags(checks, {column.name for column in node.columns})
    return ImportedDraft(
        id=id_from(node.name),
        dataset=chosen.table,
        owner=chosen.owner,
        # dbt lets a column be listed twice.
        columns=list({column.name: _column(column, flags) for column in node.columns}.values()),
        checks=[check for check in checks if (check.column, check.rule) not in flags],
        extra={"description": {"purpose": purpose}} if (purpose := _description(node.description)) else {},
        skipped_tests=skipped,
        datasets=[],
    )


def _datasets(text: str, source: str) -> list[DbtDataset]:
    try:
        document = yaml_text.load(text.removeprefix("\ufeff"))
        found = list(Properties.model_validate(exact_json(document) if isinstance(document, dict) else {}).datasets())
    except yaml_text.YamlError as error:
        raise ContractError(f"{source}:{error.line}: {error}") from None
    except ValidationError as error:
        fault = error.errors()[0]
        line = line_at(document, fault["loc"])
        where = ".".join(map(str, fault["loc"]))
        raise ContractError(f"{source}:{line}: This is not as dbt writes it, at {where}: {fault['msg']}.") from None
    if not found:
        raise ContractError(f"{source} has no `models`, `sources`, `seeds` or `snapshots`. Give a dbt properties file.")
    return found


def _chosen(datasets: list[DbtDataset], wanted: str, source: str) -> DbtDataset:
    for name_of in map(attrgetter, ("full_name", "node.name", "table")):
        names = matching(wanted, map(name_of, datasets))
        found = [item for item in datasets if name_of(item) in names]
        if len(found) > 1 and found[0].full_name != found[1].full_name:
            raise ContractError(f"{wanted!r} could be {' or '.join(item.full_name for item in found)}. Name one.")
        if found:
            return found[0]
    raise ContractError(f"{source} has no {wanted!r}. {suggest(wanted, [item.full_name for item in datasets])}")


def _flags(checks: list[DraftCheck], columns: set[str]) -> set[tuple[str | None, str]]:
    """The checks that `required` and `unique` say in full. Beside another such rule, a flag would have no effect."""
    alike = Counter((check.column, check.rule) for check in checks)
    plain = (check for check in checks if check.severity == "blocking" and not check.params)
    stated = {(check.column, check.rule) for check in plain if check.rule in _FLAGS and check.column in columns}
    return {subject for subject in stated if alike[subject] == 1}


def _column(column: DbtColumn, flags: set[tuple[str | None, str]]) -> DraftColumn:
    tags = column.tags if isinstance(column.tags, list) else [column.tags]
    data_type = known(column.data_type)
    kind = Dialect().column(column.name, data_type).kind if data_type else "other"
    return DraftColumn(
        name=column.name,
        logical_type=UNTYPED if kind == "other" else logical_type(kind),
        required=(column.name, "notNull") in flags,
        unique=(column.name, "unique") in flags,
        description=_description(column.description),
        extra=without_empty({"physicalType": data_type, "tags": tags}),
    )


def _description(text: str | None) -> str | None:
    """A `doc()` call points at a file that is not here."""
    return known((text or "").strip())

"""Contracts from a Soda file of any of its three kinds."""

from __future__ import annotations

from collections.abc import Mapping

from dq.contracts.edit.draft import id_from
from dq.contracts.importers.imported import ONLY_ON_PUBLISH, Imported, Remarks, loaded, mapping, without_empty
from dq.contracts.importers.soda.contract import read_soda_contract
from dq.contracts.importers.soda.sodacl import SECTION, SodaCl
from dq.contracts.importers.soda.table import SodaTable
from dq.contracts.parse.notes import Entry
from dq.core.errors import ContractError
from dq.core.names import TableName, unused


def import_soda(text: str, source: str, variables: Mapping[str, str], *, in_one: bool = False) -> Imported:
    """A contract for each table or, with `in_one`, one for them all. `variables` override the file's own."""
    document, imported = loaded(text, source), Imported()
    if "dataset" not in document and not any(map(SECTION.fullmatch, document)):
        raise ContractError(f"{source} has neither `checks for TABLE:` nor `dataset:`. Give a Soda file of checks.")
    try:
        tables = soda_tables(document, variables, imported.remarks)
    except ValueError as reason:
        raise ContractError(f"{source} is not as Soda writes it. {reason}") from None
    of_the_file, ids = imported.remarks.as_rules(), list[str]()
    for group in [tables] if in_one and tables else [[table] for table in tables]:
        objects = [table.schema_object() for table in group]
        objects[0] = without_empty(objects[0] | {"quality": [*objects[0].get("quality", ()), *of_the_file]})
        policy = {"added": "fail"} if group[0].refuses_new_columns else None
        if policy:
            group[0].remarks.differs(group[0].name, "extra columns", ONLY_ON_PUBLISH)
        stated = without_empty({"owner": document.get("owner"), "schemaChanges": policy})
        custom = [{"property": key, "value": value} for key, value in stated.items()]
        ids.append(unused(id_from(TableName.parse(group[0].name).name), ids))
        remarks = [remark for table in group for remark in table.remarks]
        imported.add(ids[-1], without_empty({"schema": objects, "customProperties": custom}), remarks)
    return imported


def soda_tables(document: Entry, given: Mapping[str, str], remarks: Remarks) -> list[SodaTable]:
    stated = mapping(document.get("variables"), "variables")
    defaults = {name: value.get("default") if isinstance(value, dict) else value for name, value in stated.items()}
    variables = {name: str(value) for name, value in defaults.items() if isinstance(value, str) and "${" not in value}
    for name in [name for name in variables if name not in given]:
        remarks.differs("the file", f"${{{name}}}", "Its default is written out. To vary it, use `vars`.")
    if "dataset" in document:
        return [read_soda_contract(document, variables | dict(given))]
    return SodaCl(variables | dict(given), remarks).read(document)

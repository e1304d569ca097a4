"""One ODCS contract from a file in the Data Contract Specification, with a schema object for each model."""

from __future__ import annotations

from typing import Any

from dq.contracts.edit.draft import id_from
from dq.contracts.edit.to_odcs import Document
from dq.contracts.importers.datacontract.fields import Fields, kept, list_unknown
from dq.contracts.importers.datacontract.quality import read_quality, specification
from dq.contracts.importers.datacontract.service_levels import read_service_levels
from dq.contracts.importers.imported import (
    ONLY_ON_PUBLISH,
    Imported,
    Remarks,
    checked_rule,
    is_true,
    loaded,
    mapping,
    sequence,
    without_empty,
)
from dq.contracts.importers.soda.importer import soda_tables
from dq.contracts.parse.notes import Entry
from dq.core.errors import ContractError

_DESCRIBING = ("info", "servers", "terms", "links", "examples", "servicelevels")


def import_datacontract(text: str, source: str) -> Imported:
    document = loaded(text, source)
    if "dataContractSpecification" not in document and not {"models", "info"} <= document.keys():
        advice = (
            "It is ODCS already, which dq reads as it is." if "apiVersion" in document else "Give a datacontract.yaml."
        )
        raise ContractError(f"{source} has no `dataContractSpecification`. {advice}")
    imported, remarks = Imported(), Remarks()
    try:
        converted = _converted(document, remarks)
    except ValueError as reason:
        raise ContractError(f"{source} is not as the specification has it. {reason}") from None
    # An id is often a URN, whose last part is what people call the contract.
    imported.add(id_from(converted["id"].rpartition(":")[2]), converted, remarks)
    return imported


def _converted(document: Entry, remarks: Remarks) -> Document:
    rest = {key: value for key, value in document.items() if key not in ("dataContractSpecification", "definitions")}
    info, terms = (mapping(rest.pop(key, None), key) for key in ("info", "terms"))
    models = {name: mapping(model, name) for name, model in mapping(rest.pop("models", None), "models").items()}
    is_closed = [not is_true(model.pop("additionalFields", "true")) for model in models.values()]
    if any(is_closed) and not all(is_closed):
        remarks.skip("the contract", {"additionalFields": False}, "`schemaChanges` is for all of a contract's tables.")
    elif any(is_closed):
        remarks.differs("the contract", {"additionalFields": False}, ONLY_ON_PUBLISH)
    objects = {name: _model(document, name, model, remarks) for name, model in models.items()}
    _add_sodacl(rest.pop("quality", None), objects, remarks)
    slas = read_service_levels(rest.get("servicelevels"), objects, remarks)
    description = {key: str(terms.pop(key, None) or "") for key in ("usage", "limitations")}
    converted: Document = {
        "apiVersion": "v3.2.0" if any("customProperties" in sla for sla in slas) else "v3.1.0",
        "id": str(rest.pop("id", None) or info.get("title") or next(iter(models), "contract")),
        "name": str(info.pop("title", None) or ""),
        "version": str(info.pop("version", None) or "1.0.0"),
        "status": str(info.pop("status", None) or "active"),
        "description": without_empty({"purpose": str(info.pop("description", None) or ""), **description}),
        "tags": [str(tag) for tag in sequence(rest.pop("tags", None), "tags")],
        "schema": [_with_flags_kept(each) for each in objects.values()],
        "slaProperties": slas,
    }
    for key in [key for key in rest if key not in _DESCRIBING]:
        remarks.skip("the contract", key, "dq has no check for it.")
    for first in converted["schema"][:1]:
        first["quality"] = [*first.get("quality", ()), *remarks.as_rules()]
    stated = {"owner": info.pop("owner", None), "schemaChanges": is_closed and all(is_closed) and {"added": "fail"}}
    custom = [{"property": key, "value": value} for key, value in without_empty(stated).items()]
    converted["schema"] = list(map(without_empty, converted["schema"]))
    return without_empty(
        converted | {"customProperties": custom + kept(without_empty({"info": info, "terms": terms}) | rest)}
    )


def _model(document: Entry, name: str, model: Document, remarks: Remarks) -> Document:
    properties = Fields(document, name, remarks).read(model.pop("fields", None))
    stated = model.pop("primaryKey", None)
    with remarks.skipping(name, {"primaryKey": stated}):
        key, by_name = sequence(stated, "primaryKey"), {each["name"]: each for each in properties}
        if not all(str(part) in by_name for part in key):
            raise ValueError("It names a field that the model lacks.")
        for column, each in by_name.items() if key else ():
            # Joined to the model's key, a field's own would no longer be unique by itself.
            if each.pop("primaryKey", False) and column not in key:
                each |= {"required": True, "unique": True}
            each |= {"primaryKey": True, "primaryKeyPosition": key.index(column) + 1} if column in key else {}
    described = {"physicalType": "type", "businessName": "title", "description": "description"}
    result: Document = {"name": name} | {ours: str(model.pop(theirs, None) or "") for ours, theirs in described.items()}
    result |= {"properties": properties, "quality": read_quality(model.pop("quality", None), None, name, remarks)}
    list_unknown(model, name, remarks)
    return result | {"customProperties": kept(model)}


def _add_sodacl(quality: Any, objects: dict[str, Document], remarks: Remarks) -> None:
    """The top-level `quality` of the early versions."""
    with remarks.skipping("the contract", {"quality": quality}):
        if not (stated := mapping(quality, "quality")):
            return
        if str(stated.get("type")).lower() != "sodacl":
            raise ValueError(f"It is for another engine ({stated.get('type')}).")
        if not (checks := specification(stated.get("specification"))):
            raise ValueError("Its specification is in another file. Import that with `dq import soda`.")
        for table in soda_tables(checks, {}, remarks):
            remarks += table.remarks
            table.remarks = Remarks()
            name = next((name for name in objects if name.casefold() == table.name.casefold()), table.name)
            own, found = (
                objects.setdefault(name, {"name": name, "properties": [], "quality": []}),
                table.schema_object(),
            )
            declared = {each["name"]: each for each in own["properties"]}
            for column in found.get("properties", ()):
                declared[column["name"]] = column | declared.get(column["name"], {})
            own |= {"properties": list(declared.values()), "quality": own["quality"] + found.get("quality", [])}


def _with_flags_kept(model: Document) -> Document:
    """A rule replaces the check that a flag implies, so beside a narrower rule the flag is stated as a rule too."""
    key = [each["name"] for each in model["properties"] if each.get("primaryKey")]
    implied = [
        ("notNull", [each["name"]]) for each in model["properties"] if each.get("required") or each["name"] in key
    ]
    implied += [("unique", [each["name"]]) for each in model["properties"] if each.get("unique")] + [("unique", key)]
    rules = [rule for each in (model, *model["properties"]) for rule in each.get("quality", ())]
    narrower = [
        body for rule in rules if (body := rule["implementation"]).get("params", {}).keys() - {"name", "columns"}
    ]
    subjects = [(body["rule"], sorted(body["params"].get("columns") or [body.get("property")])) for body in narrower]
    restated = [
        checked_rule(
            rule, None if columns[1:] else columns[0], {"columns": columns if columns[1:] else None}, "blocking"
        )
        for rule, columns in implied
        if (rule, sorted(columns)) in subjects
    ]
    return model | {"quality": [*model["quality"], *restated]}

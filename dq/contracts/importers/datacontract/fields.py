"""The specification's fields as ODCS properties."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from dq.contracts.edit.to_odcs import Document
from dq.contracts.importers.datacontract.quality import read_quality
from dq.contracts.importers.imported import Remarks, checked_rule, is_true, mapping, scalar, sequence, without_empty
from dq.contracts.parse import constraints, yaml_text
from dq.contracts.parse.notes import Entry
from dq.contracts.parse.objects import LOGICAL_TYPES
from dq.core import limits
from dq.core.errors import ContractError
from dq.sql.fields import EACH, FieldPath
from dq.sql.logical_types import understands

_DESCRIBING = ("title", "description", "classification")
_KEPT_QUIETLY = (
    "example", "examples", "links", "lineage", "config", "domain", "name", "namespace", "type", "title", "description",
)  # fmt: skip
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_OPTIONS = {"string": ("minLength", "maxLength", "pattern"), "integer": _BOUNDS, "number": _BOUNDS}
"""The constraints that ODCS has for each type. Any other becomes a rule."""


def kept(rest: Entry) -> list[Document]:
    """What ODCS has no key for, as a custom property."""
    return [{"property": "dataContractSpecification", "value": dict(rest)}] if rest else []


def list_unknown(rest: Entry, place: str, remarks: Remarks) -> None:
    for key, value in rest.items():
        if key not in _KEPT_QUIETLY:
            remarks.skip(place, {key: value}, "dq has no check for it.")


@dataclass
class Fields:
    """Reads the fields of one model."""

    document: Entry
    model: str
    remarks: Remarks
    _count: int = 0

    def read(self, fields: Any, parent: FieldPath | None = None, refs: tuple[str, ...] = ()) -> list[Document]:
        return [
            {"name": name} | self._field(field, parent.then(name) if parent else FieldPath(name), refs)
            for name, field in mapping(fields, "fields").items()
        ]

    def _field(self, written: Any, path: FieldPath, refs: tuple[str, ...]) -> Document:
        self._count += 1
        if self._count > limits.CONTRACT_CHECKS or len(path.steps) * 3 > limits.CONTRACT_NESTING:
            raise ContractError(f"With each $ref written out, {self.model} is past the limits of a contract.")
        place, field = f"{self.model}.{path}", mapping(written, f"field {path}")
        while (ref := field.pop("$ref", None) or field.pop("ref", None)) is not None:
            with self.remarks.skipping(place, {"$ref": ref}):
                field, refs = self._definition(scalar(ref, "$ref"), refs) | field, (*refs, ref)
        stated_type = str(field.pop("type", None) or "")
        kind = None if stated_type in ("json", "map") else LOGICAL_TYPES.get(stated_type.lower().partition("(")[0])
        if stated_type and not kind:
            self.remarks.skip(place, {"type": stated_type}, "dq does not check this type.")
        kind = kind or ("object" if field.get("fields") else "array" if field.get("items") else None)
        title, description, classification = (str(field.pop(key, None) or "") for key in _DESCRIBING)
        tags = [str(tag) for tag in sequence(field.pop("tags", None), "tags")]
        result: Document = {
            "logicalType": kind,
            "physicalType": stated_type,
            "businessName": title,
            "description": description,
            "required": is_true(field.pop("required", None)),
            "unique": is_true(field.pop("unique", None)),
            "primaryKey": is_true(field.pop("primaryKey", field.pop("primary", None))),
            "classification": classification,
            "tags": list(dict.fromkeys(tags + ["pii"] * is_true(field.pop("pii", None)))),
        }
        options, rules = self._constraints(field, kind, str(path), place)
        if stated_type in ("int", "integer"):
            options["format"] = "i32"
        rules += read_quality(field.pop("quality", None), str(path), place, self.remarks)
        result |= {"logicalTypeOptions": options, "quality": rules}
        if kind == "object":
            result["properties"] = self.read(field.pop("fields", None), path, refs)
        if kind == "array" and field.get("items"):
            result["items"] = self._field(field.pop("items"), path.then(EACH), refs)
        list_unknown(field, place, self.remarks)
        return without_empty(result | {"customProperties": kept(field)})

    def _constraints(
        self, field: Document, kind: str | None, column: str, place: str
    ) -> tuple[Document, list[Document]]:
        """The type options and the rules that stand for them. They are taken out of `field`."""
        options: Document = {}
        rules = []
        for key in [key for key in field if key in (*constraints.OPTIONS, "enum", "references", "format")]:
            if (value := field.pop(key)) is None:
                continue
            with self.remarks.skipping(place, {key: value}):
                if key == "format" and kind == "string" and understands(kind, scalar(value, key)):
                    options[key] = str(value)
                    continue
                stated = [checked_rule(rule, column, params, "blocking") for rule, params in _rules_for(key, value)]
                is_number = type(yaml_text.resolved(value, lossless=False)) in (int, float)
                if key in _OPTIONS.get(kind or "", ()) and (is_number or key == "pattern"):
                    options[key] = value if is_number and key != "pattern" else str(value)
                else:
                    rules += stated
        return options, rules

    def _definition(self, ref: str, followed: tuple[str, ...]) -> Document:
        if not ref.startswith("#/"):
            raise ValueError("It is in another file, which is not read. Copy it under `definitions`.")
        if ref in followed:
            raise ValueError("It refers to itself.")
        section, _, path = ref[2:].partition("/")
        found = mapping(self.document.get(section), section)
        for step in [path] if path in found else path.split("/"):
            if step not in found:
                raise ValueError("The file has no such definition.")
            found = mapping(found[step], "definition")
        return found


def _rules_for(key: str, value: Any) -> list[tuple[str, Entry]]:
    if key == "format":
        raise ValueError("dq does not check this format.")
    if key == "enum":
        return [("acceptedValues", {"allowedValues": value})]
    if key == "references":
        table, _, column = scalar(value, key).rpartition(".")
        return [("referentialIntegrity", {"refDataset": table, "refColumn": column})]
    return [(rule.rule_name, params) for rule, params in constraints.option_rules({key: value})]

"""What a Soda file says about one table, gathered until it can be written as an ODCS schema object."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dq.contracts.edit.draft import UNTYPED, logical_type
from dq.contracts.edit.to_odcs import Document
from dq.contracts.importers.imported import Remarks, checked_rule, without_empty
from dq.contracts.importers.soda.check import SodaCheck
from dq.contracts.importers.soda.rules import rules_of
from dq.sql.dialect import Dialect

_VARIABLE = re.compile(r"\$\{\s*(?:var\.)?([\w.]+)\s*\}")


@dataclass
class SodaTable:
    name: str
    remarks: Remarks = field(default_factory=Remarks)
    description: str | None = None
    columns: dict[str, Document] = field(default_factory=dict)
    must_exist: list[str] = field(default_factory=list)
    refuses_new_columns: bool = False
    rules: list[Document] = field(default_factory=list)

    def add_check(self, written: Any, read: Callable[[], SodaCheck], column: str | None = None) -> None:
        place = f"{self.name}.{column}" if column else self.name
        with self.remarks.skipping(place, written):
            check = read()
            self.rules += rules_of(check)
            for difference in check.differences:
                self.remarks.differs(place, written, difference)

    def declare(self, name: str, data_type: str | None = None, description: Any = None) -> None:
        kind = Dialect().column(name, data_type).kind if data_type else "other"
        family = None if kind == "other" or logical_type(kind) == UNTYPED else logical_type(kind)
        stated = {"logicalType": family, "physicalType": data_type, "description": description and str(description)}
        self.columns[name] = self.columns.get(name, {"name": name}) | without_empty(stated)
        if data_type and not family:
            self.remarks.skip(f"{self.name}.{name}", {"data_type": data_type}, "dq does not check this type.")
        elif data_type:
            self.remarks.differs(self.name, "data types", "dq compares a type's family, such as number or string.")

    def schema_object(self) -> Document:
        checked = {rule["implementation"].get("property") for rule in self.rules}
        # A column that a check needs must exist, and no row breaks this one.
        present = [
            checked_rule("expression", name, {"name": f"{name}_exists", "expression": "1 = 0"}, "blocking")
            for name in dict.fromkeys(self.must_exist)
            if name not in checked
        ]
        quality = [*self.rules, *present, *self.remarks.as_rules()]
        described = {"description": self.description, "properties": list(self.columns.values()), "quality": quality}
        return {"name": self.name} | without_empty(described)


def filled(value: Any, variables: Mapping[str, str]) -> Any:
    """With Soda's `${NAME}` filled in. Raises ValueError for one that has no value."""

    def value_of(use: re.Match[str]) -> str:
        if use[1] not in variables:
            raise ValueError(f"The variable {use[1]} has no value. Give it one with --var {use[1]}=VALUE.")
        return variables[use[1]]

    if isinstance(value, dict):
        return {filled(key, variables): filled(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [filled(item, variables) for item in value]
    return type(value)(_VARIABLE.sub(value_of, value)) if isinstance(value, str) else value

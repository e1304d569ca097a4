"""Spark's SQL, which is Databricks's, and its types."""

from __future__ import annotations

from typing import Any

from dq.backends.databricks.dialect import DatabricksDialect
from dq.sql import build
from dq.sql.columns import Column


class SparkDialect(DatabricksDialect):
    def columns_of(self, frame: Any) -> tuple[Column, ...]:
        return tuple(self.column(field.name, self._written(field.dataType)) for field in frame.schema)

    def _written(self, type: Any) -> str:
        """pyspark's own text for a struct does not quote its fields' names."""
        match type.typeName():
            case "struct":
                fields = (f"{self.render(build.identifier(f.name))}:{self._written(f.dataType)}" for f in type)
                return f"struct<{','.join(fields)}>"
            case "array":
                return f"array<{self._written(type.elementType)}>"
            case "map":
                return f"map<{self._written(type.keyType)},{self._written(type.valueType)}>"
        return str(type.simpleString())

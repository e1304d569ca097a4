"""Loading files and frames into Trino."""

from __future__ import annotations

import json
from collections.abc import Sequence

from sqlglot import exp

from dq.backends.base.driver_loader import LiteralLoader
from dq.sql import build
from dq.sql.build import Sql


class TrinoLoader(LiteralLoader):
    def listed(self, rows: Sequence[Sequence[str | None]], names: Sequence[exp.Identifier]) -> Sql:
        """The rows as one JSON string, because Trino's planner spends milliseconds on each row of VALUES."""
        text = build.text(json.dumps(rows, ensure_ascii=False, separators=(",", ":")))
        fields = ", ".join(f"{name.name} VARCHAR" for name in names)
        parsed = build.cast(build.call("json_parse", text), f"ARRAY(ROW({fields}))")
        alias = exp.TableAlias(this=build.identifier("dq_rows"), columns=list(names))
        return exp.Unnest(expressions=[parsed], alias=alias)

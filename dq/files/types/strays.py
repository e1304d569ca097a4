"""Choosing the format of a column whose type is known, when some of its values are not of that type."""

from __future__ import annotations

from dq.files.types.inference import FileColumn, Inference, opposed
from dq.files.types.neighbours import Fetch


def settle_by_majority(column: FileColumn, inference: Inference, fetch: Fetch) -> None:
    """Its values are in several formats, so the one that reads most of the file wins. The others' values are strays."""
    text, candidates = inference.text(column), inference.candidates(column)
    counts = ", ".join(f"sum(CASE WHEN {each.value('v')} IS NOT NULL THEN n END)" for each in candidates)
    values = f"SELECT {text} AS v, count(*) AS n FROM"
    [found] = fetch(lambda source: f"SELECT {counts} FROM ({values} ({source}) GROUP BY 1)")
    most = max(count or 0 for count in found)
    best, *equal = [each for each, count in zip(candidates, found, strict=True) if (count or 0) == most]
    rival = next((each for each in equal if best.convention and opposed(each.convention, best.convention)), None)
    column.majority = best, rival

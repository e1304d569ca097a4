"""Patterns of a fixed shape, such as `^REF-[0-9]{10}$`, which string functions can test without a regex."""

from __future__ import annotations

from dataclasses import dataclass

from dq.sql import regex

_MAX_ALTERNATIVES = 70
_MAX_LENGTH = 200


@dataclass(frozen=True)
class Run:
    """From `min_count` to `max_count` characters, each one of `allowed`."""

    allowed: str
    min_count: int = 1
    max_count: int | None = 1


def runs_of(pattern: str) -> list[Run] | None:
    """Split the pattern into runs of printable ASCII, of which only the last may vary in length. Else None."""
    tokens = list(regex.tokens(pattern))
    if len(tokens) < 3 or (tokens[0], tokens[-1]) != ("start", "end"):
        return None
    runs: list[Run] = []
    for token in tokens[1:-1]:
        if isinstance(token, regex.Characters) and (allowed := _listed(token)):
            runs.append(Run(allowed))
        elif isinstance(token, regex.Repeat) and runs and (runs[-1].min_count, runs[-1].max_count) == (1, 1):
            runs[-1] = Run(runs[-1].allowed, token.min_count, token.max_count)
        else:
            return None
    fixed = all(run.min_count == run.max_count for run in runs[:-1])
    return runs if fixed and sum(run.min_count for run in runs) <= _MAX_LENGTH else None


def _listed(characters: regex.Characters) -> str | None:
    if not all(0x20 <= low <= high < 0x7F for low, high in characters.ranges):
        return None
    allowed = "".join(chr(code) for low, high in characters.ranges for code in range(low, high + 1))
    return allowed if len(allowed) <= _MAX_ALTERNATIVES else None

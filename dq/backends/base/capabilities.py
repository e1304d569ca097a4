"""What a warehouse can do. The layers above ask this, and never test an engine's name."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    write_modes: frozenset[str] = frozenset({"replace", "append", "merge"})

"""Which entry of one version became which entry of another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def partners(old: Sequence[T], new: Sequence[T], *keys: Callable[[T], object]) -> dict[int, int]:
    """The index in `old` for each index in `new` that has one. Each key pairs what those before it left, in order."""
    unpaired, found = dict(enumerate(old)), {}
    for key in keys:
        waiting: defaultdict[str, list[int]] = defaultdict(list)
        for index, entry in reversed(unpaired.items()):
            waiting[repr(key(entry))].append(index)
        for index, entry in enumerate(new):
            if index not in found and (candidates := waiting[repr(key(entry))]):
                found[index] = candidates.pop()
                del unpaired[found[index]]
    return found


def paired(old: Sequence[T], new: Sequence[T], *keys: Callable[[T], object]) -> Iterator[tuple[T | None, T | None]]:
    """Each new entry after its old one, if it has any; then the old ones that are gone."""
    found = partners(old, new, *keys)
    yield from ((old[found[index]] if index in found else None, entry) for index, entry in enumerate(new))
    kept = set(found.values())
    yield from ((entry, None) for index, entry in enumerate(old) if index not in kept)

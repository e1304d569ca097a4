"""What a column's name says about its values. The words are English."""

from __future__ import annotations

import re

_ID_WORDS = frozenset({"id", "uuid", "guid", "key", "pk", "sk"})
_KEY_WORDS = _ID_WORDS | {"code", "no", "number"}


def words_of(name: str) -> list[str]:
    """`billingAddress_2` has `billing`, `address` and `2`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def is_named(name: str, *phrases: str) -> bool:
    """Whether one of these regexes matches whole words of the name. A space in one also matches nothing."""
    return bool(re.search(rf"\b(?:{'|'.join(phrases).replace(' ', ' ?')})s?\b", " ".join(words_of(name))))


def is_identifier(name: str) -> bool:
    return bool(_ID_WORDS.intersection(words_of(name)[-1:]))


def is_own_key(column: str, table: str) -> bool:
    """In `order_items`, these are `id`, `item_id` and `order_item_id`, but not `order_id`."""
    *subject, last = words_of(column) or [""]
    if not subject:
        return last in _ID_WORDS - {"key"}
    one = " ".join(subject)
    forms = (f" {form}" for form in (one, f"{one}s", f"{one}es", f"{one[:-1]}ies"))
    return last in _KEY_WORDS and f" {' '.join(words_of(table))}".endswith(tuple(forms))

"""The reason that a person gives for what they do."""

from __future__ import annotations

from dq.core.errors import UsageError
from dq.core.secrets import redact

MAX_REASON = 2_000


def checked_reason(reason: str, *, required: bool = True) -> str:
    """As it is stored, where every reader of the dashboard can see it."""
    reason = reason.strip()
    if required and not reason:
        raise UsageError("The reason is empty. Say why, for whoever is on call next.")
    if len(reason) > MAX_REASON:
        raise UsageError(f"The reason is longer than the limit of {MAX_REASON:,} characters. Shorten it.")
    return redact(reason)

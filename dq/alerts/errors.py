"""Why an alert did not arrive."""

from __future__ import annotations

from dq.core.errors import DqError


class Undelivered(DqError):
    """The message is logged and stored, so it never quotes a route or a library's own error."""

    def __init__(self, reason: str, *, transient: bool = False, retry_after_s: float = 0) -> None:
        super().__init__(reason)
        self.transient = transient
        """Whether another attempt within moments may succeed."""
        self.retry_after_s = retry_after_s
        """How long the service asked us to wait before the next attempt."""

"""Why a piece of SQL cannot be built. Each of these gives one check the status `error`."""

from dq.core.errors import DqError


class Unmeasurable(DqError):
    """The check cannot be measured on this table or engine."""


class UnreadableSql(Unmeasurable, ValueError):
    """What the user wrote is not SQL that can be parsed."""


class UnsafeSql(Unmeasurable, ValueError):
    """What the user wrote is not one read-only condition or query."""

"""What a parameter does to its rule, from which `dq diff` tells whether a change makes the rule stricter."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum, auto


class Role(Enum):
    UNKNOWN = auto()
    """Any change may make the rule stricter. A parameter has this role unless its rule declares another."""
    LABEL = auto()
    """Has no effect on the verdict."""
    COLUMNS = auto()
    """Says which columns are checked, so changing it makes a different check."""
    ROW_FILTER = auto()
    """Adding it only leaves rows out, and changes no other row's verdict for the worse."""

    MINIMUM = auto()
    EXCLUSIVE_MINIMUM = auto()
    MAXIMUM = auto()
    EXCLUSIVE_MAXIMUM = auto()
    RANGE = auto()
    """Both a minimum and a maximum: a pair of values, or one exact value."""
    TIME_UNIT = auto()
    """The unit of the rule's bounds, which are then compared as lengths of time."""

    ALLOWED_VALUES = auto()
    REJECTED_VALUES = auto()
    EXTRA_TEST = auto()
    """One more way to fail, so removing it is harmless."""
    LENIENT_BY_DEFAULT = auto()
    """A choice whose default is the easiest to pass."""

    FAIL_TOLERANCE = auto()
    WARN_TOLERANCE = auto()


Roles = Mapping[str, Role]
"""By the parameter's name in Python."""

TOLERANCES = frozenset({Role.FAIL_TOLERANCE, Role.WARN_TOLERANCE})

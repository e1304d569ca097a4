"""`help()` on anything public explains each of its arguments."""

import inspect
import re
from enum import Enum
from functools import partial

import pytest

import dq

METHODS = {"Contract.load": dq.Contract.load, "Report.from_dict": dq.Report.from_dict}
PUBLIC = {name: getattr(dq, name) for name in dq.__all__} | METHODS
PUBLIC |= {f"testing.{name}": getattr(dq.testing, name) for name in dq.testing.__all__}


def argument_names(value):
    if isinstance(value, type):
        if issubclass(value, Enum) or not inspect.isfunction(value.__init__):
            return []
        value = partial(value.__init__, None)
    return list(inspect.signature(value).parameters)


def explained_names(docstring):
    """The entries of its `Args:` section, or for a class that users only read, its `Attributes:`."""
    section = re.search(r"^(?:Args|Attributes):\n((?:    .*\n?)+)", inspect.cleandoc(docstring), re.MULTILINE)
    return re.findall(r"^    \**(\w+): \S", section[1], re.MULTILINE) if section else []


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_explains_each_argument_and_no_other(name):
    value = PUBLIC[name]
    assert value.__doc__
    assert sorted(explained_names(value.__doc__)) == sorted(argument_names(value))

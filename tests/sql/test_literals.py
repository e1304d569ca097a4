import re

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dq.sql.errors import UnsafeSql
from dq.sql.literals import with_literals

KEY = re.compile("<key>")


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.text("a'\"-/*$%;\n ", max_size=8))
def test_any_text_stays_text(key):
    sql = with_literals("SELECT /* it's */ <key>, 'it''s <key>' -- <key>", KEY, lambda _: key)
    assert duckdb.execute(sql).fetchall() == [(key, f"it's {key}")]


def test_other_values_become_literals():
    assert with_literals("5-<key>", KEY, lambda _: -1) == "5-(-1)"
    assert with_literals("IN <key>", KEY, lambda _: [None, True, "a"]) == "IN (NULL, TRUE, 'a')"


@pytest.mark.parametrize(
    ("sql", "value"),
    [("'<key>'", "a\\"), ('"<key>"', 'a"'), ("$$<key>$$", "$$"), (r"'\'' <key>", "a b"), ("<key>", {})],
)
def test_what_might_not_stay_text_is_refused(sql, value):
    with pytest.raises(UnsafeSql):
        with_literals(sql, KEY, lambda _: value)

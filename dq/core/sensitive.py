"""The boundary that keeps sensitive values out of messages.

Nobody can tell which column a value in an error came from. So inside `masking`, no exception and no log record of dq's
shows any value of the data, and whoever turns an error into text passes it through `shown`.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cache
from typing import Any

from dq.core.masked_text import WORD, only_known_words, without_quoted_values
from dq.core.secrets import MASK

_LITERAL = re.compile(r"'(?:[^']|'')*'|(?<![\w\"])\d[\w.]*")
_SHORTEST_QUOTATION = 8
_MAX_COMPARED = 2000


@dataclass
class _Run:
    names: set[str] = field(default_factory=set)
    foreign: set[str] = field(default_factory=set)
    """The parts of dq's messages that an engine or a library wrote."""


_run: ContextVar[_Run | None] = ContextVar("dq_sensitive_run", default=None)


class OwnError(Exception):
    """An error that dq has worded, with any value in quotes. Any other may have values anywhere."""

    quotes_values = True


@contextmanager
def masking(names: Iterable[str]) -> Iterator[None]:
    """For work on data that has sensitive columns. `names` are its columns and tables."""
    _mask_log_records()
    token = _run.set(_run.get() or _Run())
    note_names(names)
    try:
        yield
    except Exception as error:
        masked = _masked(error, set())
        if masked is error:
            raise
        context = masked.__context__
        try:
            raise masked from masked.__cause__
        finally:
            # Raising has linked it to the error that it stands for.
            masked.__context__ = context
    finally:
        _run.reset(token)


@contextmanager
def not_masking() -> Iterator[None]:
    """For work on a finished report, which has no sensitive value left."""
    token = _run.set(None)
    try:
        yield
    finally:
        _run.reset(token)


def shown(message: str) -> str:
    """A message of dq's, as it may be shown."""
    if (run := _run.get()) is None:
        return message
    for part in sorted(run.foreign, key=len, reverse=True):
        if part in message:
            message = message.replace(part, only_known_words(part, run.names))
    return without_quoted_values(message, run.names)


def shown_sql(sql: str) -> str:
    note_statement(sql)
    return sql if _run.get() is None else _LITERAL.sub(MASK, sql)


def note_names(names: Iterable[str]) -> None:
    if run := _run.get():
        run.names.update(name.casefold() for whole in names for name in (whole, *WORD.findall(whole)))
        run.names -= {name for name in run.names if name.isdigit()}


def note_statement(sql: str) -> None:
    """What a failed statement names may be shown, or its error could not say which name is wrong."""
    if _run.get():
        note_names(WORD.findall(_LITERAL.sub(MASK, sql)))


def note_foreign(text: str) -> None:
    """This part of a message was not written by dq."""
    if run := _run.get():
        run.foreign.add(text)


def note_quotation(message: str, cause: BaseException) -> None:
    """Whatever a message has taken from the error that caused it was not written by dq."""
    if _run.get():
        theirs, ours = str(cause)[:_MAX_COMPARED], message[:_MAX_COMPARED]
        start, _, size = SequenceMatcher(None, ours, theirs, autojunk=False).find_longest_match()
        if size >= min(_SHORTEST_QUOTATION, len(theirs) or 1):
            note_foreign(message[start:] if start + size == _MAX_COMPARED else message[start : start + size])


def _masked(error: BaseException, seen: set[int]) -> BaseException:
    """The error itself if its text can be changed, else one of a subclass. Likewise for those that it is linked to."""
    run, text = _run.get(), str(error)
    seen.add(id(error))
    if run is None:
        return error
    if not isinstance(error, OwnError):
        safe = only_known_words(text, run.names)
    else:
        safe = shown(text) if error.quotes_values else text
    if safe != text:
        error = _saying(safe, error)
    if notes := getattr(error, "__notes__", None):
        vars(error)["__notes__"] = [only_known_words(note, run.names) for note in notes]
    suppressed, cause, context = error.__suppress_context__, error.__cause__, error.__context__
    error.__cause__ = _masked(cause, seen) if cause and id(cause) not in seen else None
    is_shown = context and not suppressed and id(context) not in seen
    error.__context__ = _masked(context, seen) if context and is_shown else None
    error.__suppress_context__ = suppressed
    return error


def _saying(text: str, error: BaseException) -> BaseException:
    kind: Any = type(error)
    if kind.__str__ in (BaseException.__str__, KeyError.__str__):
        error.args = (text,)
        return error
    replacement: BaseException = RuntimeError(f"{kind.__name__}: {text}")
    with suppress(TypeError):  # Some classes cannot be derived from, or made without their own arguments.
        quiet = _with_plain_text(kind)
        replacement = quiet.__new__(quiet)
        replacement.args = (text,)
        vars(replacement).update(vars(error))
    replacement.__cause__, replacement.__context__ = error.__cause__, error.__context__
    replacement.__suppress_context__ = error.__suppress_context__
    return replacement.with_traceback(error.__traceback__)


@cache
def _with_plain_text(kind: Any) -> Any:
    plain = {"__str__": BaseException.__str__, "__repr__": BaseException.__repr__, "__module__": kind.__module__}
    return type(kind.__name__, (kind,), plain)


@cache
def _mask_log_records() -> None:
    """A filter would have to be added to each of dq's loggers, also to those of modules that are not yet imported."""
    make_record = logging.getLogRecordFactory()

    def masked_record(*arguments: Any, **named: Any) -> logging.LogRecord:
        record = make_record(*arguments, **named)
        if _run.get() and (record.name or "").startswith("dq."):
            record.msg, record.args = shown(record.getMessage()), ()
        return record

    logging.setLogRecordFactory(masked_record)

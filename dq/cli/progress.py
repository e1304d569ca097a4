"""A sign of life during long work, on a terminal's standard error."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dq.core.progress import steps


@contextmanager
def progress(title: str) -> Iterator[Callable[[str], None]]:
    """Yields a function that says what is going on now."""
    if not sys.stderr.isatty():
        yield lambda step: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task(title)
        shown = _StepHandler(lambda step: display.update(task, description=f"{title}: {step}"))
        steps.setLevel(logging.DEBUG)
        steps.propagate = False
        steps.addHandler(shown)
        try:
            yield shown.say
        finally:
            steps.removeHandler(shown)


class _StepHandler(logging.Handler):
    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__()
        self.say = say

    def emit(self, record: logging.LogRecord) -> None:
        self.say(record.getMessage())

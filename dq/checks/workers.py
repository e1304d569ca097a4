"""Running pieces of work on as many connections at once as `max_connections` allows."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from contextvars import copy_context

from dq.backends.base.session import Session
from dq.core import options, settings
from dq.core.errors import BackendError

Work = Callable[[Session], Iterable["Work"]]
"""Does its part on the session that it is given, and returns what remains to be done on the first session."""


def run_all(session: Session, work: Iterable[Work]) -> None:
    """The first piece runs on `session`. A piece that fails on an extra connection is run again on `session`."""
    shared = deque(work)
    own: deque[Work] = deque([shared.popleft()] if shared else [])
    wanted = min(settings.get(options.MAX_CONNECTIONS) - 1, len(shared))
    workers = [_Worker(sibling, shared, own) for _ in range(wanted) if (sibling := session.sibling())]
    try:
        for worker in workers:
            worker.start()
        _drain(session, own, own)
        _drain(session, shared, own)
        for worker in workers:
            worker.join()
        _drain(session, own, own)
    finally:
        shared.clear()
        for worker in workers:
            worker.stop()


def _drain(session: Session, queue: deque[Work], rest: deque[Work]) -> None:
    while piece := _next(queue):
        rest.extend(piece(session))


def _next(queue: deque[Work]) -> Work | None:
    try:
        return queue.popleft()
    except IndexError:
        return None


class _Worker(threading.Thread):
    def __init__(self, sibling: AbstractContextManager[Session], shared: deque[Work], own: deque[Work]) -> None:
        super().__init__(daemon=True)
        self._sibling, self._shared, self._own = sibling, shared, own
        self._session: Session | None = None
        # The run's masking of sensitive values applies in this thread too.
        self._caller = copy_context()

    def run(self) -> None:
        self._caller.run(self._work)

    def _work(self) -> None:
        with suppress(BackendError), self._sibling as self._session:
            while piece := _next(self._shared):
                try:
                    self._own.extend(piece(self._session))
                except Exception:
                    self._own.append(piece)
                    return

    def stop(self) -> None:
        for _ in range(20):
            if not self.is_alive():
                return
            if self._session:
                with suppress(Exception):
                    self._session.cancel()
            self.join(0.25)

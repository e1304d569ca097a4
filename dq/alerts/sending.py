"""Getting one message out within a fixed time, whatever the service does."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from dq.alerts import http
from dq.alerts.channels import mail, opsgenie, pagerduty, teams, webhook
from dq.alerts.errors import Undelivered
from dq.alerts.message import Message
from dq.alerts.route import Channel, Route
from dq.alerts.route_lookup import route_for
from dq.core.errors import DqError
from dq.core.isolation import is_isolated

_CHANNELS: dict[Channel, Callable[[Message, Route], None]] = {
    "webhook": webhook.send,
    "teams": teams.send,
    "mail": mail.send,
    "pagerduty": pagerduty.send,
    "opsgenie": opsgenie.send,
}
_PAUSES_S = (0.25, 0.5)


def send(message: Message) -> None:
    """Up to three attempts within five seconds in all. Raises `Undelivered`."""
    if is_isolated():
        raise Undelivered("No alert is sent inside dq.testing.")
    try:
        _send_with_retries(message, route_for(message.audience))
    except Undelivered:
        raise
    except DqError as error:
        raise Undelivered(str(error)) from None
    except Exception as error:
        raise Undelivered(f"Sending stopped on an unexpected {type(error).__name__}.") from None


def _send_with_retries(message: Message, route: Route) -> None:
    deadline = time.monotonic() + http.TIMEOUT_S
    for pause in _PAUSES_S:
        try:
            return _attempt(message, route, deadline)
        except Undelivered as fault:
            delay = max(pause, fault.retry_after_s)
            if not fault.transient or time.monotonic() + delay >= deadline:
                raise
        time.sleep(delay)
    return _attempt(message, route, deadline)


def _attempt(message: Message, route: Route, deadline: float) -> None:
    """Runs in a thread, because a socket's time-out bounds neither DNS nor an answer that trickles in."""
    outcome: Future[None] = Future()

    def work() -> None:
        try:
            outcome.set_result(_CHANNELS[route.channel](message, route))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, name=http.SENDER_THREAD, daemon=True).start()
    if not wait([outcome], timeout=deadline - time.monotonic()).done:
        raise Undelivered(f"The service did not answer within {http.TIMEOUT_S:g} s.")
    outcome.result()

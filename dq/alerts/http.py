"""One POST to a service, with nothing of its address in any log or error."""

from __future__ import annotations

import json
import logging
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from dq.alerts.errors import Undelivered

TIMEOUT_S = 5.0
SENDER_THREAD = "dq-alert"

# Slack names the fault in one word. Any other body may echo the URL or the key.
_FAULT_CODE = re.compile(r"[a-z]+(_[a-z]+){1,5}")

# urllib3 logs each request's path, which is a webhook's secret.
for _name in ("urllib3.connection", "urllib3.connectionpool"):
    logging.getLogger(_name).addFilter(lambda record: threading.current_thread().name != SENDER_THREAD)


def post(url: str, payload: dict[str, Any], headers: Mapping[str, str] | None = None, **request: Any) -> str:
    """The body of the answer. `request` goes to `requests`."""
    body = json.dumps(payload, ensure_ascii=False).encode()
    return _post(url, data=body, headers={**(headers or {}), "Content-Type": "application/json"}, **request)


def post_form(url: str, fields: Mapping[str, str]) -> str:
    return _post(url, data=fields)


def _post(url: str, **request: Any) -> str:
    try:
        response = requests.post(
            url,
            timeout=TIMEOUT_S,
            # A followed redirect turns the POST into a GET, whose 200 would look like a delivery.
            allow_redirects=False,
            **request,
        )
    except requests.exceptions.SSLError:
        raise Undelivered("TLS failed. For a private authority, set REQUESTS_CA_BUNDLE.") from None
    except (requests.ConnectionError, requests.Timeout) as error:
        raise Undelivered(f"The service could not be reached ({type(error).__name__}).", transient=True) from None
    except (requests.RequestException, ValueError) as error:
        raise Undelivered(f"The route is not a usable address or key ({type(error).__name__}).") from None
    status = response.status_code
    if status < 300:
        return response.text
    code = f" ({response.text})" if _FAULT_CODE.fullmatch(response.text) else ""
    answer = f"The service answered HTTP {status}{code}."
    if status in (408, 429) or status >= 500:
        raise Undelivered(answer, transient=True, retry_after_s=_retry_after(response))
    raise Undelivered(f"{answer} Check the route's address or key.")


def _retry_after(response: requests.Response) -> float:
    with suppress(InvalidHeader):
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0

"""Every error leaves as `{"detail": "a sentence"}`, without secrets."""

from __future__ import annotations

import logging
import traceback

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from dq.contracts.edit.new_version import SaveFailed, VersionConflict
from dq.core import errors
from dq.core.secrets import redact
from dq.quarantine.approval import NotApprovable
from dq.quarantine.selection import RowsGone
from dq.service.incidents.acknowledging import IncidentNotFound
from dq.service.incidents.approving import RunNotFound

# The first that fits decides.
_STATUSES: list[tuple[type[Exception], int]] = [
    (errors.ContractNotFound, 404),
    (IncidentNotFound, 404),
    (RunNotFound, 404),
    (NotApprovable, 409),
    (VersionConflict, 409),
    (RowsGone, 409),
    (SaveFailed, 503),
    (errors.StoreError, 503),
    (errors.SettingsError, 503),
    (errors.ConnectionLost, 503),
    (errors.StatementTimeout, 503),
    (errors.DqError, 400),
    (ClientDisconnect, 400),
]
_PROBLEMS_SHOWN = 5

log = logging.getLogger(__name__)


def as_http(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return HTTPException(error.status_code, redact(error.detail), error.headers)
    if isinstance(error, RequestValidationError):
        return HTTPException(400, redact(_worded(error)))
    for kind, status in _STATUSES:
        if isinstance(error, kind):
            return HTTPException(status, redact(str(error)))
    log.error("A request failed:\n%s", redact("".join(traceback.format_exception(error))))
    return HTTPException(500, f"dq met an unexpected {type(error).__name__}. The server's log has the details.")


def _worded(error: RequestValidationError) -> str:
    problems = [
        f"{'.'.join(map(str, problem['loc'][1:] or problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}"
        for problem in error.errors()[:_PROBLEMS_SHOWN]
    ]
    return "; ".join(problems)

"""Who is asking, and whether they may."""

from __future__ import annotations

import hmac
import logging
from collections.abc import Awaitable
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from fastapi.security.utils import get_authorization_scheme_param
from starlette.concurrency import run_in_threadpool

from dq.core import options, settings
from dq.web.host import User, host_of

TOKEN_HOLDER = User("api-token", can_read=True, can_write=True)

log = logging.getLogger(__name__)


async def admit(request: Request) -> User:
    """The user, if they may make this request. Everything but GET is a write."""
    host = host_of(request)
    writing = request.method != "GET"
    user = await _by_bearer(request)
    if user is None:
        user = await _or_nobody(host.user_of_cookie(request))
        if user and writing and not _from_our_own_page(request):
            raise HTTPException(403, "A write by cookie must be JSON from this site's own pages. Send a Bearer token.")
    if user is None:
        if not host.login_page and not await run_in_threadpool(host.api_token):
            raise HTTPException(503, "Nobody can sign in. Set the option api_token, or run dq inside Airflow.")
        challenge = {"WWW-Authenticate": "Bearer", "X-DQ-Login": host.login_page}
        raise HTTPException(401, "Invalid or missing credentials. Sign in, or send a Bearer token.", challenge)
    if not user.can_read:
        raise HTTPException(403, f"{user.name} may not read data quality. Ask an admin for the Viewer role.")
    if writing and not user.can_write:
        raise HTTPException(403, f"{user.name} may only read. Ask an admin for the User role.")
    return user


async def _by_bearer(request: Request) -> User | None:
    host = host_of(request)
    scheme, token = get_authorization_scheme_param(request.headers.get("authorization"))
    if scheme.lower() != "bearer" or not token:
        return None
    # The option may come from a command or a secrets backend, which must not block the event loop.
    api_token = await run_in_threadpool(host.api_token)
    if hmac.compare_digest(token.encode("latin-1"), api_token.encode()):
        return TOKEN_HOLDER
    return await _or_nobody(host.user_of_token(token))


async def _or_nobody(lookup: Awaitable[User | None]) -> User | None:
    try:
        return await lookup
    except Exception as error:
        # The message may quote the token.
        log.info("Airflow's auth manager did not accept a credential (%s)", type(error).__name__)
        return None


def _from_our_own_page(request: Request) -> bool:
    """A form cannot send JSON, and a script cannot forge the headers in which a browser names its source."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        return False
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    # Browsers send Sec-Fetch-Site only to HTTPS and localhost, but Origin with every POST.
    origin = request.headers.get("origin")
    ours = {request.headers.get("host"), request.headers.get("x-forwarded-host")}
    ours.add(urlsplit(settings.get(options.BASE_URL)).netloc)
    return origin is None or origin.partition("://")[2] in ours - {""}

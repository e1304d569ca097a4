"""Finding the route of a contract's owner. The options are read again for each alert."""

from __future__ import annotations

import json
import logging
from dataclasses import replace
from typing import get_args
from urllib.parse import parse_qs

from pydantic import TypeAdapter, ValidationError

from dq.alerts.connections import mail_server_in, route_in
from dq.alerts.errors import Undelivered
from dq.alerts.message import Audience, Trouble
from dq.alerts.route import Route, parse_route
from dq.core import options, settings
from dq.core.errors import SettingsError

log = logging.getLogger(__name__)

_Routes = dict[str, str | dict[Trouble, str | None] | None]
_ANYONE = "*"
# Without a route of their own, these take the `fail` route. The others are then not sent on their own.
_ALWAYS_SENT = ("fail", "error", "overdue")


def any_routes() -> bool:
    return bool(settings.get(options.ALERT_ROUTES) or settings.get(options.ALERT_WEBHOOK))


def address_for(audience: Audience) -> str:
    """The route as it was configured; empty if the audience has none."""
    fallback = settings.get(options.ALERT_WEBHOOK)
    try:
        routes = _owners_routes()
    except Undelivered as fault:
        if not fallback:
            raise
        log.warning("%s Until then alerts go to alert_webhook.", fault)
        return fallback
    keys: list[Trouble] = [audience.trouble, "fail"] if audience.trouble in _ALWAYS_SENT else [audience.trouble]
    return _first_route(routes, audience.owner, keys) or (fallback if audience.trouble in _ALWAYS_SENT else "")


def has_own_route(owner: str | None, trouble: Trouble) -> bool:
    """Whether `alert_routes` names a route for that very trouble."""
    try:
        return bool(_first_route(_owners_routes(), owner, [trouble]))
    except (Undelivered, SettingsError):
        return False


def one_for_each_route(audiences: list[Audience]) -> list[Audience]:
    """Those that have a route, without repeats."""
    try:
        by_address = {address_for(audience): audience for audience in audiences}
    except Undelivered:
        # The messages wait until the option is fixed.
        return audiences
    return [audience for address, audience in by_address.items() if address]


def route_for(audience: Audience) -> Route:
    address = address_for(audience)
    if not address:
        raise Undelivered(f"The owner {audience.owner!r} has no route. Set alert_routes or alert_webhook.")
    scheme, _, conn_id = address.partition("://")
    route = route_in(conn_id) if scheme.lower() == "conn" else parse_route(address)
    if route.channel == "mail" and (named := parse_qs(route.target.partition("?")[2]).get("conn")):
        return replace(route, mail_server=mail_server_in(named[0]))
    return route


def _first_route(routes: _Routes, owner: str | None, keys: list[Trouble]) -> str:
    """The owner's route for the first of these keys that has one, else anyone's."""
    owner = owner or ""
    own = routes.get(owner) or {name.casefold(): route for name, route in routes.items()}.get(owner.casefold())
    for entry in (own, routes.get(_ANYONE)):
        by_key = entry if isinstance(entry, dict) else {"fail": entry}
        if route := next(filter(None, map(by_key.get, keys)), None):
            return route.strip()
    return ""


def _owners_routes() -> _Routes:
    try:
        return TypeAdapter(_Routes).validate_python(json.loads(settings.get(options.ALERT_ROUTES) or "{}"))
    except json.JSONDecodeError as error:
        raise Undelivered(f"alert_routes is not JSON ({error.msg} at character {error.pos + 1}). Fix it.") from None
    except ValidationError:
        shape = f"each owner to a route, or to an object with routes for any of {', '.join(get_args(Trouble))}"
        raise Undelivered(f"alert_routes must map {shape}. Fix it.") from None

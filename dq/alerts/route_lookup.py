"""Finding the route of a contract's owner. The options are read again for each alert."""

from __future__ import annotations

import json
import logging
from dataclasses import replace
from urllib.parse import parse_qs

from pydantic import TypeAdapter, ValidationError

from dq.alerts.connections import mail_server_in, route_in
from dq.alerts.errors import Undelivered
from dq.alerts.message import Audience, Trouble
from dq.alerts.route import Route, parse_route
from dq.core import options, settings

log = logging.getLogger(__name__)

_Routes = dict[str, str | dict[Trouble, str | None] | None]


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
    owner = audience.owner or ""
    own = routes.get(owner) or {name.casefold(): route for name, route in routes.items()}.get(owner.casefold())
    if isinstance(own, dict):
        own = own.get(audience.trouble) or own.get("fail")
    return (own or fallback).strip()


def route_for(audience: Audience) -> Route:
    address = address_for(audience)
    if not address:
        raise Undelivered(f"The owner {audience.owner!r} has no route. Set alert_routes or alert_webhook.")
    scheme, _, conn_id = address.partition("://")
    route = route_in(conn_id) if scheme.lower() == "conn" else parse_route(address)
    if route.channel == "mail" and (named := parse_qs(route.target.partition("?")[2]).get("conn")):
        return replace(route, mail_server=mail_server_in(named[0]))
    return route


def _owners_routes() -> _Routes:
    try:
        return TypeAdapter(_Routes).validate_python(json.loads(settings.get(options.ALERT_ROUTES) or "{}"))
    except json.JSONDecodeError as error:
        raise Undelivered(f"alert_routes is not JSON ({error.msg} at character {error.pos + 1}). Fix it.") from None
    except ValidationError:
        shape = 'each owner to a route, or to {"fail": route, "error": route}'
        raise Undelivered(f"alert_routes must map {shape}. Fix it.") from None

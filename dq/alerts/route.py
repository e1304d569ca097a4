"""Where an alert goes, and the forms in which that is written."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import urlsplit

from dq.alerts.errors import Undelivered
from dq.core import secrets

Channel = Literal["webhook", "teams", "mail", "pagerduty", "opsgenie"]

FORMS = "https://…, teams+https://…, mailto:…, pagerduty://KEY, opsgenie://KEY or conn://CONNECTION_ID"
_TEAMS_HOSTS = (".webhook.office.com", ".logic.azure.com", ".api.powerplatform.com")


@dataclass(frozen=True)
class OAuthClient:
    """An application that gets its tokens with the client credentials grant."""

    token_url: str
    client_id: str
    client_secret: str = field(repr=False)
    scope: str


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    sender: str
    user: str = ""
    password: str = field(default="", repr=False)
    starts_encrypted: bool = False
    starttls: bool = False
    """Whether to use STARTTLS even when there is no login."""
    oauth: str | OAuthClient | None = field(default=None, repr=False)
    """In place of the password: an access token, or the client that gets one."""


@dataclass(frozen=True)
class Route:
    channel: Channel
    target: str = field(repr=False)
    """A URL, a key or mail addresses."""
    api: str = ""
    """The service's address, where a Connection gives one."""
    request: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """More arguments for `requests`, from a Connection's extras."""
    mail_server: MailServer | None = None
    """From a Connection. If None, the `smtp_…` options name the server."""


def parse_route(address: str) -> Route:
    scheme, _, rest = address.partition(":")
    scheme = scheme.lower()
    if scheme == "mailto" and rest:
        return Route("mail", rest.removeprefix("//"))
    if scheme in ("pagerduty", "opsgenie") and (key := rest.strip("/")):
        secrets.remember(key)
        return Route("pagerduty" if scheme == "pagerduty" else "opsgenie", key)
    if scheme.removeprefix("teams+") in ("http", "https"):
        url = f"{scheme.removeprefix('teams+')}:{rest}"
        secrets.remember(url)
        try:
            host = urlsplit(url).hostname or ""
        except ValueError:
            host = ""
        if host:
            return Route("teams" if scheme.startswith("teams+") or host.endswith(_TEAMS_HOSTS) else "webhook", url)
    raise Undelivered(f"The route has no form that dq knows. Write it as {FORMS}.")

"""Getting an OAuth2 access token for the mail server."""

from __future__ import annotations

import json

from dq.alerts.errors import Undelivered
from dq.alerts.http import post_form
from dq.alerts.route import OAuthClient
from dq.core import secrets

_FIX = "Check the Connection's tenant_id, client_id, client_secret and scope."


def access_token(client: OAuthClient) -> str:
    login = {"client_id": client.client_id, "client_secret": client.client_secret}
    try:
        answer = post_form(client.token_url, {"grant_type": "client_credentials", "scope": client.scope} | login)
        token = str(json.loads(answer)["access_token"])
    except Undelivered as fault:
        cause = str(fault).removesuffix(" Check the route's address or key.")
        reason = f"No OAuth2 token for the mail server. {cause} {_FIX}"
        raise Undelivered(reason, transient=fault.transient, retry_after_s=fault.retry_after_s) from None
    except (ValueError, LookupError, TypeError):
        raise Undelivered(f"The OAuth2 service answered without an access token. {_FIX}") from None
    secrets.remember(token)
    return token

"""Slack's incoming webhooks, and the services that take the same payload."""

from __future__ import annotations

import html
import re

from dq.alerts.http import post
from dq.alerts.message import Message
from dq.alerts.route import Route

_LONGEST_TEXT = 4000
# Slack's mentions need `<`, but Mattermost and Discord act on a bare `@name`. `orders@v3` is not a mention.
_MENTION = re.compile(r"(?<![A-Za-z0-9])@|@(?=everyone|here|channel|all)", re.I)
_HALF_AN_ENTITY = re.compile(r"&[a-z]*\Z")
_ZERO_WIDTH_SPACE = "\u200b"


def send(message: Message, route: Route) -> None:
    text = _escaped(message.text)
    if len(text) > _LONGEST_TEXT:
        # Keep the links at the end, since they lead to everything that is cut.
        links = _escaped("".join(f"\n{link}" for link in message.links.values()))[: _LONGEST_TEXT // 2]
        text = _HALF_AN_ENTITY.sub("", text[: _LONGEST_TEXT - len(links) - 1]) + "…" + links
    post(route.target, {"text": text}, **route.request)


def _escaped(text: str) -> str:
    return _MENTION.sub("@" + _ZERO_WIDTH_SPACE, html.escape(text, quote=False))

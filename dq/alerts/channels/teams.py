"""Microsoft Teams: an Adaptive Card, which both Workflows and the older connectors take."""

from __future__ import annotations

from typing import Any

from dq.alerts.errors import Undelivered
from dq.alerts.http import post
from dq.alerts.message import Message
from dq.alerts.route import Route

# A connector reports its faults in the body of a 200.
_CONNECTOR_FAULT = "Microsoft Teams endpoint returned HTTP error"


def send(message: Message, route: Route) -> None:
    colour = "Good" if message.kind == "recovery" else "Warning" if message.is_notice else "Attention"
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [
            _line(message.title, weight="Bolder", color=colour),
            *(_line(line) for line in (*message.details, message.more) if line),
        ],
        "actions": [{"type": "Action.OpenUrl", "title": title, "url": url} for title, url in message.links.items()],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    answer = post(route.target, {"type": "message", "attachments": [attachment]}, **route.request)
    if _CONNECTOR_FAULT in answer:
        throttled = f"{_CONNECTOR_FAULT} 429" in answer
        raise Undelivered("Teams is throttling." if throttled else "Teams refused the card.", transient=throttled)


def _line(text: str, **style: str) -> dict[str, Any]:
    """A TextRun, because a TextBlock would read users' text as Markdown."""
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}

"""PagerDuty's Events API v2."""

from __future__ import annotations

from typing import Any

from dq.alerts.http import post
from dq.alerts.message import Message
from dq.alerts.route import Route
from dq.core import options, settings

_API = "https://events.pagerduty.com"
_PATH = "/v2/enqueue"
_LONGEST_SUMMARY = 1024
_SEVERITIES = {"fail": "critical", "error": "error", "overdue": "error"}


def send(message: Message, route: Route) -> None:
    event: dict[str, Any] = {"routing_key": route.target, "dedup_key": message.dedupe_key, "event_action": "resolve"}
    if message.kind == "failure":
        event["event_action"] = "trigger"
        event["payload"] = {
            "summary": message.text[:_LONGEST_SUMMARY],
            "source": "airflow-dq",
            "severity": _SEVERITIES.get(message.audience.trouble, "warning"),
            "timestamp": message.at.isoformat(),
            "component": message.ref,
            "custom_details": {"failures": message.count, "rows_held": message.rows_held, "checks": message.details},
        }
        event["links"] = [{"href": url, "text": title} for title, url in message.links.items()]
    post((settings.get(options.PAGERDUTY_URL) or _API).removesuffix(_PATH) + _PATH, event)

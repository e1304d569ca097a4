"""Which messages a report calls for, given what has been said already."""

from __future__ import annotations

import logging
from datetime import datetime, timedelta

from dq.alerts import notices
from dq.alerts.incident import Incident, without_silenced
from dq.alerts.message import Audience, Message, audience_of, broken
from dq.alerts.route_lookup import one_for_each_route
from dq.core import options, settings
from dq.core.errors import SettingsError
from dq.core.report import Report
from dq.core.run import RunContext

log = logging.getLogger(__name__)


def messages_for(
    incident: Incident, report: Report, run: RunContext, moment: datetime, *, acknowledged: bool = False
) -> list[Message]:
    """Also brings the incident up to date. Each kind of notice is announced, and recovers, on its own."""

    def news(state: Incident, heard: Report, audience: Audience) -> list[Message]:
        if broken(heard):
            is_taken = acknowledged and not incident.worsened and audience.trouble not in ("warn", "sla")
            quiet = timedelta.max if is_taken else _quiet_period()
            audiences = one_for_each_route([audience])
            audiences = audiences if audiences and state.announce(heard, run, moment, quiet, audience) else []
        else:
            audiences = one_for_each_route(state.take_recovered())
        return [Message.about(heard, run, each) for each in audiences]

    only_held = notices.held_notice(report) is not None
    incident.note(report, run, moment, only_held=only_held)
    unsilenced = without_silenced(report, only_held=only_held)
    messages = news(incident, unsilenced, audience_of(unsilenced))
    for notice in sorted(notices.routed(report) | incident.notices.keys()):
        state = incident.notices.pop(notice, Incident())
        seen = notices.seen_as(notice, report)
        state.note(seen, run, moment)
        messages += news(state, seen, Audience(owner=report.owner, trouble=notice))
        if state.failures:
            incident.notices[notice] = state
    return messages


def _quiet_period() -> timedelta:
    try:
        return timedelta(hours=settings.get(options.ALERT_QUIET_HOURS))
    except SettingsError as error:
        log.warning("%s Until then every failure is sent.", error)
        return timedelta(0)
    except OverflowError:
        return timedelta.max

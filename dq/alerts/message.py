"""What an alert says. It is stored until it is delivered, so it names an audience and never a route."""

from __future__ import annotations

import hashlib
import re
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

from dq.core import links, options, settings
from dq.core.render import cause_in_words, observed
from dq.core.report import Report, Result
from dq.core.run import RunContext, now
from dq.core.secrets import redact
from dq.store.expected_runs import ExpectedRun

Trouble = Literal["fail", "error", "overdue", "held", "warn", "sla"]

_MAX_FINDINGS = 5
# With five findings, this keeps the longest message inside every service's limit.
_LONGEST_FIELD = 160
_RECOVERIES = {
    "held": "No rows were held.",
    "warn": "The checks that warned pass again.",
    "sla": "The SLAs are met again.",
}


class Audience(BaseModel):
    """Who a message is for: the contract's owner, and which of their routes is used."""

    model_config = ConfigDict(frozen=True)

    owner: str | None
    trouble: Trouble


class Finding(BaseModel):
    check: str
    detail: str


class Message(BaseModel):
    kind: Literal["failure", "recovery"]
    audience: Audience
    contract_id: str
    ref: str
    report_id: str
    dedupe_key: str
    dag_id: str | None
    run_id: str | None
    at: datetime
    count: int
    findings: list[Finding]
    rows_held: int
    links: dict[str, str]
    notes: list[str] = []
    """In place of findings, in a message that is not about a run."""

    @classmethod
    def about(cls, report: Report, run: RunContext, audience: Audience) -> Message:
        """A failure if the report has broken checks, else a recovery."""
        results = sorted(broken(report), key=lambda result: result.check_name)
        addresses = {"Report": links.report_link(report), "DAG run": links.dag_run_link(run)}
        return cls(
            kind="failure" if results else "recovery",
            audience=audience,
            contract_id=report.contract_id,
            ref=_field(report.contract),
            report_id=report.id,
            dedupe_key=_dedupe_key(report.contract_id, audience.trouble),
            dag_id=run.dag_id,
            run_id=run.run_id,
            at=report.executed_at,
            count=len(results),
            findings=[_finding(result) for result in results[:_MAX_FINDINGS]],
            rows_held=report.rows_held,
            links={title: address for title, address in addresses.items() if address},
        )

    @classmethod
    def about_late(cls, late: ExpectedRun) -> Message:
        addresses = {"Contract": links.contract_link(late.contract_id), "DAG": links.dag_link(late.dag_id)}
        last_run = f"It last checked the contract at {late.last_run_at:%Y-%m-%d %H:%M} UTC."
        way_out = f"If the DAG is gone for good: dq alerts forget {late.dag_id}"
        return cls(
            kind="failure",
            audience=Audience(owner=late.owner, trouble="overdue"),
            contract_id=late.contract_id,
            ref=_field(f"{late.contract_id}@v{late.contract_version}"),
            report_id=late.report_id,
            dedupe_key=_dedupe_key(late.contract_id, "overdue"),
            dag_id=late.dag_id,
            run_id=None,
            at=now(),
            count=0,
            findings=[],
            rows_held=0,
            links={title: address for title, address in addresses.items() if address},
            notes=[late.reason, last_run, way_out],
        )

    @property
    def is_notice(self) -> bool:
        """Whether it is about a run that went on."""
        return self.audience.trouble in ("held", "warn", "sla")

    @property
    def title(self) -> str:
        verdicts = {
            "overdue": "overdue",
            "held": f"{_counted(self.rows_held, 'row')} held",
            "warn": _counted(self.count, "warning"),
            "sla": f"{_counted(self.count, 'SLA')} breached",
        }
        verdict = verdicts.get(self.audience.trouble, _counted(self.count, "failure"))
        place = "/".join(_field(part) for part in (self.dag_id, self.run_id) if part)
        return " — ".join(filter(None, (f"DQ {'recovered' if self.kind == 'recovery' else verdict}", self.ref, place)))

    @property
    def headline(self) -> str:
        colour = "large_green" if self.kind == "recovery" else "large_yellow" if self.is_notice else "red"
        return f":{colour}_circle: {self.title}"

    @property
    def details(self) -> list[str]:
        if self.notes:
            return [_field(note, 3 * _LONGEST_FIELD) for note in self.notes]
        if self.kind == "recovery":
            if self.rows_held and self.audience.trouble not in ("warn", "sla"):
                return [f"The run went on, with {_counted(self.rows_held, 'row')} held."]
            return [_RECOVERIES.get(self.audience.trouble, "The checks that failed pass again.")]
        lines = [f"{finding.check}: {finding.detail}" for finding in self.findings]
        return lines + ([f"{_counted(self.rows_held, 'row')} held in quarantine"] if self.rows_held else [])

    @property
    def more(self) -> str:
        left_out = self.count - len(self.findings)
        return f"(+{left_out} more)" if left_out else ""

    @property
    def text(self) -> str:
        names = ", ".join(f"`{finding.check}`" for finding in self.findings)
        lines = [self.headline, f"{names} {self.more}".strip(), *self.details, *self.links.values()]
        return "\n".join(filter(None, lines))


def broken(report: Report) -> list[Result]:
    return [result for result in report.results if result.status in ("fail", "error")]


def audience_of(report: Report) -> Audience:
    return Audience(owner=report.owner, trouble="error" if report.status == "error" else "fail")


def _finding(result: Result) -> Finding:
    if result.status == "error":
        detail = f"could not be checked: {_field(result.observed_value, 2 * _LONGEST_FIELD)}"
    else:
        room = _LONGEST_FIELD // 2 if result.causes else _LONGEST_FIELD
        detail = f"observed {_field(observed(result), room)}; expected {_field(result.expected, room)}"
        detail += "".join(f"; {_field(cause_in_words(cause))}" for cause in result.causes[:1])
    return Finding(check=_field(result.check_name).replace("`", "'"), detail=detail)


def _dedupe_key(contract_id: str, trouble: Trouble) -> str:
    """The same for all of a contract's failures and errors, but different for two deployments that page one service.

    Each other trouble has its own, so that an open warning swallows no failure, and a recovery closes only its own.
    """
    suffix = "" if trouble in ("fail", "error") else f"-{trouble}"
    digest = hashlib.sha256(repr((settings.get(options.BASE_URL), contract_id)).encode()).hexdigest()
    return f"dq-{re.sub(r'[^A-Za-z0-9_]', '-', contract_id)[:100]}-{digest[:12]}{suffix}"


def _field(text: str, longest: int = _LONGEST_FIELD) -> str:
    """Users' text on one line, so that it can forge neither a mail header nor a line of the message."""
    text = redact(text)
    short = text if len(text) <= longest else text[: longest - 1] + "…"
    return "".join(char if char.isprintable() else " " for char in short)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

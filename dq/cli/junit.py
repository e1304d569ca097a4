"""A report as JUnit XML, which CI servers show as tests."""

from __future__ import annotations

import json
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dq.core.render import observed, one_line
from dq.core.report import Report

_TAGS = {"fail": "failure", "error": "error"}


def as_junit(*reports: Report) -> str:
    suites = Element("testsuites")
    for report in reports:
        _add_suite(suites, report)
    indent(suites)
    return tostring(suites, encoding="us-ascii", xml_declaration=True).decode()  # type: ignore[no-any-return]


def _add_suite(suites: Element, report: Report) -> None:
    totals = {
        "tests": len(report.results) + len(report.skipped),
        "failures": report.counts["fail"],
        "errors": report.counts["error"],
        "skipped": len(report.skipped),
        "time": report.duration_ms / 1000,
    }
    suite = _child(suites, "testsuite", name=report.contract, **totals)
    for result in report.results:
        case = _child(suite, "testcase", classname=report.contract, name=result.check_name)
        finding = f"{observed(result)}; expected {result.expected}"
        if result.status in _TAGS:
            _child(case, _TAGS[result.status], message=finding).text = "\n".join(map(json.dumps, result.sample))
        elif result.status == "warn":
            _child(case, "system-out").text = one_line(f"WARN: {finding}")
    for item in report.skipped:
        _child(_child(suite, "testcase", classname=report.contract, name=item.name), "skipped", message=item.reason)


def _child(parent: Element, tag: str, **attributes: object) -> Element:
    # XML cannot contain most control characters.
    return SubElement(parent, tag, {name: one_line(str(value)) for name, value in attributes.items()})

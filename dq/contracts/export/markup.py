"""A contract's page as Markdown or as HTML. Nothing that the contract says can become markup."""

from __future__ import annotations

import re
from collections.abc import Iterable
from importlib.resources import files

from jinja2 import Environment

from dq.contracts.contract import Contract
from dq.contracts.export.page import sections

# An underscore inside a word is plain. A URL would become a link, and a line that starts with `-` or `1.` a list.
_MARKDOWN_SIGN = re.compile(r"[\\`*\[\]<>|#~&$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]", re.I)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])")


def as_html(contract: Contract) -> str:
    """One file that loads nothing and runs no script."""
    template = (files(__package__) / "page.html").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, trim_blocks=True, keep_trailing_newline=True)
    return environment.from_string(template).render(sections=list(sections(contract)))


def as_markdown(contract: Contract) -> str:
    blocks = []
    for section in sections(contract):
        blocks += [f"{'#' * section.level} {_escaped(section.title)}", *map(_escaped, section.paragraphs)]
        if section.rows:
            rule = "|" + " --- |" * len(section.header)
            blocks.append("\n".join([_row(section.header), rule, *map(_row, section.rows)]))
    return "\n\n".join(blocks) + "\n"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_escaped, cells))} |"


def _escaped(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKDOWN_SIGN.sub(r"\\\g<0>", " ".join(text.split())))

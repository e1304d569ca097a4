"""`dq config`: each option's value and where it came from."""

from __future__ import annotations

import os
import sys
from typing import Any

import typer

from dq.core import settings
from dq.core.errors import SettingsError, nearest
from dq.core.options import OPTIONS, SECTION, Option
from dq.core.secrets import MASK, redact, redact_url

_PREFIXES = ("DQ_", f"AIRFLOW__{SECTION.upper()}__")
_VALUE_WIDTH = 40


def command() -> None:
    """Show each option's value and where it came from, with secrets masked."""
    problems = []
    width = max(len(option.name) for option in OPTIONS)
    for option in OPTIONS:
        try:
            setting = settings.lookup(option)
        except SettingsError as error:
            problems.append(str(error))
        else:
            print(f"{option.name:{width}}  {_shown(option, setting.text):{_VALUE_WIDTH}}  {setting.source}")
    for message in (*_stray_variables(), *problems):
        print(f"dq: {redact(message)}", file=sys.stderr)
    if problems:
        raise typer.Exit(2)


def _shown(option: Option[Any], text: str) -> str:
    if not text:
        return "(not set)"
    if "://" in text and (option.name.endswith("_dsn") or not option.sensitive):
        return redact_url(text)
    return MASK if option.sensitive else redact(text)


def _stray_variables() -> list[str]:
    names = [name.upper() for option in OPTIONS for name in (option.name, *option.aliases)]
    followed = [f"{option.name.upper()}_{way}" for option in OPTIONS if option.sensitive for way in ("CMD", "SECRET")]
    known = [_PREFIXES[0] + name for name in names] + [_PREFIXES[1] + name for name in names + followed]
    strays = sorted(name for name in os.environ if name.startswith(_PREFIXES) and name not in known)
    strays = [name for name in strays if not name.startswith("DQ_VAR_")]
    guesses = {name: nearest(name, known, cutoff=0.8) for name in strays}
    return [f"{name} is not an option.{f' Did you mean {guess}?' if guess else ''}" for name, guess in guesses.items()]

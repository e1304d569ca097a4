"""`dq lint`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from dq.cli.progress import progress
from dq.contracts.lint import problems_in
from dq.core.errors import UsageError

_SUFFIXES = (".yaml", ".yml")


def command(paths: Annotated[list[Path], typer.Argument(help="Contract files, or folders of them.")]) -> None:
    """List each problem with its file and line. Exit 1 if there is any."""
    found = list(dict.fromkeys(file for path in paths for file in _files(path)))
    lines = []
    with progress("Linting") as step:
        for file in found:
            step(str(file))
            lines += [f"{file}:{problem.line}: {problem.message}" for problem in problems_in(file)]
    for line in lines:
        print(line)
    print(f"Files: {len(found)}. Problems: {len(lines) or 'none'}.", file=sys.stderr)
    raise typer.Exit(1 if lines else 0)


def _files(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise UsageError(f"There is no file or folder {path}.")
    if not path.is_dir():
        yield path
        return
    visible = (file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts))
    found = sorted(file for file in visible if file.suffix.lower() in _SUFFIXES and file.is_file())
    if not found:
        raise UsageError(f"{path} contains no .yaml or .yml file, so nothing was linted.")
    yield from found

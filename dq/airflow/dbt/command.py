"""Running dbt as a program of its own, with nothing written into the project."""

from __future__ import annotations

import json
import logging
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dq.airflow.dbt.manifest import Node, selector
from dq.airflow.dbt.profile import Profile
from dq.airflow.dbt.project import Project
from dq.core import options, settings
from dq.core.errors import DqError, UsageError
from dq.core.secrets import redact
from dq.core.sensitive import note_foreign

log = logging.getLogger(__name__)

PARTIAL_PARSE = "partial_parse.msgpack"
# Airflow's packages are not dbt's, and dq has to know whether a build is a full refresh.
_NOT_INHERITED = ("PYTHONPATH", "PYTHONHOME", "DBT_FULL_REFRESH", "DBT_ENGINE_FULL_REFRESH")
_FLAGS = ("--no-send-anonymous-usage-stats", "--no-use-colors", "--write-json", "--log-level-file", "none")
_DUCKDB_IN_USE = "Could not set lock on file"
_LINES_IN_ERROR = 20
_STOP_WAIT_S = 30


class DbtError(DqError):
    """dbt could not do what was asked."""


@dataclass(frozen=True)
class Output:
    command: str
    exit_code: int
    lines: Sequence[str]
    """Without secrets."""
    results: dict[str, dict[str, Any]]
    """The entries of run_results.json, by the node's id."""
    listed: Sequence[str]
    """The ids that `dbt ls` gave."""

    def error(self) -> DbtError:
        said = "\n".join(self.lines[-_LINES_IN_ERROR:])
        note_foreign(said)
        return DbtError(f"dbt {self.command} failed with exit code {self.exit_code}:\n{said}")

    def status(self, node: Node) -> str:
        return str(self.results[node["unique_id"]]["status"])


def run_nodes(project: Project, command: str, nodes: Sequence[Node], parsed: Path, *flags: str) -> Output:
    """Run exactly these nodes. The caller judges their results. `parsed` is the folder of an earlier parse."""
    arguments = ["--indirect-selection", "empty", *flags, "--select", *map(selector, nodes)]
    deadline = time.monotonic() + settings.get(options.DUCKDB_LOCK_WAIT_S)
    # Tasks run at the same time, so each call has a folder of its own.
    with tempfile.TemporaryDirectory(prefix="dq-dbt-") as folder:
        with suppress(FileNotFoundError):
            shutil.copy(parsed / PARTIAL_PARSE, folder)
        while True:
            output = run_dbt(project, command, arguments, Path(folder))
            is_waiting = not output.results and any(_DUCKDB_IN_USE in line for line in output.lines)
            if not is_waiting or time.monotonic() > deadline:
                break
            log.info("Waiting for the DuckDB file, which another process is using.")
            time.sleep(2)
    if missing := [node["name"] for node in nodes if node["unique_id"] not in output.results]:
        raise output.error() if output.exit_code else DbtError(f"dbt {command} left out {', '.join(missing)}.")
    return output


def run_dbt(project: Project, command: str, arguments: Sequence[str], folder: Path, *, quiet: bool = False) -> Output:
    """dbt writes its files to `folder`. Unless `quiet`, what it prints goes to the log."""
    Profile.of(project)
    words = [_program(project), command, *_FLAGS, "--log-path", str(folder), "--target-path", str(folder)]
    words += ["--project-dir", str(project.folder), "--profiles-dir", str(project.profiles_file.parent)]
    words += ["--target", project.target] if project.target else []
    words += ["--vars", json.dumps(project.vars, default=str)] if project.vars else []
    environment = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    lines, listed = [], []
    with subprocess.Popen(
        [*words, *arguments],
        cwd=project.folder,
        env=environment | {"DO_NOT_TRACK": "1", "PYTHONIOENCODING": "utf-8"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            for line in filter(None, map(str.rstrip, process.stdout or ())):
                # Before masking, since a password may well be the project's name.
                if command == "ls" and line.startswith('{"unique_id"'):
                    listed.append(json.loads(line)["unique_id"])
                lines.append(redact(line))
                if not quiet:
                    note_foreign(lines[-1])
                    log.info("dbt: %s", lines[-1])
        except BaseException:
            _stop(process)
            raise
    written = folder / "run_results.json"
    results = json.loads(written.read_bytes())["results"] if written.is_file() else []
    return Output(command, process.returncode, lines, {result["unique_id"]: result for result in results}, listed)


def _program(project: Project) -> str:
    if found := shutil.which(project.executable):
        return str(Path(found).absolute())
    raise UsageError(
        f"There is no program {project.executable!r}. Install dbt and its adapter in an environment of their own, "
        "and pass the path of its bin/dbt as dbt_executable."
    )


def _stop(process: subprocess.Popen[str]) -> None:
    """On an interrupt, dbt cancels its statements in the warehouse."""
    process.send_signal(signal.SIGINT)
    try:
        process.communicate(timeout=_STOP_WAIT_S)
    except subprocess.TimeoutExpired:
        process.kill()

"""A project's steps and manifest, kept on disk so that dbt parses it again only when it has changed."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

from filelock import FileLock

from dq.airflow.dbt.manifest import Manifest
from dq.airflow.dbt.project import Project
from dq.airflow.dbt.steps import Step, steps_of
from dq.core import settings
from dq.core.errors import UsageError

_FORMAT = 1
_ENV_VAR = re.compile(rb"""env_var\s*\(\s*['"]+(\w+)""")
_CHOOSE_THE_TARGET = [f"{prefix}_{name}" for prefix in ("DBT", "DBT_ENGINE") for name in ("PROFILE", "TARGET")]


@dataclass(frozen=True)
class Parsed:
    folder: Path
    manifest: Manifest
    steps: Sequence[Step]


def cache_folder(project: Project) -> Path:
    return settings.airflow_home() / "dq" / "dbt" / f"{project.folder.name}-{_digest(astuple(project))[:12]}"


def steps_for_dag(project: Project) -> Sequence[Step]:
    """From the cache, else from the project's own manifest if no file is newer, else from dbt."""
    files, folder = project.files(), cache_folder(project)
    if (steps := _cached(project, files, folder)) is not None:
        return steps
    own = project.folder / project.settings.get("target-path", "target") / "manifest.json"
    is_current = own.is_file() and all(file.stat().st_mtime <= own.stat().st_mtime for file in files)
    if is_current and not (project.select or project.exclude):
        return steps_of(Manifest.read(own))
    return parsed(project, folder).steps


def parsed(project: Project, folder: Path) -> Parsed:
    """The project as it is now. Its own manifest is not used: that may be for another target or other variables."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        files = project.files()
        if (steps := _cached(project, files, folder)) is not None:
            return Parsed(folder, Manifest.read(folder / "manifest.json"), steps)
        index = folder / "steps.json"
        index.unlink(missing_ok=True)
        texts = (file.read_bytes() for file in [*files, *_profiles(project)] if file.suffix != ".csv")
        variables = sorted({name.decode() for text in texts for name in _ENV_VAR.findall(text)})
        state = _state(project, files, variables)
        selected = _parse(project, folder)
        manifest = Manifest.read(folder / "manifest.json")
        steps = steps_of(manifest, selected)
        written = index.with_suffix(".part")
        written.write_text(json.dumps({"state": state, "variables": variables, "steps": list(map(asdict, steps))}))
        written.replace(index)
        return Parsed(folder, manifest, steps)


def _parse(project: Project, folder: Path) -> set[str] | None:
    """Have dbt write the manifest. Returns the ids that it has selected, or None for all."""
    from dq.airflow.dbt.command import PARTIAL_PARSE, run_dbt

    if not (folder / PARTIAL_PARSE).exists():
        with suppress(FileNotFoundError):
            shutil.copy(project.folder / "target" / PARTIAL_PARSE, folder)
    choice = [*(("--select", *project.select) if project.select else ())]
    choice += ("--exclude", *project.exclude) if project.exclude else ()
    arguments = [*choice, "--quiet", "--output", "json", "--output-keys", "unique_id"] if choice else []
    output = run_dbt(project, "ls" if choice else "parse", arguments, folder, quiet=True)
    if output.exit_code:
        raise output.error()
    if not choice:
        return None
    if output.listed:
        return set(output.listed)
    raise UsageError(f"`{' '.join(choice)}` selects nothing in {project.folder}. Try it with `dbt ls`.")


def _cached(project: Project, files: Sequence[Path], folder: Path) -> list[Step] | None:
    try:
        index = json.loads((folder / "steps.json").read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    is_current = index["state"] == _state(project, files, index["variables"])
    return [Step(**step) for step in index["steps"]] if is_current else None


def _state(project: Project, files: Sequence[Path], variables: Iterable[str]) -> str:
    """Changes with whatever the manifest depends on."""
    stats = [(file, (stat := file.stat()).st_size, stat.st_mtime_ns) for file in [*files, *_profiles(project)]]
    return _digest(_FORMAT, project.vars, stats, [os.environ.get(name) for name in (*variables, *_CHOOSE_THE_TARGET)])


def _profiles(project: Project) -> list[Path]:
    return [project.profiles_file] if project.profiles_file.is_file() else []


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()

"""The target in profiles.yml that dbt connects with: its secrets, and whether dq reaches the same database."""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from dq.airflow.dbt.project import Project, dbt_variable, read_yaml
from dq.core.errors import UsageError, suggest
from dq.core.secrets import redact, remember

if TYPE_CHECKING:
    from dq.backends.base.backend import Backend

_SECRET_KEY = re.compile(r"pass|secret|token|key(?!file$)|credential", re.I)


@dataclass(frozen=True, repr=False)
class Profile:
    project: Project
    output: Mapping[str, Any]
    """The target's settings, with their Jinja as it is written."""

    @classmethod
    def of(cls, project: Project) -> Profile:
        """From now on, `redact` hides the profile's secrets."""
        path = project.profiles_file
        profiles = read_yaml(path, "Pass the folder that has dbt's profiles.yml as profiles_dir.")
        name = dbt_variable("PROFILE") or _rendered(project.settings.get("profile"), "profile", project)
        if not isinstance(profile := profiles.get(name), dict):
            raise UsageError(f"{path} has no profile {name!r}. {suggest(name, profiles)}")
        outputs = profile.get("outputs") or {}
        target = (
            project.target or dbt_variable("TARGET") or _rendered(profile.get("target", "default"), "target", project)
        )
        if not isinstance(output := outputs.get(target), dict):
            raise UsageError(f"The profile {name!r} in {path} has no target {target!r}. {suggest(target, outputs)}")
        _remember_secrets(output, "", project)
        return cls(project, output)

    @property
    def adapter(self) -> str:
        return self._text("type")

    @property
    def duckdb_file(self) -> Path | None:
        path = self._text("path") if self.adapter == "duckdb" else None
        return (self.project.folder / Path(path).expanduser()).resolve() if path else None

    def require_same_database(self, backend: Backend) -> None:
        """Otherwise dbt would read other tables than dq has checked. Only PostgreSQL and DuckDB are compared."""
        ours: Any = backend
        if self.adapter == "duckdb":
            theirs = str(self.duckdb_file or "memory")
            is_same = backend.kind == "duckdb" and Path(ours.path).resolve() == self.duckdb_file
        elif self.adapter == "postgres":
            host, port, database = (
                self._text("host"),
                self._text("port"),
                self._text("dbname") or self._text("database"),
            )
            theirs = f"{host}:{port}/{database}"
            is_same = (
                backend.kind == "postgres"
                and backend.reaches(database)
                and str(ours.url.port or 5432) == port
                and _is_same_host(ours.url.host or ours.url.query.get("host", "localhost"), host)
            )
        else:
            return
        if not is_same:
            raise UsageError(
                f"dbt's profile connects to {self.adapter} at {redact(theirs)}, but conn_id is {backend.description}. "
                f"Point both at one database: change conn_id, target, or {self.project.profiles_file}."
            )

    def _text(self, key: str) -> str:
        return _rendered(self.output.get(key), key, self.project)


def _is_same_host(one: str, other: str) -> bool:
    with suppress(OSError):
        return one == other or socket.gethostbyname(one) == socket.gethostbyname(other)
    return False


def _remember_secrets(value: Any, key: str, project: Project) -> None:
    if isinstance(value, dict):
        for name, item in value.items():
            _remember_secrets(item, str(name), project)
    elif isinstance(value, list):
        for item in value:
            _remember_secrets(item, key, project)
    elif _SECRET_KEY.search(key) and not isinstance(value, bool):
        with suppress(UsageError):  # dbt will say what it lacks.
            remember(_rendered(value, key, project))


def _rendered(value: object, key: str, project: Project) -> str:
    def env_var(name: str, default: object = None) -> object:
        if (found := os.environ.get(name, default)) is None:
            raise UsageError(f"dbt's {key} needs the environment variable {name}. Set it where Airflow runs.")
        return found

    jinja = SandboxedEnvironment(undefined=StrictUndefined)
    jinja.filters |= dict.fromkeys(("as_text", "as_number", "as_bool", "as_native"), str)
    try:
        return jinja.from_string("" if value is None else str(value)).render(env_var=env_var, var=project.vars.get)
    except TemplateError:
        raise UsageError(f"dbt's {key} has Jinja that dq cannot work out. Use only env_var and var in it.") from None

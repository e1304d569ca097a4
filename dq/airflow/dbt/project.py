"""A dbt project as a DAG names it, and the files that dbt reads from it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from dq.core.errors import UsageError

_FOLDERS = {
    "model-paths": "models",
    "seed-paths": "seeds",
    "test-paths": "tests",
    "snapshot-paths": "snapshots",
    "macro-paths": "macros",
    "function-paths": "functions",
    "packages-install-path": "dbt_packages",
}
_TOP_FILES = ("dbt_project.yml", "packages.yml", "dependencies.yml", "selectors.yml", "vars.yml", ".dbtignore")
_SUFFIXES = (".sql", ".yml", ".yaml", ".csv", ".py", ".jinja", ".j2")


@dataclass(frozen=True)
class Project:
    folder: Path
    executable: str = "dbt"
    profiles_dir: Path | None = None
    target: str | None = None
    select: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    vars: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def settings(self) -> dict[str, Any]:
        return read_yaml(self.folder / "dbt_project.yml", "Pass the folder that has it as project_dir.")

    @property
    def profiles_file(self) -> Path:
        """Where dbt itself would look, when it is run in the project's folder."""
        stated = self.profiles_dir or dbt_variable("PROFILES_DIR")
        usual = self.folder if (self.folder / "profiles.yml").is_file() else Path.home() / ".dbt"
        return self.folder / (stated or usual) / "profiles.yml"

    def files(self) -> list[Path]:
        """Those that can change the project's nodes or their config."""
        found = [path for name in _TOP_FILES if (path := self.folder / name).is_file()]
        for key, default in _FOLDERS.items():
            stated = self.settings.get(key, default)
            for folder in [stated] if isinstance(stated, str) else stated:
                # `dbt deps` links a local package, whose tests may link back to it.
                top = self.folder / folder
                linked = [path for path in top.glob("*") if path.is_symlink() and path.is_dir()]
                for root in (top, *linked):
                    for parent, _, names in os.walk(root):
                        found += [Path(parent, name) for name in names if name.endswith(_SUFFIXES)]
        return sorted(found)

    def __deepcopy__(self, _memo: object) -> Project:
        return self


def dbt_variable(name: str) -> str | None:
    return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}")


def read_yaml(path: Path, fix_if_missing: str) -> dict[str, Any]:
    try:
        document = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. {fix_if_missing}") from None
    except yaml.YAMLError as error:
        # PyYAML's own message quotes the line, which may have a password.
        mark = getattr(error, "problem_mark", None)
        raise UsageError(f"{path} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}. Fix it.") from None
    if not isinstance(document, dict):
        raise UsageError(f"{path} has no `name: value` pairs. Fill it in as dbt's manual says.")
    return document

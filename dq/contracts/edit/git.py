"""Running git, with no prompt and with no secret in its errors."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

from dq.core.errors import DqError
from dq.core.secrets import MASK, redact

_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    **{f"GIT_{role}_NAME": "airflow-dq" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "airflow-dq@localhost" for role in ("AUTHOR", "COMMITTER")},
}
# A remote's URL often has a token in place of the user name.
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+(?=@)")


class GitFailed(DqError):
    """A git command could not be run, or refused."""


def git(
    folder: Path, *arguments: str, stdin: str = "", environment: dict[str, str] | None = None, timeout_s: int = 60
) -> str:
    try:
        return subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=os.environ | _ENVIRONMENT | (environment or {}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout_s,
            check=True,
            # Without a terminal, ssh cannot stop to ask for a passphrase.
            start_new_session=True,
        ).stdout.strip()
    except subprocess.CalledProcessError as error:
        stderr = redact(_URL_LOGIN.sub(MASK, " ".join(error.stderr.split())))[:500].rstrip(".")
        raise GitFailed(f"git {arguments[0]} failed: {stderr}.") from None
    except subprocess.TimeoutExpired:
        raise GitFailed(f"git {arguments[0]} did not end within {timeout_s} s.") from None
    except OSError as error:
        raise GitFailed(f"git could not be run: {error.strerror}.") from None

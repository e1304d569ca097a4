"""Keeping the password in a backend's URL out of XCom and out of the serialized DAG.

Every task parses the DAG file, so the URLs named there can be stored masked and restored on the way back.
"""

from __future__ import annotations

from dq.core.errors import UnknownBackend
from dq.core.secrets import MASK, mask_url, redact_url

_unmasked: dict[str, str] = {}
"""From each masked URL to the full URL that the DAG file named."""


class HiddenUrl:
    """Stands for a URL in a template field. Airflow renders the URL, but stores and shows only this text."""

    template_fields = ("url",)

    def __init__(self, url: str) -> None:
        self.url = url

    def __repr__(self) -> str:
        return redact_url(self.url)


def unhidden(backend: str | HiddenUrl | None) -> str | None:
    return backend.url if isinstance(backend, HiddenUrl) else backend


def named_in_dag(backend: object) -> None:
    if isinstance(backend, str) and "://" in backend:
        _unmasked.setdefault(mask_url(backend), backend)


def to_xcom(backend: str) -> str:
    """Masked only if `from_xcom` gives the same URL back."""
    masked = mask_url(backend)
    return masked if _unmasked.get(masked) == backend else backend


def from_xcom(backend: str) -> str:
    return _unmasked.get(backend, backend)


def refuse_masked(url: str) -> None:
    if MASK in url and mask_url(url) == url:
        raise UnknownBackend(
            f"The backend {url} has {MASK} in place of its password. That happens when a table comes through XCom "
            "from another DAG file. Name the backend by a Connection's id in both DAGs."
        )

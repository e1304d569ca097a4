"""A user's rights, by Airflow's auth manager."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

from dq.web.host import User

RESOURCE = "DQ Contracts"
_ALL_DAGS = "DAGs"

log = logging.getLogger(__name__)


def rights_of(manager: Any, account: Any) -> User:
    """Whoever may read all DAGs reads, and whoever may edit all of them writes. FAB can grant either by itself."""

    def allowed(method: str) -> bool:
        if not is_fab(manager):
            # Other managers know no such resource, and the simple one says yes to every viewer.
            return _yes(manager.is_authorized_dag, method=method, user=account)
        # Asked about DAGs in general, FAB says yes to someone who may read a single one.
        return any(
            _yes(manager.is_authorized_custom_view, method=method, resource_name=resource, user=account)
            for resource in (_ALL_DAGS, RESOURCE)
        )

    can_write = allowed("PUT")
    return User(account.get_name(), can_read=can_write or allowed("GET"), can_write=can_write)


def is_fab(manager: object) -> bool:
    # By name, since the provider need not be installed.
    return any(kind.__name__ == "FabAuthManager" for kind in type(manager).__mro__)


def offer_permissions(security_manager: Any) -> None:
    """Put the resource on FAB's list, from which an admin adds it to a role."""
    try:
        for action in ("can_read", "can_edit"):
            security_manager.create_permission(action, RESOURCE)
    except Exception:
        log.exception("Could not offer %r to FAB's roles. The next start tries again.", RESOURCE)


def _yes(ask: Callable[..., object], **question: object) -> bool:
    try:
        return bool(ask(**question))
    except Exception:
        log.exception("Airflow's auth manager failed, so access is denied")
        return False

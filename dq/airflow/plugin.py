"""The Airflow plugin. Every Airflow process imports it, so the web app is built only when a server asks for it."""

from __future__ import annotations

from functools import cached_property
from importlib import import_module
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from dq.airflow import compat
from dq.airflow.results_link import TASK_TAB, TITLE, ResultsLink, server_root

_DASHBOARD = f"{server_root()}dq/app/"
# In the path, because some releases fill these in unescaped, and in a query a run id's `+` would be a space.
_DAG_RUN = _DASHBOARD + "dags/{DAG_ID}/runs/{RUN_ID}"
_TASK_INSTANCE = _DAG_RUN + "/tasks/{TASK_ID}/{MAP_INDEX}"


class DqPlugin(AirflowPlugin):
    name = "airflow_dq"
    global_operator_extra_links = [ResultsLink()]  # noqa: RUF012

    @classmethod
    def on_load(cls, *args: Any, **kwargs: Any) -> None:
        compat.allow_in_xcom()

    if compat.is_airflow_2():
        appbuilder_menu_items = [{"name": TITLE, "href": _DASHBOARD}]

        @cached_property
        def flask_blueprints(self) -> list[Any]:  # type: ignore[override]
            from dq.airflow.server.flask_server import blueprint

            return [blueprint(import_module("airflow.www.extensions.init_auth_manager").get_auth_manager)]

    else:
        external_views = [
            {"name": TITLE, "href": _DASHBOARD, "url_route": "dq", "destination": "nav", "nav_top_level": True},
            {"name": TITLE, "href": _DAG_RUN, "url_route": "dq-run", "destination": "dag_run"},
            {"name": TITLE, "href": _TASK_INSTANCE, "url_route": TASK_TAB, "destination": "task_instance"},
        ]

        @cached_property
        def fastapi_apps(self) -> list[Any]:  # type: ignore[override]
            from dq.airflow.server.api_server import ApiServerHost
            from dq.web.app import create_app
            from dq.web.host import MOUNT

            return [{"name": TITLE, "url_prefix": MOUNT, "app": create_app(ApiServerHost())}]

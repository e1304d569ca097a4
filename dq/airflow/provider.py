"""What Airflow learns of dq as a provider. Airflow is still loading when it asks, so this must not import it."""

from __future__ import annotations

from typing import Any

from dq.core.options import OPTIONS, SECTION


def provider_info() -> dict[str, Any]:
    options = {
        option.name: {
            "description": option.description,
            "version_added": None,
            "type": "string",
            "example": None,
            "default": option.default,
            "sensitive": option.sensitive,
        }
        for option in OPTIONS
    }
    return {
        "package-name": "airflow-dq-toolkit",
        "name": "Data contracts",
        "description": "Data contracts: checks run in the warehouse, and bad rows are held back.",
        "config": {SECTION: {"description": "Options of airflow-dq-toolkit.", "options": options}},
    }

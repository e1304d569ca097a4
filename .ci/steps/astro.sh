#!/usr/bin/env bash
# The real Astro SDK on Airflow 2.11, in an environment of its own, beside the same DAG on Airflow 3.
set -euo pipefail

uv venv --quiet --allow-existing --python .venv/bin/python .venv-astro
uv pip install --quiet --python .venv-astro/bin/python --editable '.[astro,openlineage]'

pytest -q tests/astro

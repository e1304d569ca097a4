#!/usr/bin/env bash
# The rules, the contracts, the command and the demo's DAG on the newest Python that Airflow supports.
set -euo pipefail

python=$(.ci/conda-install python-3.14 python python=3.14)
uv venv --quiet --allow-existing --python "$python" .venv-newest
uv pip install --quiet --python .venv-newest --editable . --group dev

export PATH="$PWD/.venv-newest/bin:$PATH"
pytest -q tests/{cli,contracts} tests/checks/test_frames.py tests/rules/test_rules.py
dq demo --folder "$(mktemp -d)" | grep 'rows held'

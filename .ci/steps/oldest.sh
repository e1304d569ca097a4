#!/usr/bin/env bash
# The core tests on the oldest Airflow 3, Python and sqlglot that are supported.
set -euo pipefail

python=$(.ci/conda-install python-3.10 python python=3.10)
uv venv --quiet --allow-existing --python "$python" .venv-oldest
# Airflow 3.1 does not work with later releases of the last two, and does not say so.
uv pip install --quiet --python .venv-oldest --editable . --group dev apache-airflow==3.1.8 sqlglot==30.0.0 \
  'cryptography<51' 'structlog<26'

PATH="$PWD/.venv-oldest/bin:$PATH" pytest -q -n 2 --dist loadfile --no-loadscope-reorder \
  tests/{airflow,checks,cli,contracts,metrics,rules,service,sql,store}

#!/usr/bin/env bash
# Real dbt projects on PostgreSQL and DuckDB, with dbt in an environment of its own. Arguments go to pytest.
set -euo pipefail

# Both environments open the same DuckDB files. dbt-core 1.12 downloads a binary as it installs.
duckdb=$(python -c 'import duckdb; print(duckdb.__version__)')
uv venv --quiet --allow-existing --python .venv/bin/python .tools/dbt
uv pip install --quiet --compile-bytecode --python .tools/dbt/bin/python \
  'dbt-core<1.12' dbt-postgres dbt-duckdb "duckdb==$duckdb"

# Cosmos brings a plugin and a listener, which every other test's Airflow would load from .venv.
uv pip install --quiet --python .venv/bin/python --target .tools/cosmos --no-deps \
  astronomer-cosmos==1.15.1 aenum deprecation distlib platformdirs python-discovery virtualenv

pytest -q tests/dbt "$@"

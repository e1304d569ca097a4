#!/usr/bin/env bash
# One suite on every warehouse that can run here. ENGINES="mysql trino" picks some; arguments go to pytest.
set -euo pipefail
python=.venv-warehouses/bin/python

environment() {
    local home=$1
    shift
    [ -x "$home/bin/python" ] || uv venv -q --python .venv/bin/python "$home"
    uv pip install -q --python "$home/bin/python" "$@"
}

command -v java >/dev/null || .ci/apt-install openjdk-17-jre-headless
.ci/conda-install trino trino-server --no-deps trino-server=434 >/dev/null
.ci/conda-install mysql mysqld mysql-server=9.6 >/dev/null

# The emulators pin other versions of sqlglot than dq does, so each has an environment of its own.
environment .tools/fakesnow 'fakesnow[server]==0.12.1' 'snowflake-connector-python<5'
environment .tools/bqemulator bqemulator==1.4.0 numpy duckdb==1.5.5 duckdb-extension-spatial==1.5.5
environment .venv-warehouses -e '.[trino,databricks,snowflake,bigquery,mysql,redshift,mssql,delta,iceberg,spark]' -r tests/warehouses/requirements.txt
# Of Google's provider only the base hook is used, and MySQL's would compile a driver that dq does not use.
environment .venv-warehouses --no-deps apache-airflow-providers-{google,mysql}

exec "$python" -m pytest -q tests/warehouses "$@"

#!/usr/bin/env bash
# A client of airflow-dq gets the same answers from `dq serve`, on a store that airflow-dq wrote.
set -euo pipefail
python -m tests.support.postgres python ../shared/compat/replay.py --postgres '{dsn}'

#!/usr/bin/env bash
# The shared cases with known answers, which may be ahead of those in tests/cases.
set -euo pipefail
python -m tests.support.postgres python ../shared/cases/run.py --postgres '{dsn}'

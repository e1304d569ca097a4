#!/usr/bin/env bash
# Public ODCS contracts load, run and survive a save; public dbt files import.
set -euo pipefail

pytest -q tests/corpus/test_corpus.py

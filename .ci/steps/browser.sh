#!/usr/bin/env bash
# Lints and builds the dashboard, then drives it in Chromium against the real API and a running Airflow.
set -euo pipefail

command -v chromium-headless-shell >/dev/null || .ci/apt-install chromium-headless-shell fonts-dejavu-core

(
  cd ui
  npm ci --ignore-scripts
  npm run types:check
  npm run lint
  npm run build
)

pytest -q tests/browser "$@"

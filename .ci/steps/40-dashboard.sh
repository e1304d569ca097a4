#!/usr/bin/env bash
# Lints and builds the dashboard, then drives it in Chromium against the real API and a running Airflow.
set -euo pipefail

if ! command -v chromium-headless-shell >/dev/null; then
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    chromium-headless-shell fonts-dejavu-core
fi

(
  cd ui
  npm ci --ignore-scripts
  npm run types:check
  npm run lint
  npm run build
)

pytest tests/browser

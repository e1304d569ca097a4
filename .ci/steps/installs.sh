#!/usr/bin/env bash
# A wheel and a git URL install outside the checkout, with pip and with uv, and the demo runs there.
set -euo pipefail
checkout=$PWD
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
unset AIRFLOW_HOME

# Building runs npm in ui/, where the browser tests may be at work, so the wheel is built from a clone.
git clone --quiet "$checkout" "$outside/clone"
uv build --quiet --wheel --out-dir "$outside" "$outside/clone"
wheel=$(echo "$outside"/*.whl)
url="git+file://$checkout"
python=$(command -v python)
cd "$outside"

has_dashboard() {
  "$1/bin/python" -c 'import dq.web, pathlib; assert (pathlib.Path(dq.web.__file__).parent / "static/index.html").is_file()'
}
runs_demo() {
  has_dashboard "$1"
  "$1/bin/dq" demo --folder "demo-$2" | grep 'rows held'
}

# Airflow's constraints hold each package's newest release on the day that Airflow came out. They are on no package
# index, so they are made again here, and cannot be if dq asks for anything newer.
pins_of() {
  echo "apache-airflow==$1" |
    uv pip compile --quiet --python "$python" --exclude-newer "$2" - "$checkout/pyproject.toml"
}

echo "--- the wheel, with uv, beside an Airflow whose every pin must stay"
pins_of 3.2.0 2026-04-08 >/dev/null
pins_of 3.3.2 2026-09-18 >pins.txt
uv venv --quiet --seed --python "$python" env
uv pip install --quiet --python env --constraint pins.txt apache-airflow
uv pip install --quiet --python env --constraint pins.txt "$wheel"
runs_demo env uv-wheel

echo "--- the git URL, with uv"
uv pip uninstall --quiet --python env airflow-dq-toolkit
uv pip install --quiet --python env "$url"
has_dashboard env

echo "--- the wheel, with pip"
env/bin/pip uninstall --quiet --yes airflow-dq-toolkit
env/bin/pip install --quiet "$wheel"
has_dashboard env

echo "--- the git URL, with pip, in an empty environment"
"$python" -m venv empty
empty/bin/pip install --quiet --no-compile "$url"
runs_demo empty pip-git

# Every target sets up what it needs, in .venv and .tools.
PYTHON ?= python3
BIN := .venv/bin
UV := .tools/uv/bin/uv
PYTEST := $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/uv/bin:$(PATH)
export DO_NOT_TRACK := 1
export SCARF_ANALYTICS := false
# The tests start many processes, and each would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo dashboard test test-fast lint ui generate test-browser test-warehouses test-astro test-dbt bench postgres

demo: .venv/.installed
	$(BIN)/dq demo --folder .demo

dashboard: .venv/.installed ui
	$(BIN)/dq demo --folder .demo --serve

test: .venv/.developing postgres
	$(PYTEST)

test-fast: .venv/.developing
	$(PYTEST) -m fast

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

ui:
	cd ui && npm ci --no-audit --no-fund && npm run build

generate: .venv/.developing
	$(BIN)/python -m conf.generate
	$(BIN)/python -m docs.generate

test-browser: .venv/.developing postgres
	bash .ci/steps/browser.sh

test-warehouses: .venv/.developing postgres
	bash .ci/steps/warehouses.sh

test-astro: .venv/.developing postgres
	bash .ci/steps/astro.sh

test-dbt: .venv/.developing postgres
	bash .ci/steps/dbt.sh

bench: .venv/.developing postgres
	$(BIN)/python -m benchmarks.checks

# The tests start a server and a pooler of their own from these binaries.
postgres:
	@ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || command -v initdb >/dev/null || .ci/apt-install postgresql
	@test -x /usr/sbin/pgbouncer || command -v pgbouncer >/dev/null || .ci/apt-install pgbouncer

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv

.venv/.installed: pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip install --quiet --python .venv --editable .
	touch $@

.venv/.developing: .venv/.installed
	$(UV) pip install --quiet --python .venv --editable . --group dev
	touch $@

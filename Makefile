PYTHON ?= python3
BIN := .venv/bin
CORES ?= 2
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: install demo test unit-test lint lock

install: .venv/installed

# uv installs several times faster than pip. Compiled bytecode halves the start of every job.
.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	touch $@

demo: install
	$(BIN)/snakemake --cores $(CORES)

test: install
	$(BIN)/hydroxa setup
	$(BIN)/pytest -n $(CORES) --dist loadfile

unit-test: install
	$(BIN)/pytest -n $(CORES) tests/unit

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

lock:
	$(BIN)/uv pip compile --quiet --system-certs --universal --no-header --no-annotate --group dev pyproject.toml -o requirements.lock

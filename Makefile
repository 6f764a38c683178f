PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: run test lint format bench lock

run: .venv/runtime
	$(BIN)/chatloom serve $(ARGS)

test: lint
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/development
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: .venv/development
	$(BIN)/python -m tests.bench $(ARGS)

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate pyproject.toml --output-file requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock uv

.venv/runtime: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --constraint requirements.lock --editable .
	touch $@

.venv/development: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --requirement requirements.lock --editable .
	mkdir -p .venv/view && ln -sfn ../.. .venv/view/chatloom
	touch $@

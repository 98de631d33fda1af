PYTHON ?= python3
BIN := .venv/bin

.PHONY: leaderboard test lint docs bench wheel setup setup-trace

leaderboard: setup
	$(BIN)/ris-gym leaderboard $(ARGS)

test: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: setup
	$(BIN)/mkdocs build --strict

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

wheel: setup
	.ci/wheel

setup: .venv/installed

setup-trace: setup
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[trace]"

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test bench

run: .venv/installed
	$(BIN)/decoding-playground $(ARGS)

test: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python tests/chromium.py
	$(BIN)/pytest -q $(ARGS)

bench: .venv/installed-for-tests
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/constraints.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e .
	touch $@

.venv/installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e ".[test]"
	touch $@ .venv/installed

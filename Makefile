PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-ray bench

run: .venv/installed
	$(BIN)/decoding-playground $(ARGS)

test: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python tests/chromium.py
	$(BIN)/pytest -q $(ARGS)

test-ray: .venv/installed-for-tests
	$(BIN)/pip install -e ".[ray]"
	RAY_USAGE_STATS_ENABLED=0 $(BIN)/pytest -q tests_ray

bench: .venv/installed-for-tests
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/constraints.py
	$(BIN)/python benchmarks/page.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e .
	touch $@

.venv/installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e ".[test]"
	touch $@ .venv/installed

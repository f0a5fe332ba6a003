PYTHON ?= python3
BIN := .venv/bin

LLAMA_CPP ?= .venv/llama.cpp
OLLAMA ?= .venv/ollama

# pip would take a minute to compile modules that are never imported, so Python must keep the bytecode of the rest.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-fast test-firefox test-llama-cpp test-ollama test-ray bench bench-llama-cpp
.PHONY: ready pytest lint lint-when-idle lint-python lint-windows lint-scripts

run: .venv/installed
	$(BIN)/decoding-playground $(ARGS)

test:
	$(MAKE) -j2 ready $(if $(shell command -v micromamba),$(LLAMA_CPP))
	$(MAKE) -j2 pytest lint-when-idle

pytest:
	LLAMA_CPP=$(LLAMA_CPP) OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadgroup $(ARGS)

test-fast: .venv/installed-for-tests
	$(BIN)/pytest -q -n auto --maxprocesses 4 tests/unit $(ARGS)

# Chromium is found, or installed: by Playwright, or by apt-get if you ask with APT=yes.
ready: .venv/installed-for-tests
	$(BIN)/python tests/chromium.py

lint-when-idle:
	nice -n 19 $(MAKE) -j1 lint

lint: lint-python lint-windows lint-scripts

lint-python: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

lint-windows: .venv/installed-for-tests
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32

lint-scripts: node_modules/.package-lock.json
	npm run --silent check

# Playwright drives a stock Firefox over WebDriver BiDi. Its later releases send a command that Firefox 157 lacks.
test-firefox: .venv/installed-for-tests | .venv/firefox .venv/playwright-for-firefox
	FIREFOX=.venv/firefox/bin/FirefoxApp/firefox PYTHONPATH=.venv/playwright-for-firefox \
		$(BIN)/pytest -q $(foreach part,explore state screens constraints,tests/browser/test_page_$(part).py) $(ARGS)

.venv/firefox:
	micromamba create -y -p $(abspath $@) -c conda-forge firefox

.venv/playwright-for-firefox:
	$(BIN)/pip install --target $@ playwright==1.60.0

test-llama-cpp: .venv/installed-for-tests | $(LLAMA_CPP) $(OLLAMA)
	LLAMA_CPP=$(LLAMA_CPP) OLLAMA=$(OLLAMA) $(BIN)/pytest -q tests/peers --ignore tests/peers/test_ray.py $(ARGS)

test-ollama: .venv/installed-for-tests | $(OLLAMA)
	OLLAMA=$(OLLAMA) $(BIN)/pytest -q tests/model/test_real_endpoint.py $(ARGS)

$(LLAMA_CPP):
	micromamba create -y -p $(abspath $@) -c conda-forge "llama.cpp=9222=cpu*"

$(OLLAMA):
	micromamba create -y -p $(abspath $@) -c conda-forge "ollama=0.24.0=cpu*"

test-ray: .venv/installed-for-tests
	$(BIN)/pip install -e ".[ray]"
	RAY_USAGE_STATS_ENABLED=0 $(BIN)/pytest -q tests/peers/test_ray.py

bench: .venv/installed-for-tests
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/methods.py
	$(BIN)/python benchmarks/machine.py
	$(BIN)/python benchmarks/cliffs.py
	$(BIN)/python benchmarks/constraints.py
	$(BIN)/python benchmarks/page.py

# Unless LLAMA_BENCH names a llama-bench, this finds or builds one for this processor.
bench-llama-cpp: .venv/installed-for-tests
	$(BIN)/python benchmarks/beside_llama_cpp.py $(LLAMA_BENCH)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e .
	touch $@

.venv/installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --no-compile -e ".[test]"
	touch $@ .venv/installed

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

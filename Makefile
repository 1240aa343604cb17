PYTHON ?= python3
BIN = .venv/bin
LOWEST = .venv/lowest
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check $(CONSTRAINTS)

.PHONY: demo test test-slow test-lowest lint docs benchmarks

demo: .venv/installed
	$(BIN)/boldtrace demo

test: .venv/installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m "not slow"

test-slow: .venv/installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m slow

# The example, in an environment of its own with the oldest libraries that pyproject.toml allows.
test-lowest: .venv/installed-lowest
	rm -rf $(LOWEST)
	$(BIN)/uv venv --quiet --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable .
	$(LOWEST)/bin/boldtrace run bids_example $(LOWEST)/results

lint: .venv/installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright --pythonpath $(BIN)/python

docs: .venv/installed-docs
	$(BIN)/mkdocs build --strict

benchmarks: .venv/installed-test
	$(BIN)/python benchmarks/all.py

.venv/installed: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "boldtrace needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(PIP) --editable '.[$*]'
	touch $@

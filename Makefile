# Each target makes .venv and installs what it needs. Set PYTHON to choose the interpreter.
PYTHON ?= python$(shell cat .python-version)
TORCH ?= torch==2.15.0
BIN := .venv/bin
PLUGINS := $(patsubst %/pyproject.toml,%,$(wildcard plugins/*/pyproject.toml))
PROJECTS := pyproject.toml $(PLUGINS:%=%/pyproject.toml)

.PHONY: demo install test test-all lint docs

demo: install
	$(BIN)/mvp run dmhnf_yeast
	@echo "To use the command mvp, first run: source $(BIN)/activate"

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 -m "not slow"

test-all: .venv/installed-extras
	$(BIN)/pytest -q -n 2

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy core $(PLUGINS:%=%/src)
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict

# Torch goes first, so that no other package picks its version.
.venv/installed: $(PROJECTS)
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q $(TORCH)
	$(BIN)/pip install -q -e . $(PLUGINS:%=-e %)
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -e ".[dev]" -e "plugins/toolkit[tune]"
	touch $@

.venv/installed-extras: .venv/installed-dev
	$(BIN)/pip install -q -e ".[ray]"
	touch $@

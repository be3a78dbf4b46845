PYTHON ?= $(or $(shell command -v python$(shell cat .python-version)),python3)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: install demo test lint docs local bench fuzz

install: $(VENV)/.installed

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.installed

# Rehearses an example study against the simulator: no key, no network, no cost.
demo: $(VENV)/.installed
	@$(BIN)/runner rehearse working

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --dist loadfile $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Rewrites the reference pages that are generated from the code.
docs: $(VENV)/.installed
	$(BIN)/python scripts/reference.py

# Collects an example from a small real model, with no key. ARGS=--help has the options.
local: $(VENV)/.installed
	$(BIN)/python scripts/local_model.py $(ARGS)

# Times runner beside its peers. ARGS=--help lists the parts.
bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

fuzz: $(VENV)/.installed
	$(INSTALL) --editable '.[fuzz]'
	for target in draft csv jsonl template expected action reply; do $(BIN)/python -m fuzz $$target 30 || exit 1; done

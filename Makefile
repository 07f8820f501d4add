PYTHON ?= python3
VENV ?= .venv
BASE ?= HEAD
FUZZ_SECONDS ?= 300
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PYTEST := $(BIN)/python -m pytest --dist worksteal

.DEFAULT_GOAL := help
.PHONY: help setup setup-tests demo generate check test test-slow test-all bench fuzz serve

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-9s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

setup: $(VENV)/.core ## Install toolcheck into .venv; the other targets do this as needed

setup-tests: $(VENV)/.dev .venv-schemathesis/.ready

demo: $(VENV)/.core ## Walk through good and bad calls on the example order desk
	PYTHONPATH=runtime $(BIN)/python -m orders

generate: $(VENV)/.core ## Write generated/ from schemas/
	$(BIN)/toolcheck generate

check: $(VENV)/.dev ## Drift, lint, breaking changes since BASE, import directions, ruff and mypy
	$(BIN)/toolcheck generate --check
	$(BIN)/toolcheck lint
	$(BIN)/toolcheck diff $(BASE)
	$(BIN)/lint-imports --no-logo
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: $(VENV)/.dev ## Run the quick tests, which need only Python
	$(PYTEST) -n 2 -m 'not slow'

# These tests often wait for a server, a page or a time limit, so a third worker keeps two cores busy.
test-slow: setup-tests ## Run the others; .ci/run lists the programs they need
	$(PYTEST) -n 3 -m slow

test-all: setup-tests ## Run every test
	$(PYTEST) -n 3

# pip compiled the peers. An editable install has no bytecode, and under PYTHONDONTWRITEBYTECODE
# never gets any, so each process of ours would be timed compiling its source.
bench: $(VENV)/.bench ## Time toolcheck beside its peers; ONLY=name picks benchmarks
	$(BIN)/python -m compileall -q runtime/toolcheck
	PYTHONPATH=tests:runtime $(BIN)/python -m bench $(ONLY)

fuzz: $(VENV)/.dev ## Fuzz calls, repairs and replies with atheris; ONLY=name picks targets
	$(PIP) atheris==3.0.0
	for target in $(or $(ONLY),calls repairs replies streams conversations replay yaml imports openapi expressions); do \
	  PYTHONPATH=tests $(BIN)/python -m fuzz $$target -max_total_time=$(FUZZ_SECONDS) || exit; done

serve: $(VENV)/.server ## Serve the example's review page, with a few calls waiting
	PYTHONPATH=runtime $(BIN)/python -m orders.waiting
	$(BIN)/toolcheck serve --dev

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e .
	@touch $@

$(VENV)/.server: $(VENV)/.core
	$(PIP) -e '.[server]'
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e '.[dev]'
	@touch $(VENV)/.core $@

$(VENV)/.bench: $(VENV)/.dev
	$(PIP) -e '.[dev,bench]'
	@touch $@

# schemathesis needs an older jsonschema-rs than toolcheck does, so it lives apart.
.venv-schemathesis/.ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check schemathesis==4.32.5
	@touch $@

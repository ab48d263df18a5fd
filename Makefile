PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install bench test lint docs reference

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[bench,cluster,dev]"
	touch $@

bench: $(INSTALLED)
	@$(BIN)/slate-bench run quick

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 3 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(INSTALLED)
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . site

# Regenerates the shipped results. For some agents only: make reference AGENTS="list-cvae random"
reference: $(INSTALLED)
	$(BIN)/slate-bench run reference $(AGENTS:%=--agent %) --out results/reference --ship

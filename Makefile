PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test install models

demo: install
	$(BIN)/rba-gym demo --out runs/demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2

# Rebuilds every shipped model and agent from its recipe.
models: install
	$(BIN)/python benchmarks/shipped.py

install: .venv/installed

.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[app,data,dev,language,minari,ray,tensorboard]"
	touch $@

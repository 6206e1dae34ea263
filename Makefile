PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

# Packages are compiled as they are first imported. Without the cache, each test's subprocess would
# compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check lint pytest chromium models

demo: .venv/installed
	$(BIN)/rba-gym demo --out runs/demo

test:
	$(MAKE) --no-print-directory -j2 chromium .venv/extras
	$(MAKE) --no-print-directory -j2 check

check: lint pytest

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest:
	$(BIN)/pytest -q -n 2 --dist worksteal

# The page's tests drive it. Without apt, put a `chromium` on your PATH.
chromium:
	command -v chromium || ($(SUDO) apt-get -qq update && \
		$(SUDO) apt-get -qq install -y --no-install-recommends chromium fonts-dejavu-core >/dev/null)

# Rebuilds every shipped model and agent from its recipe.
models: .venv/installed
	$(BIN)/python benchmarks/shipped.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

# Most of these packages' files are never imported, so compiling them all would waste a minute.
.venv/extras: setup.cfg constraints.txt | $(BIN)/pip
	$(PIP) --no-compile --editable ".[app,data,dev,language,minari,ray,tensorboard]"
	touch $@ .venv/installed

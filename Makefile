# Every target sets up its own environment in .venv. Choose the interpreter with PYTHON=python3.13.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test quick simulations lint generated versions wheel clean

demo: $(VENV)/installed
	$(BIN)/spdoe screen designs/pb7.yaml

# The tests run on every core already, and more threads would only get in each other's way.
test quick simulations versions: export OMP_NUM_THREADS = 1

# Many tests start a new Python, which should not have to compile the package each time.
test: $(VENV)/installed-dev
	$(BIN)/python -m compileall -q spdoe
	$(BIN)/python -m pytest -n auto

quick: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n auto -m "not slow"

# The long simulations that check the rates of errors. They are not part of `make test`.
simulations: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n auto benchmarks/simulations

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes the stub and the reference again, after a change to an option.
generated: $(VENV)/installed-dev
	$(BIN)/python scripts/generate.py

# Runs the quick tests on the lowest supported libraries, then on the newest Python and libraries.
versions: $(VENV)/installed-dev
	bash .ci/check-versions lowest $(abspath $(BIN))/python
	bash .ci/check-versions newest $(abspath $(BIN))/python

# Builds the wheel from the sdist, installs it elsewhere and runs an example with it.
wheel: $(VENV)/installed-dev
	bash .ci/check-wheel $(abspath $(BIN))/python

clean:
	rm -rf $(VENV) build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/installed

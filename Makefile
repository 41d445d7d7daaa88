# Every target sets up its own environment in .venv. Choose the interpreter with PYTHON=python3.13.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := -m pytest -n auto --dist worksteal

.PHONY: demo test quick simulations lint generated lowest newest wheel clean

demo: $(VENV)/installed
	$(BIN)/spdoe screen designs/pb7.yaml

# The tests run on every core already, and more threads would only get in each other's way.
test quick simulations lowest: export OMP_NUM_THREADS = 1
# Python compiles just the modules that it needs, and should do so only once.
unexport PYTHONDONTWRITEBYTECODE

test: $(VENV)/installed-dev
	$(BIN)/python $(PYTEST)

quick: $(VENV)/installed-dev
	$(BIN)/python $(PYTEST) -m "not slow"

# The long simulations that check the rates of errors. They are not part of `make test`.
simulations: $(VENV)/installed-dev
	$(BIN)/python $(PYTEST) benchmarks/simulations

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes the stub and the reference again, after a change to an option.
generated: $(VENV)/installed-dev
	$(BIN)/python scripts/generate.py

# Runs the quick tests on the lowest supported libraries.
lowest: $(VENV)/installed-dev
	bash .ci/make-environment lowest $(BIN)/python
	build/lowest/bin/python $(PYTEST) -m "not slow"

# Installs the newest Python and libraries, for `make test VENV=build/newest`.
newest: $(VENV)/installed-dev
	bash .ci/make-environment newest $(BIN)/python
	touch build/newest/installed-dev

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

# uv installs the many libraries of the tests far faster than pip does.
$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/python -m uv pip install --quiet --python $(BIN)/python --editable ".[dev]"
	touch $@ $(VENV)/installed

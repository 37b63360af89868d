PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo quick test pytest lint docs installs benchmarks

demo: .venv/installed
	$(BIN)/gazelab demo

test: lint docs pytest

# The workers fill the cores, so more threads in each would only wait for one another.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

quick: .venv/installed-dev
	$(PYTEST) -m "not slow and not browser"

pytest: .venv/installed-dev
	$(PYTEST)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

installs:
	PYTHON=$(PYTHON) .ci/installs

benchmarks: .venv/installed-dev
	$(BIN)/python -m pip install --quiet -c constraints.txt remodnav==1.1.2 I2MC==2.2.8 neurokit2==0.3.0
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --prefer-binary -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e ".[dev]"
	touch $@ .venv/installed

PYTHON ?= python3
BIN := .venv/bin

# Modules are compiled when they are first imported. If that were not kept, each of the tests' many
# processes would compile Ray and MLflow again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo lint test test-uncompiled faults services bench accuracy papers corpora

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/hcrf demo

# The core's tests run again uncompiled, where a wrong index is an error.
test-uncompiled: install
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest --quiet --numprocesses 2 tests/core

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: install
	$(MAKE) --jobs 2 lint test-uncompiled
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadgroup --no-loadscope-reorder

faults: install
	$(BIN)/python -m benchmarks.faults

services: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[server]'
	$(BIN)/python -m benchmarks.services

bench: install corpora
	$(BIN)/python -m benchmarks.speed $(CORPORA)

accuracy: install corpora
	$(BIN)/python -m benchmarks.accuracy $(CORPORA)
	$(BIN)/python -m benchmarks.values $(CORPORA)
	$(BIN)/python -m benchmarks.confidence $(CORPORA) --only tuples
	$(BIN)/python -m benchmarks.review $(CORPORA)
	$(BIN)/python -m benchmarks.drift $(CORPORA)

papers: install corpora
	$(BIN)/python -m benchmarks.goel $(CORPORA)
	$(BIN)/python -m benchmarks.satpal $(CORPORA)

corpora:
	@test -d "$(CORPORA)" || { echo "Name the folder of corpora: make $(MAKECMDGOALS) CORPORA=DIR"; exit 2; }

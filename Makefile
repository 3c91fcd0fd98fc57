PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)
BUILD_INPUTS := setup.py pyproject.toml $(wildcard src_cython/*)

.PHONY: demo test lint bench clean

demo: $(VENV)/.demo
	$(BIN)/mpiexec -n 2 $(BIN)/hpcgcnn run input_decks/quickstart.toml -o results/quickstart.h5 --overwrite

test: $(VENV)/.test
	$(BIN)/pytest -q -n 2

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint src_cython
	$(BIN)/mypy

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.lattice
	$(BIN)/python -m benchmarks.descent

clean:
	rm -rf build dist $(VENV) hpcgcnn/kernels/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Each stamp is an installation with the extras that its targets need.
EXTRAS_demo := mpich
EXTRAS_test := mpich,test,lint
EXTRAS_bench := mpich,bench
$(VENV)/.demo $(VENV)/.test $(VENV)/.bench: $(VENV)/.%: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$(EXTRAS_$*)]"
	touch $(VENV)/.demo $@

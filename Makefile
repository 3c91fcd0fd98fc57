PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)
BUILD_INPUTS := setup.py pyproject.toml $(wildcard src_cython/*)

.PHONY: demo test test-openmpi cluster-test lint bench clean

demo: $(VENV)/.demo
	$(BIN)/mpiexec -n 2 $(BIN)/hpcgcnn run input_decks/quickstart.toml -o results/quickstart.h5 --overwrite

test: $(VENV)/.test
	$(BIN)/pytest -q -n 2

# The tests that launch ranks, under Debian's Open MPI. `make test` runs them under MPICH.
test-openmpi: $(VENV)/.test
	MPI4PY_LIBMPI=libmpi.so.40 MPIEXEC=mpiexec.openmpi $(BIN)/pytest -q -n 2 -m parallel

# Needs root, SLURM and Open MPI: see docs/slurm.md.
cluster-test: $(VENV)/.test
	$(BIN)/pytest -q -m cluster tests/cluster

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint src_cython
	$(BIN)/lint-imports --no-cache --no-logo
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
EXTRAS_bench := mpich,bench,video
$(VENV)/.demo $(VENV)/.test $(VENV)/.bench: $(VENV)/.%: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$(EXTRAS_$*)]"
	touch $(VENV)/.demo $@

PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
NEWEST_VENV ?= build/newest
FLOORS_VENV ?= build/floors
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)
BUILD_INPUTS := setup.py pyproject.toml $(CONSTRAINTS) $(wildcard src_cython/*)

.PHONY: demo test test-newest test-floors constraints test-openmpi cluster-test lint bench clean

demo: $(VENV)/.demo
	$(BIN)/mpiexec -n 2 $(BIN)/hpcgcnn run input_decks/quickstart.toml -o results/quickstart.h5 --overwrite

test: $(VENV)/.test
	$(BIN)/pytest -q -n 2

test-newest:
	rm -rf $(NEWEST_VENV)
	$(MAKE) test VENV=$(NEWEST_VENV) CONSTRAINTS=

test-floors:
	$(MAKE) test VENV=$(FLOORS_VENV) CONSTRAINTS=build/floors.txt

build/floors.txt: pyproject.toml
	mkdir -p build
	grep -oE '"[A-Za-z0-9_.-]+>=[0-9.]+' $< | sed 's/"//; s/>=/==/' > $@

# Pins the newest versions, if they pass. The build's own setuptools is not among those installed, so it is added.
constraints: test-newest
	$(MAKE) lint VENV=$(NEWEST_VENV) CONSTRAINTS=
	$(NEWEST_VENV)/bin/python -m pip install -q --upgrade setuptools
	head -n 1 constraints.txt > build/constraints.txt
	$(NEWEST_VENV)/bin/python -m pip list --format freeze --exclude pip --exclude hpcgcnn >> build/constraints.txt
	mv build/constraints.txt constraints.txt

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
# The variables, unlike pip's -c, also reach the build's own requirements. pip 25.3 gave those a variable of their own.
EXTRAS_demo := mpich
EXTRAS_test := mpich,test,lint
EXTRAS_bench := mpich,bench,video
$(VENV)/.demo $(VENV)/.test $(VENV)/.bench: $(VENV)/.%: $(BUILD_INPUTS) | $(BIN)/python
	PIP_CONSTRAINT=$(CONSTRAINTS) PIP_BUILD_CONSTRAINT=$(CONSTRAINTS) \
		$(BIN)/python -m pip install -q -e ".[$(EXTRAS_$*)]"
	touch $(VENV)/.demo $@

PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(shell find mxcy -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi' -o -name '*.h')
# Installed into .venv, so that later builds need no isolated environment and can reuse their objects.
REQUIREMENTS := import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")

.PHONY: build demo test test-libraries lint fuzz generate benchmark sanitize gpu-check clean

build: .venv/built

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -c '$(REQUIREMENTS)' > .venv/build-requirements.txt
	$(BIN)/pip install --quiet --requirement .venv/build-requirements.txt
	@echo "Compiling mxcy. The first build takes a few minutes."
	$(BIN)/pip install --quiet --no-build-isolation --editable .
	touch $@

.venv/dev: pyproject.toml | .venv/built
	$(BIN)/pip install --quiet --no-build-isolation --editable '.[dev]'
	touch $@

.venv/built: .venv/installed setup.py $(NATIVE)
	$(BIN)/python setup.py --quiet build_ext --inplace
	$(BIN)/python -m compileall -q mxcy
	touch $@

demo: build
	$(BIN)/mxcy demo

test: build .venv/dev
	$(BIN)/pytest -q --numprocesses=auto --maxprocesses=8 --dist=loadfile

# GluonNLP, GluonCV, GluonTS and DGL go into a folder of their own, because they need older pandas and pydantic.
build/libraries/installed: tools/install_libraries.sh | .venv/dev
	sh tools/install_libraries.sh $(BIN)/python build/libraries
	touch $@

test-libraries: build build/libraries/installed
	PYTHONPATH=build/libraries $(BIN)/python -m mxcy.run -m pytest -q tests/libraries

lint: build .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint $(filter-out %.h,$(NATIVE))
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: build .venv/dev
	$(BIN)/pip install --quiet atheris
	failed=0; for target in $$($(BIN)/python -c 'from fuzz.targets import TARGETS; print(*TARGETS)'); do \
		MXCY_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 nice $(BIN)/python -m fuzz $$target || failed=1; done; exit $$failed

generate: build .venv/dev
	$(BIN)/python -m tools.generate

benchmark: build .venv/dev
	$(BIN)/pytest --benchmark

# Needs gcc on Linux. Each sanitizer has a build of its own in build/.
sanitize: build .venv/dev
	$(BIN)/python -m tools.sanitize address
	$(BIN)/python -m tools.sanitize thread

# With the Python and the packages that the machine has, and no network. The tests that measure memory run alone.
gpu-check:
	$(PYTHON) setup.py --quiet build_ext --inplace
	$(PYTHON) -c 'import mxcy as mx; mx.nd.ones(1, mx.gpu()).wait_to_read()'
	workers=$$($(PYTHON) -c 'import xdist; print("--numprocesses=auto --maxprocesses=14")' 2>/dev/null); failed=0; \
	$(PYTHON) -m pytest -q --tb=short tests/gpu/test_arrays.py || failed=1; \
	$(PYTHON) -m bench.gpu || failed=1; \
	MXCY_NUM_THREADS=1 $(PYTHON) -m pytest -q --tb=short $$workers tests/gpu --ignore=tests/gpu/test_arrays.py && exit $$failed

clean:
	rm -rf build .venv/built
	find mxcy -name '*.so' -delete

PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(shell find mxcy -name '*.pyx' -o -name '*.pxd' -o -name '*.h')
# Installed into .venv, so that later builds need no isolated environment and can reuse their objects.
REQUIREMENTS := import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")

.PHONY: build demo test lint generate benchmark clean

build: .venv/built

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -c '$(REQUIREMENTS)' > .venv/build-requirements.txt
	$(BIN)/pip install --quiet --requirement .venv/build-requirements.txt
	@echo "Compiling mxcy. The first build takes a few minutes."
	$(BIN)/pip install --quiet --no-build-isolation --editable '.[dev]'
	touch $@

.venv/built: .venv/installed setup.py $(NATIVE)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

demo: build
	$(BIN)/mxcy demo

test: build
	$(BIN)/pytest -q

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint $(filter-out %.h,$(NATIVE))
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: build
	$(BIN)/python -m tools.generate

benchmark: build
	$(BIN)/pytest --benchmark

clean:
	rm -rf build .venv/built
	find mxcy -name '*.so' -delete

PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(shell find mxcy -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi' -o -name '*.h')
# Installed into .venv, so that later builds need no isolated environment and can reuse their objects.
REQUIREMENTS := import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")
QUICK_TESTS := $(addprefix tests/,test_layers.py test_engine.py test_ndarray_indexing.py test_autograd.py \
	test_symbol.py test_executor.py test_optimizer.py test_kvstore.py test_serialization.py sparse graph module \
	operators/test_nn.py operators/test_embedding.py gluon/test_block.py gluon/test_hybridize.py gluon/test_trainer.py \
	recommend/test_item_to_item.py recommend/test_metrics.py recommend/test_signs_and_weights.py)

.PHONY: build demo quick test test-libraries lint docs serve-docs wheel test-installs test-floors test-newest
.PHONY: fuzz generate benchmark sanitize gpu-check clean

build: .venv/built

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -c '$(REQUIREMENTS)' > .venv/build-requirements.txt
	$(BIN)/pip install --quiet --requirement .venv/build-requirements.txt
	@echo "Compiling mxcy. The first build takes a few minutes."
	$(BIN)/pip install --quiet --no-build-isolation --editable '.[plot]'
	touch $@

.venv/dev: pyproject.toml | .venv/built
	$(BIN)/pip install --quiet --no-build-isolation --editable '.[dev,docs]'
	touch $@

.venv/built: .venv/installed setup.py $(NATIVE)
	$(BIN)/python setup.py --quiet build_ext --inplace
	$(BIN)/python -m compileall -q mxcy
	touch $@

demo: build
	$(BIN)/mxcy demo --plot build/demo.png

# The quickest tests of each layer.
quick: build .venv/dev
	$(BIN)/pytest -q --exitfirst --numprocesses=auto --maxprocesses=4 --dist=loadfile $(QUICK_TESTS)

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

docs: build .venv/dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

serve-docs: build .venv/dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs serve

# Each of the next four compiles mxcy in a fresh environment of its own, under build/installs.
wheel:
	$(PYTHON) -m tools.installs wheel

test-installs: wheel
	$(PYTHON) -m tools.installs sdist
	$(PYTHON) -m tools.installs git

test-floors:
	$(PYTHON) -m tools.installs floors

test-newest:
	$(PYTHON) -m tools.installs newest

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

# With the Python and the packages that the machine has, and no network. STAGE names some of the stages.
gpu-check:
	$(PYTHON) setup.py --quiet build_ext --inplace
	$(PYTHON) -m tools.gpu_check $(STAGE)

clean:
	rm -rf build .venv/built
	find mxcy -name '*.so' -delete

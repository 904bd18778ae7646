# Every target sets up what it needs in .venv. It takes Python 3.11+, Rust and make.

PYTHON ?= python3
VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
LOWER_BOUNDS := $(subst >=,==,$(shell grep -o '"[a-z][^"]*>=[0-9.]*"' pyproject.toml))

export VIRTUAL_ENV := $(VENV)
export PYO3_PYTHON := $(BIN)/python
export PATH := $(BIN):$(PATH)

.PHONY: demo quick test test-oldest lint docs docs-examples build wheel cross-wheels check-wheel
.PHONY: bench-sweep bench-calls bench-quality bench-large
.PRECIOUS: $(VENV)/.%-group

demo: build $(VENV)/.demo-group
	$(BIN)/python examples/demo.py

# An incremental build, and the tests that T names: make quick T=tests/methods
T ?= tests/methods/test_kmeans.py
quick: $(VENV)/.build-group $(VENV)/.test-group
	$(BIN)/maturin develop --profile quick
	$(BIN)/python -m pytest -q -x $(T)

# A test that needs a missing program is skipped. .ci/install-programs installs them.
test: build $(VENV)/.test-group
	cargo test
	$(BIN)/python -m pytest -q

# The tests that lean on other packages again, with every lower bound in pyproject.toml at once.
LEANING := input saving back_ends/test_same_as_in_memory.py back_ends/test_dask_faults.py \
	back_ends/test_disk.py explaining/test_compare.py explaining/test_describe.py explaining/test_plot.py \
	explaining/test_rules.py interfaces/test_estimators.py interfaces/test_expressions.py \
	interfaces/test_scikit_learn.py
test-oldest: build $(VENV)/.test-group $(VENV)/.oldest
	PYTHONPATH=$(VENV)/oldest $(BIN)/python -m pytest -q $(LEANING:%=tests/%)

$(VENV)/.oldest: pyproject.toml | $(BIN)/python
	rm -rf $(VENV)/oldest
	$(PIP) --no-warn-conflicts --target $(VENV)/oldest $(LOWER_BOUNDS)
	@# Without this file, the newer runtime package in .venv would be imported instead.
	touch $(VENV)/oldest/_polars_runtime_32/__init__.py $@

lint: build $(VENV)/.test-group $(VENV)/.lint-group
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# A broken link, or a page that nothing leads to, is an error.
docs: build $(VENV)/.docs-group
	$(BIN)/sphinx-build --fail-on-warning --fresh-env --quiet docs site

docs-examples: build $(VENV)/.test-group
	EQUICLUST_REWRITE_DOCS=1 $(BIN)/python -m pytest -q tests/project/test_docs.py

# ARGS name the parts to run: make bench-large ARGS="sparse disk"
bench-sweep bench-calls bench-quality bench-large: bench-%: build $(VENV)/.bench-group
	$(BIN)/python benches/$*.py $(ARGS)

wheel: $(VENV)/.wheel-group
	$(BIN)/maturin build --release --zig --compatibility manylinux2014 --out dist
	$(BIN)/maturin sdist --out dist

CROSS := aarch64-unknown-linux-gnu x86_64-pc-windows-gnu aarch64-apple-darwin x86_64-apple-darwin
cross-wheels: $(VENV)/.wheel-group
	rustup target add $(CROSS)
	for target in $(CROSS); do \
		env -u PYO3_PYTHON $(BIN)/maturin build --release --zig --target $$target --out dist/cross || exit; \
	done

check-wheel: wheel
	$(BIN)/python .ci/check_installs.py

build: $(VENV)/.build-group
	$(BIN)/maturin develop --release

$(VENV)/.%-group: pyproject.toml | $(BIN)/python
	$(PIP) "pip>=25.1"
	$(PIP) --group $*
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

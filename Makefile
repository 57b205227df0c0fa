# Each target works in a fresh clone. It needs only Python 3.11 or newer.

# Programs besides PostgreSQL that tests use. Without one, its tests are skipped.
TEST_PROGRAMS ?= pgbouncer chromium faketime systemd
# More arguments, as in: make test ARGS="-k cluster"
ARGS ?=

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install -qq
pytest = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
	$(1)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile $(ARGS)
# Debian keeps pgbouncer there.
export PATH := $(PATH):/usr/sbin
# The tests start many processes, and each would compile the same modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install demo test test-oldest benchmarks lint format constraints

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

install: .venv/.installed ## Install gridjob in .venv, and PostgreSQL if it is missing
	@$(BIN)/python scripts/install_programs.py postgresql openmp

demo: install ## Forecast a simulated grid from end to end
	$(BIN)/gridjob demo

test: .venv/.installed-dev ## Run the tests on every core
	@$(BIN)/python scripts/install_programs.py postgresql openmp $(TEST_PROGRAMS)
	$(call pytest,$(BIN))

test-oldest: .venv-oldest/.installed ## Run the tests on the lowest versions that pyproject.toml allows
	@.venv-oldest/bin/python scripts/install_programs.py postgresql openmp $(TEST_PROGRAMS)
	$(call pytest,.venv-oldest/bin)

benchmarks: install ## Measure gridjob beside its rivals; some only with ARGS="occ gmm"
	$(INSTALL) --constraint constraints.txt --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/.installed-dev ## Check style, formatting, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy scripts
	$(BIN)/lint-imports

format: .venv/.installed-dev ## Format the code and sort its imports
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

constraints: ## Pin the newest versions that pyproject.toml allows in constraints.txt
	@sh scripts/pin_versions.sh

$(BIN)/pip:
	@sh scripts/create_venv.sh .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --constraint constraints.txt --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	@touch .venv/.installed $@

# Use the oldest supported Python: the lowest versions have no wheels for later ones.
.venv-oldest/.installed: pyproject.toml scripts/lowest_versions.py
	@sh scripts/create_venv.sh $(@D)
	$(@D)/bin/python scripts/lowest_versions.py >$(@D)/constraints.txt
	$(@D)/bin/python -m pip install -qq --constraint $(@D)/constraints.txt --editable '.[dev]'
	@touch $@

PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
# The tests start hundreds of processes, each of which would otherwise compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check bench accuracy

demo: .venv/installed
	@$(BIN)/hydrofix demo $(ARGS)

test: .venv/installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 5 --dist loadgroup $(ARGS)

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One at a time, as in `make bench PARTS=intake ARGS="--nodes 200"`.
bench: PARTS = features tracker intake live files simulation walls startup console
bench: export OPENBLAS_NUM_THREADS = 1
bench: export PYTHONPATH = benchmarks/tracking:benchmarks/boundaries
bench: .venv/installed-dev .venv/acoular/installed
	@for part in $(PARTS); do \
		echo "# $$part"; \
		if [ $$part = features ]; then bin=.venv/acoular/bin; else bin=$(BIN); fi; \
		$$bin/python benchmarks/speed/$$part.py $(ARGS) || exit; \
	done

accuracy: .venv/installed-dev
	$(BIN)/pytest -m slow
	$(BIN)/python benchmarks/tracking/harbour.py --peers
	$(BIN)/python benchmarks/tracking/robustness.py
	$(BIN)/python benchmarks/tracking/spirals.py
	$(BIN)/python benchmarks/tracking/sweep.py
	$(BIN)/python benchmarks/tracking/surveys.py
	$(BIN)/python benchmarks/tracking/layouts.py
	$(BIN)/python benchmarks/boundaries/figures.py
	$(BIN)/python benchmarks/boundaries/rooms.py
	$(BIN)/python benchmarks/boundaries/spaces.py
	$(BIN)/python benchmarks/boundaries/reverberant.py

$(BIN)/pip:
	@$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	@echo "Installing hydrofix in .venv" >&2
	@$(BIN)/pip install --quiet --disable-pip-version-check -e . >&2
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	@echo "Installing hydrofix and its development tools in .venv" >&2
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -e '.[dev]' >&2
	@touch $@ .venv/installed

# Acoular holds numpy back, so it stays apart from the other peers.
.venv/acoular/installed: pyproject.toml
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/pip install --quiet --disable-pip-version-check -e '.[bench]' >&2
	@touch $@

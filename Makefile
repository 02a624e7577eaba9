PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Compiling all of torch at the install takes minutes, so modules are compiled on first use and kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench demo docs test

demo: $(INSTALLED)
	$(BIN)/python examples/demo.py $(if $(DATA),"$(DATA)")

test: $(INSTALLED) docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4

docs: $(INSTALLED)
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.breadth $(if $(DATA),"$(DATA)")

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	touch $@

PYTHON ?= python3
BIN := .venv/bin

.PHONY: example test lint bench pins

example: .venv/.main
	$(BIN)/python -m builders.refcoco_gaze build

test: .venv/.test
	$(BIN)/python -m pytest -n 2

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ONLY)

pins: $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.main: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

# Any other stamp names an extra.
.venv/.%: .venv/.main
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@

PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/installed

.PHONY: serve test test-packaging bench lint format generate constraints

serve: $(VENV)
	$(BIN)/tensorwell serve $(ARGS)

test: $(VENV)
	$(BIN)/pytest -q $(ARGS)

test-packaging: $(VENV)
	$(BIN)/pytest -q -m packaging

bench: $(VENV)
	$(BIN)/python -m benchmarks.server $(ARGS)

lint: $(VENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/tensorwell schema --check

format: $(VENV)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

generate: $(VENV)
	$(BIN)/tensorwell schema

# Records the versions in .venv. Run it once the tests pass with newer ones.
constraints: $(VENV)
	{ echo '# The tested versions, from `make constraints`.'; \
	  $(BIN)/uv pip freeze -q --python $(BIN)/python --exclude-editable --exclude pip; } > constraints.txt

$(VENV): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt uv
	$(BIN)/uv pip install -q --python $(BIN)/python -c constraints.txt -e '.[dev]'
	touch $@

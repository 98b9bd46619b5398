PYTHON ?= python3
BIN := .venv/bin
SERVING := .venv/serving
VENV := .venv/installed
BIOME := npx --yes @biomejs/biome@2.6.11
LOWEST := build/lowest
# Tests start many interpreters, and without cached bytecode each would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test test-python test-clients test-packaging test-openapi test-hub test-lowest test-deploy test-cluster conformance
.PHONY: bench bench-grid bench-clients bench-limits bench-checkpoints bench-parts bench-twins bench-tiny bench-fills bench-ports soak fuzz lint format generate screenshot constraints

serve: $(SERVING)
	$(BIN)/tensorwell serve $(ARGS)

test: test-python test-clients

test-python: $(VENV)
	$(BIN)/python -m tensorwell_app.engine.precompile
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadfile $(ARGS)

test-clients: $(VENV)
	$(BIN)/python -m tools.with_server $(BIN)/python -m tools.clients test

test-openapi: $(VENV)
	$(BIN)/pytest -q -m openapi

test-hub: $(VENV)
	$(BIN)/pytest -q -m hub

test-deploy: $(VENV)
	.ci/tools
	PATH="$(CURDIR)/build/tools/bin:$$PATH" $(BIN)/pytest -q -m deploy tests/deploy

test-cluster: $(VENV)
	$(BIN)/python -m tests.cluster.run -q $(ARGS)

# The second install keeps what the first chose, unless a tool for development needs more.
test-lowest: $(SERVING)
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install -q --python $(LOWEST) --resolution lowest-direct -e .
	$(BIN)/uv pip install -q --python $(LOWEST) -e '.[dev]'
	$(LOWEST)/bin/pytest -q -n auto --maxprocesses 8 --dist loadfile $(ARGS)

conformance: $(VENV)
	@$(BIN)/python -m tests.conformance.run $(CASES)

test-packaging: $(VENV)
	$(BIN)/pytest -q -m packaging

bench: $(VENV)
	$(BIN)/python -m benchmarks.server $(ARGS)

bench-grid: $(VENV)
	$(BIN)/python -m benchmarks.grid $(ARGS)

bench-clients: $(VENV)
	$(BIN)/python -m benchmarks.clients $(ARGS)

bench-limits: $(VENV)
	$(BIN)/python -m benchmarks.limits $(ARGS)

bench-checkpoints: $(VENV)
	$(BIN)/python -m benchmarks.checkpoints $(ARGS)

bench-parts: $(VENV)
	$(BIN)/python -m benchmarks.parts $(ARGS)

bench-ports: $(VENV)
	$(BIN)/python -m benchmarks.ports $(ARGS)

bench-fills: $(VENV)
	$(BIN)/python -m benchmarks.fills $(ARGS)

bench-twins: $(VENV)
	$(BIN)/uv pip install -q --python $(BIN)/python -c constraints.txt --no-deps --target build/timm timm torchvision
	PYTHONPATH=build/timm $(BIN)/python -m benchmarks.twins $(ARGS)

bench-tiny: $(VENV)
	$(BIN)/python -m benchmarks.tiny $(ARGS)

soak: $(VENV)
	$(BIN)/python -m benchmarks.soak $(ARGS)

fuzz: $(VENV)
	FUZZ_EXAMPLES=$(or $(EXAMPLES),20000) $(BIN)/pytest -q tests/test_fuzz.py

lint: $(VENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIOME) ci --error-on-warnings
	$(BIN)/python -m tools.op_list --check
	$(BIN)/tensorwell schema --check
	$(BIN)/python -m tools.generate --check
	$(BIN)/python -m tools.clients lint

format: $(VENV)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIOME) format --write

# The schemas come last, since promotion.json is made from a table that tools.generate writes.
generate: $(VENV)
	$(BIN)/python -m tools.op_list
	$(BIN)/python -m tools.generate
	$(BIN)/tensorwell schema

screenshot: $(VENV)
	$(BIN)/python -m tests.page.screenshot

# Records the versions in .venv. Run it once the tests pass with newer ones.
constraints: $(VENV)
	{ echo '# The tested versions, from `make constraints`.'; \
	  $(BIN)/uv pip freeze -q --python $(BIN)/python --exclude-editable --exclude pip; } > constraints.txt

INSTALL := $(BIN)/uv pip install -q --python $(BIN)/python -c constraints.txt

$(SERVING): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt uv
	$(INSTALL) -e .
	touch $@

$(VENV): $(SERVING)
	$(INSTALL) --compile-bytecode -e '.[dev]'
	touch $@

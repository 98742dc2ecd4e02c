PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

export OPENVINO_TELEMETRY_OPTOUT := 1
export NNCF_CI := 1
export ORT_DISABLE_TELEMETRY := 1
export HF_HUB_DISABLE_TELEMETRY := 1

.PHONY: demo test quick floors bench lint reference guide compiled

demo: .venv/demo.installed
	$(BIN)/convpipe run pipelines/demo/digits.yaml -o runs/demo

test: compiled
	$(BIN)/pytest --numprocesses auto --dist worksteal

quick: compiled
	$(BIN)/pytest --numprocesses auto --dist worksteal -m "not slow"

# Only uv can pick the lowest versions. The tools that run the tests are the newest that fit them.
floors: FLOORS ?= runs/floors
floors:
	$(PYTHON) -m venv $(FLOORS)
	$(FLOORS)/bin/python -m pip install --quiet uv
	$(FLOORS)/bin/uv pip compile --quiet --python $(FLOORS) --resolution lowest-direct \
		--extra all --extra demo pyproject.toml > $(FLOORS)/lowest.txt
	$(FLOORS)/bin/uv pip install --quiet --python $(FLOORS) --constraint $(FLOORS)/lowest.txt \
		--compile-bytecode --editable ".[dev]"
	$(FLOORS)/bin/pytest --numprocesses auto --dist worksteal -m "not slow or floors" $(ARGS)

bench: compiled
	mkdir -p runs
	$(BIN)/pytest bench --benchmark-json=runs/bench.json $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=plugins/external/convpipe-litert $(BIN)/lint-imports

reference: .venv/dev.installed
	$(BIN)/python docs/write_reference.py > docs/reference.md

guide: compiled
	PYTHONPATH=docs $(BIN)/python -m transcripts $(ARGS)

# An installed wheel has its bytecode. Without it, each of the many processes would compile again.
compiled: .venv/dev.installed
	$(BIN)/python -m compileall -q convpipe plugins/convpipe_*

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

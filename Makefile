PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

# The paper's agent meets a stall; then the grounded one meets faults, with and without SLOW.
run: .venv/run.stamp
	$(BIN)/reflexgrad play --env stall --split train --task train-pinned-00 --agent reflexgrad --max-steps 15
	$(BIN)/reflexgrad run --env alfworld --split generated --limit 6 \
		--fault false-success --fault setback --fault wrong-start \
		--agent reflexgrad-grounded --agent "reflexgrad-grounded slow=False"

test: .venv/dev.stamp
	$(BIN)/pytest -n 2 --dist loadfile

# mypy and import-linter find packages by folder name, so they get links under the import names.
lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/named
	for name in agents prompts benchmarks; do ln -sfn ../../$$name build/named/reflexgrad_$$name; done
	$(BIN)/mypy
	PYTHONPATH=build/named $(BIN)/lint-imports

.venv/run.stamp: EXTRAS := alfworld,local,report
.venv/dev.stamp: EXTRAS := dev
.venv/%.stamp: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint .ci/constraints.txt --editable ".[$(EXTRAS)]"
	touch $@

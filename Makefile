# Needs only Python 3.11 or later and make. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint reference bench validate fuzz test-slurm test-oldest clean

demo: .venv/relkit.installed
	rm -f build/demo.duckdb
	$(BIN)/relkit ingest sample_logs --db build/demo.duckdb
	$(BIN)/relkit report --db build/demo.duckdb -o build/demo.html
	$(BIN)/relkit report --db build/demo.duckdb
	@echo "These logs are simulated. The same report with charts is in build/demo.html."

test: .venv/test.installed
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: .venv/lint.installed .venv/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

reference: .venv/relkit.installed
	$(BIN)/python -m tests.reference

bench: .venv/bench.installed
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m benchmarks $(ARGS)

validate: .venv/relkit.installed
	$(BIN)/python -m validation $(ARGS)

fuzz: .venv/test.installed
	$(BIN)/python -m tests.fuzz $(ARGS)

# As root, with the Debian packages that tests/slurm_lab/lab.sh lists.
test-slurm: .venv/relkit.installed
	tests/slurm_lab/run.sh $(CURDIR)/$(BIN)/python

# The tests, against the oldest version of each dependency that pyproject.toml allows.
test-oldest: .venv/relkit.installed
	$(PYTHON) -m venv --clear build/oldest
	$(BIN)/python .ci/oldest.py > build/oldest.txt
	build/oldest/bin/pip install -q -c build/oldest.txt -e ".[test]"
	build/oldest/bin/pytest -q -n auto --maxprocesses 4 --dist loadfile

clean:
	rm -rf .venv build dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "relkit needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/relkit.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q --disable-pip-version-check -e .
	@touch $@

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q --disable-pip-version-check -e ".[$*]"
	@touch $@

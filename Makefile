PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

run: .venv/for-running
	AIRFLOW_HOME="$(CURDIR)/.home" AIRFLOW__CORE__DAGS_FOLDER="$(CURDIR)/dags" exec $(BIN)/orchestrator standalone

test: .venv/for-testing
	$(BIN)/pytest -n 3 --dist loadfile

lint: .venv/for-testing
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/for-running: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/for-testing: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/for-running

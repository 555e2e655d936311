PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench install

demo: .venv/installed
	$(BIN)/scrapy crawl tablecensus -a source=sample

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -n 4

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.broad_crawl
	$(BIN)/python -m benchmarks.mirrors
	$(BIN)/python -m benchmarks.algebra
	$(BIN)/python -m benchmarks.links
	$(BIN)/python -m benchmarks.screen_reader

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

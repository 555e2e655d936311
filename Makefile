PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench install

demo: .venv/installed
	$(BIN)/scrapy crawl tablecensus -a source=sample

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -n 6 --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/webstudy links --offline README.md docs reports/README.md

bench: .venv/installed-dev
	status=0; for name in todays_pages census_speed broad_crawl mirrors algebra links makefeed screen_reader; do \
		$(BIN)/python -m benchmarks.$$name || status=1; done; exit $$status

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

PYTHON ?= python3
BIN := .venv/bin
# The pinned NumPy and SciPy, the last for Python 3.11, have no wheels for 3.15.
PINS = $(shell $(BIN)/python -c 'import sys; print("--constraint constraints.txt" * (sys.version_info < (3, 15)))')
INSTALL = $(BIN)/python -m pip install --quiet $(PINS) --editable

.PHONY: demo test lint bench install pins

demo: .venv/installed
	$(BIN)/scrapy crawl tablecensus -a source=sample

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -n 4 --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/webstudy links --offline README.md CHANGELOG.md docs reports/README.md

bench: .venv/installed-dev
	status=0; for name in todays_pages census_speed broad_crawl mirrors session forms algebra links linter makefeed screen_reader; do \
		$(BIN)/python -m benchmarks.$$name || status=1; done; exit $$status

# Pins the newest versions that pyproject.toml allows.
pins:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python -m pip install --quiet --upgrade --upgrade-strategy eager --editable '.[dev]'
	build/pins/bin/python -m pip list --format freeze --exclude pip --exclude webstudy > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed

"""Puts the user's pipelines and feeds behind the project's own pipelines, and notes their errors.

All pipelines stand in one `ITEM_PIPELINES`, which Scrapy runs:

    the study's own -> Export -> the user's -> CheckRecord -> item_scraped, and the feeds

A result, such as a surveyed site, gets as far as `Export`. A record goes all the way.
"""

import logging
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from itemadapter import is_item
from scrapy import signals
from scrapy.exceptions import DropItem
from scrapy.exporters import CsvItemExporter
from scrapy.extensions.corestats import CoreStats
from scrapy.settings import BaseSettings
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import load_object
from twisted.python.failure import Failure

from webstudy.fetching.scrapy_internals import ErrorSource, intercepting_errors, receivers_of
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted, escape_formula, one_cell
from webstudy.runs.run import Run, StudyPipeline

_BEYOND_ANY_USERS_NUMBER = 10**18


def arrange_pipelines(settings: BaseSettings, own: Iterable[str | type]) -> None:
    """Adds a study's `own` pipelines to `ITEM_PIPELINES`, ahead of the user's.

    Raises `BadInput` if one of the user's cannot be imported.
    """
    try:
        paths = build_component_list(settings["ITEM_PIPELINES"])
        if paths:  # `scrapy` finds modules beside scrapy.cfg, but `webstudy` runs in any folder
            sys.path.append(str(Path.cwd()))
        # A user may have listed the project's pipelines, even those of another study.
        ours = [x for x in paths if StudyPipeline in getattr(load_object(x), "__mro__", ())]
    except (ImportError, NameError, TypeError, ValueError) as error:
        example = '{"mine.Pipeline": 500}'
        raise BadInput(f"bad setting ITEM_PIPELINES: {error}; a good value is {example}") from None
    numbers = {path: settings["ITEM_PIPELINES"][path] for path in paths if path not in ours}
    for number, path in enumerate([*own, f"{__name__}.Export"]):
        numbers[path] = number - _BEYOND_ANY_USERS_NUMBER
    numbers[f"{__name__}.CheckRecord"] = _BEYOND_ANY_USERS_NUMBER
    settings.set("ITEM_PIPELINES", numbers, settings.getpriority("ITEM_PIPELINES") or 0)


def choose_exporters(settings: BaseSettings, spider: str) -> None:
    """Switches off the exporters that no feed uses, since Scrapy would import them all.

    Raises `BadInput` for a feed to which its exporter has an `objection`.
    """
    exporters = settings.getdict("FEED_EXPORTERS")
    used = {}
    for uri, options in settings.getdict("FEEDS").items():
        name = options.get("format") or Path(str(uri)).suffix.removeprefix(".")
        if not exporters.get(name):
            continue
        used[name] = exporters[name]
        exporter = load_object(used[name])
        why = hasattr(exporter, "objection") and exporter.objection(str(uri), options, spider)
        if why:
            raise BadInput(f"cannot export to {uri}: {why}")
    priority = settings.getpriority("FEED_EXPORTERS") or 0
    settings.set("FEED_EXPORTERS", dict.fromkeys(exporters) | used, priority)


class InertCsvItemExporter(CsvItemExporter):
    """Writes CSV as Scrapy does, but escapes any cell that a spreadsheet would run as a formula."""

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        if name == "authors":
            value = one_cell(name, value)
        return escape_formula(super().serialize_field(field, name, value))


class Export(StudyPipeline[Run]):
    """Lets only records go on, so that nothing behind it can change the run's own figures.

    Whatever fails behind it is a fault of the run.
    """

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._failed = 0
        self._first_error = ""
        run.crawler.signals.connect(self._count_failure, signals.item_error)
        run.resources.enter_context(intercepting_errors(self._note_error))

    def open_spider(self) -> None:
        self.run.mark_started()

    def process_item(self, item: Any) -> Any:
        if not isinstance(item, dict):
            raise DropItem("it is a result, and no record")
        return item

    def close_spider(self) -> None:
        """Scrapy calls this after the user's `close_spider`, and before `spider_closed`."""
        dropped = self.run.crawler.stats.get_value("item_dropped_count")
        if dropped:
            self.run.terminal.say(f"Your pipelines dropped {counted(dropped, 'record')}.")
        self.run.update_reports()

    def _count_failure(self, failure: Failure) -> None:
        self._failed += 1
        self._first_error = self._first_error or _described(failure.value)
        self.run.export_faults["record"] = (
            f"your pipelines failed on {counted(self._failed, 'record')}, which the export "
            f"lacks ({self._first_error}); the files in {self.run.folder} lack nothing"
        )

    def _note_error(self, source: ErrorSource, error: BaseException) -> bool:
        """Keeps the first error of each source, and says whether to log its traceback."""
        faults = self.run.export_faults
        match source:
            case "feed":  # Scrapy's message would show any password in the feed's URI
                faults.setdefault(
                    source, f"cannot write the export (-o or -O): {_described(error)}"
                )
                return False
            case "closing":
                faults.setdefault(source, f"your pipelines failed to close: {_described(error)}")
                return True
            case "record":
                return not self._failed  # the others most likely have the same traceback


class CheckRecord:
    """Makes it an error if a pipeline of the user's has returned no item."""

    def process_item(self, item: Any) -> Any:
        if not is_item(item):
            raise TypeError(f"process_item() must return the item, not {item!r:.60}")
        return item


def records_are_read(run: Run) -> bool:
    """False if all that would become of a record is that Scrapy counts it."""
    settings = run.settings
    owners = (getattr(x, "__self__", x) for x in receivers_of(run.crawler, signals.item_scraped))
    return (
        any(not isinstance(owner, CoreStats) for owner in owners)
        or len(settings["ITEM_PIPELINES"]) > len([*run.pipelines, CheckRecord])
        or bool(settings["SPIDER_MIDDLEWARES"])
        or settings["LOG_LEVEL"] in ("DEBUG", logging.DEBUG)
    )


def _described(error: BaseException | None) -> str:
    return f"{type(error).__name__}: {error}"

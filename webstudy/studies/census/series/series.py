"""What a job with `series=` does when its census ends: the check, and the new trend."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from webstudy.studies.census.results.doubts import doubts_against
from webstudy.studies.census.results.reports import open_for_reading
from webstudy.studies.census.series.folder import TREND_CSV, contents, notes_on_what_is_left_out
from webstudy.studies.census.series.report import TrendReport
from webstudy.studies.census.series.runs import (
    TrendRun,
    append_checked,
    last_good,
    read_run,
    read_runs,
)
from webstudy.studies.census.series.trend import Trend
from webstudy.studies.census.store import CensusStore


class Series:
    """A series, seen from the run that a job is at work on. Its other runs are read only once."""

    def __init__(self, folder: Path, store: CensusStore, resources: ExitStack) -> None:
        self.folder = folder
        self.report: TrendReport | None = None
        self._resources = resources
        self._store = store

    def check(self) -> None:
        """Stores the run's doubts against the last good run, for its own reports to give."""
        others, _ = self._others
        good = last_good(others)
        if good:
            with open_for_reading(good.folder) as earlier:
                self._store.keep_doubts(doubts_against(self._store, earlier))

    def write_trend(self) -> None:
        """Rewrites the trend. Call it after the run's summary.json is written."""
        others, notes = self._others
        runs = list(others)
        append_checked(runs, read_run(self._store.folder.name, self._store.folder))
        runs.sort(key=lambda run: run.started_at)  # the clock may have been set back
        report = TrendReport(Trend(runs, notes))
        report.write(self.folder)
        self.report = report

    def trend_files(self) -> dict[str, Path]:
        """Gives the trend for `publish=`. Its page links to no runs, as those are not copied."""
        if self.report is None:
            return {}
        page = Path(self._resources.enter_context(TemporaryDirectory())) / "trend.html"
        self.report.write_page(page, links={})
        names = [TREND_CSV, *(chart.file_name for chart in self.report.charts())]
        return {page.name: page} | {name: self.folder / name for name in names}

    @cached_property
    def _others(self) -> tuple[list[TrendRun], list[str]]:
        folders, foreign = contents(self.folder)
        runs, errors = read_runs({x.name: x for x in folders if x != self._store.folder})
        return runs, notes_on_what_is_left_out(errors, foreign)

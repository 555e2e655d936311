"""The state that the spider and the pipelines of one census share."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from webstudy.runs.errors import BadInput
from webstudy.runs.folders import new_folder
from webstudy.runs.launching.resuming import Launch
from webstudy.runs.launching.scrapyd import job_folder
from webstudy.runs.run import Record, Run
from webstudy.runs.store import disk_errors
from webstudy.studies.census.job import read_job
from webstudy.studies.census.lists.domains import ListDownload
from webstudy.studies.census.recording.files import RecordingFiles
from webstudy.studies.census.results.figures import Totals
from webstudy.studies.census.results.records import CensusRecords
from webstudy.studies.census.schema import CENSUS_FILES
from webstudy.studies.census.series.folder import (
    claimed,
    open_to_resume,
    unfinished_run,
    why_no_trend_in,
)
from webstudy.studies.census.series.series import Series
from webstudy.studies.census.store import CensusStore


class CensusRun(Run):
    """Holds the census's job and store, and its totals once they are summed up."""

    files = CENSUS_FILES
    totals: Totals | None = None
    archive: RecordingFiles | None = None
    """Where `record=1` keeps what was fetched."""
    series: Series | None = None

    def prepare(self) -> None:
        """Checks the arguments, and opens the store to begin or resume the census."""
        export = self.arguments.choice("export", "pages", "summary", "sites", "tables")
        series = self._series_folder()
        self._read_job(unfinished_run(series) if series else self.named_folder())
        if series:
            self._join(series)
        else:
            self._begin(self.resources.enter_context(CensusStore.open(self.folder, write=True)))
        self._download.save_in(self.folder)
        self.store.save_launch(Launch.of(self.name, self.arguments, self.settings))
        if self._download.has_read_the_copy:
            self.terminal.say("The list is not fetched again: this census keeps its first names.")
        for note in self.job.notes:  # a wrong guess should not come to light only at the end
            self.terminal.say(f"Note: {note}")
        self.records = CensusRecords(self.store, export, reads_sources=self.job.reads_sources)
        if self.job.records:
            self.archive = RecordingFiles(self.store, self.settings["USER_AGENT"])

    def new_records(self) -> Iterable[Record]:
        return self.records.new()

    def last_records(self) -> Iterable[Record]:
        return self.records.last(self.totals) if self.totals else ()  # summing up may have failed

    def record_types(self) -> dict[str, type]:
        return self.records.types()

    def report_files(self) -> dict[str, Path]:
        return super().report_files() | (self.series.trend_files() if self.series else {})

    def _read_job(self, earlier_folder: Path | None) -> None:
        self._download = ListDownload(self.settings, earlier_folder)
        common_crawl_url = self.settings["WEBSTUDY_COMMON_CRAWL_URL"]
        self.job = read_job(self.arguments, common_crawl_url, self._download.read)

    def _begin(self, store: CensusStore) -> None:
        job = self.job
        if store.predates_pick() and not self.arguments.get("pick"):
            job = replace(job, pick=store.pick())
        store.begin(job, self.settings)
        self.job = job
        self.store = store

    def _series_folder(self) -> Path | None:
        """Reads `series=`. On a Scrapyd that serves its items, a relative path lies among those."""
        folder = self.arguments.folder("series")
        if folder is None:
            return None
        self.arguments.exclude("series", "out", "shard")
        served = job_folder(self.settings, self.arguments.scrapyds.get("_job", ""))
        if served and not folder.resolve().is_relative_to(served.parents[2].resolve()):
            folder = served.parent / folder
        with disk_errors(folder):
            objection = why_no_trend_in(folder)
        if objection:
            raise self.arguments.bad("series", objection)
        if self.publisher and self.publisher.is_within(folder):
            raise self.arguments.bad("publish", "it must lie outside the folder of the series")
        return folder

    def _join(self, series: Path) -> None:
        """Resumes the series' newest run if that is unfinished and can be, or else starts one."""
        self.resources.enter_context(claimed(series))
        unfinished = unfinished_run(series)
        if not (unfinished and self._resumes(unfinished)):
            if self._download.has_read_the_copy:
                self._read_job(None)
            store = CensusStore.open(new_folder(series), write=True)
            self._begin(self.resources.enter_context(store))
        self.folder = self.store.folder
        self.series = Series(series, self.store, self.resources)

    def _resumes(self, folder: Path) -> bool:
        """Tries to resume a run. One that is of other input, or damaged, is left as it is."""
        self.job = replace(self.job, targets=list(self.job.targets))  # a new run may need them too
        with ExitStack() as attempt:
            try:
                self._begin(attempt.enter_context(open_to_resume(folder)))
            except BadInput as error:
                self.terminal.say(f"A new run begins, as {folder.name} cannot be resumed: {error}")
                return False
            self.resources.enter_context(attempt.pop_all())
        self.terminal.say(f"The unfinished run {folder.name} is resumed.")
        return True

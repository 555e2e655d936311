"""The state that the spider and the pipelines of one census share."""

from collections.abc import Iterator
from dataclasses import replace

from webstudy.items import PageRow
from webstudy.runs.run import Run
from webstudy.studies.census.domain_lists import ListDownload
from webstudy.studies.census.job import read_job
from webstudy.studies.census.recording.files import RecordingFiles
from webstudy.studies.census.results.figures import Totals
from webstudy.studies.census.results.queries import page_rows
from webstudy.studies.census.schema import CENSUS_FILES
from webstudy.studies.census.store import CensusStore


class CensusRun(Run):
    """Holds the census's job and store, and its totals once they are summed up."""

    files = CENSUS_FILES
    totals: Totals | None = None
    archive: RecordingFiles | None = None
    """Where `record=1` keeps what was fetched."""

    def prepare(self) -> None:
        """Checks the arguments, and opens the store to begin or resume the census."""
        download = ListDownload(self.settings, self.named_folder())
        common_crawl_url = self.settings["WEBSTUDY_COMMON_CRAWL_URL"]
        self.job = read_job(self.arguments, common_crawl_url, download.read)
        self.store = self.resources.enter_context(CensusStore.open(self.folder, write=True))
        if self.store.predates_pick() and not self.arguments.get("pick"):
            self.job = replace(self.job, pick=self.store.pick())
        self.store.begin(self.job, self.settings)
        download.save_in(self.folder)
        if download.has_read_the_copy:
            self.terminal.say("The list is not fetched again: this census keeps its first names.")
        if self.job.records:
            self.archive = RecordingFiles(self.store, self.settings["USER_AGENT"])

    def records(self) -> Iterator[PageRow]:
        """Yields a record of each page, for `-O` and the user's pipelines."""
        return page_rows(self.store)

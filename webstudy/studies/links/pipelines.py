"""The item pipelines of the link checker and the mirror, in their order."""

from dataclasses import replace

from webstudy.runs.run import Record, StudyPipeline
from webstudy.studies.links.checking.verdicts import UNVERIFIED
from webstudy.studies.links.items import Resources
from webstudy.studies.links.results import reports
from webstudy.studies.links.run import LinkRun


class StoreLinks(StudyPipeline[LinkRun]):
    """Stores the result of each URL, and at the end saves the cache or the mirror."""

    def open_spider(self) -> None:
        self._progress = self.run.progress("URLs", 0, 1)
        self._seen: set[str] = set()
        self._has_failed = False

    def process_item(self, item: Resources | Record) -> Resources | Record:
        if not isinstance(item, Resources):
            return item
        # An item refers to URLs that earlier ones have stored, so after an error none is stored.
        if not self._has_failed:
            self._has_failed = True
            self.run.store.add(item.resources)
            self._has_failed = False
        before = len(self._seen)
        self._seen.update(resource.url for resource in item.resources)
        self._progress.advance(len(self._seen) - before, "", item.known)
        return item

    def finish(self) -> None:
        self._progress.close()
        self.run.store_ending()
        self.run.save()
        self.run.mark_if_finished()


class ReportLinks(StudyPipeline[LinkRun]):
    """Judges each link, writes the reports, and prints the most severe problems."""

    def write_reports(self) -> None:
        run = self.run
        self._outcome = outcome = reports.write_reports(run.store, run.faults)
        status = outcome.status
        # For a mirror, whatever could not be fetched is a finding.
        if run.is_mirror and outcome.summary[UNVERIFIED]:
            status = replace(status, has_findings=True)
        run.result_status = status.exit_status

    def show_result(self) -> None:
        reports.show(self._outcome, self.run.folder, self.run.terminal)

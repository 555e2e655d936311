"""The item pipelines of the link checker and the mirror, which close in this order."""

from webstudy.items import Resources
from webstudy.runs.pipeline import StudyPipeline
from webstudy.studies.links.results import reports
from webstudy.studies.links.run import LinkRun


class StoreLinks(StudyPipeline[LinkRun]):
    """Stores what came of each URL, and at the end saves the cache or the mirror."""

    def open_spider(self) -> None:
        self._progress = self.run.progress("URLs", 0, 1)
        self._seen: set[str] = set()
        self._has_failed = False

    def process_item(self, item: Resources) -> Resources:
        if not self._has_failed:  # an item refers to URLs that those before it have stored
            self._has_failed = True
            self.run.store.add(item.resources)
            self._has_failed = False
        before = len(self._seen)
        self._seen.update(resource.url for resource in item.resources)
        self._progress.advance(len(self._seen) - before, "", item.known)
        return item

    def close_spider(self) -> None:
        self._progress.close()
        self.run.note_how_it_ended()
        self.run.save()
        self.run.mark_if_finished()


class ReportLinks(StudyPipeline[LinkRun]):
    """Judges each link, writes the reports, and prints the gravest problems."""

    def close_spider(self) -> None:
        run = self.run
        outcome = reports.write_reports(run.store, run.faults)
        # For a copy, whatever could not be fetched is a finding.
        is_lacking = run.makes_copies and outcome.summary["unverified"] > 0
        run.verdict = outcome.exit_status or int(is_lacking)
        reports.show(outcome, run.folder, run.terminal)

"""The item pipelines of meta-search, which close in this order."""

from webstudy.items import QueryResult
from webstudy.runs.pipeline import StudyPipeline
from webstudy.studies.search import reports
from webstudy.studies.search.run import SearchRun


class CollectResults(StudyPipeline[SearchRun]):
    """Keeps each query's result, and what has come of a query that a stop cut short."""

    def open_spider(self) -> None:
        self._progress = self.run.progress("queries", 0, len(self.run.job.queries))

    def process_item(self, item: QueryResult) -> QueryResult:
        self.run.results.append(item)
        self._progress.advance(1, "")
        return item

    def close_spider(self) -> None:
        self._progress.close()
        if unfinished := self.run.unfinished_result():
            self.run.results.append(unfinished)
            self.run.faults.append("the run was stopped in the middle of a query")


class ReportSearch(StudyPipeline[SearchRun]):
    """Writes the merged results, and prints those of the first queries."""

    def close_spider(self) -> None:
        run = self.run
        faults = list(map(run.secrets.hidden, run.faults))
        run.verdict = reports.write_reports(
            run.folder, run.results, len(run.job.queries), run.arguments.given, faults
        )
        reports.show_waits(run.askers, run.terminal)
        reports.show(run.results, run.folder, run.terminal)

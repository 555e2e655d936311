"""The item pipelines of meta-search, which collect the results and then write the reports."""

from dataclasses import asdict, fields
from pathlib import Path

from webstudy.items import QueryResult, ResultRow
from webstudy.runs.formatting import one_cell
from webstudy.runs.run import Record, StudyPipeline
from webstudy.runs.status import RunStatus, writing_reports
from webstudy.runs.terminal import Terminal
from webstudy.runs.writers import report_template, write_csv, write_html, write_json
from webstudy.studies.search.client import STOPPED, EngineClient
from webstudy.studies.search.replies import OK
from webstudy.studies.search.run import SearchRun

_QUERIES_ON_THE_TERMINAL = 5
_FAILURES_ON_THE_TERMINAL = 20


class CollectResults(StudyPipeline[SearchRun]):
    """Keeps each query's result, and the partial result of a query that was interrupted."""

    def open_spider(self) -> None:
        self._progress = self.run.progress("queries", 0, len(self.run.job.queries))

    def process_item(self, item: QueryResult | Record) -> QueryResult | Record:
        if isinstance(item, QueryResult):
            self.run.results.append(item)
            self._progress.advance(1, "")
        return item

    def finish(self) -> None:
        self._progress.close()
        if unfinished := self.run.unfinished_result():
            self.run.results.append(unfinished)
            self.run.faults.append("the run was stopped in the middle of a query")


class ReportSearch(StudyPipeline[SearchRun]):
    """Writes the merged results, and prints those of the first queries."""

    def write_reports(self) -> None:
        run = self.run
        faults = list(map(run.secrets.hidden, run.faults))
        status = _run_status(run.results, len(run.job.queries), faults)
        _write_reports(run, status)
        run.result_status = status.exit_status

    def show_result(self) -> None:
        run = self.run
        _print_waits(run.clients, run.terminal)
        _print_results(run.results, run.folder, run.terminal)


def _run_status(results: list[QueryResult], queries: int, faults: list[str]) -> RunStatus:
    """A failed engine is a finding. The run is incomplete if it was stopped or none answered."""
    statuses = [answer.status for result in results for answer in result.answers]
    has_rows = any(result.rows for result in results)
    if len(results) < queries or STOPPED in statuses:
        faults = faults or ["the run was stopped before every query was answered"]
    elif not has_rows and OK not in statuses:
        faults = [*faults, "no engine answered"]
    return RunStatus(faults, has_findings=any(status != OK for status in statuses))


def _write_reports(run: SearchRun, status: RunStatus) -> None:
    rows = [asdict(row) for row in run.rows()]
    engines = [
        {
            "name": answer.name,
            "status": answer.status,
            "results": len(answer.hits),
            "seconds": answer.seconds,
            "query": result.query,
        }
        for result in run.results
        for answer in result.answers
    ]
    facts = {
        "queries": len(run.results),
        "results": len(rows),
        "failures": sum(engine["status"] != OK for engine in engines),
        "arguments": run.arguments.given,
        "started": run.started,
    }
    with writing_reports(run.folder, status.summary(facts)):
        write_json(run.folder / "results.json", {"results": rows, "engines": engines})
        columns = [column.name for column in fields(ResultRow)]
        cells = ([one_cell(name, row[name]) for name in columns] for row in rows)
        write_csv(run.folder / "results.csv", columns, cells)
        write_html(
            run.folder / "report.html",
            report_template(__package__, "search.html"),
            results=run.results,
            pending=len(run.job.queries) - len(run.results),
            faults=status.faults,
            why_empty=_why_empty,
        )


def _why_empty(result: QueryResult) -> str:
    """Returns what to say of a query without results. A failure is never "no results"."""
    failed = sum(answer.status != OK for answer in result.answers)
    if failed == len(result.answers):
        return "No engine answered."
    if failed:
        return "The engines that answered found nothing, but others failed."
    return "No results."


def _print_waits(clients: list[EngineClient], terminal: Terminal) -> None:
    """Prints how long a list of queries has waited for each engine that asked for pauses."""
    for client in clients:
        if client.seconds_held:
            seconds = max(1, round(client.seconds_held))
            name = client.engine.name
            terminal.say(f"Time spent waiting for {name}, which asked for pauses: {seconds:,} s")


def _print_results(results: list[QueryResult], folder: Path, terminal: Terminal) -> None:
    """Prints the results of the first queries, the engines that failed, and the report's path."""
    for result in results[:_QUERIES_ON_THE_TERMINAL]:
        terminal.say(f"Query: {result.query}")
        for row in result.rows:
            terminal.say(f"{row.rank}. {row.title} [{', '.join(row.engines)}]")
            terminal.say(f"- {row.url}")
        if not result.rows:
            terminal.say(_why_empty(result))
    failures = ((x.name, x.status) for result in results for x in result.answers if x.status != OK)
    for name, status in list(dict.fromkeys(failures))[:_FAILURES_ON_THE_TERMINAL]:
        terminal.say(f"Engine {name}: {status}")
    if len(results) > _QUERIES_ON_THE_TERMINAL:
        terminal.say(f"… and {len(results) - _QUERIES_ON_THE_TERMINAL:,} more queries")
    terminal.say(f"Report: {folder / 'report.html'}")

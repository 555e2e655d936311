"""Writes the files of a meta-search."""

from dataclasses import asdict, fields
from pathlib import Path

from webstudy import __version__
from webstudy.items import QueryResult, ResultRow
from webstudy.runs.exporters import one_cell
from webstudy.runs.store import disk_errors
from webstudy.runs.terminal import Terminal
from webstudy.runs.writers import report_template, write_csv, write_html, write_json
from webstudy.studies.search.asking import STOPPED, Asker
from webstudy.studies.search.replies import OK

_QUERIES_ON_THE_TERMINAL = 5


def write_reports(
    folder: Path,
    results: list[QueryResult],
    queries: int,
    arguments: dict[str, str],
    faults: list[str],
) -> int:
    """Writes every report, and returns the exit status.

    `queries` is how many were asked for. With any of the run's `faults`, it is incomplete.
    """
    rows = [asdict(row) for result in results for row in result.rows]
    engines = [
        {
            "name": x.name,
            "status": x.status,
            "results": len(x.hits),
            "seconds": x.seconds,
            "query": result.query,
        }
        for result in results
        for x in result.answers
    ]
    failures = sum(engine["status"] != OK for engine in engines)
    was_stopped = len(results) < queries or any(engine["status"] == STOPPED for engine in engines)
    if was_stopped:
        faults = faults or ["the run was stopped before every query was answered"]
    elif not rows and failures == len(engines):
        faults = [*faults, "no engine answered"]
    summary = {
        "status": "incomplete" if faults else "complete",
        "queries": len(results),
        "results": len(rows),
        "failures": failures,
        "arguments": arguments,
        "versions": {"webstudy": __version__},
        "faults": faults,
    }
    with disk_errors(folder):
        write_json(folder / "results.json", {"results": rows, "engines": engines})
        columns = [column.name for column in fields(ResultRow)]
        flat = ([one_cell(name, row[name]) for name in columns] for row in rows)
        write_csv(folder / "results.csv", columns, flat)
        write_html(
            folder / "report.html",
            report_template(__package__, "search.html"),
            results=results,
            pending=queries - len(results),
            faults=faults,
            verdict=verdict,
        )
        write_json(folder / "summary.json", summary)
    return 3 if faults else int(failures > 0)


def verdict(result: QueryResult) -> str:
    """Returns what to say of a query without results. A failure is never "no results"."""
    failed = sum(answer.status != OK for answer in result.answers)
    if failed == len(result.answers):
        return "No engine answered."
    return (
        "The engines that answered found nothing, but others failed." if failed else "No results."
    )


def show_waits(askers: list[Asker], terminal: Terminal) -> None:
    """Prints for how long each engine has held a list up."""
    for asker in askers:
        if asker.held_for:
            seconds = max(1, round(asker.held_for))
            name = asker.engine.name
            terminal.say(f"Time spent waiting for {name}, which asked for pauses: {seconds:,} s")


def show(results: list[QueryResult], folder: Path, terminal: Terminal) -> None:
    """Prints the results of the first queries, the engines that failed, and the report's path."""
    for result in results[:_QUERIES_ON_THE_TERMINAL]:
        terminal.say(f"Query: {result.query}")
        for row in result.rows:
            terminal.say(f"{row.rank}. {row.title} [{', '.join(row.engines)}]")
            terminal.say(f"- {row.url}")
        if not result.rows:
            terminal.say(verdict(result))
    failures = ((x.name, x.status) for result in results for x in result.answers if x.status != OK)
    for name, status in list(dict.fromkeys(failures))[:20]:
        terminal.say(f"Engine {name}: {status}")
    if len(results) > _QUERIES_ON_THE_TERMINAL:
        terminal.say(f"… and {len(results) - _QUERIES_ON_THE_TERMINAL:,} more queries")
    terminal.say(f"Report: {folder / 'report.html'}")

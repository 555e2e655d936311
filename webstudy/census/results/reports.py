"""Writes every report of a census from its store."""

import itertools
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webstudy.census.live.outcomes import MEANINGS, PENDING
from webstudy.census.results import figures, queries, study_2005
from webstudy.census.results.failed_pages import FailedPages, sum_up_failed_pages
from webstudy.census.results.figures import GroupRow, Totals
from webstudy.census.results.profile import Profile, profile
from webstudy.census.revisits import revisits_without_original
from webstudy.census.schema import CENSUS_FORMAT
from webstudy.census.store import CensusStore
from webstudy.items import Problem
from webstudy.reporting.files import (
    write_csv,
    write_html,
    write_json,
    write_json_lines,
    write_unescaped_csv,
)
from webstudy.reporting.terminal import Terminal
from webstudy.reporting.text import counted, number, span
from webstudy.runs.errors import BadInput
from webstudy.runs.store import disk_errors
from webstudy.tables.model import bundled_model, is_bundled

PROBLEMS_IN_REPORTS = 200
PROBLEMS_ON_THE_TERMINAL = 10


@dataclass(frozen=True)
class Summary:
    """What the report, summary.json and the terminal say of a census."""

    totals: Totals
    outcomes: dict[str, int]
    progress: tuple[str, int, int]
    problems: list[Problem]
    problem_count: int
    arguments: dict[str, str]
    classifier: str
    runs: list[dict[str, Any]]
    finished: str | None
    profile: Profile
    failed_pages: FailedPages
    truncated_pages: int
    revisits_without_original: int
    rendering: dict[str, int] | None
    notes: list[str]
    """What a reader must know before believing the figures."""
    is_sound: bool
    """False if the run had a fault of its own, such as an export that failed."""

    @property
    def rows(self) -> list[GroupRow]:
        return self.totals.rows

    @property
    def matches(self) -> dict[str, dict[str, int]] | None:
        return self.totals.matches

    @property
    def has_outcomes(self) -> bool:
        """Whether the names were surveyed, by this run or by one whose recording it has read."""
        is_any_lost = any(count for outcome, count in self.outcomes.items() if outcome != "ok")
        return "source" not in self.arguments or is_any_lost

    @property
    def pending(self) -> int:
        _, done, total = self.progress
        return total - done

    @property
    def total(self) -> GroupRow:
        return self.rows[-1]

    @property
    def status(self) -> str:
        return "complete" if self.is_sound and not self.pending else "incomplete"

    @property
    def exit_status(self) -> int:
        """It is 3 if incomplete, 2 if sources gave problems and no page, and 1 for any problem."""
        if self.status != "complete":
            return 3
        has_all_sources = "source" in self.arguments and "shard" not in self.arguments
        if self.problem_count and has_all_sources and not self.total.pages:
            return 2
        return 1 if self.problem_count else 0


def report(store: CensusStore) -> Summary:
    """Sums a stored census up and writes all its reports, as its pipelines do after a crawl."""
    with store.transaction():  # a crawl may be adding to the store meanwhile
        if store.fact("arguments") is None:
            raise BadInput(f"the census in {store.folder} never began: run the crawl again")
        totals = figures.sum_up(store)
        write_summary_table(store.folder, totals)
        return write_reports(store, totals)


def write_summary_table(folder: Path, totals: Totals) -> None:
    """Writes summary.csv, which has a row for each group and one for the total."""
    records = totals.records()
    with disk_errors(folder):
        write_csv(folder / "summary.csv", list(records[0]), map(_csv_row, records))


def write_reports(store: CensusStore, totals: Totals, faults: Sequence[str] = ()) -> Summary:
    """Writes every file but summary.csv. With any of the run's `faults`, it is incomplete."""
    folder = store.folder
    with disk_errors(folder):
        queries.number_the_pages(store)
        summary = _summarise(store, totals, faults)
        write_unescaped_csv(folder / "sites.csv", queries.SITE_COLUMNS, queries.site_cells(store))
        write_csv(folder / "failures.csv", queries.FAILURE_COLUMNS, queries.failures(store))
        write_unescaped_csv(
            folder / "tables.csv", queries.TABLE_COLUMNS, queries.table_cells(store)
        )
        write_csv(folder / "pages.csv", queries.PAGE_COLUMNS, queries.page_cells(store))
        failed = queries.failed_pages(store)
        write_csv(folder / "failed_pages.csv", queries.FAILED_PAGE_COLUMNS, failed)
        write_csv(folder / "problems.csv", Problem._fields, queries.problems(store))
        findings = queries.accessibility_rows(store)
        write_csv(folder / "accessibility.csv", queries.ACCESSIBILITY_COLUMNS, findings)
        if store.fact("extract"):
            write_json_lines(folder / "tables.jsonl", queries.extracts(store))
        write_html(
            folder / "report.html",
            "census.html",
            summary=summary,
            meanings=MEANINGS,
            figures=figures,
            study=study_2005,
        )
        # This is written last, since its status tells a reader that the other files are there.
        write_json(folder / "summary.json", _as_json(summary))
    return summary


def show(summary: Summary, folder: Path, terminal: Terminal) -> None:
    """Prints the summary table, the first problems and, if work is pending, how to resume."""
    if summary.total.pages:
        columns = ("group", "sites", "reached", "pages", "tables", "data", "data %")
        terminal.table((*columns, "95% interval", "2005 rule %"), map(_terminal_row, summary.rows))
    elif summary.status == "complete":
        terminal.say("No page was counted.")
    if summary.matches and summary.total.pages:
        tables, data = summary.matches[figures.TOTAL].values()
        verb = "holds" if data == 1 else "hold"
        terminal.say(f"Matching: {counted(tables, 'table')}, of which {data:,} {verb} data")
    if summary.has_outcomes:
        counts = (f"{outcome} {count:,}" for outcome, count in summary.outcomes.items() if count)
        terminal.say(f"Outcomes: {', '.join(counts)}")
    if summary.failed_pages.count:
        counts = (f"{outcome} {n:,}" for outcome, n in summary.failed_pages.by_outcome.items())
        terminal.say(f"Pages that failed: {', '.join(counts)} (see failed_pages.csv)")
    if summary.rendering:
        terminal.say(
            "Pages: {rendered:,} rendered, {unrendered:,} unrendered".format(**summary.rendering)
        )
    for where, what in summary.problems[:PROBLEMS_ON_THE_TERMINAL]:
        terminal.say(f"{where}: {what}")
    if summary.problem_count > PROBLEMS_ON_THE_TERMINAL:
        terminal.say(f"{counted(summary.problem_count, 'problem')} in all: see problems.csv")
    for note in summary.notes:
        terminal.say(f"Note: {note}")
    if summary.pending:
        unit, done, total = summary.progress
        given = (summary.arguments | {"out": str(folder)}).items()
        again = " ".join(f"-a {shlex.quote(f'{key}={value}')}" for key, value in given)
        terminal.say(f"Incomplete: {total - done:,} of {total:,} {unit} are pending.")
        terminal.say(f"To resume: scrapy crawl tablecensus {again}")
    terminal.say(f"Report: {folder / 'report.html'}")


def _summarise(store: CensusStore, totals: Totals, faults: Sequence[str]) -> Summary:
    outcomes, progress = totals.outcomes, store.progress()
    notes = [*(store.fact("notes") or []), *_classifier_notes(store.classifiers())]
    if faults and progress[1] == progress[2]:
        notes.append(f"Everything is counted, but the run did not complete: {faults[0]}.")
    orphans = revisits_without_original(store.db)
    if orphans and progress[1] == progress[2]:
        notes.append(
            f"{counted(orphans, 'revisit record')} could not be counted, as no page in these "
            "sources has the same content. Pages that had not changed are missing from the figures."
        )
    rendering = queries.rendering(store)
    problems = queries.problems(store)
    shown = list(itertools.islice(problems, PROBLEMS_IN_REPORTS))
    return Summary(
        totals=totals,
        outcomes={key: outcomes[key] for key in MEANINGS if key != PENDING or outcomes[key]},
        progress=progress,
        problems=shown,
        problem_count=len(shown) + sum(1 for _ in problems),
        arguments=store.fact("arguments"),
        classifier=" and ".join(store.classifiers()),
        runs=store.fact("runs"),
        finished=store.fact("finished"),
        profile=profile(store),
        truncated_pages=queries.truncated_pages(store),
        revisits_without_original=orphans,
        failed_pages=sum_up_failed_pages(store),
        rendering=rendering if store.fact("render") != "never" or any(rendering.values()) else None,
        notes=notes,
        is_sound=not faults,
    )


def _classifier_notes(used: list[str]) -> list[str]:
    if len(used) > 1:
        return [
            f"The classifier has changed during this census, so its tables were labelled by "
            f"{' and by '.join(used)}. For figures by one classifier, run it again in a new folder."
        ]
    if is_bundled(used[0]) and used[0] != bundled_model().name:
        return [
            f"The classifier has changed since this census. Its tables were labelled by {used[0]}, "
            f"and a new census would use {bundled_model().name}."
        ]
    return []


def _as_json(summary: Summary) -> dict[str, object]:
    return {
        "status": summary.status,
        "groups": summary.totals.records()[:-1],
        "total": summary.totals.records()[-1],
        "outcomes": summary.outcomes,
        "truncated_pages": summary.truncated_pages,
        "revisits_without_original": summary.revisits_without_original,
        "pages_failed": summary.failed_pages.count,
        "failed_pages": summary.failed_pages.by_outcome,
        **(summary.rendering or {}),
        **summary.profile.counts,
        "problem_count": summary.problem_count,
        "problems": [problem._asdict() for problem in summary.problems],
        "arguments": summary.arguments,
        "classifier": summary.classifier,
        "versions": summary.runs[-1]["versions"] | {"store": CENSUS_FORMAT.version},
        "times": {"started": summary.runs[0]["started"], "finished": summary.finished},
        "runs": summary.runs,
        "notes": summary.notes,
    }


def _csv_row(record: dict[str, Any]) -> list[object]:
    return [f"{value:.2f}" if isinstance(value, float) else value for value in record.values()]


def _terminal_row(row: GroupRow) -> list[str]:
    counts = (row.sites, row.sites_reached, row.pages, row.tables, row.data_tables)
    return [
        row.group,
        *map(number, (*counts, row.data_percent)),
        span(row.data_percent_low, row.data_percent_high),
        number(row.data_percent_2005),
    ]

"""Writes every report of a census from its store."""

import itertools
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webstudy.census.live.outcomes import MEANINGS, PENDING
from webstudy.census.names import group_of
from webstudy.census.results import figures, queries, study_2005
from webstudy.census.results.figures import GroupRow
from webstudy.census.results.profile import Profile, profile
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

SITE_COLUMNS = queries.SiteRow._fields[:9]
PROBLEMS_IN_REPORTS = 200
PROBLEMS_ON_THE_TERMINAL = 10


@dataclass(frozen=True)
class Summary:
    rows: list[GroupRow]
    outcomes: dict[str, int]
    progress: tuple[str, int, int]
    problems: list[Problem]
    problem_count: int
    arguments: dict[str, str]
    classifier: str
    runs: list[dict[str, Any]]
    finished: str | None
    profile: Profile
    matches: dict[str, dict[str, int]] | None
    """With `match=`: the further columns of each group."""
    rendering: dict[str, int] | None

    def records(self) -> list[dict[str, Any]]:
        return [
            row._asdict() | (self.matches[row.group] if self.matches else {}) for row in self.rows
        ]

    @property
    def total(self) -> GroupRow:
        return self.rows[-1]

    @property
    def status(self) -> str:
        _, done, total = self.progress
        return "complete" if done == total else "incomplete"

    @property
    def exit_status(self) -> int:
        if self.status != "complete":
            return 3
        has_all_sources = "source" in self.arguments and "shard" not in self.arguments
        if self.problem_count and has_all_sources and not self.total.pages:
            return 2
        return 1 if self.problem_count else 0


def write_reports(store: CensusStore) -> Summary:
    folder = store.folder
    with store.transaction():
        summary = _summarise(store)
        sites = (row[: len(SITE_COLUMNS)] for row in queries.site_rows(store))
        write_csv(folder / "sites.csv", SITE_COLUMNS, sites)
        why = (
            (row.site, row.outcome, row.detail) for row in queries.site_rows(store) if row.detail
        )
        write_csv(folder / "failures.csv", ("site", "outcome", "detail"), why)
        write_unescaped_csv(folder / "tables.csv", queries.TABLE_COLUMNS, queries.table_rows(store))
        write_csv(folder / "problems.csv", Problem._fields, queries.problems(store))
        findings = queries.accessibility_rows(store)
        write_csv(folder / "accessibility.csv", queries.ACCESSIBILITY_COLUMNS, findings)
        if store.fact("extract"):
            write_json_lines(folder / "tables.jsonl", queries.extracts(store))
        records = summary.records()
        write_csv(folder / "summary.csv", list(records[0]), map(_csv_row, records))
        write_html(
            folder / "report.html",
            "census.html",
            summary=summary,
            meanings=MEANINGS,
            figures=figures,
            study=study_2005,
        )
        # Last, since its status vouches for the others.
        write_json(folder / "summary.json", _as_json(summary))
    return summary


def show(summary: Summary, folder: Path, terminal: Terminal) -> None:
    if summary.total.pages:
        columns = ("group", "sites", "reached", "pages", "tables", "data", "data %")
        terminal.table((*columns, "95% interval", "2005 rule %"), map(_terminal_row, summary.rows))
    elif summary.status == "complete":
        terminal.say("No page was counted.")
    if summary.matches and summary.total.pages:
        tables, data = summary.matches[figures.TOTAL].values()
        terminal.say(f"Matching: {counted(tables, 'table')}, of which {data:,} hold data")
    if "source" not in summary.arguments:
        counts = (f"{outcome} {count:,}" for outcome, count in summary.outcomes.items() if count)
        terminal.say(f"Outcomes: {', '.join(counts)}")
    if summary.rendering:
        terminal.say(
            "Pages: {rendered:,} rendered, {unrendered:,} unrendered".format(**summary.rendering)
        )
    for where, what in summary.problems[:PROBLEMS_ON_THE_TERMINAL]:
        terminal.say(f"{where}: {what}")
    if summary.problem_count > PROBLEMS_ON_THE_TERMINAL:
        terminal.say(f"{counted(summary.problem_count, 'problem')} in all: see problems.csv")
    if summary.status != "complete":
        unit, done, total = summary.progress
        given = (summary.arguments | {"out": str(folder)}).items()
        again = " ".join(f"-a {shlex.quote(f'{key}={value}')}" for key, value in given)
        terminal.say(f"Incomplete: {total - done:,} of {total:,} {unit} are pending.")
        terminal.say(f"To resume: scrapy crawl tablecensus {again}")
    terminal.say(f"Report: {folder / 'report.html'}")


def _summarise(store: CensusStore) -> Summary:
    if store.fact("arguments") is None:
        raise BadInput(f"the census in {store.folder} never began: run the crawl again")
    rows, outcomes = figures.tally(queries.site_rows(store))
    problems = queries.problems(store)
    shown = list(itertools.islice(problems, PROBLEMS_IN_REPORTS))
    return Summary(
        rows=rows,
        outcomes={key: outcomes[key] for key in MEANINGS if key != PENDING or outcomes[key]},
        progress=store.progress(),
        problems=shown,
        problem_count=len(shown) + sum(1 for _ in problems),
        arguments=store.fact("arguments"),
        classifier=store.fact("classifier"),
        runs=store.fact("runs"),
        finished=store.fact("finished"),
        profile=profile(store),
        matches=_matches(store, rows) if "match" in store.fact("arguments") else None,
        rendering=None if store.fact("render") == "never" else queries.rendering(store),
    )


def _matches(store: CensusStore, rows: list[GroupRow]) -> dict[str, dict[str, int]]:
    groups = {row.group: {"matching_tables": 0, "matching_data_tables": 0} for row in rows}
    for site, tables, data in queries.matches_by_site(store):
        for group in (group_of(site), figures.TOTAL):
            groups[group]["matching_tables"] += tables
            groups[group]["matching_data_tables"] += data
    return groups


def _as_json(summary: Summary) -> dict[str, object]:
    return {
        "status": summary.status,
        "groups": summary.records()[:-1],
        "total": summary.records()[-1],
        "outcomes": summary.outcomes,
        **(summary.rendering or {}),
        **summary.profile.counts,
        "problem_count": summary.problem_count,
        "problems": [problem._asdict() for problem in summary.problems],
        "arguments": summary.arguments,
        "classifier": summary.classifier,
        "versions": summary.runs[-1]["versions"] | {"store": CENSUS_FORMAT.version},
        "times": {"started": summary.runs[0]["started"], "finished": summary.finished},
        "runs": summary.runs,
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

"""Writes every report of a link check from its store."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

from webstudy.items import ProblemRow
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted, number
from webstudy.runs.terminal import Terminal
from webstudy.runs.writers import report_template, write_csv, write_html, write_json
from webstudy.studies.links.checking.verdicts import BROKEN, SEVERITIES
from webstudy.studies.links.results import coverage, structure
from webstudy.studies.links.results.findings import Findings
from webstudy.studies.links.results.graph import Position
from webstudy.studies.links.results.summary import earlier_check, summary_of
from webstudy.studies.links.store import LinkStore

COLUMNS = [column.name for column in dataclasses.fields(ProblemRow)]
MAX_TARGETS = 1000
ROWS_OF_A_TARGET = 10
MAX_PAGES = 300
ROWS_OF_A_PAGE = 50
MAX_LISTED = 200
_ON_THE_TERMINAL = 10
_DATA_FILES = ("problems.csv", "pages.csv", "found.csv", "files.csv", "junit.xml")


@dataclass(slots=True)
class Group:
    """The problems of one target or one page: how many, and the first few of each severity."""

    counts: Counter[str] = field(default_factory=Counter)
    kept: list[ProblemRow] = field(default_factory=list)

    def add(self, row: ProblemRow, most: int) -> None:
        self.counts[row.severity] += 1
        if self.counts[row.severity] <= most:
            self.kept.append(row)

    @property
    def rows(self) -> list[ProblemRow]:
        return sorted(self.kept, key=lambda row: SEVERITIES.index(row.severity))


@dataclass
class Outcome:
    """What the reports found, for the terminal and the exit status."""

    summary: dict[str, Any]
    targets: list[tuple[str, Group]]
    found: list[tuple[str, str, str, int]]

    @property
    def exit_status(self) -> int:
        return 3 if self.summary["status"] != "complete" else int(self.summary[BROKEN] > 0)


def write_reports(store: LinkStore, faults: Sequence[str] = ()) -> Outcome:
    """Writes every report. With any of the run's `faults`, the check is incomplete."""
    folder = store.folder
    with store.transaction():
        if store.fact("arguments") is None:
            raise BadInput(f"the check in {folder} never began: run it again")
        findings = Findings(store)
        by_target: dict[str, Group] = {}
        by_page: dict[str, Group] = {}
        kinds: Counter[str] = Counter()

        def tallied() -> Iterator[ProblemRow]:
            for row in findings.problems():
                kinds[row.kind] += 1
                for groups, key, most in (
                    (by_target, row.target, ROWS_OF_A_TARGET),
                    (by_page, row.source, ROWS_OF_A_PAGE),
                ):
                    if key not in groups:
                        groups[key] = Group()
                    groups[key].add(row, most)
                yield row

        write_csv(folder / "problems.csv", COLUMNS, map(attrgetter(*COLUMNS), tallied()))
        pages = structure.pages(findings)
        write_csv(folder / "pages.csv", ("page", *Position._fields), ((x, *at) for x, at in pages))
        wanted = store.fact("arguments").get("find")
        found = list(structure.found(findings, wanted)) if wanted else []
        if wanted:
            write_csv(folder / "found.csv", structure.FOUND_COLUMNS, found)
        else:
            (folder / "found.csv").unlink(missing_ok=True)
        targets = _gravest_first(by_target)
        summary = summary_of(findings, [group.counts for _, group in targets], kinds, pages)
        if faults:
            summary |= {"status": "incomplete", "faults": list(faults)}
        checked = (n for n, answer in findings.answers.items() if coverage.was_checked(answer))
        sound = map(findings.shown, sorted(checked, key=findings.urls.__getitem__))
        linked = [url for url in sound if url not in by_target]
        write_html(
            folder / "junit.xml",
            report_template(__package__, "junit.xml"),
            summary=summary,
            targets=targets,
            sound=linked,
        )
        write_html(
            folder / "report.html",
            report_template(__package__, "links.html"),
            summary=summary,
            targets=targets,
            pages=_gravest_first(by_page),
            orphans=[(name, at) for name, at in pages if at.orphan],
            knows_orphans=store.fact("start") and not structure.why_orphans_are_unknown(findings),
            not_checked=coverage.in_words(summary["why_not_checked"]),
            found=found,
            data_files=[*(x for x in _DATA_FILES if (folder / x).exists()), "summary.json"],
            last_complete=earlier_check(store),
            most={
                "targets": MAX_TARGETS,
                "pages": MAX_PAGES,
                "listed": MAX_LISTED,
                "rows": ROWS_OF_A_PAGE,
            },
        )
        write_json(folder / "summary.json", summary)
    return Outcome(summary, targets, found)


def show(outcome: Outcome, folder: Path, terminal: Terminal) -> None:
    """Prints the totals, the gravest problems and the path of the report."""
    summary = outcome.summary
    if summary["pages"]:
        terminal.say(
            f"Checked {counted(summary['checked'], 'URL')}, from "
            f"{counted(summary['references'], 'reference')} on {counted(summary['pages'], 'page')}."
        )
        rows = ([key, number(summary[key]), number(summary["targets"][key])] for key in SEVERITIES)
        terminal.table(("", "references", "targets"), rows)
    if summary["pages"] and summary["not_checked"]:
        terminal.say(f"Not checked: {coverage.in_words(summary['why_not_checked'])}.")
    if "rendered" in summary:
        terminal.say("Pages: {rendered:,} rendered, {unrendered:,} unrendered".format(**summary))
    for target, group in outcome.targets[:_ON_THE_TERMINAL]:
        row = group.rows[0]
        more = group.counts.total() - 1
        terminal.say(f"{row.severity} {target}: {row.detail}")
        line = f", line {row.line}" if row.line else ""
        terminal.say(f"- on {row.source}{line}" + (f", and {more:,} more" if more else ""))
    if len(outcome.targets) > _ON_THE_TERMINAL:
        terminal.say(f"… and {len(outcome.targets) - _ON_THE_TERMINAL:,} more: see problems.csv")
    for url, kind, *_ in outcome.found[:MAX_LISTED]:
        terminal.say(f"found {kind} {url}")
    for notice in summary["notices"][:_ON_THE_TERMINAL]:
        terminal.say(f"Note: {notice}")
    if summary["orphans"]:
        terminal.say(f"Orphans: {summary['orphans']:,}, in pages.csv")
    if summary["status"] != "complete":
        terminal.say("The check is incomplete.")
    terminal.say(f"Report: {folder / 'report.html'}")


def _gravest_first(groups: dict[str, Group]) -> list[tuple[str, Group]]:
    return sorted(groups.items(), key=lambda x: ([-x[1].counts[key] for key in SEVERITIES], x[0]))

"""Writes every report of a link check from its store, and prints the outcome."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted, number
from webstudy.runs.status import ExitStatus, RunStatus, writing_reports
from webstudy.runs.store import disk_errors
from webstudy.runs.terminal import Terminal
from webstudy.runs.writers import report_template, write_csv, write_html
from webstudy.studies.links.checking.verdicts import BROKEN, SEVERITIES
from webstudy.studies.links.items import ProblemRow
from webstudy.studies.links.mirror.overview import overview_of_copy
from webstudy.studies.links.plan import Plan
from webstudy.studies.links.results import structure
from webstudy.studies.links.results.findings import LinkFindings
from webstudy.studies.links.results.structure import FoundFile, GraphPosition
from webstudy.studies.links.results.summary import (
    STOPPED,
    describe_unchecked,
    summary_facts,
    was_checked,
)
from webstudy.studies.links.store import ALL_REPORTS, LinkStore

# How much of the CSV files report.html shows.
MAX_TARGETS = 1000
MAX_ROWS_PER_TARGET = 10
MAX_PAGES = 300
MAX_ROWS_PER_PAGE = 50
MAX_LISTED = 200

_MAX_PRINTED = 10
_DATA_FILES = ("problems.csv", "pages.csv", "found.csv", "files.csv", "junit.xml")


@dataclass(slots=True)
class ProblemGroup:
    """The problems of one target or one page: how many, and the first few of each severity."""

    counts: Counter[str] = field(default_factory=Counter)
    kept: list[ProblemRow] = field(default_factory=list)

    def add(self, row: ProblemRow, max_rows: int) -> None:
        self.counts[row.severity] += 1
        if self.counts[row.severity] <= max_rows:
            self.kept.append(row)

    @property
    def rows(self) -> list[ProblemRow]:
        """The rows that were kept, the most severe first."""
        return sorted(self.kept, key=lambda row: SEVERITIES.index(row.severity))


class _ProblemTally:
    """Groups problems while they stream to problems.csv, as there may be too many to hold."""

    def __init__(self) -> None:
        self.by_target: dict[str, ProblemGroup] = defaultdict(ProblemGroup)
        self.by_page: dict[str, ProblemGroup] = defaultdict(ProblemGroup)
        self.kinds: Counter[str] = Counter()

    def counting(self, rows: Iterable[ProblemRow]) -> Iterator[ProblemRow]:
        for row in rows:
            self.kinds[row.kind] += 1
            self.by_target[row.target].add(row, MAX_ROWS_PER_TARGET)
            self.by_page[row.source].add(row, MAX_ROWS_PER_PAGE)
            yield row


@dataclass
class ReportOutcome:
    """What the reports found, for the terminal and the exit status."""

    status: RunStatus
    summary: dict[str, Any]
    targets: list[tuple[str, ProblemGroup]]
    found: list[FoundFile]

    @property
    def exit_status(self) -> ExitStatus:
        return self.status.exit_status


def begin_check(store: LinkStore, plan: Plan, spider: str) -> None:
    """Starts a check in a run's folder, and keeps an earlier complete one until this has ended."""
    is_a_rerun = store.fact("arguments") is not None
    if store.fact("finished"):
        store.back_up(ALL_REPORTS)
    with disk_errors(store.folder):
        for name in ALL_REPORTS:
            (store.folder / name).unlink(missing_ok=True)
    store.begin(plan, spider)
    if is_a_rerun:
        # Should this run be killed, its reports say so, and point to the earlier check.
        write_reports(store)


def write_reports(store: LinkStore, faults: Sequence[str] = ()) -> ReportOutcome:
    """Writes every report. `faults` are those of the current run, which replace the stored ones."""
    folder = store.folder
    with store.transaction():
        if store.fact("arguments") is None:
            raise BadInput(f"the check in {folder} never began: run it again")
        findings = LinkFindings(store)
        tally = _ProblemTally()
        problems = tally.counting(findings.problems())
        write_csv(folder / "problems.csv", ProblemRow._fields, problems)
        targets = _most_severe_first(tally.by_target)
        pages = structure.site_pages(findings)
        facts = summary_facts(findings, [group.counts for _, group in targets], tally.kinds, pages)
        status = RunStatus(faults or _stored_faults(store), has_findings=facts[BROKEN] > 0)
        summary = status.summary(facts, webstudy=store.fact("version"), store=store.format.version)
        with writing_reports(folder, summary):
            rows = ((name, *position) for name, position in pages)
            write_csv(folder / "pages.csv", ("page", *GraphPosition._fields), rows)
            outcome = ReportOutcome(status, summary, targets, _write_found(findings))
            _write_junit(findings, outcome)
            _write_page(findings, outcome, tally, pages)
    return outcome


def show(outcome: ReportOutcome, folder: Path, terminal: Terminal) -> None:
    """Prints the totals, the most severe problems and the path of the report."""
    summary = outcome.summary
    if summary["pages"]:
        terminal.say(
            f"Checked {counted(summary['checked'], 'URL')}, from "
            f"{counted(summary['references'], 'reference')} on {counted(summary['pages'], 'page')}."
        )
        rows = ([key, number(summary[key]), number(summary["targets"][key])] for key in SEVERITIES)
        terminal.table(("", "references", "targets"), rows)
        if summary["not_checked"]:
            terminal.say(f"Not checked: {describe_unchecked(summary['why_not_checked'])}.")
    if "rendered" in summary:
        terminal.say("Pages: {rendered:,} rendered, {unrendered:,} unrendered".format(**summary))
    for target, group in outcome.targets[:_MAX_PRINTED]:
        row = group.rows[0]
        others = group.counts.total() - 1
        line = f", line {row.line}" if row.line else ""
        more = f", and {others:,} more" if others else ""
        terminal.say(f"{row.severity} {target}: {row.detail}")
        terminal.say(f"- on {row.source}{line}{more}")
    if len(outcome.targets) > _MAX_PRINTED:
        terminal.say(f"… and {len(outcome.targets) - _MAX_PRINTED:,} more: see problems.csv")
    for file in outcome.found[:MAX_LISTED]:
        terminal.say(f"found {file.media_type} {file.url}")
    for notice in summary["notices"][:_MAX_PRINTED]:
        terminal.say(f"Note: {notice}")
    if summary["orphans"]:
        terminal.say(f"Orphans: {summary['orphans']:,}, in pages.csv")
    if outcome.status.faults:
        terminal.say("The check is incomplete.")
    terminal.say(f"Report: {folder / 'report.html'}")


def _stored_faults(store: LinkStore) -> list[str]:
    """Returns why the stored check is incomplete. One that was killed could store no reason."""
    if store.fact("finished"):
        return []
    return store.fact("faults") or [STOPPED]


def _write_found(findings: LinkFindings) -> list[FoundFile]:
    """Writes found.csv if the check had `find=`, and returns its rows."""
    path = findings.store.folder / "found.csv"
    wanted = findings.store.fact("arguments").get("find")
    if not wanted:
        path.unlink(missing_ok=True)
        return []
    found = list(structure.found_files(findings, wanted))
    write_csv(path, FoundFile._fields, found)
    return found


def _write_junit(findings: LinkFindings, outcome: ReportOutcome) -> None:
    checked = [url_id for url_id, result in findings.results.items() if was_checked(result)]
    checked.sort(key=findings.urls.__getitem__)
    with_problems = {target for target, _ in outcome.targets}
    write_html(
        findings.store.folder / "junit.xml",
        report_template(__package__, "junit.xml"),
        summary=outcome.summary,
        targets=outcome.targets,
        passed=[url for url in map(findings.display_url, checked) if url not in with_problems],
    )


def _write_page(
    findings: LinkFindings,
    outcome: ReportOutcome,
    tally: _ProblemTally,
    pages: list[tuple[str, GraphPosition]],
) -> None:
    store = findings.store
    data_files = [name for name in _DATA_FILES if (store.folder / name).exists()]
    is_mirror = store.fact("spider") == "websnarf"
    write_html(
        store.folder / "report.html",
        report_template(__package__, "mirror.html" if is_mirror else "links.html"),
        copy=overview_of_copy(store.folder) if is_mirror else None,
        summary=outcome.summary,
        targets=outcome.targets,
        pages=_most_severe_first(tally.by_page),
        orphans=[(name, position) for name, position in pages if position.orphan],
        knows_orphans=store.fact("start") and not structure.why_orphans_are_unknown(findings),
        not_checked=describe_unchecked(outcome.summary["why_not_checked"]),
        found=outcome.found,
        data_files=[*data_files, "summary.json"],
        last_complete=store.backup_name(),
        limits={
            "targets": MAX_TARGETS,
            "pages": MAX_PAGES,
            "listed": MAX_LISTED,
            "rows": MAX_ROWS_PER_PAGE,
        },
    )


def _most_severe_first(groups: dict[str, ProblemGroup]) -> list[tuple[str, ProblemGroup]]:
    def order(url: str) -> tuple[list[int], str]:
        return [-groups[url].counts[severity] for severity in SEVERITIES], url

    return [(url, groups[url]) for url in sorted(groups, key=order)]

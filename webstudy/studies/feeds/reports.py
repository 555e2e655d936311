"""Writes the reports of a run of MakeFeed, and prints its result."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, astuple, dataclass, fields
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from webstudy.items import FeedRow, Problem
from webstudy.runs.formatting import counted, number
from webstudy.runs.status import RunStatus, writing_reports
from webstudy.runs.terminal import Terminal
from webstudy.runs.writers import report_template, write_csv, write_html
from webstudy.studies.feeds.editions.edition import (
    DELIVERED,
    FAILED,
    HELD,
    PREVIEWED,
    STAGES,
    STOPPED,
    UNCHANGED,
    Edition,
)

PREVIEW_FILE = "preview.csv"

_WORST_FIRST = (FAILED, HELD, STOPPED, DELIVERED, PREVIEWED, UNCHANGED)
_COUNTS_SHOWN_IF_ANY = ("withdrawn", "expired", "dropped")
_MAX_TERMINAL_LINES = 20
_MAX_PREVIEWED_FEEDS = 10


class DeliveredArchive(NamedTuple):
    """Where an archive was delivered. Only one in a folder has a link that a browser can follow."""

    address: str
    link: str = ""


class PreviewRow(NamedTuple):
    """A row of preview.csv. `status` is as in the manifest, or says why a story is kept back."""

    feed: str
    status: str
    id: str
    headline: str
    topics: str
    date: str
    source: str
    source_id: str
    embargo: str
    expires: str


Preview = dict[str, list[PreviewRow]]
"""The rows of each feed, in the order of its edition."""


@dataclass(frozen=True)
class FeedReport:
    """What a run has done, without any secrets."""

    rows: list[FeedRow]
    problems: list[Problem]
    notes: list[str]
    faults: list[str]
    preview: Preview | None
    """Only a dry run has one."""
    archives: dict[str, DeliveredArchive]

    @property
    def status(self) -> RunStatus:
        results = {row.result for row in self.rows}
        faults = self.faults
        if STOPPED in results and not faults:
            faults = ["the run was stopped before every feed was delivered"]
        return RunStatus(faults, has_findings=bool(self.problems or results & {FAILED, HELD}))

    @property
    def rows_worst_first(self) -> list[FeedRow]:
        return sorted(self.rows, key=lambda row: _WORST_FIRST.index(row.result))


def delivered_archives(editions: Iterable[Edition]) -> dict[str, DeliveredArchive]:
    """Returns where each archive was delivered, by the name of its feed."""
    archives = {}
    for edition in editions:
        if not edition.archive or edition.result != DELIVERED:
            continue
        destination = edition.feed.deliver
        if destination.is_remote:
            url = f"{destination.name.removesuffix('/')}/{edition.archive.name}"
            archives[edition.feed.name] = DeliveredArchive(url)
        else:
            path = destination.path / edition.archive.name
            archives[edition.feed.name] = DeliveredArchive(str(path), path.as_uri())
    return archives


def preview_of(editions: Iterable[Edition]) -> Preview:
    """Lists for a dry run each story that a feed would get, and each that is kept back from it."""
    return {edition.feed.name: list(_preview_rows(edition)) for edition in editions}


def _preview_rows(edition: Edition) -> Iterator[PreviewRow]:
    topics = edition.topics_by_story()
    outgoing = ((edition.status_of(story), story) for story in edition.stories)
    for status, story in (*outgoing, *edition.kept_back):
        yield PreviewRow(
            feed=edition.feed.name,
            status=status,
            id=story.id,
            headline=story.headline,
            topics=";".join(topic.name for topic in topics.get(story.id, ())),
            date=story.date,
            source=story.origin,
            source_id=story.guid,
            embargo=story.embargo,
            expires=story.as_stated(story.expires),
        )


def write_reports(report: FeedReport, facts: Mapping[str, object], folder: Path) -> None:
    """Writes the CSV files, report.html and summary.json, into which the `facts` go as they are."""
    counts = Counter(row.result for row in report.rows)
    results = {result: counts[result] for result in _WORST_FIRST}
    if report.preview is None:
        del results[PREVIEWED]
    summary = report.status.summary(
        {
            "results": results,
            "notes": report.notes,
            **facts,
            "feeds": list(map(asdict, report.rows)),
            "problems": [problem._asdict() for problem in report.problems],
        }
    )
    with writing_reports(folder, summary):
        columns = [field.name for field in fields(FeedRow)]
        write_csv(folder / "feeds.csv", columns, map(astuple, report.rows))
        write_csv(folder / "problems.csv", Problem._fields, report.problems)
        if report.preview is None:
            (folder / PREVIEW_FILE).unlink(missing_ok=True)
        else:
            write_csv(folder / PREVIEW_FILE, PreviewRow._fields, chain(*report.preview.values()))
        write_html(
            folder / "report.html",
            report_template(__package__, "feeds.html"),
            summary=summary,
            rows=report.rows_worst_first,
            stages=STAGES,
            preview=report.preview,
            archives=report.archives,
        )


def show(report: FeedReport, folder: Path, terminal: Terminal) -> None:
    """Prints the feeds, the worst result first, then the notes, the problems and the report."""
    _show_feeds(report.rows_worst_first, terminal)
    if report.preview is not None:
        _show_preview(report.preview, terminal)
    _show_first([f"Note: {note}" for note in report.notes], "the report", terminal)
    problems = [f"Problem: {where}: {what}" for where, what in report.problems]
    _show_first(problems, "problems.csv", terminal)
    terminal.say(f"Report: {folder / 'report.html'}")


def _show_feeds(rows: list[FeedRow], terminal: Terminal) -> None:
    shown = rows[:_MAX_TERMINAL_LINES]
    optional = [name for name in _COUNTS_SHOWN_IF_ANY if any(getattr(row, name) for row in rows)]
    counts = ["stories", "corrected", *optional, "waiting", "bytes"]
    terminal.table(
        ["feed", "result", *counts],
        ([row.feed, row.result, *(number(getattr(row, x)) for x in counts)] for row in shown),
    )
    if len(rows) > len(shown):
        terminal.say(f"… and {counted(len(rows) - len(shown), 'more feed')}")
    for row in shown:
        if row.detail:
            terminal.say(f"Feed {row.feed}: {row.detail}")


def _show_preview(preview: Preview, terminal: Terminal) -> None:
    terminal.say("This is a dry run: nothing was sent, and nothing is remembered.")
    feeds = [(feed, rows) for feed, rows in preview.items() if rows]
    for feed, rows in feeds[:_MAX_PREVIEWED_FEEDS]:
        terminal.say(f"{feed}:")
        lines = []
        for row in rows:
            topics = f" [{row.topics}]" if row.topics else ""
            lines.append(f"- {row.status} {row.id} {row.headline}{topics}")
        _show_first(lines, PREVIEW_FILE, terminal)
    if len(feeds) > _MAX_PREVIEWED_FEEDS:
        terminal.say(f"The other feeds are in {PREVIEW_FILE}.")


def _show_first(lines: list[str], where_all_are: str, terminal: Terminal) -> None:
    for line in lines[:_MAX_TERMINAL_LINES]:
        terminal.say(line)
    if len(lines) > _MAX_TERMINAL_LINES:
        terminal.say(f"… and {len(lines) - _MAX_TERMINAL_LINES:,} more in {where_all_are}")

"""Writes the files of a run of MakeFeed."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, astuple, fields
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from webstudy import __version__
from webstudy.items import FeedRow, Problem
from webstudy.runs.formatting import counted, number
from webstudy.runs.store import disk_errors
from webstudy.runs.terminal import Terminal
from webstudy.runs.writers import report_template, write_csv, write_html, write_json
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
from webstudy.studies.feeds.editions.preview import PREVIEW, Preview, PreviewRow, show_preview

_WORST_FIRST = (FAILED, HELD, STOPPED, DELIVERED, PREVIEWED, UNCHANGED)
_LINES_ON_THE_TERMINAL = 20
_RARE_COUNTS = ("withdrawn", "expired", "dropped")


class Place(NamedTuple):
    """Where an archive was delivered. Only one in a folder has a link that a browser can follow."""

    address: str
    link: str = ""


def places_of(editions: Iterable[Edition]) -> dict[str, Place]:
    """Gives the place of each archive that was delivered, by the name of its feed."""
    places = {}
    for edition in editions:
        if edition.archive and edition.result == DELIVERED:
            feed = edition.feed
            name = edition.archive.name
            if feed.deliver.is_remote:
                places[feed.name] = Place(f"{feed.deliver.name.removesuffix('/')}/{name}")
            else:
                path = feed.deliver.path / name
                places[feed.name] = Place(str(path), path.as_uri())
    return places


def write_reports(
    folder: Path,
    rows: list[FeedRow],
    problems: list[Problem],
    faults: list[str],
    preview: Preview | None,
    places: dict[str, Place],
    **facts: Any,
) -> int:
    """Writes every report, and returns the exit status.

    With any of the run's `faults`, it is incomplete. The `facts` go into summary.json as they are.
    Only a dry run has a `preview`.
    """
    results = Counter(row.result for row in rows)
    if results[STOPPED] and not faults:
        faults = ["the run was stopped before every feed was delivered"]
    possible = [x for x in _WORST_FIRST if x != PREVIEWED or preview is not None]
    summary = {
        "status": "incomplete" if faults else "complete",
        "results": {result: results[result] for result in possible},
        **facts,
        "feeds": list(map(asdict, rows)),
        "problems": [problem._asdict() for problem in problems],
        "versions": {"webstudy": __version__},
        "faults": faults,
    }
    with disk_errors(folder):
        write_csv(folder / "feeds.csv", [x.name for x in fields(FeedRow)], map(astuple, rows))
        write_csv(folder / "problems.csv", Problem._fields, problems)
        if preview is None:
            (folder / PREVIEW).unlink(missing_ok=True)
        else:
            write_csv(folder / PREVIEW, PreviewRow._fields, chain(*preview.values()))
        write_html(
            folder / "report.html",
            report_template(__package__, "feeds.html"),
            summary=summary,
            rows=_worst_first(rows),
            stages=STAGES,
            preview=preview,
            places=places,
        )
        write_json(folder / "summary.json", summary)
    if faults:
        return 3
    return 1 if problems or results[FAILED] or results[HELD] else 0


def show(
    rows: list[FeedRow],
    problems: list[Problem],
    notes: list[str],
    preview: Preview | None,
    folder: Path,
    terminal: Terminal,
) -> None:
    """Prints the feeds, the worst result first, then what was set aside and the report's path."""
    shown = _worst_first(rows)[:_LINES_ON_THE_TERMINAL]
    rare = [name for name in _RARE_COUNTS if any(getattr(row, name) for row in rows)]
    counts = ["stories", "corrected", *rare, "waiting", "bytes"]
    terminal.table(
        ["feed", "result", *counts],
        ([row.feed, row.result, *(number(getattr(row, x)) for x in counts)] for row in shown),
    )
    if len(rows) > len(shown):
        terminal.say(f"… and {counted(len(rows) - len(shown), 'more feed')}")
    for row in shown:
        if row.detail:
            terminal.say(f"Feed {row.feed}: {row.detail}")
    if preview is not None:
        show_preview(preview, terminal)
    for note in notes[:_LINES_ON_THE_TERMINAL]:
        terminal.say(f"Note: {note}")
    if len(notes) > _LINES_ON_THE_TERMINAL:
        terminal.say(f"… and {len(notes) - _LINES_ON_THE_TERMINAL:,} more in the report")
    for where, what in problems[:_LINES_ON_THE_TERMINAL]:
        terminal.say(f"Set aside: {where}: {what}")
    if len(problems) > _LINES_ON_THE_TERMINAL:
        terminal.say(f"… and {len(problems) - _LINES_ON_THE_TERMINAL:,} more in problems.csv")
    terminal.say(f"Report: {folder / 'report.html'}")


def _worst_first(rows: list[FeedRow]) -> list[FeedRow]:
    return sorted(rows, key=lambda row: _WORST_FIRST.index(row.result))

"""Writes the files of a run of MakeFeed."""

from collections import Counter
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Any

from webstudy import __version__
from webstudy.feeds.edition import DELIVERED, FAILED, HELD, STAGES, STOPPED, UNCHANGED
from webstudy.items import FeedRow, Problem
from webstudy.reporting.files import write_csv, write_html, write_json
from webstudy.reporting.terminal import Terminal
from webstudy.reporting.text import counted, number
from webstudy.runs.store import disk_errors

_WORST_FIRST = (FAILED, HELD, STOPPED, DELIVERED, UNCHANGED)
_LINES_ON_THE_TERMINAL = 20


def write_reports(
    folder: Path, rows: list[FeedRow], problems: list[Problem], faults: list[str], **facts: Any
) -> int:
    """Writes every report, and returns the exit status.

    With any of the run's `faults`, it is incomplete. The `facts` go into summary.json as they are.
    """
    results = Counter(row.result for row in rows)
    if results[STOPPED] and not faults:
        faults = ["the run was stopped before every feed was delivered"]
    summary = {
        "status": "incomplete" if faults else "complete",
        "results": {result: results[result] for result in _WORST_FIRST},
        **facts,
        "feeds": list(map(asdict, rows)),
        "problems": [problem._asdict() for problem in problems],
        "versions": {"webstudy": __version__},
        "faults": faults,
    }
    with disk_errors(folder):
        write_csv(folder / "feeds.csv", [x.name for x in fields(FeedRow)], map(astuple, rows))
        write_csv(folder / "problems.csv", Problem._fields, problems)
        write_html(
            folder / "report.html",
            "feeds.html",
            summary=summary,
            rows=_worst_first(rows),
            stages=STAGES,
        )
        write_json(folder / "summary.json", summary)
    if faults:
        return 3
    return 1 if problems or results[FAILED] or results[HELD] else 0


def show(rows: list[FeedRow], problems: list[Problem], folder: Path, terminal: Terminal) -> None:
    """Prints the feeds, the worst result first, then what was set aside and the report's path."""
    shown = _worst_first(rows)[:_LINES_ON_THE_TERMINAL]
    terminal.table(
        ["feed", "result", "stories", "corrected", "waiting", "bytes"],
        ([row.feed, row.result, *map(number, astuple(row)[2:6])] for row in shown),
    )
    if len(rows) > len(shown):
        terminal.say(f"… and {counted(len(rows) - len(shown), 'more feed')}")
    for row in shown:
        if row.detail:
            terminal.say(f"Feed {row.feed}: {row.detail}")
    for where, what in problems[:_LINES_ON_THE_TERMINAL]:
        terminal.say(f"Set aside: {where}: {what}")
    if len(problems) > _LINES_ON_THE_TERMINAL:
        terminal.say(f"… and {len(problems) - _LINES_ON_THE_TERMINAL:,} more in problems.csv")
    terminal.say(f"Report: {folder / 'report.html'}")


def _worst_first(rows: list[FeedRow]) -> list[FeedRow]:
    return sorted(rows, key=lambda row: _WORST_FIRST.index(row.result))

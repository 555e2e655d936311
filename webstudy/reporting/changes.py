"""Shows and writes a comparison of two runs, of whatever kind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from webstudy.reporting.files import write_csv, write_html, write_json
from webstudy.reporting.terminal import Terminal
from webstudy.runs.errors import BadInput
from webstudy.runs.folders import RunFiles
from webstudy.runs.store import disk_errors

_ON_THE_TERMINAL = 20
_IN_THE_REPORT = 1000


class Listing(NamedTuple):
    """A titled list in a comparison, such as the sites that came."""

    title: str
    lines: list[str]


@dataclass(frozen=True)
class Changes:
    """A comparison of two runs, ready to be printed or written.

    `columns` and `rows` are its main table. `files` gives the columns and rows of each CSV file,
    and `summary` goes into summary.json.
    """

    title: str
    notes: list[str]
    caption: str
    columns: Sequence[str]
    rows: list[list[str]]
    listings: list[Listing]
    files: dict[str, tuple[Sequence[str], Sequence[Iterable[object]]]]
    summary: dict[str, object]
    has_findings: bool = False

    def write(self, folder: Path, old: Path, new: Path) -> None:
        """Writes the comparison. It may replace an earlier one, but nothing else."""
        own_files = [name for name in self.files if name != "changes.csv"]
        any_comparison = RunFiles(("changes.csv",), summary_keys=("old", "new", "notes"))
        same_kind = RunFiles((*own_files,), summary_keys=("old", "new", *self.summary))
        adds_files = any((folder / name).exists() for name in own_files)
        replaceable = same_kind if adds_files else any_comparison
        objection = replaceable.in_the_way(folder)
        if objection:
            raise BadInput(f"cannot write to {folder}, as {objection}: choose another --out")
        runs = {"old": str(old), "new": str(new)}
        with disk_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
            for name, (columns, rows) in self.files.items():
                write_csv(folder / name, columns, rows)
            page = folder / "report.html"
            write_html(page, "changes.html", changes=self, most=_IN_THE_REPORT, **runs)
            facts = {"status": "complete", **runs, "notes": self.notes, **self.summary}
            write_json(folder / "summary.json", facts)

    def show(self, terminal: Terminal, folder: Path | None) -> None:
        """Prints the table and the start of each list. `folder` holds the files, if any."""
        terminal.say(f"{self.caption}:")
        terminal.table(self.columns, self.rows)
        for title, lines in self.listings:
            terminal.say(f"{title}: {len(lines):,}")
            for line in lines[:_ON_THE_TERMINAL]:
                terminal.say(f"- {line}")
            if len(lines) > _ON_THE_TERMINAL:
                where = f"in {folder}" if folder else "which --out DIR would list"
                terminal.say(f"… and {len(lines) - _ON_THE_TERMINAL:,} more, {where}")
        for note in self.notes:
            terminal.say(f"Note: {note}")
        if folder:
            terminal.say(f"Report: {folder / 'report.html'}")

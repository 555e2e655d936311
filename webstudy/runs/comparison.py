"""Shows and writes a comparison of two runs, of whatever kind."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from webstudy.runs.errors import BadInput
from webstudy.runs.folders import RunFiles
from webstudy.runs.status import RunStatus, writing_reports
from webstudy.runs.store import now
from webstudy.runs.terminal import Terminal
from webstudy.runs.writers import report_template, write_csv, write_html

_ON_THE_TERMINAL = 20
_IN_THE_REPORT = 1000


class Listing(NamedTuple):
    """A titled list in a comparison, such as the sites that came."""

    title: str
    lines: list[str]


class Figures(NamedTuple):
    """A table in a comparison. The terminal leaves out one that `is_detail`."""

    caption: str
    columns: Sequence[str]
    rows: list[list[str]]
    is_detail: bool = False


@dataclass(frozen=True)
class ChangesPart:
    """A section of the page. All but the first are folded, and so are the `details` in each."""

    title: str
    tables: Sequence[Figures] = ()
    sentences: Sequence[str] = ()
    details: Sequence["ChangesPart"] = ()
    remark: str = ""
    """A few words that show while it is folded."""


@dataclass(frozen=True)
class Changes:
    """A comparison of two runs, ready to be printed or written.

    `names` says what the old and the new run were of, and when. `files` gives the columns and rows
    of each CSV file, and `summary` goes into summary.json.
    """

    title: str
    names: tuple[str, str]
    answer: str
    """What the page begins with."""
    notes: list[str]
    parts: list[ChangesPart]
    listings: list[Listing]
    files: dict[str, tuple[Sequence[str], Sequence[Iterable[object]]]]
    summary: dict[str, object]
    has_findings: bool = False
    verdicts: Sequence[str] = ()
    """What changed, in whole sentences, for the terminal and summary.json."""
    details: Sequence[str] = ()
    """Those of them that follow the answer on the page."""
    footnote: str = ""
    doubts: Sequence[str] = ()
    """Why either run cannot be believed. They come before all else."""

    def write(self, folder: Path, old: Path, new: Path) -> None:
        """Writes the comparison. It may replace an earlier one, but nothing else."""
        own_files = [name for name in self.files if name != "changes.csv"]
        any_comparison = RunFiles(("changes.csv",), summary_keys=("old", "new", "notes"))
        own_keys = self.summary.keys() - {"doubts"}  # which an earlier release did not write
        same_kind = RunFiles((*own_files,), summary_keys=("old", "new", *own_keys))
        adds_files = any((folder / name).exists() for name in own_files)
        replaceable = same_kind if adds_files else any_comparison
        objection = replaceable.conflict_reason(folder)
        if objection:
            raise BadInput(f"cannot write to {folder}, as {objection}: choose another --out")
        runs = {"old": str(old), "new": str(new)}
        facts = {**runs, "notes": self.notes, **self.summary}
        facts |= {"verdicts": self.verdicts, "files": list(self.files), "started": now()}
        with writing_reports(folder, RunStatus().summary(facts)):
            folder.mkdir(parents=True, exist_ok=True)
            for name in _earlier_csv_files(folder) - self.files.keys():
                (folder / name).unlink(missing_ok=True)
            for name, (columns, rows) in self.files.items():
                write_csv(folder / name, columns, rows)
            page = folder / "report.html"
            write_html(
                page,
                report_template(__package__, "changes.html"),
                changes=self,
                most=_IN_THE_REPORT,
                **runs,
            )

    def show(self, terminal: Terminal, folder: Path | None) -> None:
        """Prints the table and the start of each list. `folder` holds the files, if any."""
        for doubt in self.doubts:
            terminal.say(f"Doubt: {doubt}")
        for side, name in zip(("Old", "New"), self.names, strict=True):
            terminal.say(f"{side}: {name}")
        for verdict in self.verdicts:
            terminal.say(verdict)
        tables = (table for part in self.parts for table in part.tables)
        for caption, columns, rows, is_detail in tables:
            if not is_detail:
                terminal.say(f"{caption}:")
                terminal.table(columns, rows)
        for title, lines in self.listings:
            terminal.say(f"{title}: {len(lines):,}")
            for line in lines[:_ON_THE_TERMINAL]:
                terminal.say(f"- {line}")
            _say_how_many_more(terminal, len(lines) - _ON_THE_TERMINAL, folder)
        for note in self.notes:
            terminal.say(f"Note: {note}")
        if folder:
            terminal.say(f"Report: {folder / 'report.html'}")


def _earlier_csv_files(folder: Path) -> set[str]:
    """Names the CSV files that the comparison in the folder has written, if there is one."""
    summary = folder / "summary.json"
    listed = json.loads(summary.read_bytes()).get("files", ()) if summary.exists() else ()
    return {path.name for path in folder.glob("*.csv") if path.name in listed}


def _say_how_many_more(terminal: Terminal, left_out: int, folder: Path | None) -> None:
    if left_out > 0:
        where = f"in {folder}" if folder else "which --out DIR would list"
        terminal.say(f"… and {left_out:,} more, {where}")

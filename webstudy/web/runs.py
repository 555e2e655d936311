"""The runs in the folder of reports, and which of their files may be served."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from webstudy.runs.folders import NOTE, input_among, is_running

MAX_DEPTH = 4
REPORT = "report.html"

_SERVED_SUFFIXES = (".html", ".csv", ".json", ".jsonl", ".xml", ".svg")
_STORES = ("census.sqlite", "links.sqlite")
_MARKER_FILES = (NOTE, "summary.json", "results.json", *_STORES)
_MIRROR_FOLDERS = ("site", "edited")  # within a run, these folders hold files from the web
_KILLED = "the run was killed, or crashed, before it wrote a report"


class RunState(StrEnum):
    """What the list of runs says of a run. The first two are the statuses of summary.json."""

    COMPLETE = "complete"
    INCOMPLETE = "incomplete"
    RUNNING = "running"
    FAILED = "failed"
    """It ended without a report."""


@dataclass(frozen=True)
class ListedRun:
    """A run's folder, its path among the reports, and when it began or wrote its report."""

    folder: Path
    name: str
    time: datetime

    @cached_property
    def files(self) -> list[str]:
        """The names of the files that may be served. A run without a report has none."""
        shown = [path for path in _entries(self.folder) if path.suffix in _SERVED_SUFFIXES]
        names = sorted(path.name for path in shown if path.is_file())
        return names if REPORT in names else []

    @cached_property
    def status(self) -> RunState:
        if is_running(self.folder):
            return RunState.RUNNING
        if self._note or not self._summary:
            return RunState.FAILED
        is_complete = self._summary.get("status") == RunState.COMPLETE
        return RunState.COMPLETE if is_complete else RunState.INCOMPLETE

    @cached_property
    def input(self) -> dict[str, str]:
        """The arguments that name the run's input, such as `url` or `q`."""
        facts = self._note or self._summary
        arguments = facts.get("arguments", facts) if facts else _stored_arguments(self.folder)
        return input_among(arguments) if isinstance(arguments, dict) else {}

    @cached_property
    def faults(self) -> list[str]:
        """Why it did not complete, as far as that is known."""
        if self.status == RunState.RUNNING:
            return []
        listed = (self._note or self._summary).get("faults")
        if isinstance(listed, list) and listed:
            return list(map(str, listed))
        if self.status != RunState.FAILED:
            return []
        return ["its summary.json cannot be read" if self.files and not self._note else _KILLED]

    @cached_property
    def _note(self) -> dict[str, Any]:
        """The note of a run without a report, unless `scrapy report` has written one since."""
        is_outdated = _modified_at(self.folder / "summary.json") > _modified_at(self.folder / NOTE)
        return {} if is_outdated else _read_json_object(self.folder / NOTE)

    @cached_property
    def _summary(self) -> dict[str, Any]:
        return _read_json_object(self.folder / "summary.json")


def list_runs(reports: Path) -> list[ListedRun]:
    """Lists the runs in the folder of reports, the newest first."""
    found = (_run_in(reports, folder) for folder in _folders_under(reports, MAX_DEPTH))
    return sorted(filter(None, found), key=lambda run: (run.time, run.name), reverse=True)


def run_at(reports: Path, name: str) -> ListedRun | None:
    """Returns the run at a relative path, or None if there is none that may be shown."""
    folder = reports
    parts = name.split("/")
    if len(parts) > MAX_DEPTH or "" in parts:
        return None
    for part in parts:
        folder = folder / part
        if not _may_enter(folder):
            return None
    return _run_in(reports, folder)


def _folders_under(parent: Path, depth: int) -> Iterator[Path]:
    for folder in filter(_may_enter, _entries(parent)):
        yield folder
        if depth > 1:
            yield from _folders_under(folder, depth - 1)


def _may_enter(folder: Path) -> bool:
    """False for hidden folders, symbolic links and the files of a mirror."""
    try:
        if folder.name.startswith(".") or not folder.is_dir() or folder.is_symlink():
            return False
    except OSError:
        return False
    return not (folder.name.lower() in _MIRROR_FOLDERS and _run_time(folder.parent))


def _entries(folder: Path) -> list[Path]:
    """Lists what is in a folder, except hidden files and links, which could lead anywhere."""
    try:
        return [x for x in folder.iterdir() if not (x.name.startswith(".") or x.is_symlink())]
    except OSError:
        return []


def _run_in(reports: Path, folder: Path) -> ListedRun | None:
    time = _run_time(folder)
    return ListedRun(folder, folder.relative_to(reports).as_posix(), time) if time else None


def _run_time(folder: Path) -> datetime | None:
    """Returns the time of the run in a folder, or None if it holds no run."""
    times = (_modified_at(folder / name) for name in _MARKER_FILES)
    time = next(filter(None, times), None)
    return datetime.fromtimestamp(time, UTC) if time else None


def _modified_at(path: Path) -> float:
    """Returns the time of a file's last change, or 0 if there is no such file."""
    try:
        return path.stat().st_mtime or 1  # some archives date every file at 0
    except OSError:
        return 0


def _read_json_object(path: Path) -> dict[str, Any]:
    try:
        value = None if path.is_symlink() else json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def _stored_arguments(folder: Path) -> object:
    """Reads the arguments of a killed run that left only its store, without migrating that."""
    for name in _STORES:
        try:
            with closing(sqlite3.connect(f"{(folder / name).as_uri()}?mode=ro", uri=True)) as store:
                for (text,) in store.execute("SELECT json FROM facts WHERE key = 'arguments'"):
                    return json.loads(text)
        except sqlite3.Error:
            continue
    return None

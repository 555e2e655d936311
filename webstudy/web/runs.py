"""The runs in the folder of reports, and which of their files may be served."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from webstudy.runs.folders import (
    CENSUS_STORE,
    FOLDER_TIME,
    NOTE,
    STORES,
    SUMMARY,
    input_among,
    is_running,
)
from webstudy.studies.census.labelling.sample_file import SAMPLE
from webstudy.studies.census.series.folder import TREND_CSV
from webstudy.web import summaries
from webstudy.web.census_form import CensusForm
from webstudy.web.summaries import Caveat, RunKind, value_at
from webstudy.web.trends import TrendPoint, read_trend

MAX_DEPTH = 4
REPORT = "report.html"
STOP_NOTE = ".stopped.json"
"""The file in which a job that was stopped says why. The run itself does not know."""

_SERVED_SUFFIXES = (".html", ".csv", ".json", ".jsonl", ".xml", ".svg")
_SERVED_IN_SUBFOLDERS = (".html", ".svg")  # the copies of pages, and the charts
# A mirror has a link check's store too.
_KIND_OF_STORE = {
    CENSUS_STORE: RunKind.CENSUS,
    "mirror.sqlite": RunKind.MIRROR,
    "links.sqlite": RunKind.CHECK,
}
_MARKER_FILES = (NOTE, SUMMARY, "results.json", *STORES)
_MIRROR_FOLDERS = ("site", "edited", "replaced")  # within a run, they hold files from the web
_JOB_FOLDER = re.compile(r"\w+/(\d{4}-\d\d-\d\dT\d{6}Z-[0-9a-f]{6})")
_KILLED = "the run was killed, or crashed, before it wrote a report"
_SUMMARIES_REMEMBERED = 100_000


class RunState(StrEnum):
    """What the list of runs says of a run. The first two are the statuses of summary.json."""

    COMPLETE = "complete"
    INCOMPLETE = "incomplete"
    RUNNING = "running"
    FAILED = "failed"
    """It ended without a report."""


@dataclass(frozen=True)
class ListedRun:
    """A run's folder and its path among the reports. The folder of a series is listed as one."""

    folder: Path
    name: str

    @cached_property
    def time(self) -> datetime:
        """When it began. A file's date is the last resort, as a copy or a new report changes it."""
        if self.trend:
            return self.trend[-1].started
        recorded = self._outline[1] or summaries.start_in(_stored_facts(self.folder))
        if recorded:
            return recorded
        with suppress(ValueError):
            dated = self.folder.name.partition("Z")[0] + "Z"
            return datetime.strptime(dated, FOLDER_TIME).replace(tzinfo=UTC)
        return datetime.fromtimestamp(_marked_at(self.folder), UTC)

    @cached_property
    def kind(self) -> RunKind:
        if self.trend:
            return RunKind.SERIES
        stored = (kind for name, kind in _KIND_OF_STORE.items() if _modified_at(self.folder / name))
        return next(stored, self._outline[0])

    @cached_property
    def trend(self) -> list[TrendPoint]:
        """The runs of a series, or nothing if it is none."""
        return [] if _marked_at(self.folder) else read_trend(self.folder / TREND_CSV)

    @cached_property
    def job_id(self) -> str:
        """The id of the job that began it, or "" if it was not begun from a form."""
        match = _JOB_FOLDER.fullmatch(self.name)
        return match[1] if match else ""

    @cached_property
    def form(self) -> CensusForm | None:
        return CensusForm.saved_in(self.folder) if self.job_id else None

    @cached_property
    def files(self) -> list[str]:
        """The names of the files that may be served. A run without a report has none."""
        shown = [path for path in _entries(self.folder) if path.suffix in _SERVED_SUFFIXES]
        names = sorted(path.name for path in shown if path.is_file())
        return names if REPORT in names else []

    def file_at(self, relative: str) -> Path | None:
        """Returns the file at a path within the run, or None if there is none to be served."""
        if "/" not in relative:
            return self.folder / relative if relative in self.files else None
        subfolder, _, name = relative.rpartition("/")
        folder = _entered(self.folder, subfolder)
        if folder is None or not self.files:
            return None
        path = folder / name
        is_served = path.suffix in _SERVED_IN_SUBFOLDERS and path in _entries(folder)
        return path if is_served and path.is_file() else None

    @cached_property
    def status(self) -> RunState:
        if self.trend:
            is_complete = self.trend[-1].state != RunState.INCOMPLETE
            return RunState.COMPLETE if is_complete else RunState.INCOMPLETE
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
        arguments = facts.get("arguments", facts) or _stored_facts(self.folder).get("arguments")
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
    def why_stopped(self) -> str:
        """Says whether Stop or the time limit has ended its job, unless it has been run since."""
        is_latest = _modified_at(self.folder / STOP_NOTE) >= _marked_at(self.folder)
        if not (is_latest and self._has_broken_off):
            return ""
        return value_at(_read_json_object(self.folder / STOP_NOTE), str, "why")

    @cached_property
    def caveats(self) -> list[Caveat]:
        """Why a run that has reached its end must not be listed as plainly complete."""
        if self.status != RunState.COMPLETE:
            return []
        if self.trend and self.trend[-1].state == "doubtful":
            return [Caveat("doubtful", "Its newest run is doubtful.")]
        return list(summaries.caveats_in(self._summary, self._search_results))

    @property
    def has_refused_private(self) -> bool:
        return summaries.has_refused_private(self._summary, self._search_results)

    @property
    def tables(self) -> int:
        return value_at(self._summary, int, "total", "tables")

    @property
    def has_sample(self) -> bool:
        return SAMPLE in self.files

    @property
    def can_be_sampled(self) -> bool:
        """True for a complete census with tables. In any other, the sample would still change."""
        has_store = _modified_at(self.folder / CENSUS_STORE) > 0
        return has_store and self.status == RunState.COMPLETE and self.tables > 0

    @property
    def can_be_resumed(self) -> bool:
        """Only the form's own censuses can: another may need its user's files, keys or settings."""
        return self.form is not None and self._has_broken_off

    @property
    def _has_broken_off(self) -> bool:
        return self.status in (RunState.INCOMPLETE, RunState.FAILED)

    @cached_property
    def _outline(self) -> tuple[RunKind, datetime | None]:
        """Its kind and start, as far as the note or the summary gives them."""
        if self._note:
            return summaries.kind_with(value_at(self._note, dict, "arguments")), None
        return _outline_of(self.folder / SUMMARY, _modified_at(self.folder / SUMMARY))

    @cached_property
    def _note(self) -> dict[str, Any]:
        """The note of a run without a report, unless `scrapy report` has written one since."""
        is_outdated = _modified_at(self.folder / SUMMARY) > _modified_at(self.folder / NOTE)
        return {} if is_outdated else _read_json_object(self.folder / NOTE)

    @cached_property
    def _summary(self) -> dict[str, Any]:
        return _read_json_object(self.folder / SUMMARY)

    @cached_property
    def _search_results(self) -> dict[str, Any]:
        has_failures = value_at(self._summary, int, "failures") > 0
        return _read_json_object(self.folder / "results.json") if has_failures else {}


def list_runs(reports: Path) -> list[ListedRun]:
    """Lists the runs in the folder of reports, the newest first, and a series above its runs."""
    found = filter(None, (_run_in(reports, x) for x in _folders_under(reports, MAX_DEPTH)))
    return sorted(found, key=lambda run: (run.time, bool(run.trend), run.name), reverse=True)


def run_at(reports: Path, name: str) -> ListedRun | None:
    """Returns the run at a relative path, or None if there is none that may be shown."""
    folder = _entered(reports, name)
    return _run_in(reports, folder) if folder else None


def served_file(reports: Path, relative: str) -> tuple[ListedRun, Path] | None:
    """Finds a file that may be served, and the innermost run that holds it."""
    parts = relative.split("/")
    for depth in range(min(len(parts) - 1, MAX_DEPTH), 0, -1):
        if run := run_at(reports, "/".join(parts[:depth])):
            path = run.file_at("/".join(parts[depth:]))
            return (run, path) if path else None
    return None


def _entered(folder: Path, relative: str) -> Path | None:
    """Goes down a relative path, or returns None if a folder on the way may not be entered."""
    parts = relative.split("/")
    if len(parts) > MAX_DEPTH or "" in parts:
        return None
    for part in parts:
        folder = folder / part
        if not _may_enter(folder):
            return None
    return folder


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
    return not (folder.name.lower() in _MIRROR_FOLDERS and _marked_at(folder.parent))


def _entries(folder: Path) -> list[Path]:
    """Lists what is in a folder, except hidden files and links, which could lead anywhere."""
    try:
        return [x for x in folder.iterdir() if not (x.name.startswith(".") or x.is_symlink())]
    except OSError:
        return []


def _run_in(reports: Path, folder: Path) -> ListedRun | None:
    run = ListedRun(folder, folder.relative_to(reports).as_posix())
    return run if _marked_at(folder) or run.trend else None


def _marked_at(folder: Path) -> float:
    """Returns the date of the file that marks a folder as a run's, or 0 if it holds no run."""
    return next(filter(None, (_modified_at(folder / name) for name in _MARKER_FILES)), 0)


@lru_cache(maxsize=_SUMMARIES_REMEMBERED)
def _outline_of(summary_file: Path, modified_at: float) -> tuple[RunKind, datetime | None]:
    """The list needs this of every run each time, and a summary may be large."""
    summary = _read_json_object(summary_file)
    return summaries.kind_with(summary), summaries.start_in(summary)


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


def _stored_facts(folder: Path) -> dict[str, Any]:
    """Reads the input and the start of a run that has only its store, without migrating that."""
    query = "SELECT key, json FROM facts WHERE key IN ('arguments', 'started', 'runs')"
    for name in STORES:
        uri = f"{(folder / name).as_uri()}?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as store:
            return {key: json.loads(text) for key, text in store.execute(query)}
    return {}

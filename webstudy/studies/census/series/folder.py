"""The folder of a series: which runs it holds, and which of them a job goes on with."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.folders import CHARTS, FOLDER_TIME, NOTE, holds_a_run, is_running, summary_in
from webstudy.runs.store import disk_errors
from webstudy.studies.census.schema import CENSUS_FILES, CENSUS_FORMAT
from webstudy.studies.census.store import CensusStore

MARKER = ".series"
"""The file by which the folder of a series is known."""
TREND_CSV = "trend.csv"
TREND_REPORT = "report.html"
TREND_CHARTS = f"{CHARTS}/trend-*.svg"
TREND_FILES = (TREND_CSV, TREND_REPORT, CHARTS)
"""All that a trend puts into its folder."""
FIRST_COLUMNS = ("run", "started_at", "status", "doubts")

_LOCK = ".series.lock"
_MAX_FOREIGN_NAMED = 10
_DATED = re.compile(r"(\d{4}-\d\d-\d\dT\d{6}Z)(-\d+)?")


def is_series(folder: Path) -> bool:
    """True if `series=` has used this folder."""
    return (folder / MARKER).exists()


def holds_a_census(folder: Path) -> bool:
    return (folder / CENSUS_FORMAT.file_name).exists()


def why_no_trend_in(folder: Path) -> str:
    """Says why a trend must not be written to the folder, or gives "" if it may."""
    if folder.is_file():
        return "it is a file, not a folder"
    if holds_a_run(folder):
        return "it is the folder of a single run"
    if (folder / CHARTS).is_file():
        return f"its {CHARTS} is a file, where the reports need a folder"
    paths = (path for name in (TREND_CSV, TREND_REPORT, TREND_CHARTS) for path in folder.glob(name))
    found = [path.relative_to(folder).as_posix() for path in paths]
    if not found or is_series(folder) or _is_a_trend(folder / TREND_CSV):
        return ""
    return f"it holds the reports of something else, or files of yours ({', '.join(found)})"


def _is_a_trend(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(",".join(FIRST_COLUMNS).encode())


@contextmanager
def claimed(series: Path) -> Iterator[None]:
    """Makes the folder a series, and locks other jobs out of it until the block or process ends."""
    lock = FileLock(series / _LOCK)
    with disk_errors(series):
        series.mkdir(parents=True, exist_ok=True)
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            raise BadInput(f"another job is at work on the series {series}: wait for it") from None
        (series / MARKER).touch()
    with held:
        yield


def contents(series: Path) -> tuple[list[Path], list[Path]]:
    """Returns the folders of a series' runs, and then all else that is not the series' own."""
    with disk_errors(series):
        entries = sorted(path for path in series.iterdir() if not path.name.startswith("."))
    runs = [path for path in entries if _is_a_run(path)]
    own = {*runs, *(series / name for name in TREND_FILES)}
    return runs, [path for path in entries if path not in own]


def _is_a_run(path: Path) -> bool:
    try:
        return holds_a_census(path) or (path.is_dir() and bool(_DATED.fullmatch(path.name)))
    except OSError:  # such as lost+found, which only root may enter
        return False


def notes_on_what_is_left_out(errors: Mapping[str, str], foreign: Sequence[Path] = ()) -> list[str]:
    """Names the runs that cannot be read, and the files and folders that are no runs."""
    notes = [f"The run {name} is left out: {error}." for name, error in errors.items()]
    if foreign:
        names = ", ".join(path.name for path in foreign[:_MAX_FOREIGN_NAMED])
        more = " and more" if len(foreign) > _MAX_FOREIGN_NAMED else ""
        notes.append(f"These are no runs of a census, and are left alone: {names}{more}.")
    return notes


def newest_run(series: Path) -> Path | None:
    runs, _ = contents(series) if series.exists() else ([], [])
    return max(runs, key=lambda run: (_start_of(run), run.name), default=None)


def unfinished_run(series: Path) -> Path | None:
    """Returns the newest run, unless it has come to its very end.

    Raises `BadInput` if a process is at work on that run, as one that was given it as `out=`.
    """
    newest = newest_run(series)
    if newest is None:
        return None
    if is_running(newest):
        raise BadInput(f"another job is at work on {newest}: wait for it")
    is_complete = summary_in(newest).get("status") == "complete"
    return None if is_complete and not (newest / NOTE).exists() else newest


@contextmanager
def open_to_resume(run: Path) -> Iterator[CensusStore]:
    """Opens a run's store for writing. Raises `BadInput` if it is damaged, however deep inside."""
    if CENSUS_FILES.conflict_reason(run):
        raise BadInput(f"it has reports, but no {CENSUS_FORMAT.file_name}")
    with CensusStore.open(run, write=True) as store:
        with disk_errors(run):
            (verdict,) = store.db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise BadInput(f"its {CENSUS_FORMAT.file_name} is damaged")
        yield store


def _start_of(run: Path) -> str:
    """Returns a run's start in the form of a folder's name, which serves if its store cannot."""
    try:
        with CensusStore.open(run, write=False) as store, store.transaction():
            starts = store.fact("runs")
    except (BadInput, CannotContinue):
        starts = None
    if starts:
        return datetime.fromisoformat(starts[0]["started"]).astimezone(UTC).strftime(FOLDER_TIME)
    dated = _DATED.fullmatch(run.name)
    return dated[1] if dated else ""

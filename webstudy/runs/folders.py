"""A run's folder: choosing one that holds nothing of anyone else's, and marking it as unfinished.

A note lies in the folder until the report is written. It lets `scrapy serve` list a run that is
still going, was killed, or could not write its report.
"""

import itertools
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from webstudy.runs.errors import BadInput
from webstudy.runs.secrets import without_secrets
from webstudy.runs.store import disk_errors

CENSUS_STORE = "census.sqlite"
STORES = (CENSUS_STORE, "links.sqlite")
SUMMARY = "summary.json"
CHARTS = "charts"
"""The subfolder of the charts beyond the main few."""
_COMMON_REPORTS = ("report.html", SUMMARY)

FOLDER_TIME = "%Y-%m-%dT%H%M%SZ"
NOTE = ".unfinished.json"
_LOCK = ".unfinished.lock"
_SECONDS_FOR_THE_LOCK = 1  # `is_running` holds it for a moment
# These say what a run is of. Others, such as cookie=, may be secret.
_INPUTS = (
    *("url", "root", "q", "queries", "engines", "opensearch", "config", "feeds"),
    *("source", "domains", "range", "tld", "crawl", "shard", "old", "new"),
)
_URI = re.compile(r"[a-z][a-z0-9+.-]+:/", re.IGNORECASE)  # one letter would be a drive


@dataclass(frozen=True)
class RunFiles:
    """The files that one kind of run writes, and how a folder of that kind is recognised."""

    names: tuple[str, ...]
    """In a name, `*` stands for any text, and `/` follows a subfolder."""
    store: str = ""
    """The name of its store, if it has one."""
    summary_keys: tuple[str, ...] = ()
    """The keys in `summary.json` by which a kind of run that has no store is recognised."""

    def conflict_reason(self, folder: Path) -> str:
        """Says why this kind of run must not write to the folder, or gives "" if it may."""
        if folder.is_file():
            return "it is a file, not a folder"
        for name in self.names:
            subfolder = (folder / name).parent
            if subfolder.is_file():
                return f"its {subfolder.name} is a file, where the reports need a folder"
        if self._is_ours(folder):
            return ""
        found = [*self.reports_in(folder), *(path.name for path in stores_in(folder))]
        if not found:
            return ""
        return f"it holds the reports of something else, or files of yours ({', '.join(found)})"

    def reports_in(self, folder: Path) -> dict[str, Path]:
        """Gives the files there that have the name of one of its reports, by that name."""
        paths = (path for name in (*_COMMON_REPORTS, *self.names) for path in folder.glob(name))
        return {path.relative_to(folder).as_posix(): path for path in paths}

    def _is_ours(self, folder: Path) -> bool:
        if self.store:
            return (folder / self.store).exists()
        summary = summary_in(folder)
        return bool(summary) and all(key in summary for key in self.summary_keys)


def local_path(text: str, given_as: str = "") -> Path:
    """Reads a path that the user gave. Raises `BadInput` for a URI, which `Path` would accept."""
    if _URI.match(text):
        raise BadInput(
            f"{given_as}{without_secrets(text)} is a URI: give a path on this machine. "
            "To copy a run's reports elsewhere, add -a publish=URI to its crawl"
        )
    return Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib raises for ~nobody)


def stores_in(folder: Path) -> list[Path]:
    """Lists the stores there. One marks the folder of a run, even of one that was killed."""
    return [folder / name for name in STORES if os.path.exists(folder / name)]  # noqa: PTH110


def holds_a_run(folder: Path) -> bool:
    """Says whether a folder is that of a run of any kind."""
    if stores_in(folder):
        return True
    has_a_status = summary_in(folder).get("status") in ("complete", "incomplete")
    return has_a_status and (folder / "report.html").exists()


def summary_in(folder: Path) -> dict[str, Any]:
    """Reads a folder's summary.json. One that is missing or damaged gives nothing."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) else {}


def new_folder(parent: Path) -> Path:
    """Creates a folder named after the time. Runs that start together each get their own."""
    now = datetime.now(UTC).strftime(FOLDER_TIME)
    with disk_errors(parent):
        parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            folder = parent / (now if number == 1 else f"{now}-{number}")
            try:
                folder.mkdir()
            except FileExistsError:
                continue
            break
    return folder


def input_among(arguments: Mapping[str, object]) -> dict[str, str]:
    """Picks the arguments that say what a run is of, and takes any login out of their URLs."""
    return {key: without_secrets(str(arguments[key])) for key in _INPUTS if key in arguments}


def leave_note(folder: Path, arguments: Mapping[str, object], faults: Sequence[str]) -> None:
    """Writes the note, if the disk allows. The run does not depend on it."""
    note = {"arguments": input_among(arguments), "faults": list(faults)}
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / NOTE).write_text(json.dumps(note), encoding="utf-8")


def remove_note(folder: Path) -> None:
    with suppress(OSError):
        (folder / NOTE).unlink()


@contextmanager
def running_in(folder: Path) -> Iterator[None]:
    """Holds a lock that the system releases however the process ends."""
    from filelock import FileLock  # it is slow to import, and the linter holds no lock

    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(FileLock(folder / _LOCK, timeout=_SECONDS_FOR_THE_LOCK))
        yield
    with suppress(OSError):
        (folder / _LOCK).unlink()


def is_running(folder: Path) -> bool:
    """Says whether some process is inside `running_in` for this folder."""
    from filelock import FileLock, Timeout

    if not (folder / _LOCK).exists():
        return False
    try:
        with FileLock(folder / _LOCK, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)

"""The note that lies in a run's folder until its report is written.

It lets `scrapy serve` list a run that is still going, was killed, or could not write its report.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

NOTE = ".unfinished.json"
_LOCK = ".unfinished.lock"
_SECONDS_FOR_THE_LOCK = 1  # `is_running` holds it for a moment
# These say what a run is of. Others, such as cookie=, may be secret.
_INPUTS = (
    *("url", "root", "q", "queries", "engines", "opensearch", "config", "feeds"),
    *("source", "domains", "range", "tld", "crawl", "shard", "old", "new"),
)
_LOGIN = re.compile(r"(?<=://)[^/?#]*@")


def input_among(arguments: Mapping[str, object]) -> dict[str, str]:
    """Picks the arguments that say what a run is of, and takes any login out of their URLs."""
    return {key: _LOGIN.sub("", str(arguments[key])) for key in _INPUTS if key in arguments}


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
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(FileLock(folder / _LOCK, timeout=_SECONDS_FOR_THE_LOCK))
        yield
    with suppress(OSError):
        (folder / _LOCK).unlink()


def is_running(folder: Path) -> bool:
    """Says whether some process is inside `running_in` for this folder."""
    if not (folder / _LOCK).exists():
        return False
    try:
        with FileLock(folder / _LOCK, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)

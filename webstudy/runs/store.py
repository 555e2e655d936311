"""Opens the SQLite file of a run: versioned, and written by one process at a time."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Self

from filelock import FileLock, Timeout

from webstudy.runs.errors import BadInput, CannotContinue


@dataclass(frozen=True)
class StoreFormat:
    file_name: str
    application_id: int
    version: int
    schema: str


@contextmanager
def disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CannotContinue(f"cannot write to {folder}: {cause}") from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:
            raise
        raise BadInput(f"the store in {folder} cannot be read: {error}") from error


@contextmanager
def open_store(
    folder: Path, kind: StoreFormat, *, write: bool, wait: float = 0
) -> Iterator[sqlite3.Connection]:
    """A writer creates the store and locks the folder. Readers may look on meanwhile."""
    path = folder / kind.file_name
    with ExitStack() as stack:
        with disk_errors(folder):
            if write:
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(_lock(path, wait))
            elif not path.is_file():
                raise BadInput(f"{folder} holds no {kind.file_name}: name the folder of a run")
            connection = sqlite3.connect(path)
            stack.callback(connection.close)
            _prepare(connection, path, kind, write)
        yield connection


@contextmanager
def _lock(path: Path, wait: float) -> Iterator[None]:
    try:
        held = FileLock(path.with_name(f".{path.stem}.lock")).acquire(timeout=wait)
    except Timeout:
        raise BadInput(
            f"{path.parent} is in use by another process: wait for it, or choose another out="
        ) from None
    with held:
        yield


def _prepare(connection: sqlite3.Connection, path: Path, kind: StoreFormat, write: bool) -> None:
    (application_id,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    is_empty = connection.execute("SELECT 1 FROM sqlite_schema").fetchone() is None
    if is_empty and write:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.executescript(
            f"BEGIN; {kind.schema}; PRAGMA application_id = {kind.application_id};"
            f"PRAGMA user_version = {kind.version}; COMMIT"
        )
    elif application_id != kind.application_id:
        raise BadInput(f"{path} is not a store of webstudy's")
    elif version != kind.version:
        raise BadInput(
            f"{path} has format version {version}, and this webstudy reads "
            f"version {kind.version}: upgrade webstudy"
        )
    # A power cut may cost the last transactions, which a resume repeats, but never the file.
    connection.execute("PRAGMA synchronous = NORMAL")


class RunStore:
    """The store of a run. Its format has a table `facts (key, json)`."""

    format: ClassVar[StoreFormat]

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder, self.db = folder, connection

    @classmethod
    @contextmanager
    def open(cls, folder: Path, *, write: bool) -> Iterator[Self]:
        with open_store(folder, cls.format, write=write) as connection:
            yield cls(folder, connection)

    def fact(self, key: str) -> Any:
        row = self.db.execute("SELECT json FROM facts WHERE key = ?", [key]).fetchone()
        return row and json.loads(row[0])

    def note(self, **facts: object) -> None:
        rows = [(key, json.dumps(value)) for key, value in facts.items()]
        self.db.executemany("REPLACE INTO facts VALUES (?, ?)", rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """For a reader, one view of the store, even while a crawl writes to it."""
        with disk_errors(self.folder), self.db:
            self.db.execute("BEGIN")
            yield


def holds_other_reports(folder: Path, own_file: str) -> bool:
    """`own_file` is one that only this kind of run writes."""
    return (folder / "summary.json").exists() and not (folder / own_file).exists()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")

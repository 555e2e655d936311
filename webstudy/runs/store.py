"""Opens the SQLite file of a run, which has a format version and one writer at a time."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Self

from webstudy.runs.errors import BadInput, CannotContinue


@dataclass(frozen=True)
class StoreFormat:
    """One kind of store. A new store is made as version 1 and then migrated, like an old one."""

    file_name: str
    application_id: int
    schema: str
    """The SQL that creates version 1. It is released, so it never changes."""
    migrations: tuple[str, ...] = ()
    """The SQL that leads to version 2, then that to version 3, and so on."""

    @property
    def version(self) -> int:
        return 1 + len(self.migrations)


@contextmanager
def disk_errors(folder: Path) -> Iterator[None]:
    """Turns the errors of a full disk or a damaged store into messages of one line."""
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
    """Opens a store in the current format.

    A writer creates or migrates the file, and locks out other writers. It waits up to `wait`
    seconds for that lock. A reader needs none, and migrates a temporary copy: an earlier release
    may still be writing to the file, or the user may want to go back to that release.
    """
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
            version = _version(connection, path, kind, write)
            if version < kind.version and not write:
                original = connection
                connection = sqlite3.connect("")
                stack.callback(connection.close)
                original.backup(connection)
            _migrate(connection, kind, version)
            # A power cut may cost the last transactions, which a resume repeats, but not the file.
            connection.execute("PRAGMA synchronous = NORMAL")
        yield connection


def temporary_store(kind: StoreFormat) -> sqlite3.Connection:
    """Makes a store that SQLite keeps in memory while it is small, and deletes when it closes."""
    connection = sqlite3.connect("")
    _migrate(connection, kind, 0)
    return connection


@contextmanager
def _lock(path: Path, wait: float) -> Iterator[None]:
    from filelock import FileLock, Timeout  # workers open no store, and start sooner without it

    try:
        held = FileLock(path.with_name(f".{path.stem}.lock")).acquire(timeout=wait)
    except Timeout:
        raise BadInput(
            f"{path.parent} is in use by another process: wait for it, or choose another out="
        ) from None
    with held:
        yield


def _version(connection: sqlite3.Connection, path: Path, kind: StoreFormat, write: bool) -> int:
    """Gives the file's format version, or 0 for a file that is yet to be filled."""
    (application_id,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    is_empty = connection.execute("SELECT 1 FROM sqlite_schema").fetchone() is None
    if is_empty and write:
        connection.execute("PRAGMA journal_mode = WAL")
        return 0
    if application_id != kind.application_id or version < 1:
        raise BadInput(f"{path} is not a store of webstudy's")
    if version > kind.version:
        raise BadInput(
            f"{path} has format version {version}, and this webstudy reads "
            f"up to version {kind.version}: upgrade webstudy"
        )
    return int(version)


def _migrate(connection: sqlite3.Connection, kind: StoreFormat, version: int) -> None:
    """Migrates in one transaction, so that a kill or a full disk leaves the store as it was."""
    steps = (kind.schema, *kind.migrations)[version:]
    if steps:
        connection.executescript(
            f"BEGIN; {';'.join(steps)}; PRAGMA application_id = {kind.application_id};"
            f"PRAGMA user_version = {kind.version}; COMMIT"
        )


class RunStore:
    """The base of each study's store. Its format must have a table `facts (key, json)`."""

    format: ClassVar[StoreFormat]

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self.db = connection

    @classmethod
    @contextmanager
    def open(cls, folder: Path, *, write: bool) -> Iterator[Self]:
        """Opens the store in a run's folder, as `open_store` describes."""
        with open_store(folder, cls.format, write=write) as connection:
            yield cls(folder, connection)

    def fact(self, key: str) -> Any:
        """Gives the value that `note` has stored under the key, or None if there is none."""
        row = self.db.execute("SELECT json FROM facts WHERE key = ?", [key]).fetchone()
        return json.loads(row[0]) if row else None

    def note(self, **facts: object) -> None:
        """Stores facts about the run as JSON, replacing any earlier values of the same keys."""
        rows = [(key, json.dumps(value)) for key, value in facts.items()]
        self.db.executemany("REPLACE INTO facts VALUES (?, ?)", rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Stores all or nothing. A reader sees one state of the store, even during a crawl."""
        with disk_errors(self.folder), self.db:
            self.db.execute("BEGIN")
            yield


def now() -> str:
    """Gives the time in UTC as the stores record it: ISO 8601, to the second."""
    return datetime.now(UTC).isoformat(timespec="seconds")

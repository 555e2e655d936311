"""Opens the SQLite file of a run: versioned, and written by one process at a time."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from webstudy.errors import BadInput, CannotContinue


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
def open_store(folder: Path, kind: StoreFormat, *, write: bool) -> Iterator[sqlite3.Connection]:
    """A writer creates the store and locks the folder. Readers may look on meanwhile."""
    path = folder / kind.file_name
    with ExitStack() as stack:
        with disk_errors(folder):
            if write:
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(_lock(folder))
            elif not path.is_file():
                raise BadInput(f"{folder} holds no {kind.file_name}: name the folder of a run")
            connection = sqlite3.connect(path)
            stack.callback(connection.close)
            _prepare(connection, path, kind, write)
        yield connection


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise BadInput(
            f"{folder} is in use by another process: wait for it, or choose another out="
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

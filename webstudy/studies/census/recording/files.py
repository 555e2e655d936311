"""Keeps the WARC files of a recording in step with the store, whenever the run is stopped.

A name's records are written first. Then the store takes the name, and with it the new size of the
file. What lies beyond that size belongs to a name that is still pending.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from webstudy import __version__
from webstudy.runs.errors import CannotContinue
from webstudy.runs.formatting import counted
from webstudy.runs.store import RunStore, disk_errors
from webstudy.studies.census.schema import CENSUS_FORMAT

FOLDER = "archive"
MAX_FILE_BYTES = 1_000_000_000

_SIZES = "archive"


class Archive:
    """Appends to the files in the run's folder `archive`. A resumed run begins a new file."""

    def __init__(self, store: RunStore, user_agent: str) -> None:
        self._store = store
        self._user_agent = user_agent
        self._folder = store.folder / FOLDER
        self._sizes: dict[str, int] = store.fact(_SIZES) or {}
        self._path: Path | None = None
        with disk_errors(self._folder):
            for name, size in self._sizes.items():
                self._cut_back(self._folder / name, size)

    @contextmanager
    def adding(self, records: Sequence[bytes]) -> Iterator[dict[str, object]]:
        """Writes a name's records, and gives the facts to store with it. A failure undoes that."""
        with disk_errors(self._folder):
            if self._path is None or self._sizes[self._path.name] > MAX_FILE_BYTES:
                self._path = self._new_file()
            path = self._path
            size = self._sizes[self._path.name]
            data = b"".join(records if size else (self._description(path.name), *records))
            try:
                with path.open("ab") as file:
                    file.write(data)
                yield {_SIZES: self._sizes | {path.name: size + len(data)}}
            except BaseException:
                self._cut_back(path, size)
                raise
        self._sizes[path.name] = size + len(data)

    def _new_file(self) -> Path:
        self._folder.mkdir(exist_ok=True)
        number = len(self._sizes) + 1
        while (self._folder / _name_of(number)).exists() or _name_of(number) in self._sizes:
            number += 1
        self._sizes[_name_of(number)] = 0
        with self._store.transaction():  # so that a resume knows the file as ours
            self._store.note(**{_SIZES: self._sizes})
        return self._folder / _name_of(number)

    def _description(self, file_name: str) -> bytes:
        from webstudy.studies.census.recording.writing import compressed, writer_to

        facts = {"software": f"webstudy/{__version__}", "format": "WARC File Format 1.1"}
        facts["http-header-user-agent"] = self._user_agent
        return compressed(writer_to(None).create_warcinfo_record(file_name, facts))

    def _cut_back(self, path: Path, size: int) -> None:
        if not size:
            path.unlink(missing_ok=True)
        elif not path.exists() or path.stat().st_size < size:
            raise CannotContinue(
                f"{path} is missing or cut short, so the recording would lack sites that are "
                "counted: put the file back, or use another out="
            )
        elif path.stat().st_size > size:
            os.truncate(path, size)


def stored_size(path: Path) -> int | None:
    """Gives the size up to which a file holds stored names, if it lies in the folder of its run."""
    sizes = _from_the_store(path, f"SELECT json FROM facts WHERE key = '{_SIZES}'")
    return json.loads(sizes).get(path.name) if sizes else None


def notes_on_recordings(paths: Iterable[Path]) -> list[str]:
    """Says of each recording among the files whose census is unfinished that it is so."""
    notes = []
    for path in {path.parent: path for path in paths if path.name.startswith("census-")}.values():
        pending = _from_the_store(path, "SELECT count() FROM names WHERE outcome = 'pending'")
        if pending and stored_size(path) is not None:
            names = counted(pending, "name")
            notes.append(f"The census that was recorded is unfinished, and lacks {names}.")
    return notes


def _from_the_store(path: Path, query: str) -> Any:
    store = path.parent.parent / CENSUS_FORMAT.file_name
    if path.parent.name != FOLDER or not store.is_file():
        return None
    uri = f"{store.as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        row = connection.execute(query).fetchone()
        return row and row[0]
    return None


def _name_of(number: int) -> str:
    return f"census-{number:05}.warc.gz"

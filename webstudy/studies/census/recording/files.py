"""Keeps the WARC files of a recording in step with the store, whenever the run is stopped.

A name's records are written first. Then its result is committed to the store, together with the new
size of the file. Whatever lies beyond that size belongs to a name that is still pending.
"""

import json
import os
import sqlite3
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from webstudy.items import RecordingPart
from webstudy.runs.errors import CannotContinue
from webstudy.runs.store import RunStore, disk_errors
from webstudy.studies.census.schema import CENSUS_FORMAT
from webstudy.studies.census.shards import Shard

FOLDER = "archive"
MAX_FILE_BYTES = 1_000_000_000

_SIZES_FACT = "archive"
_LABEL_FACT = "recording"


class AppendedRecords(NamedTuple):
    """Where a name's records begin, and the facts that must be stored with its result."""

    file: str
    offset: int
    facts: dict[str, object]


class RecordingFiles:
    """Appends to the files in the run's folder `archive`. A resumed run begins a new file."""

    def __init__(self, store: RunStore, user_agent: str) -> None:
        self._store = store
        self._user_agent = user_agent
        self._folder = store.folder / FOLDER
        self._sizes: dict[str, int] = store.fact(_SIZES_FACT) or {}
        self._path: Path | None = None
        with disk_errors(self._folder):
            for name, size in self._sizes.items():
                self._truncate(self._folder / name, size)
        self._label = store.fact(_LABEL_FACT) or self._new_label()
        if not self._label["names"] and not any(self._sizes.values()):
            # A shard with no names leaves a file too, or a replay would miss it.
            with self.adding(()) as appended, store.transaction():
                store.note(**appended.facts)

    @contextmanager
    def adding(self, records: Sequence[bytes]) -> Iterator[AppendedRecords]:
        """Appends a name's records, for the block to store its result.

        If the block raises an error, the records are removed again.
        """
        with disk_errors(self._folder):
            if self._path is None or self._sizes[self._path.name] > MAX_FILE_BYTES:
                self._path = self._new_file()
            path = self._path
            size = self._sizes[path.name]
            data = b"".join(records)
            if size == 0:
                data = self._warcinfo(path.name) + data
            try:
                with path.open("ab") as file:
                    file.write(data)
                sizes = self._sizes | {path.name: size + len(data)}
                yield AppendedRecords(path.name, size, {_SIZES_FACT: sizes})
            except BaseException:
                self._truncate(path, size)
                raise
        self._sizes[path.name] = size + len(data)

    def _new_label(self) -> dict[str, Any]:
        """Stores what each file says of the recording. Names of version 1 are not among its own."""
        store = self._store
        (names,) = store.db.execute(
            "SELECT count() FROM names WHERE outcome = 'pending'"
        ).fetchone()
        label = {
            "recording": str(uuid.uuid4()),
            "census": store.fact("identity")["the names"],
            "shard": str(Shard(*store.fact("shard"))),
            "names": names,
        }
        with store.transaction():
            store.note(**{_LABEL_FACT: label})
        return label

    def _new_file(self) -> Path:
        self._folder.mkdir(exist_ok=True)
        number = len(self._sizes) + 1
        while (self._folder / _file_name(number)).exists() or _file_name(number) in self._sizes:
            number += 1
        self._sizes[_file_name(number)] = 0
        with self._store.transaction():  # so that a resume knows the file as ours
            self._store.note(**{_SIZES_FACT: self._sizes})
        return self._folder / _file_name(number)

    def _warcinfo(self, file_name: str) -> bytes:
        # `writing` imports Scrapy, which the workers that read a recording start sooner without.
        from webstudy.studies.census.recording.writing import warcinfo_record

        return warcinfo_record(file_name, self._user_agent, self._label)

    def _truncate(self, path: Path, size: int) -> None:
        """Cuts a file to its committed size, or raises `CannotContinue` if it is shorter."""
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
    """Returns a recording file's committed size, or None if it is not in its run's folder."""
    size: int | None = (_fact_of_its_store(path, _SIZES_FACT) or {}).get(path.name)
    return size


def labelled_by_its_store(part: RecordingPart, path: Path) -> RecordingPart | None:
    """Says of a file of version 1 what a later one says of itself, if it lies beside its store."""
    if stored_size(path) is None:
        return None
    shard = str(Shard(*_fact_of_its_store(path, "shard")))
    census = _fact_of_its_store(path, "identity")["the names"]
    started = _fact_of_its_store(path, "runs")[0]["started"]
    # A later release may have resumed the census, and then its files account for the rest.
    rest = (_fact_of_its_store(path, _LABEL_FACT) or {"names": 0})["names"]
    names = _query_its_store(path, "SELECT count() FROM names") - rest
    return RecordingPart(f"{started} {census} {shard}", census, shard, names, path.name, part.found)


def _fact_of_its_store(path: Path, key: str) -> Any:
    return json.loads(
        _query_its_store(path, f"SELECT json FROM facts WHERE key = '{key}'") or "null"
    )


def _query_its_store(path: Path, query: str) -> Any:
    """Returns one value from the store of the run that recorded a file, or None if it has none."""
    store = path.parent.parent / CENSUS_FORMAT.file_name
    if path.parent.name != FOLDER or not store.is_file():
        return None
    uri = f"{store.as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        row = connection.execute(query).fetchone()
        return row and row[0]
    return None


def _file_name(number: int) -> str:
    return f"census-{number:05}.warc.gz"

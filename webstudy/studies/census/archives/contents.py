"""Opens a source of any kind, and yields the pages in it."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from importlib import resources
from pathlib import Path
from typing import IO, Any

from webstudy.items import RecordingPart
from webstudy.pages.file_types import ZIP_MAGIC
from webstudy.runs.limits import read_limited
from webstudy.studies.census.archives import formats
from webstudy.studies.census.archives.records import Content, Damage, read_archive
from webstudy.studies.census.archives.sources import SAMPLE, ArchiveSource
from webstudy.studies.census.archives.stream import dictionary_frame
from webstudy.studies.census.pages import FetchedPage, Origin
from webstudy.studies.census.recording import UNLABELLED
from webstudy.studies.census.recording.files import labelled_by_its_store, stored_size

OpenUrl = Callable[[str], AbstractContextManager[IO[bytes]]]
"""Opens the body at a URL. It raises FileNotFoundError, or `Unreachable` for other failures."""


def contents_of(source: ArchiveSource, open_url: OpenUrl, max_bytes: int) -> Iterator[Content]:
    """Yields a source's pages, revisits and damage.

    They come in the same order on every call, since a checkpoint is a count of them.
    """
    facts = json.loads(source.facts or "{}")
    if "problem" in facts:
        yield Damage(facts["problem"])
    if facts.get("is_left_out"):
        return
    # A recording is read only as far as its census had stored it when it was killed.
    size = stored_size(source.path) if source.path and not source.site else None
    if size == 0:
        return
    with _open(source, open_url) as file:
        if source.site:
            yield _saved_page(source, facts, read_limited(file, max_bytes), max_bytes)
        else:
            stored = _limited(file, size) if size else file
            for content in _read_warc_or_wacz(stored, max_bytes, source.is_remote):
                yield _labelled(content, source) if isinstance(content, RecordingPart) else content


def contents_from(path: Path, member: str | None, offset: int, max_bytes: int) -> Iterator[Content]:
    """Yields the contents from the record at `offset`, in an archive or in its WACZ `member`."""
    with path.open("rb") as file:
        start: int | None = 0
        if member:
            from webstudy.studies.census.archives.zip_members import offset_of_stored

            start = offset_of_stored(file, member)
        if start is not None:
            file.seek(start)
            dictionary = dictionary_frame(file)
            file.seek(start + offset)
            yield from read_archive(file, max_bytes, dictionary)


def _labelled(part: RecordingPart, source: ArchiveSource) -> RecordingPart:
    """Gives an id to a recording of version 1: that of its store, or else one by its counts."""
    if part.recording != UNLABELLED:
        return part
    known = source.path and labelled_by_its_store(part, source.path)
    return known or part._replace(recording=f"{UNLABELLED} {part.names} {part.found}")


def _read_warc_or_wacz(file: IO[bytes], max_bytes: int, is_remote: bool) -> Iterator[Content]:
    start = file.read(4)
    if start not in ZIP_MAGIC:
        return read_archive(file, max_bytes, start, is_remote=is_remote)
    from webstudy.studies.census.archives.wacz import read_wacz  # most workers never need zipfile

    return read_wacz(file, max_bytes, start, is_remote)


def _saved_page(
    source: ArchiveSource, facts: dict[str, Any], body: bytes, max_bytes: int
) -> FetchedPage | Damage:
    if len(body) > max_bytes:
        return Damage("not counted: it is larger than DOWNLOAD_MAXSIZE")
    start = body[: formats.START_BYTES]
    if formats.is_an_archive(start):
        return Damage("not counted: it is an archive in the place of a page")
    unsupported = formats.unsupported_by_content(start)
    if unsupported:
        return Damage(unsupported)
    origin = Origin(facts.get("captured_at", ""))
    return FetchedPage(facts.get("url", source.location), source.media_type, body, origin=origin)


def _open(source: ArchiveSource, open_url: OpenUrl) -> AbstractContextManager[IO[bytes]]:
    if source.location == SAMPLE:
        return (resources.files("webstudy.studies.census") / "sample.warc.gz").open("rb")
    return source.path.open("rb") if source.path else open_url(source.location)


def _limited(file: IO[bytes], size: int) -> IO[bytes]:
    from warcio.limitreader import LimitReader

    limited: IO[bytes] = LimitReader(file, size)
    return limited

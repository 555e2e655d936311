"""Opens a source of any kind, and gives what it holds."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from importlib import resources
from typing import IO, Any

from webstudy.pages.file_types import ZIP_MAGIC
from webstudy.runs.limits import read_past
from webstudy.studies.census.archives import forms
from webstudy.studies.census.archives.records import Content, Damage, read_archive
from webstudy.studies.census.archives.sources import SAMPLE, Source
from webstudy.studies.census.pages import FetchedPage, Origin
from webstudy.studies.census.recording.files import stored_size

OpenUrl = Callable[[str], AbstractContextManager[IO[bytes]]]
"""Opens the body at a URL. It raises FileNotFoundError, or `Unreachable` if it may yet work."""


def contents_of(source: Source, open_url: OpenUrl, max_bytes: int) -> Iterator[Content]:
    """Yields the same contents in the same order on every call, as checkpoints count them."""
    facts = json.loads(source.facts or "{}")
    if "problem" in facts:
        yield Damage(facts["problem"])
    if facts.get("is_left_out"):
        return
    # A killed run may have recorded a name that it had not stored yet.
    size = stored_size(source.path) if source.path and not source.site else None
    if size == 0:
        return
    with _open(source, open_url) as file:
        if source.site:
            yield _saved_page(source, facts, read_past(file, max_bytes), max_bytes)
        else:
            yield from _archive(_up_to(size, file) if size else file, max_bytes, source.is_remote)


def _archive(file: IO[bytes], max_bytes: int, is_remote: bool) -> Iterator[Content]:
    start = file.read(4)
    if start not in ZIP_MAGIC:
        return read_archive(file, max_bytes, start, is_remote=is_remote)
    from webstudy.studies.census.archives.wacz import read_wacz  # most workers never need zipfile

    return read_wacz(file, max_bytes, start, is_remote)


def _saved_page(
    source: Source, facts: dict[str, Any], body: bytes, max_bytes: int
) -> FetchedPage | Damage:
    if len(body) > max_bytes:
        return Damage("not counted: it is larger than DOWNLOAD_MAXSIZE")
    start = body[: forms.START_BYTES]
    if forms.is_an_archive(start):
        return Damage("not counted: it is an archive in the place of a page")
    other_form = forms.other_form(start)
    if other_form:
        return Damage(other_form)
    origin = Origin(facts.get("captured_at", ""))
    return FetchedPage(facts.get("url", source.location), source.media_type, body, origin=origin)


def _open(source: Source, open_url: OpenUrl) -> AbstractContextManager[IO[bytes]]:
    if source.location == SAMPLE:
        return (resources.files("webstudy.studies.census") / "sample.warc.gz").open("rb")
    return source.path.open("rb") if source.path else open_url(source.location)


def _up_to(size: int, file: IO[bytes]) -> IO[bytes]:
    from warcio.limitreader import LimitReader

    limited: IO[bytes] = LimitReader(file, size)
    return limited

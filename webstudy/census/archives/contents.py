"""Opens a source of any kind, and gives what it holds."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from importlib import resources
from typing import IO

from webstudy.census.archives.records import Content, Damage, read_archive
from webstudy.census.archives.sources import SAMPLE, Source
from webstudy.census.pages import FetchedPage
from webstudy.census.recording.files import stored_size
from webstudy.runs.limits import read_past

OpenUrl = Callable[[str], AbstractContextManager[IO[bytes]]]
"""Opens the body at a URL. It raises FileNotFoundError, or `Unreachable` if it may yet work."""


def contents_of(source: Source, open_url: OpenUrl, max_bytes: int) -> Iterator[Content]:
    """Yields the same contents in the same order on every call, as checkpoints count them."""
    # A killed run may have recorded a name that it had not stored yet.
    size = stored_size(source.path) if source.path and not source.site else None
    if size == 0:
        return
    with _open(source, open_url) as file:
        if not source.site:
            yield from read_archive(_up_to(size, file) if size else file, max_bytes)
            return
        body = read_past(file, max_bytes)
        if len(body) > max_bytes:
            yield Damage("not counted: it is larger than DOWNLOAD_MAXSIZE")
        else:
            yield FetchedPage(source.location, source.media_type, body)


def _open(source: Source, open_url: OpenUrl) -> AbstractContextManager[IO[bytes]]:
    if source.location == SAMPLE:
        return (resources.files("webstudy.census") / "sample.warc.gz").open("rb")
    return source.path.open("rb") if source.path else open_url(source.location)


def _up_to(size: int, file: IO[bytes]) -> IO[bytes]:
    from warcio.limitreader import LimitReader

    limited: IO[bytes] = LimitReader(file, size)
    return limited

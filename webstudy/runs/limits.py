"""Applies `DOWNLOAD_MAXSIZE` to what is not downloaded by Scrapy: files, records and renderings."""

import sys
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings

_CHUNK = 4 * 1024 * 1024


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def max_bytes(settings: "BaseSettings") -> int:
    """Gives the largest size of a page. For Scrapy, a setting of 0 means that there is no limit."""
    return settings.getint("DOWNLOAD_MAXSIZE") or sys.maxsize


def read_limited(stream: Readable, limit: int) -> bytes:
    """Reads at most `limit` + 1 bytes, so that the caller can tell if the limit was exceeded."""
    # One large read would reserve memory for all of `limit`, however short the stream is.
    chunks = []
    wanted = limit + 1
    while wanted and (chunk := stream.read(min(wanted, _CHUNK))):
        chunks.append(chunk)
        wanted -= len(chunk)
    return b"".join(chunks)

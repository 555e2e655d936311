"""Undoes the chunking and the compression of an archived response, if they are still there."""

import io
import re
from typing import NamedTuple

from webstudy.pages.compression import StreamEnd, decompress, is_compressed
from webstudy.pages.file_types import GZIP_MAGIC, ZSTD_MAGIC
from webstudy.studies.census.archives.headers import Fields

_CHUNK_SIZE = re.compile(rb"[ \t]*[0-9a-fA-F]+[ \t]*(?:;[^\r\n]*)?\r\n")
_CONTROL = re.compile(rb"[\x01-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_UTF_16 = (b"\xff\xfe", b"\xfe\xff")
_MAGIC = {"gzip": GZIP_MAGIC[:2], "x-gzip": GZIP_MAGIC[:2], "zstd": ZSTD_MAGIC}
_SAMPLE = 1024


class Payload(NamedTuple):
    """A body as a browser would parse it."""

    body: bytes
    is_partial: bool = False
    """Whether its compressed data ended early."""


def decoded(body: bytes, http: Fields, max_bytes: int) -> Payload | None:
    """Decodes a body as far as one byte past `max_bytes`, or gives None if it cannot."""
    transfer = _codings(http, "transfer-encoding")
    if "chunked" in transfer and _CHUNK_SIZE.match(body):
        from warcio.bufferedreaders import ChunkedDataReader  # it is slow to import

        body = ChunkedDataReader(io.BytesIO(body)).read()
    is_partial = False
    for coding in reversed(_codings(http, "content-encoding") + transfer):
        if len(body) <= max_bytes and is_compressed(coding) and not _is_decoded(body, coding):
            body, end = decompress(body, coding, max_bytes)
            if end is StreamEnd.CORRUPT:
                return None
            is_partial = is_partial or end is StreamEnd.TRUNCATED
    return Payload(body, is_partial)


def _codings(http: Fields, name: str) -> list[str]:
    return [coding.strip() for line in http.all(name) for coding in line.lower().split(",")]


def _is_decoded(body: bytes, coding: str) -> bool:
    """Says whether the archiver has undone a compression, and only kept the header."""
    start = body[:_SAMPLE]
    if start.startswith(_UTF_16) or start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return True
    controls = len(_CONTROL.findall(start))
    if coding not in _MAGIC:
        return not controls
    # One in ten bytes of compressed data is a control character, whatever compressed it.
    return not start.startswith(_MAGIC[coding]) and controls <= 4 + len(start) // 25

"""Undoes the chunking and the compression of an archived response, if they are still there."""

import io
import re
from typing import Any, NamedTuple

from zlib_ng import zlib_ng

from webstudy.pages.bodies import decompressed, is_a_finished_stream, is_compressed
from webstudy.studies.census.archives.headers import Fields
from webstudy.studies.census.archives.members import GZIP_MAGIC, ZSTD_MAGIC, zstd_module

_CHUNK_SIZE = re.compile(rb"[ \t]*[0-9a-fA-F]+[ \t]*(?:;[^\r\n]*)?\r\n")
_CONTROL = re.compile(rb"[\x01-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_UTF_16 = (b"\xff\xfe", b"\xfe\xff")
_MAGIC = {"gzip": GZIP_MAGIC[:2], "x-gzip": GZIP_MAGIC[:2], "zstd": ZSTD_MAGIC}
_SAMPLE = 1024
_NO_LIMIT = 2**62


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
            undone = _undone(body, coding, min(max_bytes, _NO_LIMIT))
            if undone is None:
                return None
            body = undone.body
            is_partial = is_partial or undone.is_partial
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


def _undone(body: bytes, coding: str, max_bytes: int) -> Payload | None:
    if coding in _MAGIC:
        # Unlike urllib3, this is quick to import and reads a frame that is cut short.
        zstd = zstd_module() if coding == "zstd" else None
        decoder = zstd.ZstdDecompressor() if zstd else zlib_ng.decompressobj(zlib_ng.MAX_WBITS | 32)
        error: Any = zstd.ZstdError if zstd else zlib_ng.error
        try:
            plain = decoder.decompress(body, max_bytes + 1)
        except error:
            return None
        if not decoder.unused_data:
            return Payload(plain, not decoder.eof)
    whole = decompressed(body, coding, max_bytes)
    if whole is None:
        return None
    return Payload(whole, not is_a_finished_stream(body, coding, max_bytes))

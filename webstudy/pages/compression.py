"""Decompresses gzip, deflate, Brotli and Zstandard data, and never past a given size.

A few kilobytes can expand to gigabytes, so every caller names a limit. Damaged data raises
nothing: the result has what could be read and says how it ended, since a page that is cut short
is still worth reading while an index that is cut short is not.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

import deflate
import stringzilla
from zlib_ng import zlib_ng  # it inflates twice as fast as zlib

from webstudy.pages.file_types import GZIP_MAGIC, ZSTD_MAGIC

MAX_CODINGS = 5
"""A body that is compressed more often than this counts as corrupt, as it does for libcurl."""

_CODINGS = ("gzip", "x-gzip", "deflate", "br", "zstd")
_GZIP_ONLY = zlib_ng.MAX_WBITS | 16
_GZIP_OR_ZLIB = zlib_ng.MAX_WBITS | 32
_RAW_DEFLATE = -zlib_ng.MAX_WBITS
_FIRST_FEED = 4096
_MAX_MEMBERS = 100_000  # empty ones take time, and never reach a limit on size
_LARGEST_LIMIT = 2**62  # one more than `sys.maxsize` would overflow in C


class StreamEnd(Enum):
    """How compressed data ended."""

    COMPLETE = "it is complete"
    TRUNCATED = "it is cut short"
    CORRUPT = "it is corrupt"
    TOO_LARGE = "it is too large"


class Decompressed(NamedTuple):
    """What could be read of compressed data. If it is too large, that is the limit and a byte."""

    data: bytes
    end: StreamEnd

    @property
    def is_complete(self) -> bool:
        return self.end is StreamEnd.COMPLETE

    @property
    def is_corrupt(self) -> bool:
        return self.end is StreamEnd.CORRUPT


class Codec(NamedTuple):
    """A format whose files are a series of members, for a reader that streams them."""

    magic: bytes
    """The bytes with which each member begins."""
    decoder: Callable[[], Any]
    """Makes the decompressor for one member."""
    error: Any
    """The exception that the decompressor raises."""


GZIP = Codec(GZIP_MAGIC, partial(zlib_ng.decompressobj, _GZIP_ONLY), zlib_ng.error)


def inflate_member(member: bytes, max_bytes: int) -> bytearray | None:
    """Inflates exactly one sound gzip member, or gives None. It is faster than streaming it."""
    size_field = member[-4:]
    size = int.from_bytes(size_field, "little")
    # libdeflate ignores whatever follows a member, and a member ends with its size.
    if not 0 < size <= max_bytes or stringzilla.find(member, size_field) != len(member) - 4:
        return None
    try:
        data = deflate.gzip_decompress(member, size)
    except deflate.DeflateError:
        return None
    return data if len(data) == size else None


def zstd_module() -> Any:
    """Imports Zstandard, which few runs need."""
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def zstd_codec(dictionary: bytes | None = None) -> Codec:
    """Gives the Zstandard codec, or raises ValueError if the dictionary cannot be used."""
    zstd = zstd_module()
    try:
        loaded = None if dictionary is None else zstd.ZstdDict(dictionary, is_raw=True)
        if loaded is not None:
            zstd.ZstdDecompressor(loaded)
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from None
    return Codec(ZSTD_MAGIC, partial(zstd.ZstdDecompressor, loaded), zstd.ZstdError)


def is_compressed(coding: str) -> bool:
    """True if a Content-Encoding names one compression. Browsers ignore any other word."""
    return coding.strip().lower() in _CODINGS


def decompress(
    data: bytes, coding: str, max_bytes: int, needs_checksum: bool = False
) -> Decompressed:
    """Undoes one compression, named as in Content-Encoding, as far as one byte past `max_bytes`.

    It is as lenient as browsers are: it ignores bytes after the last member and a missing
    checksum, and takes `deflate` with or without its zlib header. An unknown `coding` means none.
    With `needs_checksum`, gzip data that lacks only its checksum counts as truncated.
    """
    wanted = min(max_bytes, _LARGEST_LIMIT) + 1
    coding = coding.strip().lower()
    if coding in ("gzip", "x-gzip"):
        return _inflate(data, _GZIP_OR_ZLIB, wanted, needs_checksum)
    if coding == "deflate":
        wrapped = _inflate(data, _GZIP_OR_ZLIB, wanted)
        has_no_header = wrapped.is_corrupt and not wrapped.data
        return _inflate(data, _RAW_DEFLATE, wanted) if has_no_header else wrapped
    if coding == "zstd":
        return _unzstd(data, wanted)
    if coding == "br":
        return _unbrotli(data, wanted)
    return _result([data], wanted, is_finished=True)


def decode_content(body: bytes, content_encoding: str, max_bytes: int) -> Decompressed:
    """Undoes a Content-Encoding header, which may list several compressions."""
    result = Decompressed(body, StreamEnd.COMPLETE)
    codings = list(filter(is_compressed, content_encoding.split(",")))
    if len(codings) > MAX_CODINGS:
        return Decompressed(b"", StreamEnd.CORRUPT)
    for coding in reversed(codings or ["identity"]):
        inner = decompress(result.data, coding, max_bytes)
        result = Decompressed(inner.data, inner.end if result.is_complete else result.end)
    return result


def gunzip_if_gzipped(data: bytes, max_bytes: int) -> Decompressed:
    """Reads a file that may or may not be gzipped, such as a sitemap or a list of archives."""
    return decompress(data, "gzip" if data.startswith(GZIP_MAGIC) else "identity", max_bytes)


def _result(parts: list[bytes], wanted: int, is_finished: bool) -> Decompressed:
    data = b"".join(parts)
    if len(data) >= wanted:
        return Decompressed(data[:wanted], StreamEnd.TOO_LARGE)
    return Decompressed(data, StreamEnd.COMPLETE if is_finished else StreamEnd.TRUNCATED)


def _inflate(data: bytes, wbits: int, wanted: int, needs_checksum: bool = False) -> Decompressed:
    parts: list[bytes] = []
    room = wanted
    start = 0
    for _ in range(_MAX_MEMBERS):
        decoder = zlib_ng.decompressobj(wbits)
        member = _read_member(decoder, GZIP.error, data, start, room)
        if member.is_corrupt:
            # zlib drops the output of a call that fails, so the good bytes are read again.
            good = data[start : max(start, member.end - len(decoder.unconsumed_tail) - 1)]
            with suppress(GZIP.error):
                parts.append(zlib_ng.decompressobj(wbits).decompress(good, room))
            return Decompressed(b"".join(parts), StreamEnd.CORRUPT)
        parts += member.parts
        room = member.room
        if not room or not decoder.eof:
            may_lack_checksum = wbits != _RAW_DEFLATE and not needs_checksum
            return _result(parts, wanted, may_lack_checksum and _lacks_only_its_checksum(decoder))
        start = member.end - len(decoder.unused_data)
        following = data[start : start + len(GZIP_MAGIC)]
        if not following or not GZIP_MAGIC.startswith(following):
            return _result(parts, wanted, is_finished=True)
    return Decompressed(b"".join(parts), StreamEnd.CORRUPT)


class _Member(NamedTuple):
    """What came of one gzip member or Zstandard frame. The decoder was fed up to `end`."""

    parts: list[bytes]
    room: int
    end: int
    is_corrupt: bool = False


def _read_member(decoder: Any, error: Any, data: bytes, start: int, room: int) -> _Member:
    """Decodes up to `room` bytes of the member that begins at `start`.

    A decoder copies the input that it leaves, so many members would be slow if each got all of it.
    """
    parts: list[bytes] = []
    end = start
    while room and not decoder.eof and end < len(data):
        fed = data[end : end + max(_FIRST_FEED, end - start)]
        end += len(fed)
        try:
            part = decoder.decompress(fed, room)
        except error:
            return _Member(parts, room, end, is_corrupt=True)
        parts += [part] if part else []
        room -= len(part)
    return _Member(parts, room, end)


def _lacks_only_its_checksum(decoder: Any) -> bool:
    """Feeds zeros to a decoder whose input ran out, to see if it takes them for the checksum."""
    try:
        decoder.decompress(bytes(4), 1)
    except GZIP.error as error:
        return "incorrect data check" in str(error) or "incorrect length check" in str(error)
    return bool(decoder.eof)


def _unzstd(data: bytes, wanted: int) -> Decompressed:
    codec = zstd_codec()
    parts: list[bytes] = []
    room = wanted
    start = 0
    for _ in range(_MAX_MEMBERS):
        decoder = codec.decoder()
        member = _read_member(decoder, codec.error, data, start, room)
        parts += member.parts
        if member.is_corrupt:
            return Decompressed(b"".join(parts), StreamEnd.CORRUPT)
        room = member.room
        start = member.end - len(decoder.unused_data)
        if not room or start == len(data):
            return _result(parts, wanted, decoder.eof)
    return Decompressed(b"".join(parts), StreamEnd.CORRUPT)


def _unbrotli(data: bytes, wanted: int) -> Decompressed:
    import brotli

    decoder = brotli.Decompressor()
    parts: list[bytes] = []
    room = wanted
    try:
        # The decoder may hold output back, which a call with no input then gives.
        while room > 0 and (part := decoder.process(data, output_buffer_limit=room)):
            parts.append(part)
            room -= len(part)
            data = b""
            if decoder.is_finished():
                break
    except brotli.error:
        return Decompressed(b"".join(parts), StreamEnd.CORRUPT)
    return _result(parts, wanted, decoder.is_finished())

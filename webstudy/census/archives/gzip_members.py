"""Reads a series of gzip members and, unlike the `gzip` module, goes on past a damaged one."""

import io
from typing import IO, Any

from zlib_ng import zlib_ng as zlib  # it inflates twice as fast

MAGIC = b"\x1f\x8b\x08"

_CHUNK = 64 * 1024
_LOOK_BACK = 1024 * 1024


class DamagedGzip(Exception):
    """Raised once for a damaged member. The next read starts at the member after it."""


class GzipMembers(io.RawIOBase):
    """A stream of the decompressed bytes of a file. A file that is not gzip is read as it is."""

    def __init__(self, source: IO[bytes]) -> None:
        self._source = source
        self._input = source.read(_CHUNK)
        self._is_gzip = self._input.startswith(MAGIC[:2])
        self._member: Any = None
        # Damage may show only after the decoder has run on into the next members.
        self._consumed = bytearray()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._inflate(len(buffer)) if self._is_gzip else self._plain(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _plain(self, size: int) -> bytes:
        data, self._input = self._input[:size], self._input[size:]
        return data or self._source.read(size)

    def _inflate(self, size: int) -> bytes:
        while True:
            if self._member is None and not self._begin_member():
                return b""
            fed = self._input or self._source.read(_CHUNK)
            self._input = b""
            try:
                data: bytes = self._member.decompress(fed, size)
            except zlib.error:  # type: ignore[misc]
                raise self._skip_damage(fed, "the compressed data is corrupt") from None
            if self._member.eof:
                self._input, self._member = self._member.unused_data, None
            elif not fed and not data:
                raise self._skip_damage(fed, "the compressed data is cut short")
            else:
                self._input = self._member.unconsumed_tail
                self._consumed += fed[: len(fed) - len(self._input)]
                del self._consumed[:-_LOOK_BACK]
            if data:
                return data

    def _begin_member(self) -> bool:
        while not self._input.startswith(MAGIC[:1]):
            if self._input.lstrip(b"\0"):  # zeros are padding
                self._input = self._input.lstrip(b"\0")
                break
            self._input = self._source.read(_CHUNK)
            if not self._input:
                return False
        self._member = zlib.decompressobj(zlib.MAX_WBITS | 16)
        self._consumed.clear()
        return True

    def _skip_damage(self, fed: bytes, why: str) -> DamagedGzip:
        rest = (bytes(self._consumed) + fed)[1:]
        start = rest.find(MAGIC)
        while start < 0 and (more := self._source.read(_CHUNK)):
            rest = rest[1 - len(MAGIC) :] + more
            start = rest.find(MAGIC)
        self._input = rest[start:] if start >= 0 else b""
        self._member = None
        return DamagedGzip(why)

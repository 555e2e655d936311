"""Undoes the gzip or Zstandard compression of an archive, and goes on past a damaged member.

A Zstandard frame is called a member here too.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from webstudy.pages.compression import GZIP, Codec, decompress, zstd_codec
from webstudy.pages.file_types import GZIP_MAGIC, ZSTD_MAGIC
from webstudy.studies.census.archives.headers import ARC_START, MAX_START, WARC_START

CORRUPT = "the compressed data is corrupt"
CUT_SHORT = "the compressed data is cut short"
PIECE_BYTES = 1024 * 1024

_CHUNK = 64 * 1024
_CHUNKS_KEPT = 16
_SKIPPABLE_FRAME = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")
_DICTIONARY_FRAME = b"\x5d\x2a\x4d\x18"
_MAX_DICTIONARY = 64 * 1024 * 1024


class Piece(NamedTuple):
    """Some of an archive's decompressed bytes, or else a fault that was met in their place."""

    data: memoryview
    offset: int
    """Where its member begins in the file. In a plain file, it is where the bytes themselves do."""
    is_plain: bool = False
    begins: bool = False
    """Whether it is the start of a member that cannot belong to the record before it."""
    fault: str = ""

    def after(self, size: int) -> "Piece":
        """Gives what is left of it without its first `size` bytes."""
        return Piece(self.data[size:], self.offset + size * self.is_plain, self.is_plain)


def pieces_of(file: IO[bytes], start: bytes, on_cut: Callable[[], None]) -> Iterator[Piece]:
    """Yields the bytes of a file, of which `start` has been read already.

    It calls `on_cut` if the file ends inside a member.
    """
    start += file.read(_CHUNK)
    if start.startswith(GZIP_MAGIC[:2]):
        yield from _Members(file, start, 0, GZIP, on_cut)
    elif start.startswith(ZSTD_MAGIC) or _SKIPPABLE_FRAME.match(start):
        yield from _frames(file, start, on_cut)
    else:
        offset = 0
        while start:
            yield Piece(memoryview(start), offset, is_plain=True)
            offset += len(start)
            start = file.read(_CHUNK)


def _frames(file: IO[bytes], start: bytes, on_cut: Callable[[], None]) -> Iterator[Piece]:
    dictionary = None
    end = 0
    if start.startswith(_DICTIONARY_FRAME):
        end = 8 + min(int.from_bytes(start[4:8], "little"), _MAX_DICTIONARY)
        start += file.read(max(0, end - len(start)))
        if len(start) < end:
            on_cut()
        dictionary = start[8:end]
        if dictionary.startswith(ZSTD_MAGIC):
            dictionary = decompress(dictionary, "zstd", _MAX_DICTIONARY).data
    try:
        codec = zstd_codec(dictionary)
    except ValueError:
        yield Piece(memoryview(b""), 0, fault="its Zstandard dictionary cannot be read")
        return
    yield from _Members(file, start[end:], end, codec, on_cut)


class _Members:
    """Iterates over the pieces of all members of a file."""

    def __init__(
        self, file: IO[bytes], start: bytes, offset: int, codec: Codec, on_cut: Callable[[], None]
    ) -> None:
        self._file = file
        self._codec = codec
        self._on_cut = on_cut
        self._input = start
        self._end = offset + len(start)  # the place in the file at which the input ends

    def __iter__(self) -> Iterator[Piece]:
        while True:
            self._input = self._input.lstrip(b"\0")  # zeros are padding
            if self._input:
                yield from self._member()
            else:
                self._input = self._read()
                if not self._input:
                    return

    def _read(self) -> bytes:
        chunk = self._file.read(_CHUNK)
        self._end += len(chunk)
        return chunk

    def _member(self) -> Iterator[Piece]:
        offset = self._end - len(self._input)
        decoder = self._codec.decoder()
        fed = self._input
        # Damage may show only after the decoder has run on into the next members.
        seen = deque([fed], _CHUNKS_KEPT)
        parts: list[bytes] = []
        size = 0
        is_first = True
        fault = ""
        while True:
            try:
                parts.append(decoder.decompress(fed, PIECE_BYTES))
            except self._codec.error:
                fault = CORRUPT
                break
            if decoder.eof:
                self._input = decoder.unused_data
                break
            has_more = len(parts[-1]) == PIECE_BYTES
            size += len(parts[-1])
            if size >= PIECE_BYTES:
                yield from _pieces(parts, offset, is_first)
                parts = []
                size = 0
                is_first = False
            if has_more:
                fed = getattr(decoder, "unconsumed_tail", b"")  # Zstandard keeps its own
                continue
            fed = self._read()
            if not fed:
                self._on_cut()
                fault = CUT_SHORT
                break
            seen.append(fed)
        if any(parts):
            yield from _pieces(parts, offset, is_first, bool(fault))
            is_first = False
        if fault:
            yield Piece(memoryview(b""), offset, begins=is_first, fault=fault)
            self._find_a_member(b"".join(seen)[1:])

    def _find_a_member(self, rest: bytes) -> None:
        magic = self._codec.magic
        while magic not in rest:
            more = self._read()
            if not more:
                self._input = b""
                return
            rest = rest[1 - len(magic) :] + more
        self._input = rest[rest.index(magic) :]


def _pieces(parts: list[bytes], offset: int, is_first: bool, is_bad: bool = False) -> list[Piece]:
    if len(parts[0]) < MAX_START:
        parts = [b"".join(parts)]
    begins = is_first and bool(is_bad or WARC_START.match(parts[0]) or ARC_START.match(parts[0]))
    rest = (Piece(memoryview(part), offset) for part in parts[1:] if part)
    return [Piece(memoryview(parts[0]), offset, begins=begins), *rest]

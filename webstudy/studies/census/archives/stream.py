"""Decompresses an archive into a stream of bytes, and recovers after a damaged member.

Archives are usually compressed one record to a gzip member or Zstandard frame, both called members
here. So damage costs one record: reading resumes at the next member's magic bytes.
"""

import mmap
import re
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, NamedTuple

import stringzilla

from webstudy.pages.compression import GZIP, Codec, decompress, inflate_member, zstd_codec
from webstudy.pages.file_types import GZIP_MAGIC, ZSTD_MAGIC
from webstudy.studies.census.archives.headers import ARC_START, MAX_FIRST_LINE, WARC_START

CORRUPT = "the compressed data is corrupt"
CUT_SHORT = "the compressed data is cut short"
CHUNK_BYTES = 1024 * 1024

_READ_BYTES = 64 * 1024
_READS_KEPT = 16
_MAX_WHOLE_MEMBER = 8 * 1024 * 1024
_SKIPPABLE_FRAME = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")
_DICTIONARY_FRAME = b"\x5d\x2a\x4d\x18"
_MAX_DICTIONARY = 64 * 1024 * 1024

_MAX_IN_MEMORY = 64 * 1024 * 1024


class StreamChunk(NamedTuple):
    """A run of an archive's decompressed bytes, or the `error` that was met in their place."""

    data: memoryview
    offset: int
    """The file offset of its member, or of the bytes themselves in an uncompressed file."""
    is_plain: bool = False
    starts_record: bool = False
    """True if it begins a member that cannot belong to the previous record."""
    error: str = ""

    def after(self, size: int) -> "StreamChunk":
        """Gives the chunk without its first `size` bytes."""
        return StreamChunk(self.data[size:], self.offset + size * self.is_plain, self.is_plain)


def decompressed_chunks(
    file: IO[bytes], start: bytes, on_truncation: Callable[[], None]
) -> Iterator[StreamChunk]:
    """Yields the bytes of a plain, gzip or Zstandard file. `start` has been read of it already.

    It calls `on_truncation` if the file ends inside a member.
    """
    start += file.read(_READ_BYTES)
    if start.startswith(GZIP_MAGIC[:2]):
        yield from _MemberReader(file, start, 0, GZIP, on_truncation)
    elif start.startswith(ZSTD_MAGIC) or _SKIPPABLE_FRAME.match(start):
        yield from _zstd_chunks(file, start, on_truncation)
    else:
        offset = 0
        while start:
            yield StreamChunk(memoryview(start), offset, is_plain=True)
            offset += len(start)
            start = file.read(_READ_BYTES)


def dictionary_frame(file: IO[bytes]) -> bytes:
    """Reads the first frame of a Zstandard file if the others need it, and else gives nothing."""
    start = file.read(8)
    if not start.startswith(_DICTIONARY_FRAME):
        return b""
    return start + file.read(min(int.from_bytes(start[4:], "little"), _MAX_DICTIONARY))


def _zstd_chunks(
    file: IO[bytes], start: bytes, on_truncation: Callable[[], None]
) -> Iterator[StreamChunk]:
    """Reads a Zstandard file, whose first frame may hold the dictionary for the others."""
    dictionary = None
    end = 0
    if start.startswith(_DICTIONARY_FRAME):
        end = 8 + min(int.from_bytes(start[4:8], "little"), _MAX_DICTIONARY)
        start += file.read(max(0, end - len(start)))
        if len(start) < end:
            on_truncation()
        dictionary = start[8:end]
        if dictionary.startswith(ZSTD_MAGIC):
            dictionary = decompress(dictionary, "zstd", _MAX_DICTIONARY).data
    try:
        codec = zstd_codec(dictionary)
    except ValueError:
        yield StreamChunk(memoryview(b""), 0, error="its Zstandard dictionary cannot be read")
        return
    yield from _MemberReader(file, start[end:], end, codec, on_truncation)


class _MemberReader:
    """Iterates over the chunks of all members of a compressed file."""

    def __init__(
        self,
        file: IO[bytes],
        start: bytes,
        offset: int,
        codec: Codec,
        on_truncation: Callable[[], None],
    ) -> None:
        self._file = file
        self._codec = codec
        self._on_truncation = on_truncation
        self._input = start
        self._end = offset + len(start)  # the file offset at which the input ends

    def __iter__(self) -> Iterator[StreamChunk]:
        while True:
            self._input = self._input.lstrip(b"\0")  # zeros are padding
            if self._input:
                yield from self._whole_member() or self._streamed_member()
            else:
                self._input = self._read()
                if not self._input:
                    return

    def _read(self) -> bytes:
        data = self._file.read(_READ_BYTES)
        self._end += len(data)
        return data

    def _whole_member(self) -> list[StreamChunk]:
        """Reads a gzip member in one call, if it is sound and ends at the next magic bytes."""
        if self._codec is not GZIP:
            return []
        while (end := stringzilla.find(self._input, GZIP_MAGIC, 1)) < 0:
            more = self._read() if len(self._input) < CHUNK_BYTES else b""
            if not more:
                return []
            self._input += more
        data = inflate_member(self._input[:end], _MAX_WHOLE_MEMBER)
        if data is None:
            return []
        offset = self._end - len(self._input)
        self._input = self._input[end:]
        return _as_chunks([data], offset, is_first=True)

    def _streamed_member(self) -> Iterator[StreamChunk]:
        """Yields the chunks of one member, and a last one with the error if it is damaged."""
        offset = self._end - len(self._input)
        decoder = self._codec.decoder()
        fed = self._input
        # Damage may show only after the decoder has run on into the next members.
        seen = deque([fed], _READS_KEPT)
        parts: list[bytes] = []
        size = 0
        is_first = True
        error = ""
        while True:
            try:
                parts.append(decoder.decompress(fed, CHUNK_BYTES))
            except self._codec.error:
                error = CORRUPT
                break
            if decoder.eof:
                self._input = decoder.unused_data
                break
            has_more = len(parts[-1]) == CHUNK_BYTES
            size += len(parts[-1])
            if size >= CHUNK_BYTES:
                yield from _as_chunks(parts, offset, is_first)
                parts = []
                size = 0
                is_first = False
            if has_more:
                fed = getattr(decoder, "unconsumed_tail", b"")  # Zstandard keeps its own
                continue
            fed = self._read()
            if not fed:
                self._on_truncation()
                error = CUT_SHORT
                break
            seen.append(fed)
        if any(parts):
            yield from _as_chunks(parts, offset, is_first, bool(error))
            is_first = False
        if error:
            yield StreamChunk(memoryview(b""), offset, starts_record=is_first, error=error)
            self._seek_next_member(b"".join(seen)[1:])

    def _seek_next_member(self, rest: bytes) -> None:
        """Discards input up to the codec's magic bytes, looking in `rest` first."""
        magic = self._codec.magic
        while magic not in rest:
            more = self._read()
            if not more:
                self._input = b""
                return
            rest = rest[1 - len(magic) :] + more
        self._input = rest[rest.index(magic) :]


def _as_chunks(
    parts: Sequence[bytes | bytearray], offset: int, is_first: bool, is_damaged: bool = False
) -> list[StreamChunk]:
    if len(parts[0]) < MAX_FIRST_LINE:
        parts = [b"".join(parts)]
    starts_record = is_first and bool(
        is_damaged or WARC_START.match(parts[0]) or ARC_START.match(parts[0])
    )
    rest = (StreamChunk(memoryview(part), offset) for part in parts[1:] if part)
    return [StreamChunk(memoryview(parts[0]), offset, starts_record=starts_record), *rest]


class ArchiveStream:
    """An archive's decompressed bytes, with look-ahead and push-back.

    A record may claim a wrong length, so no read goes past a *barrier*: a decompression error, a
    member that starts a record, or the end of the file. Only `cross_barrier` does.
    """

    def __init__(self, chunks: Iterator[StreamChunk]) -> None:
        self._chunks = chunks
        self._ahead: deque[StreamChunk] = deque()
        self.error = ""
        """Why the last read stopped early, if the member that it was reading is damaged."""

    @property
    def offset(self) -> int:
        """The file offset of the next byte, or of the member that holds it."""
        return self._ahead[0].offset if self._has_more() else 0

    @property
    def is_at_the_end(self) -> bool:
        return not self._has_more()

    def cross_barrier(self) -> str:
        """Steps over a barrier if there is one here, and gives its error or ""."""
        if not self._has_more():
            return ""
        chunk = self._ahead.popleft()
        if not chunk.error:
            self._ahead.appendleft(chunk.after(0) if chunk.starts_record else chunk)
        return chunk.error

    def take(self, size: int) -> list[StreamChunk]:
        """Reads `size` bytes, or fewer at a barrier. Over 64 MiB go to a temporary file."""
        chunks = self._next_chunks(size)
        return list(chunks) if size <= _MAX_IN_MEMORY else _spool_to_disk(chunks)

    def put_back(self, chunks: list[StreamChunk]) -> None:
        """Undoes the `take` that gave these chunks."""
        self._ahead.extendleft(reversed(chunks))

    def peek(self, size: int) -> bytes:
        """Gives the next `size` bytes, or fewer at a barrier, without consuming them."""
        if self._next_chunk_holds(size):
            return self._ahead[0].data[:size].tobytes()
        chunks = self.take(size)
        self.put_back(chunks)
        return join_chunks(chunks)

    def skip(self, size: int) -> int:
        """Discards `size` bytes, or fewer at a barrier, and gives their number."""
        if size > 0 and self._next_chunk_holds(size):
            self._ahead[0] = self._ahead[0].after(size)
            return size
        return sum(len(chunk.data) for chunk in self._next_chunks(size))

    def windows(self, start: re.Pattern[bytes], limit: int) -> Iterator[bytes]:
        """Reads up to the next match of `start`, a barrier or `limit` bytes, a part at a time."""
        size = 256
        while limit > 0:
            size = min(size, limit)
            data = self.peek(size + MAX_FIRST_LINE)
            found = start.search(data)
            if not found and len(data) > size:
                # A window ends with a whole line, so that the next does not begin inside one.
                size = data.rfind(b"\n", 0, size) + 1 or size
            end = min(found.start(), limit) if found else min(size, len(data))
            limit -= self.skip(end)
            yield data[:end]
            if found or end == len(data):
                return
            size = CHUNK_BYTES

    def _next_chunk_holds(self, size: int) -> bool:
        """The fast path: true if the next chunk alone has more than `size` bytes."""
        self.error = ""
        return (
            bool(self._ahead)
            and not self._ahead[0].starts_record
            and len(self._ahead[0].data) > size
        )

    def _has_more(self) -> bool:
        if not self._ahead:
            chunk = next(self._chunks, None)
            if chunk is None:
                return False
            self._ahead.append(chunk)
        return True

    def _next_chunks(self, size: int) -> Iterator[StreamChunk]:
        self.error = ""
        while size > 0 and self._has_more():
            chunk = self._ahead[0]
            if chunk.starts_record or chunk.error:
                self.error = "" if chunk.starts_record else chunk.error
                return
            if len(chunk.data) > size:
                self._ahead[0] = chunk.after(size)
                chunk = StreamChunk(chunk.data[:size], chunk.offset, chunk.is_plain)
            else:
                self._ahead.popleft()
            size -= len(chunk.data)
            yield chunk


def join_chunks(chunks: Iterable[StreamChunk]) -> bytes:
    return b"".join([chunk.data for chunk in chunks])


def _spool_to_disk(chunks: Iterator[StreamChunk]) -> list[StreamChunk]:
    """Gives the same chunks, with their data in a memory-mapped temporary file."""
    kept: list[StreamChunk] = []
    places: dict[int, slice] = {}
    with tempfile.TemporaryFile() as file:
        for chunk in chunks:
            if isinstance(chunk.data.obj, mmap.mmap):  # it was put back, and is on disk already
                kept.append(chunk)
                continue
            places[len(kept)] = slice(file.tell(), file.tell() + len(chunk.data))
            file.write(chunk.data)
            kept.append(chunk._replace(data=memoryview(b"")))
        if places:
            file.flush()
            whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            for index, place in places.items():
                kept[index] = kept[index]._replace(data=whole[place])
    return kept

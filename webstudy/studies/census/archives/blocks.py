"""Reads the header and the block of a record, and finds its real end if its length is wrong."""

import re
from typing import NamedTuple

from webstudy.studies.census.archives import headers
from webstudy.studies.census.archives.headers import MAX_FIRST_LINE
from webstudy.studies.census.archives.stream import (
    CHUNK_BYTES,
    CUT_SHORT,
    ArchiveStream,
    join_chunks,
)

TYPICAL_HEADER_BYTES = 4096
MAX_HEADER_BYTES = 1024 * 1024

_ARC_DESCRIPTION = re.compile(rb"\d+ \d+ [^\n]*\nURL [^\n]*\n")
_LINE_BREAKS = (b"\r\n\r\n", b"\n\n")
_GAP = b"\r\n\0"


class DamagedRecord(Exception):
    """A record cannot be used. The stream is left where the search for the next one begins."""


class RecordBlock(NamedTuple):
    """The bytes of a record that follow its headers."""

    data: bytes
    """Empty if the caller did not want them."""
    missing: int = 0
    """By how many bytes the record is shorter than its header claims."""
    is_terminated: bool = True
    """True if the line breaks that end a record follow it."""


def read_header(stream: ArchiveStream, start: re.Pattern[bytes]) -> headers.RecordHeader:
    """Reads the header of the record at which the stream stands.

    `start` matches a record's first line, and so says whether the archive is WARC or ARC.
    """
    line = start.match(stream.peek(MAX_FIRST_LINE)) if start is headers.ARC_START else None
    if line:
        stream.skip(line.end())
        header = headers.arc_header(line)
        # Writers do not agree on what the length of an ARC file's first record covers.
        if header.kind == "warcinfo":
            description = _ARC_DESCRIPTION.match(stream.peek(TYPICAL_HEADER_BYTES))
            if description:
                return header._replace(length=max(int(line[3]), description.end()))
        return header
    for size in (TYPICAL_HEADER_BYTES, MAX_HEADER_BYTES):
        data = stream.peek(size)
        blank = headers.BLANK_LINE.search(data)
        if blank:
            break
    end = blank.end() if blank else len(data)
    # A header that was cut short runs on into the next record.
    following = start.search(data, 1, end)
    if following and (not blank or _is_complete_header(data[following.start() : end])):
        end = following.start()
        blank = None
    stream.skip(end)
    if not blank:
        raise DamagedRecord("it is cut short")
    return headers.warc_header(data[:end])


def _is_complete_header(data: bytes) -> bool:
    """Tells a record's first line from a value that ends alike, such as `conformsTo: WARC/1.1`."""
    header = headers.warc_header(data)
    is_complete = bool(header.kind) and header.length is not None
    return is_complete and (bool(header.url) or header.kind not in ("response", "revisit"))


def read_block(
    stream: ArchiveStream, length: int, start: re.Pattern[bytes], is_wanted: bool
) -> RecordBlock:
    """Reads a record's block of `length` bytes, and keeps them if `is_wanted`.

    If no record follows at that length, the length is wrong, and the block ends at the first match
    of `start`. A block whose length is right stays whole, even if it is itself an archive.
    """
    if not is_wanted and length > CHUNK_BYTES:
        # Bytes before the first thing that looks like a record are never put back.
        length -= sum(map(len, stream.windows(start, length - MAX_FIRST_LINE)))
    chunks = stream.take(length)
    is_whole = sum(len(chunk.data) for chunk in chunks) == length
    after = stream.peek(64)
    if is_whole and not stream.error and _is_at_record_end(stream, after, start):
        return RecordBlock(join_chunks(chunks) if is_wanted else b"")
    stream.put_back(chunks)
    return _recover_block(stream, length, start, is_wanted)


def _is_at_record_end(stream: ArchiveStream, after: bytes, start: re.Pattern[bytes]) -> bool:
    """True if line breaks come next, and then a barrier or another record."""
    if not after.startswith(b"\n" if start is headers.ARC_START else _LINE_BREAKS):
        return False
    rest = after.lstrip(_GAP)
    if not rest or start.match(rest):
        return True
    return bool(start.match(stream.peek(MAX_FIRST_LINE).lstrip(_GAP)))


def _recover_block(
    stream: ArchiveStream, length: int, start: re.Pattern[bytes], is_wanted: bool
) -> RecordBlock:
    """Reads a block whose length is in doubt, up to the next record's first line."""
    parts = []
    size = 0
    for window in stream.windows(start, length):
        size += len(window)
        if is_wanted:
            parts.append(window)
    data = b"".join(parts)
    after = stream.peek(2 * CHUNK_BYTES)
    is_terminated = after.startswith(_LINE_BREAKS)
    # A member's checksum comes at its end, so an error there may concern this record.
    is_cut_after_the_record = is_terminated and stream.error == CUT_SHORT
    if stream.error and not start.search(after) and not is_cut_after_the_record:
        raise DamagedRecord(stream.error)
    if size == length:
        return RecordBlock(data, 0, is_terminated)
    ending = next((each for each in (*_LINE_BREAKS, b"\n") if data.endswith(each)), b"")
    return RecordBlock(data.removesuffix(ending), length - size + len(ending), bool(ending))

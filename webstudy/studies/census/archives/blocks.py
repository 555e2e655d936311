"""Reads the header and the block of a record, and finds its real end if its length is wrong."""

import re
from typing import NamedTuple

from webstudy.studies.census.archives import headers
from webstudy.studies.census.archives.headers import MAX_START
from webstudy.studies.census.archives.members import CUT_SHORT, PIECE_BYTES
from webstudy.studies.census.archives.stream import Stream, joined

USUAL_HEAD = 4096
MAX_HEAD = 1024 * 1024

_ARC_DESCRIPTION = re.compile(rb"\d+ \d+ [^\n]*\nURL [^\n]*\n")
_LINE_BREAKS = (b"\r\n\r\n", b"\n\n")
_GAP = b"\r\n\0"


class DamagedRecord(Exception):
    """A record cannot be used. The stream is left where the search for the next one begins."""


class Block(NamedTuple):
    """The bytes of a record that follow its headers."""

    data: bytes
    """They are left out if they were not wanted."""
    missing: int = 0
    """How many more bytes the record claims to have."""
    is_closed: bool = True
    """Whether the line breaks that end a record follow it."""


def read_header(stream: Stream, start: re.Pattern[bytes]) -> headers.Header:
    """Reads the header of the record that begins here with a match of `start`."""
    line = start.match(stream.peek(MAX_START)) if start is headers.ARC_START else None
    if line:
        stream.skip(line.end())
        header = headers.arc_header(line)
        # Writers do not agree on what the length of an ARC file's first record covers.
        lines = header.kind == "warcinfo" and _ARC_DESCRIPTION.match(stream.peek(USUAL_HEAD))
        return header._replace(length=max(int(line[3]), lines.end())) if lines else header
    for size in (USUAL_HEAD, MAX_HEAD):
        data = stream.peek(size)
        blank = headers.BLANK_LINE.search(data)
        if blank:
            break
    end = blank.end() if blank else len(data)
    following = start.search(data, 1, end)
    if following and (not blank or _is_a_header(data[following.start() : end])):
        end = following.start()
        blank = None
    stream.skip(end)
    if not blank:
        raise DamagedRecord("it is cut short")
    return headers.warc_header(data[:end])


def _is_a_header(data: bytes) -> bool:
    """Tells a record's first line from a value that ends alike, such as `conformsTo: WARC/1.1`."""
    header = headers.warc_header(data)
    is_complete = bool(header.kind) and header.length is not None
    return is_complete and (bool(header.url) or header.kind not in ("response", "revisit"))


def read_block(stream: Stream, length: int, start: re.Pattern[bytes], is_wanted: bool) -> Block:
    """Reads `length` bytes, or only up to a match of `start` if no record begins after that many.

    A block whose length is right stays whole, even if it is itself an archive.
    """
    if not is_wanted and length > PIECE_BYTES:
        # What lies before the first possible record is never needed again.
        length -= sum(map(len, stream.windows(start, length - MAX_START)))
    pieces = stream.take(length)
    is_whole = sum(len(piece.data) for piece in pieces) == length
    after = stream.peek(64)
    if is_whole and not stream.fault and _ends_a_record(stream, after, start):
        return Block(joined(pieces) if is_wanted else b"")
    stream.put_back(pieces)
    return _doubtful_block(stream, length, start, is_wanted)


def _ends_a_record(stream: Stream, after: bytes, start: re.Pattern[bytes]) -> bool:
    """Says whether line breaks come next, and then a barrier or another record."""
    if not after.startswith(b"\n" if start is headers.ARC_START else _LINE_BREAKS):
        return False
    rest = after.lstrip(_GAP)
    return not rest or bool(start.match(rest) or start.match(stream.peek(MAX_START).lstrip(_GAP)))


def _doubtful_block(
    stream: Stream, length: int, start: re.Pattern[bytes], is_wanted: bool
) -> Block:
    parts = []
    size = 0
    for window in stream.windows(start, length):
        size += len(window)
        if is_wanted:
            parts.append(window)
    data = b"".join(parts)
    after = stream.peek(2 * PIECE_BYTES)
    is_closed = after.startswith(_LINE_BREAKS)
    # A checksum speaks only at the end of its member, for all that came before.
    if stream.fault and not start.search(after) and not (is_closed and stream.fault == CUT_SHORT):
        raise DamagedRecord(stream.fault)
    if size == length:
        return Block(data, 0, is_closed)
    ending = next((each for each in (*_LINE_BREAKS, b"\n") if data.endswith(each)), b"")
    return Block(data.removesuffix(ending), length - size + len(ending), bool(ending))

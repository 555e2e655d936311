"""Reads the pages in a WARC or ARC file. After damage, it goes on at the next record."""

import re
import sys
from collections.abc import Iterator
from typing import IO

from webstudy.runs.errors import Unreachable
from webstudy.studies.census.archives import formats
from webstudy.studies.census.archives.blocks import DamagedRecord, read_header
from webstudy.studies.census.archives.captures import (
    CAPTURE_TYPES,
    Content,
    Damage,
    OpenRecord,
    Revisit,
)
from webstudy.studies.census.archives.headers import ARC_START, MAX_FIRST_LINE, WARC_START
from webstudy.studies.census.archives.stream import ArchiveStream, decompressed_chunks
from webstudy.studies.census.pages import FetchedPage, Origin
from webstudy.studies.census.recording import NAME_HEADER
from webstudy.studies.census.recording.replay import NamedPage, Replay

__all__ = [
    "Content",
    "Damage",
    "Revisit",
    "check_download_is_complete",
    "has_known_length",
    "read_archive",
]

_MAX_LEADING_JUNK = 1024 * 1024
_ANY_START = re.compile(WARC_START.pattern + b"|" + ARC_START.pattern, re.MULTILINE)
# WET and WAT files are WARC files with no captures, known by these record and content types.
_DERIVED_FORMATS = {("conversion", "text/plain"): "wet", ("metadata", "application/json"): "wat"}


def read_archive(
    source: IO[bytes], max_bytes: int, start: bytes = b"", member: str = "", is_remote: bool = False
) -> Iterator[Content]:
    """Yields each HTML page with status 200 or 203, and a `Damage` for what could not be read.

    The archive may be compressed with gzip or Zstandard. A page of over `max_bytes` is reported as
    damage. `start` is what has been read of `source` already, and `member` is its name in a WACZ.
    A remote source raises `Unreachable` if the download may be to blame.
    """
    return _ArchiveReader(source, max_bytes, start, member, is_remote).contents()


def has_known_length(download: IO[bytes]) -> bool:
    """False for a download whose server never said where the file ends."""
    remote_file = getattr(download, "raw", None)
    return bool(getattr(remote_file, "has_length", True))


def check_download_is_complete(download: IO[bytes]) -> None:
    """Called when an archive ends early, to tell a damaged file from a broken download.

    If the server gave no length, the download may be to blame, so this raises `Unreachable`.
    """
    if not has_known_length(download):
        raise Unreachable("the download broke off, and the server had not given its length")


class _ArchiveReader:
    """The state of one pass over an archive. See `read_archive`."""

    def __init__(
        self, source: IO[bytes], max_bytes: int, start: bytes, member: str, is_remote: bool
    ) -> None:
        self._source = source
        self._max_bytes = max_bytes
        self._member = member
        self._is_remote = is_remote
        self._stream = ArchiveStream(decompressed_chunks(source, start, self._check_download))
        self._start = _ANY_START
        self._replay = Replay()
        self._record_count = 0
        self._last_record = "the start"
        self._has_captures = False
        self._derived_format = ""

    def contents(self) -> Iterator[Content]:
        stream = self._stream
        in_damage = False  # a stretch of damage is reported once, where it begins
        error = stream.cross_barrier()
        refusal = self._why_not_an_archive(stream.peek(formats.START_BYTES))
        if refusal:
            yield Damage(refusal)
            return
        while True:
            junk = 0
            if not error:
                junk, error = self._seek_next_record(in_damage)
            is_found = not error and self._start.match(self._peek_first_line())
            if not (is_found or error or self._record_count or in_damage):
                self._check_download_if_at_end()
                yield Damage("not a WARC or ARC file")
                return
            if error or junk:
                self._check_download_if_at_end()
                if not in_damage:
                    yield self._damage_between_records(error, junk)
            in_damage = bool(error)
            error = ""
            if is_found:
                try:
                    yield from self._read_record()
                except DamagedRecord as damage:
                    self._check_download_if_at_end()
                    yield Damage(f"damaged in {self._last_record}: {damage}")
                    in_damage = True
            elif not in_damage:
                break
        if self._derived_format and not self._has_captures:
            yield Damage(formats.unsupported_message(self._derived_format))
        parts, gaps = self._replay.finish()
        yield from map(Damage, gaps)
        yield from parts

    def _damage_between_records(self, error: str, junk: int) -> Damage:
        after = f"after {self._last_record}"
        if error:
            return Damage(f"damaged {after}: {error}")
        return Damage(f"{junk:,} bytes {after} belong to no record: a length is wrong")

    def _why_not_an_archive(self, start: bytes) -> str:
        """Gives the reason if the first bytes are evidently of another format, and else ""."""
        if WARC_START.match(start) or ARC_START.match(start) or self._stream.error:
            return ""
        if formats.is_html(start):
            if self._is_remote:
                raise Unreachable("the server sent an HTML page in the place of the archive")
            return "not a WARC or ARC file"
        return formats.unsupported_by_content(start)

    def _check_download(self) -> None:
        if self._is_remote:
            check_download_is_complete(self._source)

    def _check_download_if_at_end(self) -> None:
        if self._is_remote and self._stream.is_at_the_end:
            check_download_is_complete(self._source)

    def _skip_line_breaks(self) -> None:
        ahead = self._stream.peek(16)
        self._stream.skip(len(ahead) - len(ahead.lstrip(b"\r\n")))

    def _peek_first_line(self) -> bytes:
        return self._stream.peek(16 if self._start is WARC_START else MAX_FIRST_LINE)

    def _seek_next_record(self, in_damage: bool) -> tuple[int, str]:
        """Skips to a record, an error or the end. Gives the stray bytes passed, and any error."""
        stream = self._stream
        junk = 0
        limit = sys.maxsize if self._record_count or in_damage else _MAX_LEADING_JUNK
        while True:
            self._skip_line_breaks()
            error = stream.cross_barrier()
            if error or stream.is_at_the_end or self._start.match(self._peek_first_line()):
                return junk, error
            for window in stream.windows(self._start, limit):
                junk += len(window.strip())
                limit -= len(window)
            if limit <= 0:
                return junk, ""

    def _read_record(self) -> Iterator[Content]:
        self._record_count += 1
        self._last_record = f"record {self._record_count}"
        place = Origin(source=self._member, offset=self._stream.offset)
        if self._start is _ANY_START:
            is_warc = WARC_START.match(self._peek_first_line())
            self._start = WARC_START if is_warc else ARC_START
        header = read_header(self._stream, self._start)
        self._last_record += f" ({header.url})" if header.url else ""
        lacks_url = header.kind == "response" and not header.url
        if header.length is None or not header.kind or lacks_url:
            raise DamagedRecord("its header is incomplete")
        self._has_captures |= header.kind in CAPTURE_TYPES
        if not header.fields.first(NAME_HEADER.lower()):
            signature = header.kind, header.fields.first("content-type").partition(";")[0]
            self._derived_format = _DERIVED_FORMATS.get(signature, self._derived_format)
        record = OpenRecord(self._stream, self._start, header, header.length, place)
        found, block = record.read(self._max_bytes, self._replay)
        if block.missing and not isinstance(found, FetchedPage | NamedPage):
            raise DamagedRecord("it is cut short")
        if block.missing or (self._start is WARC_START and not block.is_terminated):
            self._skip_line_breaks()
            self._check_download_if_at_end()
        if found:
            yield found
        if block.missing:
            yield Damage(
                f"{self._last_record} is counted, but claims {block.missing:,} bytes too many"
            )

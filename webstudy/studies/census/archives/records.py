"""Reads the pages in a WARC or ARC file. After damage, it goes on at the next record."""

import re
import sys
from collections.abc import Iterator
from typing import IO

from webstudy.runs.errors import Unreachable
from webstudy.studies.census.archives import forms
from webstudy.studies.census.archives.blocks import DamagedRecord, read_header
from webstudy.studies.census.archives.captures import Damage, Revisit
from webstudy.studies.census.archives.headers import ARC_START, MAX_START, WARC_START
from webstudy.studies.census.archives.members import pieces_of
from webstudy.studies.census.archives.one_record import CAPTURES, Content, Record
from webstudy.studies.census.archives.stream import Stream
from webstudy.studies.census.pages import FetchedPage, Origin
from webstudy.studies.census.recording import NAME_HEADER
from webstudy.studies.census.recording.replay import NamedPage, Replay

__all__ = ["Content", "Damage", "Revisit", "check_its_end", "read_archive"]

_MAX_JUNK_FIRST = 1024 * 1024
_ANY_START = re.compile(WARC_START.pattern + b"|" + ARC_START.pattern, re.MULTILINE)
_DERIVED_FORMS = {("conversion", "text/plain"): "wet", ("metadata", "application/json"): "wat"}


def read_archive(
    source: IO[bytes], max_bytes: int, start: bytes = b"", member: str = "", is_remote: bool = False
) -> Iterator[Content]:
    """Yields each HTML page with status 200 or 203, and a `Damage` for what could not be read.

    The archive may be compressed with gzip or Zstandard. A page of over `max_bytes` is reported as
    damage. `start` is what has been read of `source` already, and `member` is its name in a WACZ.
    A remote source raises `Unreachable` if the fault may lie with the download.
    """
    return _Reader(source, max_bytes, start, member, is_remote).contents()


def check_its_end(download: IO[bytes]) -> None:
    """Raises `Unreachable` for a download that is cut short, unless its server gave its length."""
    if not getattr(getattr(download, "raw", None), "has_length", True):
        raise Unreachable("the download broke off, and the server had not given its length")


class _Reader:
    def __init__(
        self, source: IO[bytes], max_bytes: int, start: bytes, member: str, is_remote: bool
    ) -> None:
        self._source = source
        self._max_bytes = max_bytes
        self._member = member
        self._is_remote = is_remote
        self._stream = Stream(pieces_of(source, start, self._note_a_cut))
        self._start = _ANY_START
        self._replay = Replay()
        self._records = 0
        self._last = "the start"
        self._has_captures = False
        self._derived_form = ""

    def contents(self) -> Iterator[Content]:
        stream = self._stream
        in_damage = False
        fault = stream.cross()
        refusal = self._refusal(stream.peek(forms.START_BYTES))
        if refusal:
            yield Damage(refusal)
            return
        while True:
            junk = 0
            if not fault:
                junk, fault = self._find_a_record(in_damage)
            is_found = not fault and self._start.match(self._peek_at_a_start())
            if not (is_found or fault or self._records or in_damage):
                self._note_a_cut_at_the_end()
                yield Damage("not a WARC or ARC file")
                return
            if fault or junk:
                self._note_a_cut_at_the_end()
            if (fault or junk) and not in_damage:
                stray = f"{junk:,} bytes after {self._last} belong to no record: a length is wrong"
                yield Damage(f"damaged after {self._last}: {fault}" if fault else stray)
            in_damage = bool(fault)
            fault = ""
            if is_found:
                try:
                    yield from self._record()
                except DamagedRecord as error:
                    self._note_a_cut_at_the_end()
                    yield Damage(f"damaged in {self._last}: {error}")
                    in_damage = True
            elif not in_damage:
                break
        if self._derived_form and not self._has_captures:
            yield Damage(forms.not_read(self._derived_form))

    def _refusal(self, start: bytes) -> str:
        if WARC_START.match(start) or ARC_START.match(start) or self._stream.fault:
            return ""
        if forms.is_html(start):
            if self._is_remote:
                raise Unreachable("the server sent an HTML page in the place of the archive")
            return "not a WARC or ARC file"
        return forms.other_form(start)

    def _note_a_cut(self) -> None:
        if self._is_remote:
            check_its_end(self._source)

    def _note_a_cut_at_the_end(self) -> None:
        if self._is_remote and self._stream.is_at_the_end:
            check_its_end(self._source)

    def _skip_line_breaks(self) -> None:
        ahead = self._stream.peek(16)
        self._stream.skip(len(ahead) - len(ahead.lstrip(b"\r\n")))

    def _peek_at_a_start(self) -> bytes:
        return self._stream.peek(16 if self._start is WARC_START else MAX_START)

    def _find_a_record(self, in_damage: bool) -> tuple[int, str]:
        """Goes to the next record, fault or end, and gives the bytes passed and any fault."""
        stream = self._stream
        junk = 0
        limit = sys.maxsize if self._records or in_damage else _MAX_JUNK_FIRST
        while True:
            self._skip_line_breaks()
            fault = stream.cross()
            if fault or stream.is_at_the_end or self._start.match(self._peek_at_a_start()):
                return junk, fault
            for window in stream.windows(self._start, limit):
                junk += len(window.strip())
                limit -= len(window)
            if limit <= 0:
                return junk, ""

    def _record(self) -> Iterator[Content]:
        self._records += 1
        self._last = f"record {self._records}"
        place = Origin(source=self._member, offset=self._stream.offset)
        if self._start is _ANY_START:
            is_warc = WARC_START.match(self._peek_at_a_start())
            self._start = WARC_START if is_warc else ARC_START
        header = read_header(self._stream, self._start)
        self._last += f" ({header.url})" if header.url else ""
        if (
            header.length is None
            or not header.kind
            or (header.kind == "response" and not header.url)
        ):
            raise DamagedRecord("its header is incomplete")
        self._has_captures |= header.kind in CAPTURES
        if not header.fields.first(NAME_HEADER.lower()):
            form = header.kind, header.fields.first("content-type").partition(";")[0]
            self._derived_form = _DERIVED_FORMS.get(form, self._derived_form)
        record = Record(self._stream, self._start, header, header.length, place)
        found, block = record.read(self._max_bytes, self._replay)
        if block.missing and not isinstance(found, FetchedPage | NamedPage):
            raise DamagedRecord("it is cut short")
        if block.missing or (self._start is WARC_START and not block.is_closed):
            self._skip_line_breaks()
            self._note_a_cut_at_the_end()
        if found:
            yield found
        if block.missing:
            yield Damage(f"{self._last} is counted, but claims {block.missing:,} bytes too many")

"""Reads the pages in a WARC or ARC file. After damage, it goes on at the next record."""

import io
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from webstudy.census.archives.gzip_members import DamagedGzip, GzipMembers
from webstudy.census.pages import FetchedPage, Origin
from webstudy.census.recording import NAME_HEADER
from webstudy.census.recording.replay import NamedPage, Replay
from webstudy.items import SurveyedName
from webstudy.pages.bodies import decompressed
from webstudy.pages.headers import (
    HTML_TYPES,
    PAGE_STATUSES,
    declared_type,
    media_type,
    sniffed_type,
)
from webstudy.runs.limits import read_past

_MAX_LINE = 1024 * 1024
_MAX_RECORDED = 512 * 1024 * 1024
_PAGE_STATUSES = tuple(map(str, PAGE_STATUSES))
_WARC_START = re.compile(rb"WARC/[01]\.\d+\r?\n")
# A record that is shorter than its header says has the start of the next one in its body.
_SWALLOWED = re.compile(rb"WARC/1\.\d\r\nWARC-")
_ARC_START = re.compile(rb"[a-z]+:[^\n]{0,8000}? \S+ \d{12,14} \S+ \d+\r?\n")


class Damage(NamedTuple):
    """Stands in for a part of a source that could not be read, and says what is wrong with it."""

    what: str


class Revisit(NamedTuple):
    """A capture that may be of a page, whose body is that of another capture."""

    url: str
    origin: Origin
    """Its `digest` names the other capture."""
    refers_to: tuple[str, str] = ("", "")
    """The other capture's URL and its `captured_at`, as far as the record gives them."""


Content = FetchedPage | Revisit | NamedPage | SurveyedName | Damage
"""What an archive holds. A `SurveyedName` comes only from the recording of a live census."""


class _Lines:
    """A buffered stream with bounded lines, into which bytes can be put back."""

    def __init__(self, raw: GzipMembers) -> None:
        self._stream = io.BufferedReader(raw, buffer_size=64 * 1024)
        self._again = io.BytesIO()

    def read(self, size: int) -> bytes:
        data = self._again.read(size)
        return data + self._stream.read(size - len(data))

    def readline(self, size: int = _MAX_LINE) -> bytes:
        line = self._again.readline(size)
        return line if line.endswith(b"\n") else line + self._stream.readline(size - len(line))

    def put_back(self, data: bytes) -> None:
        self._again = io.BytesIO(data + self._again.read())

    def is_at_a_line_break(self) -> bool:
        data = self.read(2)
        self.put_back(data)
        return data in (b"\r\n", b"\n\n", b"")


def read_archive(source: IO[bytes], max_bytes: int) -> Iterator[Content]:
    """Yields each HTML page with status 200 or 203, and a `Damage` for what could not be read.

    The archive may be compressed with gzip. A page of over `max_bytes` is reported as damage.
    """
    # Workers that only count would spend most of their start on importing warcio and urllib3.
    from warcio.exceptions import ArchiveLoadFailed
    from warcio.recordloader import ArcWarcRecordLoader

    stream = _Lines(GzipMembers(source))
    loader = ArcWarcRecordLoader(verify_http=False, arc2warc=False)
    kind, records, junk, last = "", 0, 0, "the start"
    in_damage, replay = False, Replay()
    while True:
        where = f"after {last}"
        try:
            line = stream.readline()
            if not line or (junk > _MAX_LINE and not kind and not in_damage):
                break
            start = _record_start(line, kind)
            junk += len(line.removesuffix(start[1] if start else b"").strip())
            if not start:
                continue
            if junk and not in_damage:
                yield Damage(f"{junk:,} bytes {where} belong to no record: a length is wrong")
            kind, line = start
            records, junk, in_damage = records + 1, 0, False
            where = f"in record {records}"
            record = loader.parse_record_stream(stream, line, kind, no_record_parse=True)
            url = record.rec_headers.get_header("WARC-Target-URI" if kind == "warc" else "uri")
            last = f"record {records}" + (f" ({url})" if url else "")
            where = f"in {last}"
            found: Content | None
            if record.rec_headers.get_header(NAME_HEADER):
                found = _recorded(stream, loader, record, url, replay)
            else:
                found = _page(stream, loader, record, url, max_bytes)
            if found:
                yield found
        except (DamagedGzip, ArchiveLoadFailed, EOFError) as error:
            if not in_damage:
                yield Damage(f"damaged {where}: {str(error) or 'it is cut short'}")
            in_damage = True
    if not records:
        yield Damage("not a WARC or ARC file")
    elif junk and not in_damage:
        yield Damage(f"{junk:,} bytes after {last} belong to no record: a length is wrong")


def _record_start(line: bytes, kind: str) -> tuple[str, bytes] | None:
    if kind != "arc":
        found = _WARC_START.search(line, max(0, len(line) - 12))
        if found:
            return "warc", found[0]
    if kind != "warc" and _ARC_START.fullmatch(line):
        return "arc", line
    return None


def _recorded(stream: _Lines, loader: Any, record: Any, url: str, replay: Replay) -> Content | None:
    """Reads a record of our own recording. A page there has already passed a limit on its size."""
    record_id = record.rec_headers.get_header("WARC-Record-ID")
    if record.rec_type == "response" and replay.wants(record_id):
        page = _page(stream, loader, record, url, _MAX_RECORDED)
        return replay.served(record_id, page) if isinstance(page, FetchedPage) else page
    if record.length is None or record.length > _MAX_RECORDED:
        raise EOFError("its length is missing or absurd")
    body = read_past(record.raw_stream, record.length)
    if record.raw_stream.limit:
        raise EOFError("it is cut short")
    if record.rec_type != "metadata":
        return replay.rendered(body) if replay.wants(record_id) else None
    try:
        return replay.begin_name(body)
    except ValueError as error:
        return Damage(f"{record.rec_headers.get_header(NAME_HEADER)} was not counted: {error}")


def _page(
    stream: _Lines, loader: Any, record: Any, url: str, max_bytes: int
) -> FetchedPage | Damage | None:
    """Reads the record to its end, and gives None if it is not a page."""
    if record.length is None or (record.rec_type == "response" and not url):
        raise EOFError("its header is incomplete")
    http = None
    if record.rec_type == "response":
        http = loader.load_http_headers(record.rec_type, url, record.raw_stream, record.length)
    is_page, content_type = False, ""
    if http is not None and http.get_statuscode() in _PAGE_STATUSES:
        content_type = declared_type(
            x for name, x in http.headers if name.lower() == "content-type"
        )
        is_page = not content_type or media_type(content_type) in HTML_TYPES
    stored = read_past(record.raw_stream, max_bytes) if is_page else b""
    while record.raw_stream.read(_MAX_LINE):
        pass
    if record.raw_stream.limit:
        raise EOFError("it is cut short")
    if http is None or not is_page:
        return None
    inner = _SWALLOWED.search(stored)
    if inner and not stream.is_at_a_line_break():
        stream.put_back(stored[inner.start() :])
        raise EOFError("it is cut short")
    body = stored if len(stored) > max_bytes else _decoded(stored, http, max_bytes)
    if not content_type:
        content_type = sniffed_type(body or b"", http.get_header("X-Content-Type-Options", ""))
        if not content_type:
            return None
    if body is None:
        return Damage(f"{url} was not counted: its Content-Encoding cannot be undone")
    if len(body) > max_bytes:
        return Damage(f"{url} was not counted: it is larger than DOWNLOAD_MAXSIZE")
    return FetchedPage(url, content_type, body)


def _decoded(body: bytes, http: Any, max_bytes: int) -> bytes | None:
    if "chunked" in http.get_header("Transfer-Encoding", "").lower():
        from warcio.bufferedreaders import ChunkedDataReader

        body = ChunkedDataReader(io.BytesIO(body)).read()
    encoding = http.get_header("Content-Encoding")
    # Some archivers store the page decoded and keep the header.
    if not encoding or body[:64].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return body
    return decompressed(body, encoding, max_bytes)  # warcio would hide a failure

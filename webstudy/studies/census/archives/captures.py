"""Turns one record of an archive into a page or a revisit, if it holds one.

A *capture* is a record of one fetch of a URL. Its headers decide whether its body is read at all.
"""

import re
import sys
from dataclasses import replace
from typing import NamedTuple

from webstudy.items import RecordingPart, SurveyedName
from webstudy.pages.bodies import looks_complete
from webstudy.pages.compression import MAX_CODINGS, StreamEnd, decompress, is_compressed
from webstudy.pages.file_types import GZIP_MAGIC, ZSTD_MAGIC
from webstudy.pages.headers import (
    HTML_TYPES,
    PAGE_STATUSES,
    declared_type,
    media_type,
    sniffed_type,
)
from webstudy.studies.census.archives.blocks import (
    MAX_HEADER_BYTES,
    TYPICAL_HEADER_BYTES,
    DamagedRecord,
    RecordBlock,
    read_block,
)
from webstudy.studies.census.archives.headers import (
    HeaderFields,
    HttpHead,
    RecordHeader,
    http_head,
    normalised_digest,
    original_capture,
    target_url,
    utc_time,
)
from webstudy.studies.census.archives.stream import ArchiveStream
from webstudy.studies.census.pages import FetchedPage, Origin
from webstudy.studies.census.recording import NAME_HEADER, RECORDING_HEADER
from webstudy.studies.census.recording.replay import NamedPage, Replay

_NOT_MODIFIED = 304
_EMPTY_BODY_DIGESTS = (
    "sha1:da39a3ee5e6b4b0d3255bfef95601890afd80709",
    "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
)

CAPTURE_TYPES = ("response", "resource", "revisit")

_MAX_RECORDED = 64 * 1024 * 1024
# Common Crawl cut bodies at this size, and until that month did not always mark them.
_SILENT_CUT_BYTES = 1024 * 1024
_SILENT_CUTS_UNTIL = "2019-11"
_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9a-fA-F]{1,16})[ \t]*(?:;[^\r\n]*)?\r\n")
_CUT_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]{0,16}\r?")
_CONTROL = re.compile(rb"[\x01-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_UTF_16 = (b"\xff\xfe", b"\xfe\xff")
_MAGIC = {"gzip": GZIP_MAGIC[:2], "x-gzip": GZIP_MAGIC[:2], "zstd": ZSTD_MAGIC}
_SAMPLE_BYTES = 1024


class Damage(NamedTuple):
    """Stands in for a part of a source that could not be read, and says what is wrong with it."""

    what: str


class Revisit(NamedTuple):
    """A `revisit` record: a capture whose body was not stored, since an earlier one has it."""

    url: str
    origin: Origin
    """Its `digest` is that of the original capture's payload."""
    refers_to: tuple[str, str] = ("", "")
    """The original capture's URL and `captured_at`, as far as the record gives them."""


Content = FetchedPage | Revisit | NamedPage | SurveyedName | RecordingPart | Damage
"""What an archive holds. Only the recording of a live census has names, and is a part."""


class OpenRecord(NamedTuple):
    """A record whose header has just been read from `stream`, and whose block comes next."""

    stream: ArchiveStream
    start: re.Pattern[bytes]
    """Matches the first line of a record in this archive."""
    header: RecordHeader
    length: int
    place: Origin
    """Where the record lies: only `source` and `offset` are set."""

    def read(self, max_bytes: int, replay: Replay) -> tuple[Content | None, RecordBlock]:
        """Consumes the block. Gives what it holds for the census, if anything, and the block."""
        name = self.header.fields.first(NAME_HEADER.lower())
        if name:  # the live census may have allowed larger pages than this one does
            return self._read_recorded(name, replay, max(max_bytes, _MAX_RECORDED))
        if self.header.kind == "warcinfo":
            replay.begin_file(self.header.fields.first(RECORDING_HEADER.lower()))
        return self._read_capture(max_bytes)

    def _read_capture(
        self, max_bytes: int
    ) -> tuple[FetchedPage | Revisit | Damage | None, RecordBlock]:
        stream, start, header, length, place = self
        is_http = header.url.lower().startswith(("http:", "https:"))
        is_empty = header.kind == "response" and not length
        if header.kind not in CAPTURE_TYPES or not is_http or is_empty:
            return None, read_block(stream, length, start, is_wanted=False)
        http = _resource_head(header) if header.kind == "resource" else self._http_head()
        if not _may_be_a_page(header, http):
            return None, read_block(stream, length, start, is_wanted=False)
        if header.kind == "revisit":
            block = read_block(stream, length, start, is_wanted=False)
            return _revisit_of(header, http, place), block
        if start.search(stream.peek(http.size)):  # its headers may run on into the next record
            block = read_block(stream, length, start, is_wanted=True)
            block = block._replace(data=block.data[http.size :])
            return _page_of(header, http, block, place, max_bytes), block
        length -= stream.skip(http.size)
        if length <= max_bytes:
            block = read_block(stream, length, start, is_wanted=True)
            return _page_of(header, http, block, place, max_bytes), block
        # It is too large, which is worth reporting only if it is a page.
        sample = RecordBlock(stream.peek(min(length, TYPICAL_HEADER_BYTES)))
        is_html = _page_of(header, http, sample, place, sys.maxsize) is not None
        too_large = Damage(f"{header.url} was not counted: it is larger than DOWNLOAD_MAXSIZE")
        block = read_block(stream, length, start, is_wanted=False)
        return (too_large if is_html else None), block

    def _http_head(self) -> HttpHead:
        http = http_head(self.stream.peek(min(self.length, TYPICAL_HEADER_BYTES)))
        may_go_on = http.size == TYPICAL_HEADER_BYTES or http.status < 200
        if may_go_on and self.length > TYPICAL_HEADER_BYTES:
            http = http_head(self.stream.peek(min(self.length, MAX_HEADER_BYTES)))
        return http

    def _read_recorded(
        self, name: str, replay: Replay, max_bytes: int
    ) -> tuple[Content | None, RecordBlock]:
        """Reads a record that a live census wrote."""
        header = self.header
        record_id = header.fields.first("warc-record-id")
        if header.kind == "response" and replay.wants(record_id):
            page, block = self._read_capture(max_bytes)
            if not isinstance(page, FetchedPage):
                return page, block
            # The live census knew even a Wayback page by the URL and the time of its request.
            origin = page.origin._replace(captured_at=utc_time(header.date))
            return replay.served(record_id, page._replace(url=header.url, origin=origin)), block
        is_wanted = header.kind == "metadata" or replay.wants(record_id)
        if is_wanted and self.length > max_bytes:
            raise DamagedRecord("it is larger than DOWNLOAD_MAXSIZE")
        block = read_block(self.stream, self.length, self.start, is_wanted)
        if block.missing:
            raise DamagedRecord("it is cut short")
        if not is_wanted:
            replay.note_found(record_id)
            return None, block
        if header.kind != "metadata":
            return replay.rendered(record_id, block.data), block
        try:
            return replace(replay.begin_name(block.data), recorded_offset=self.place.offset), block
        except ValueError as error:
            return Damage(f"{name} was not counted: {error}"), block


def _resource_head(header: RecordHeader) -> HttpHead:
    """Gives the HTTP headers that a `resource` record would have had as a response."""
    content_type = header.fields.first("content-type")
    return HttpHead(200, HeaderFields(f"content-type:{content_type}".encode()), 0)


def _may_be_a_page(header: RecordHeader, http: HttpHead) -> bool:
    """False if a record's status or Content-Type rules out an HTML page."""
    if header.kind == "revisit" and http.status == _NOT_MODIFIED:
        http = http._replace(status=200)
    declared = declared_type(http.fields.all("content-type"))
    return http.status in PAGE_STATUSES and (not declared or media_type(declared) in HTML_TYPES)


def _revisit_of(header: RecordHeader, http: HttpHead, place: Origin) -> Revisit:
    """Reads a revisit. Its WARC-Truncated only means that the body was left out."""
    fields = header.fields
    url, captured_at = original_capture(header.url, header.date)
    digest = normalised_digest(fields.first("warc-payload-digest"))
    is_a_304 = http.status == _NOT_MODIFIED or "not-modified" in fields.first("warc-profile")
    if is_a_304 and digest in _EMPTY_BODY_DIGESTS:  # it is the digest of the 304's own body
        digest = ""
    original_url = target_url(fields.first("warc-refers-to-target-uri"))
    refers_to = original_capture(original_url, fields.first("warc-refers-to-date"))
    return Revisit(url, place._replace(captured_at=captured_at, digest=digest), refers_to)


def _page_of(
    header: RecordHeader, http: HttpHead, block: RecordBlock, place: Origin, max_bytes: int
) -> FetchedPage | Damage | None:
    """Decodes a capture. Gives None if it has no Content-Type and does not look like HTML."""
    payload = _decode_payload(block.data, http.fields, max_bytes)
    if block.missing and not (payload and _has_whole_page(block, payload.body, http)):
        raise DamagedRecord("it is cut short")
    content_type = declared_type(http.fields.all("content-type"))
    if not content_type:
        options = http.fields.first("x-content-type-options")
        content_type = sniffed_type(payload.body if payload else b"", options)
        if not content_type:
            return None
    if payload is None:
        return Damage(f"{header.url} was not counted: its Content-Encoding cannot be undone")
    if len(payload.body) > max_bytes:
        return Damage(f"{header.url} was not counted: it is larger than DOWNLOAD_MAXSIZE")
    fields = header.fields
    url, captured_at = original_capture(header.url, header.date)
    is_cut = _is_marked_truncated(header, http) or _ends_early(payload, captured_at)
    digest = normalised_digest(fields.first("warc-payload-digest"))
    origin = Origin(captured_at, is_cut, place.source, place.offset, digest)
    return FetchedPage(url, content_type, payload.body, origin=origin, head=bytes(http.fields))


def _has_whole_page(block: RecordBlock, body: bytes, http: HttpHead) -> bool:
    """True if a record that is shorter than it claims holds its whole page all the same."""
    has_its_length = http.fields.first("content-length") == str(len(block.data))
    return block.is_terminated and (has_its_length or looks_complete(body, "text/html"))


def _is_marked_truncated(header: RecordHeader, http: HttpHead) -> bool:
    """True if the archiver says that it has cut the body, as Common Crawl's ARC files also do."""
    marks = header.fields.all("warc-truncated") + header.fields.all("warc-segment-number")
    return bool(marks or http.fields.all("x-commoncrawl-contenttruncated"))


class _Payload(NamedTuple):
    """A body as a browser would parse it."""

    body: bytes
    is_partial: bool = False
    """True if its compressed data ended early."""
    is_short: bool = False
    """True if it ended before its length or its last chunk, and no compression vouches for it."""


def _ends_early(payload: _Payload, captured_at: str) -> bool:
    """True if a body was cut. Servers state wrong lengths, so one that ends well is whole."""
    is_at_the_limit = len(payload.body) == _SILENT_CUT_BYTES and captured_at < _SILENT_CUTS_UNTIL
    is_in_doubt = payload.is_short or is_at_the_limit
    return payload.is_partial or (is_in_doubt and not looks_complete(payload.body, "text/html"))


def _decode_payload(body: bytes, http: HeaderFields, max_bytes: int) -> _Payload | None:
    """Undoes chunking and compression, up to a byte past `max_bytes`. Gives None if corrupt."""
    transfer = _codings(http, "transfer-encoding")
    codings = list(filter(is_compressed, _codings(http, "content-encoding") + transfer))
    if len(codings) > MAX_CODINGS:
        return None
    if "chunked" in transfer:
        body, is_short = _without_chunks(body)
    else:
        length = http.first("content-length")
        is_short = length.isdecimal() and len(length) < 19 and len(body) < int(length)
    is_partial = False
    for coding in reversed(codings):
        if len(body) > max_bytes:
            break
        is_short = False  # the length is that of the compressed body, which shows its own end
        if not _is_already_decoded(body, coding):
            body, end = decompress(body, coding, max_bytes, needs_checksum=True)
            if end is StreamEnd.CORRUPT:
                return None
            is_partial = is_partial or end is StreamEnd.TRUNCATED
    return _Payload(body, is_partial, is_short)


def _without_chunks(body: bytes) -> tuple[bytes, bool]:
    """Joins a body's chunks, and says if they broke off. What is no chunk is kept as it is."""
    joined = bytearray()
    at = 0
    while line := _CHUNK_SIZE.match(body, at):
        size = int(line[1], 16)
        if not size:
            return bytes(joined), False
        at = min(line.end() + size, len(body))
        joined += body[line.end() : at]
        at += 2 * body.startswith(b"\r\n", at)
    if at and _CUT_CHUNK_SIZE.fullmatch(body, at):
        return bytes(joined), True
    return bytes(joined) + body[at:], False


def _codings(http: HeaderFields, name: str) -> list[str]:
    return [coding.strip() for line in http.all(name) for coding in line.lower().split(",")]


def _is_already_decoded(body: bytes, coding: str) -> bool:
    """True if the archiver decompressed the body, but kept its Content-Encoding."""
    start = body[:_SAMPLE_BYTES]
    if start.startswith(_UTF_16) or start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return True
    controls = len(_CONTROL.findall(start))
    if coding not in _MAGIC:
        return not controls
    # One in ten bytes of compressed data is a control character, whatever compressed it.
    return not start.startswith(_MAGIC[coding]) and controls <= 4 + len(start) // 25

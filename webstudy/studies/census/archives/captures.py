"""Makes a page or a revisit of one record, if it is one."""

from typing import NamedTuple

from webstudy.pages.bodies import looks_complete
from webstudy.pages.headers import (
    HTML_TYPES,
    PAGE_STATUSES,
    declared_type,
    media_type,
    sniffed_type,
)
from webstudy.studies.census.archives.blocks import Block, DamagedRecord
from webstudy.studies.census.archives.headers import (
    Fields,
    Header,
    HttpHead,
    one_spelling,
    original_capture,
    target_url,
)
from webstudy.studies.census.archives.payloads import decoded
from webstudy.studies.census.pages import FetchedPage, Origin

_NOT_MODIFIED = 304
_DIGESTS_OF_NOTHING = (
    "sha1:da39a3ee5e6b4b0d3255bfef95601890afd80709",
    "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
)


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


def resource_head(header: Header) -> HttpHead:
    """Gives the HTTP headers that a `resource` record would have had as a response."""
    return HttpHead(200, Fields(f"content-type:{header.fields.first('content-type')}".encode()), 0)


def may_be_a_page(header: Header, http: HttpHead) -> bool:
    """Says whether a record's headers leave it open that it is a capture of an HTML page."""
    if header.kind == "revisit" and http.status == _NOT_MODIFIED:
        http = http._replace(status=200)
    declared = declared_type(http.fields.all("content-type"))
    return http.status in PAGE_STATUSES and (not declared or media_type(declared) in HTML_TYPES)


def revisit_of(header: Header, http: HttpHead, place: Origin) -> Revisit:
    """Reads a revisit. Its WARC-Truncated only means that the body was left out."""
    fields = header.fields
    url, captured_at = original_capture(header.url, header.date)
    digest = one_spelling(fields.first("warc-payload-digest"))
    is_a_304 = http.status == _NOT_MODIFIED or "not-modified" in fields.first("warc-profile")
    if is_a_304 and digest in _DIGESTS_OF_NOTHING:  # that of the reply, not of the page
        digest = ""
    other_url = target_url(fields.first("warc-refers-to-target-uri"))
    other = original_capture(other_url, fields.first("warc-refers-to-date"))
    return Revisit(url, place._replace(captured_at=captured_at, digest=digest), other)


def page_of(
    header: Header, http: HttpHead, block: Block, place: Origin, max_bytes: int
) -> FetchedPage | Damage | None:
    """Reads a record that `may_be_a_page`. `place` has the source and the offset of its origin."""
    payload = decoded(block.data, http.fields, max_bytes)
    if block.missing and not (payload and _is_all_there(block, payload.body, http)):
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
    is_marked = bool(fields.all("warc-truncated") or fields.all("warc-segment-number"))
    digest = one_spelling(fields.first("warc-payload-digest"))
    origin = Origin(
        captured_at, is_marked or payload.is_partial, place.source, place.offset, digest
    )
    return FetchedPage(url, content_type, payload.body, origin=origin)


def _is_all_there(block: Block, body: bytes, http: HttpHead) -> bool:
    """Says whether a record that is shorter than it claims holds its whole page all the same."""
    has_its_length = http.fields.first("content-length") == str(len(block.data))
    return block.is_closed and (has_its_length or looks_complete(body, "text/html"))

"""Makes the WARC records of one survey. No cookie and no credential gets into them."""

import io
import json
import re
from string import punctuation
from typing import Any, NamedTuple
from urllib.parse import quote
from weakref import WeakKeyDictionary

from scrapy.http import Response
from zlib_ng import zlib_ng

from webstudy import __version__
from webstudy.items import Problem, SurveyedName
from webstudy.pages.headers import REDIRECTS, status_text
from webstudy.pages.scripts import RENDERED_TYPE, Rendering
from webstudy.studies.census.recording import FACTS, FORMAT, NAME_HEADER, RECORDING_HEADER, VERSION

_COMPRESSION_LEVEL = 3
_GZIP_WBITS = 31
_SECRET_HEADER = re.compile(
    "auth|cookie|credential|csrf|jwt|key|pass|secret|session|token|xsrf", re.IGNORECASE
)
_VALID_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_LOGIN_IN_A_URL = re.compile(r"(?<=//)[^/?#]*@")
_JSON = {"Content-Type": "application/json"}
_FRAMING_HEADERS = ("content-length", "transfer-encoding")


class RecordedPage(NamedTuple):
    """The ids of the records that a page was counted from, and what came of rendering it."""

    response: str
    conversion: str | None = None
    """The id of the record with the page that the browser made."""
    render_failure: str = ""


class Recorder:
    """Holds the records of one survey, compressed, until its result is stored."""

    def __init__(self, name: str, pick: str | None, max_pages: int) -> None:
        self._name = name
        self._rule = {"pick": pick, "max_pages": max_pages}
        self._records: dict[str, bytes] = {}
        self._ids: WeakKeyDictionary[Response, str] = WeakKeyDictionary()

    def add_response(self, response: Response) -> None:
        """Adds a response record, whose body has its chunking and compression undone."""
        headers = {"WARC-IP-Address": str(response.ip_address)} if _is_direct(response) else {}
        if {"download_stopped", "dataloss"} & set(response.flags):
            headers["WARC-Truncated"] = "unspecified"
        record = _record("response", response.url, response.body, headers, _http_headers(response))
        self._ids[response] = self._add(record)

    def add_page(self, response: Response, rendering: Rendering | None) -> RecordedPage:
        """Adds the rendering, if any, of a response that was added, and returns the page's ids."""
        served = self._ids[response]
        if rendering is None or rendering.failure:
            return RecordedPage(served, None, rendering.failure if rendering else "")
        headers = {"WARC-Refers-To": served, "Content-Type": RENDERED_TYPE}
        conversion = _record("conversion", response.url, rendering.body, headers)
        return RecordedPage(served, self._add(conversion))

    def records_of(
        self, result: SurveyedName, counted: list[RecordedPage], not_counted: list[Problem]
    ) -> tuple[bytes, ...]:
        """Returns all records: the metadata, then what was not counted, then the pages in order."""
        page_ids = [each for page in counted for each in (page.response, page.conversion) if each]
        other_ids = [each for each in self._records if each not in page_ids]
        facts = {"format": FORMAT, "version": VERSION} | {x: getattr(result, x) for x in FACTS}
        facts |= self._rule
        facts["home_hash"] = result.home_hash
        facts["pages"] = [page._asdict() for page in counted]
        facts["other_records"] = other_ids
        facts["failed_pages"] = [page._asdict() for page in result.failed_pages]
        facts["problems"] = [problem._asdict() for problem in not_counted]
        # With a page's URL, pywb would replay this record in place of the page.
        urn = f"urn:webstudy:{self._name}"
        metadata = _record("metadata", urn, json.dumps(facts).encode(), _JSON)
        records = (self._records[each] for each in other_ids + page_ids)
        return self._with_name(metadata), *records

    def _add(self, record: Any) -> str:
        record_id: str = record.rec_headers.get_header("WARC-Record-ID")
        self._records[record_id] = self._with_name(record)
        return record_id

    def _with_name(self, record: Any) -> bytes:
        """Marks a record as this survey's, and compresses it."""
        record.rec_headers.add_header(NAME_HEADER, self._name)
        return _compressed(record)


def warcinfo_record(file_name: str, user_agent: str, label: dict[str, object]) -> bytes:
    """Returns the compressed record with which each file of a recording begins."""
    fields = {
        "software": f"webstudy/{__version__}",
        "format": "WARC File Format 1.1",
        "http-header-user-agent": user_agent,
    }
    record = _writer(None).create_warcinfo_record(file_name, fields)
    record.rec_headers.add_header(RECORDING_HEADER, json.dumps(label | {"file": file_name}))
    return _compressed(record)


def _compressed(record: Any) -> bytes:
    """Returns one of warcio's records as a gzip member."""
    plain = io.BytesIO()
    _writer(plain).write_record(record)
    return zlib_ng.compress(plain.getvalue(), _COMPRESSION_LEVEL, _GZIP_WBITS)


def _writer(file: io.BytesIO | None) -> Any:
    from warcio.warcwriter import WARCWriter  # a run that records nothing starts sooner without it

    return WARCWriter(file, gzip=False, warc_version="1.1")


def _record(kind: str, url: str, body: bytes, headers: dict[str, str], http: Any = None) -> Any:
    content_type = headers.get("Content-Type", "")
    return _writer(None).create_warc_record(
        url, kind, io.BytesIO(body), len(body), content_type, headers, http_headers=http
    )


def _is_direct(response: Response) -> bool:
    """True if the response's IP address is the site's, and not a proxy's."""
    by_proxy = response.request is None or response.meta.get("proxy")
    return response.ip_address is not None and not by_proxy


def _http_headers(response: Response) -> Any:
    """Returns the status and headers to record: no secret, and nothing untrue of the body."""
    from warcio.statusandheaders import StatusAndHeaders

    kept = []
    for raw_name, values in response.headers.items():
        name = raw_name.decode("latin-1")
        if not _VALID_HEADER_NAME.fullmatch(name) or _SECRET_HEADER.search(name):
            continue
        # Every body but a redirect's has been decompressed.
        is_stale = name.lower() == "content-encoding" and response.status not in REDIRECTS
        if name.lower() not in _FRAMING_HEADERS and not is_stale:
            kept += [(name, _header_value(value)) for value in values]
    kept.append(("Content-Length", str(len(response.body))))
    return StatusAndHeaders(status_text(response.status), kept, "HTTP/1.1")


def _header_value(value: bytes) -> str:
    """Returns a header's value in printable ASCII, without the login of any URL in it."""
    return _LOGIN_IN_A_URL.sub("", quote(value, f"{punctuation} \t"))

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

from webstudy.items import Problem, SurveyedName
from webstudy.pages.headers import REDIRECTS, status_text
from webstudy.pages.scripts import RENDERED_TYPE, Rendering
from webstudy.studies.census.recording import FACTS, FORMAT, NAME_HEADER, VERSION

_COMPRESSION = 3
_AS_GZIP = 31
_SECRET = re.compile("auth|cookie|credential|csrf|jwt|key|pass|secret|session|token|xsrf", re.I)
_GOOD_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_LOGIN_IN_A_URL = re.compile(r"(?<=//)[^/?#]*@")
_JSON = {"Content-Type": "application/json"}
_OF_THE_TRANSFER = ("content-length", "transfer-encoding")


class RecordedPage(NamedTuple):
    """Says which records a page was counted from, and what came of rendering it."""

    response: str
    conversion: str | None = None
    """The id of the record with the page that the browser made."""
    render_failure: str = ""


class Recorder:
    """Holds the records of one survey, compressed, until its result is stored."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._records: dict[str, bytes] = {}
        self._ids: WeakKeyDictionary[Response, str] = WeakKeyDictionary()

    def keep(self, response: Response) -> None:
        """Makes a response record. Its body has no chunks, and is not compressed any more."""
        headers = {"WARC-IP-Address": str(response.ip_address)} if _is_direct(response) else {}
        if {"download_stopped", "dataloss"} & set(response.flags):
            headers["WARC-Truncated"] = "unspecified"
        record = _record("response", response.url, response.body, headers, _http_headers(response))
        self._ids[response] = self._add(record)

    def page(self, response: Response, rendering: Rendering | None) -> RecordedPage:
        """Adds what the browser made of a response that is kept, and names the page's records."""
        served = self._ids[response]
        if rendering is None or rendering.failure:
            return RecordedPage(served, None, rendering.failure if rendering else "")
        headers = {"WARC-Refers-To": served, "Content-Type": RENDERED_TYPE}
        made = _record("conversion", response.url, rendering.body, headers)
        return RecordedPage(served, self._add(made))

    def records_of(
        self, result: SurveyedName, counted: list[RecordedPage], not_counted: list[Problem]
    ) -> tuple[bytes, ...]:
        """Gives all records: the result, then what was not counted, then the pages in order."""
        facts = {"format": FORMAT, "version": VERSION} | {x: getattr(result, x) for x in FACTS}
        facts["pages"] = [page._asdict() for page in counted]
        facts["failed_pages"] = [page._asdict() for page in result.failed_pages]
        facts["problems"] = [problem._asdict() for problem in not_counted]
        # With a page's URL, pywb would replay this record in place of the page.
        about = _record("metadata", f"urn:webstudy:{self._name}", json.dumps(facts).encode(), _JSON)
        last = [each for page in counted for each in (page.response, page.conversion) if each]
        order = [*(each for each in self._records if each not in last), *last]
        return self._compressed(about), *(self._records[each] for each in order)

    def _add(self, record: Any) -> str:
        record_id: str = record.rec_headers.get_header("WARC-Record-ID")
        self._records[record_id] = self._compressed(record)
        return record_id

    def _compressed(self, record: Any) -> bytes:
        record.rec_headers.add_header(NAME_HEADER, self._name)
        return compressed(record)


def compressed(record: Any) -> bytes:
    """Gives one of warcio's records as a gzip member."""
    plain = io.BytesIO()
    writer_to(plain).write_record(record)
    return zlib_ng.compress(plain.getvalue(), _COMPRESSION, _AS_GZIP)


def writer_to(file: io.BytesIO | None) -> Any:
    from warcio.warcwriter import WARCWriter  # a run that records nothing starts sooner without it

    return WARCWriter(file, gzip=False, warc_version="1.1")


def _record(kind: str, url: str, body: bytes, headers: dict[str, str], http: Any = None) -> Any:
    content_type = headers.get("Content-Type", "")
    return writer_to(None).create_warc_record(
        url, kind, io.BytesIO(body), len(body), content_type, headers, http_headers=http
    )


def _is_direct(response: Response) -> bool:
    by_proxy = response.request is None or response.meta.get("proxy")
    return response.ip_address is not None and not by_proxy


def _http_headers(response: Response) -> Any:
    from warcio.statusandheaders import StatusAndHeaders

    kept = []
    for raw_name, values in response.headers.items():
        name = raw_name.decode("latin-1")
        if not _GOOD_NAME.fullmatch(name) or _SECRET.search(name):
            continue
        # Only the body of a redirect is still as it was sent. Any other label has no effect.
        is_stale = name.lower() == "content-encoding" and response.status not in REDIRECTS
        if name.lower() not in _OF_THE_TRANSFER and not is_stale:
            kept += [(name, _ascii(value)) for value in values]
    kept.append(("Content-Length", str(len(response.body))))
    return StatusAndHeaders(status_text(response.status), kept, "HTTP/1.1")


def _ascii(value: bytes) -> str:
    return _LOGIN_IN_A_URL.sub("", quote(value, f"{punctuation} \t"))

"""Decides for each URL of a mirror between the site's response and the one stored earlier.

A rerun must never trade a good file for an error, even one that comes with status 200.
"""

import re
import time

from scrapy import Request
from scrapy.http import Response

from webstudy.pages.file_types import file_type
from webstudy.pages.headers import (
    HTML_TYPES,
    PAGE_STATUSES,
    XHTML,
    charset_of,
    conditional_headers,
    content_type_of,
    header,
    media_type,
    status_text,
)
from webstudy.services.scope import ANSWERED_PRIVATELY
from webstudy.studies.links.checking.visiting import VisitResult
from webstudy.studies.links.items import Resource
from webstudy.studies.links.mirror.store import MirrorStore, StoredResponse
from webstudy.studies.links.plan import Plan

RESUME_SECONDS = 24 * 60 * 60

# No other header is stored, so no cookie is.
_STORED_HEADERS = ("Content-Base", "Refresh", "Referrer-Policy", "ETag", "Last-Modified", "Vary")
# A server gives these to whatever it does not know, and PHP the first to all that it sends.
_DEFAULT_TYPES = ("text/html", "text/plain", "")
_TYPES_BY_EXTENSION = {".css": "text/css", ".js": "text/javascript"}
_STARTS_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<")
_STARTS_A_SCRIPT = re.compile(rb"\s*(?:var \w+ ?=|[(!]?function[\w ]*\(|(?:document|window)\.\w)")
# A declaration that can be read as ASCII is not in UTF-16, whatever it says.
_XML_ENCODING = re.compile(rb"""<\?xml[^>]*?encoding\s*=\s*["'](?!(?i:utf-16))([\w.:-]+)""")


class Downloads:
    """The responses that make up this run's copy, and which of them are from an earlier run."""

    def __init__(self, store: MirrorStore, plan: Plan, *, has_copy: bool) -> None:
        self._store = store
        self._plan = plan
        self._has_copy = has_copy
        self.responses: dict[str, StoredResponse] = {}
        """The file or the redirect for each URL of the copy."""
        self.kept: dict[str, str] = {}
        """The URLs that failed and keep their earlier response, each with the failure."""
        self.resumed: set[str] = set()
        """The URLs that were not fetched, since a stopped run had just done so."""
        self.unchanged: set[str] = set()
        """The URLs that answered 304 Not Modified."""

    def conditions(self, url: str) -> dict[str, str]:
        """Returns the headers of a conditional GET for the stored file, if there is one."""
        earlier = self._stored_file(url)
        login = self._plan.login_for(url)
        if earlier is None or earlier.had_login != bool(login):
            return {}
        conditions = conditional_headers(Response(url, headers=earlier.headers))
        varies_by = earlier.headers.get("Vary", "").lower()
        if any(name.lower() in varies_by for name in login):  # the login may be someone else's now
            conditions.pop("If-Modified-Since", None)
        return conditions

    def resume(self, url: str) -> Response | None:
        """Returns the response that a stopped run has just had, if it need not be fetched again.

        A redirect is fetched again since it may set a cookie, and so is a file behind a login,
        since nothing shows whether the login is still the same.
        """
        earlier = self._stored_file(url)
        if earlier is None or earlier.resumable_since is None or url in self.responses:
            return None
        if earlier.had_login or self._plan.login_for(url):
            return None
        if not 0 <= time.time() - earlier.resumable_since < RESUME_SECONDS:
            return None
        self.resumed.add(url)
        self.responses[url] = earlier
        return self._replay(earlier)

    def reuse_unchanged(self, url: str, not_modified: Response) -> Response:
        """Returns the stored file that a 304 stands for, or the 304 if our GET had no condition."""
        earlier = self._store.response(url)
        if earlier is None or not self.conditions(url):
            return not_modified
        self.unchanged.add(url)
        was_private = bool(not_modified.meta.get(ANSWERED_PRIVATELY))
        return self._replay(earlier._replace(was_private=was_private))

    def has_file(self, url: str) -> bool:
        """True if a file, and not a redirect, is stored for the URL."""
        return self._stored_file(url) is not None

    def soft_failure(self, result: VisitResult) -> Resource | None:
        """Returns a failure for a response that a link checker accepts, but a copy cannot use."""
        resource = result.resource
        status = resource.status or 0
        if status >= 300 and not resource.kind:
            why = status_text(status)
        else:
            why = self.why_suspect(resource.url, result)
        return Resource(resource.url, status, "http_error", why) if why else None

    def why_suspect(self, url: str, result: VisitResult) -> str:
        """Returns why a successful response should not replace the copy's file of `url`, or ""."""
        resource = result.resource
        if not self._has_copy or result.response is None or resource.kind or resource.location:
            return ""
        earlier = self._stored_file(url)
        return why_not_a_new_version(earlier, resource, result.response.body) if earlier else ""

    def keep_earlier(self, failure: Resource) -> Response | None:
        """Keeps the stored response for a URL that has failed, and returns it if there is one."""
        self._store.restore([failure.url])
        self.resumed.discard(failure.url)
        earlier = self._store.response(failure.url)
        if earlier is None:
            return None
        self.responses[failure.url] = earlier
        self.kept[failure.url] = failure.detail or failure.kind
        return self._replay(earlier)

    def store(self, result: VisitResult) -> None:
        """Stores a file or a redirect, and forgets a URL that has turned out to be neither."""
        response = result.response
        url = result.resource.url
        location = result.resource.location
        self.kept.pop(url, None)
        if response is None or not (location or 200 <= response.status < 300):
            self.responses.pop(url, None)
            self._store.forget([url])
        elif url not in self.resumed:
            body = b"" if location else response.body
            self.responses[url] = StoredResponse(
                url,
                response.status,
                headers={"Location": location} if location else _headers_to_store(response),
                size=len(body),
                was_private=result.was_private,
                had_login=bool(self._plan.login_for(url)),
                resumable_since=time.time(),
            )
            self._store.put(self.responses[url], body)

    def _stored_file(self, url: str) -> StoredResponse | None:
        stored = self._store.response(url)
        return None if stored is None or stored.location else stored

    def _replay(self, stored: StoredResponse) -> Response:
        return Response(
            stored.url,
            status=stored.status,
            headers=stored.headers,
            body=self._store.body(stored.url),
            request=Request(stored.url, meta={ANSWERED_PRIVATELY: stored.was_private}),
        )


def is_inconclusive(resource: Resource) -> bool:
    """True if a visit failed without showing that the file is gone or that we may not copy it.

    The earlier file is then kept. This goes beyond transient failures: an expired login or
    certificate is not worth a retry, but is no reason to delete a file either.
    """
    if resource.kind == "robots":
        return not resource.detail.startswith("forbidden")
    return resource.kind not in ("", "missing", "soft_404", "unreadable")


def why_not_a_new_version(earlier: StoredResponse, resource: Resource, body: bytes) -> str:
    """Returns why a 2xx response looks like an outage rather than the stored file, or ""."""
    status = resource.status or 0
    if status not in (*PAGE_STATUSES, earlier.status):
        return status_text(status)
    if resource.media_type not in HTML_TYPES:
        return ""
    if earlier.media_type not in (*HTML_TYPES, *_DEFAULT_TYPES):
        return f"{status}, but a page in place of {earlier.media_type}"
    return f"{status}, but an empty page" if earlier.size and not body else ""


def effective_content_type(url: str, content_type: str, body: bytes) -> str:
    """Returns the Content-Type by which a file is to be read, named and rewritten.

    A picture or a script that is served as HTML works in a browser, but would not once it had been
    rewritten as a page.
    """
    declared = media_type(content_type)
    charset = charset_of(content_type)
    if declared == XHTML and not charset:  # in XML, neither a <meta> nor a guess counts
        declaration = _XML_ENCODING.match(body)
        charset = declaration[1].decode() if declaration else "utf-8"
        return f"{declared}; charset={charset}"
    if declared not in _DEFAULT_TYPES:
        return content_type
    binary = file_type(body)
    if binary:
        return binary.media_type
    sniffed = _sniff_sheet_or_script(url, declared, body)
    if not sniffed:
        return content_type
    return f"{sniffed}; charset={charset}" if charset else sniffed


def _sniff_sheet_or_script(url: str, declared: str, body: bytes) -> str:
    """Returns the media type of a style sheet or a script, and "" for anything else."""
    if _STARTS_MARKUP.match(body):
        return ""
    path = url.partition("?")[0].lower()
    for extension, sniffed in _TYPES_BY_EXTENSION.items():
        if path.endswith(extension):
            return sniffed
    return "text/javascript" if declared == "text/html" and _STARTS_A_SCRIPT.match(body) else ""


def _headers_to_store(response: Response) -> dict[str, str]:
    headers = {name: header(response, name) for name in _STORED_HEADERS}
    headers["Content-Type"] = content_type_of(response)
    # Whether Last-Modified can be relied on depends on Date, which is not stored.
    if "If-Modified-Since" not in conditional_headers(response):
        del headers["Last-Modified"]
    return {name: value for name, value in headers.items() if value}

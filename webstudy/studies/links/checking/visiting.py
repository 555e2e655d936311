"""Visits one URL: fetches it without following its redirect, and reads the answer."""

from collections.abc import Awaitable, Callable
from enum import Enum, auto
from typing import NamedTuple

from scrapy.http import Response

from webstudy.fetching.retrying import Backoff, is_transient_failure
from webstudy.pages.challenges import is_challenge, is_challenge_page
from webstudy.pages.headers import (
    HTML_TYPES,
    REDIRECTS,
    content_base,
    content_type_of,
    header,
    media_type,
    redirect_target,
)
from webstudy.pages.parsing import parse_response
from webstudy.pages.scripts import RENDERED_TYPE, Rendering
from webstudy.pages.urls import host_of, without_login
from webstudy.services import ServiceFailure
from webstudy.services.scope import ANSWERED_PRIVATELY, Scope
from webstudy.studies.links.checking import (
    classifying,
    extraction,
    masking,
    referrers,
    resolving,
    sitemaps,
)
from webstudy.studies.links.items import Resource
from webstudy.studies.links.plan import Plan

RETRY = Backoff(attempts=2, first_pause=0.5)
"""The retry policy for a transient failure. More attempts would slow a site of many dead links."""


class ReadLevel(Enum):
    """How much of a URL a visit reads, in order from the least to the most."""

    EXISTENCE = auto()
    ANCHORS = auto()
    LINKS = auto()
    SITEMAP = auto()
    COPY = auto()


# The media types whose bodies are downloaded. At the other levels, every body is.
_DOWNLOADED_TYPES = {
    ReadLevel.EXISTENCE: frozenset[str](),
    ReadLevel.ANCHORS: HTML_TYPES,
    ReadLevel.LINKS: resolving.PARSED_TYPES,
}


class VisitRequest(NamedTuple):
    """A URL to visit, and how."""

    url: str
    level: ReadLevel
    from_private: bool = False
    """Whether the link to it was found at a private address, and so may lead to another."""
    referrer: str = ""
    is_start: bool = False
    """Whether the whole crawl waits for it, so that a retry cannot be left for the end."""
    login: bytes = b""
    """The Authorization header, if the link or redirect to it had a `user:password@`."""


class VisitResult(NamedTuple):
    """What a visit found, and the response if there was one."""

    resource: Resource
    response: Response | None = None
    is_transient: bool = False
    """Whether it failed in a way that is worth a retry."""

    @property
    def was_private(self) -> bool:
        return self.response is not None and bool(self.response.meta.get(ANSWERED_PRIVATELY))


Fetcher = Callable[[VisitRequest, Scope], Awaitable[Response]]
"""Fetches a URL within a scope, or raises `ServiceFailure`."""
PageRenderer = Callable[[Response], Awaitable[Rendering | None]]
"""Runs a page's scripts in a browser, or returns None if the page has no need of that."""


class Login:
    """Supplies the user's login headers, and keeps the cookies that the site adds to them.

    Scrapy's cookie jar is not used, as it would share the login's cookie with every port of the
    host.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._users_names = set(map(_cookie_name, plan.login.get("Cookie", "").split(";")))
        self._sites_cookies: dict[str, tuple[str, bool]] = {}
        """By name: each cookie, and whether it is `Secure`."""

    def headers_for(self, url: str) -> dict[str, str]:
        """Returns the headers to send to a URL, which are none for another host."""
        headers = self._plan.login_for(url)
        if "Cookie" not in headers:
            return headers
        cookies = [headers["Cookie"]]
        for cookie, is_secure in self._sites_cookies.values():
            if url.startswith("https:") or not is_secure:
                cookies.append(cookie)
        return headers | {"Cookie": "; ".join(cookies)}

    def keep_cookies(self, url: str, response: Response | None) -> None:
        """Remembers the cookies that a response sets, except any that the user gave."""
        if response is None or "Cookie" not in self._plan.login_for(url):
            return
        for line in response.headers.getlist("Set-Cookie"):
            cookie, *attributes = map(str.strip, line.decode(errors="replace").split(";"))
            is_secure = any(_cookie_name(each).lower() == "secure" for each in attributes)
            name = _cookie_name(cookie)
            if cookie.isprintable() and name not in self._users_names:
                self._sites_cookies[name] = cookie, is_secure


async def visit(request: VisitRequest, plan: Plan, fetch: Fetcher) -> VisitResult:
    """Fetches a URL, and reads as much of the answer as the request's level asks for.

    A failed fetch becomes a problem of the resource. Only a fault of this machine raises
    `CannotContinue`.
    """
    url = request.url
    downloaded_types = _DOWNLOADED_TYPES.get(request.level)
    scope = Scope((host_of(plan.url),), request.from_private, media_types=downloaded_types)
    is_transient = False
    try:
        response = await fetch(request, scope)
    except ServiceFailure as failure:
        leg = failure.legs[-1]
        # Any host counts as known, so that none is called dead after a single failure.
        is_transient = is_transient_failure(failure)
        if leg.response is None:
            kind, detail = classifying.classify_failure(leg)
            return VisitResult(Resource(url, None, kind, detail), None, is_transient)
        response = leg.response
    kind, detail = classifying.classify_response(response, plan.accepted)
    resource = Resource(url, response.status, kind, detail)
    resource.media_type = media_type(content_type_of(response))
    if response.status in REDIRECTS and response.status not in plan.accepted:
        _read_redirect(resource, response)
    elif 200 <= response.status < 300 and not kind:
        try:
            _read_body(resource, response, request.level)
        except Exception as error:
            resource.kind = "unreadable"
            resource.detail = f"{type(error).__name__}: {error}"
    return VisitResult(resource, response, is_transient and bool(kind))


async def render(page: VisitResult, level: ReadLevel, renderer: PageRenderer) -> None:
    """Adds to an HTML page that has no problem the links and anchors that its scripts make."""
    resource = page.resource
    if page.response is None or resource.anchors is None:
        return
    rendering = await renderer(page.response)
    if not rendering:
        return
    encoding = parse_response(page.response).encoding
    try:
        _add_rendering(resource, rendering, encoding)
    except Exception as error:
        resource.rendered = False
        resource.why_unrendered = f"{type(error).__name__}: {error}"
    if level is ReadLevel.ANCHORS:
        resource.links = ()


def _read_redirect(resource: Resource, response: Response) -> None:
    target = redirect_target(response.headers.get("Location") or b"", resource.url)
    if target is None or target.startswith("file:"):
        resource.kind = "bad_redirect"
        resource.detail = f"it redirects to {header(response, 'Location') or 'nowhere'}"
    elif target.startswith(("http:", "https:")):
        resource.location, resource.location_login = without_login(target)


def _read_body(resource: Resource, response: Response, level: ReadLevel) -> None:
    if level is ReadLevel.SITEMAP:
        resource.role = "sitemap"
        resource.links = sitemaps.sitemap_links(response.body, response.url)
    elif level is ReadLevel.LINKS and not resource.media_type and response.status != 204:
        resource.kind = "unreadable"
        resource.detail = "it has no Content-Type"
    elif resource.media_type in _DOWNLOADED_TYPES.get(level, resolving.PARSED_TYPES):
        _read_page_or_sheet(resource, response)
        if level is ReadLevel.ANCHORS:
            resource.links = ()


def _read_page_or_sheet(resource: Resource, response: Response) -> None:
    content_type = content_type_of(response)
    document = extraction.read(resource, response.body, content_type, content_base(response))
    resource.links += extraction.refresh_links(header(response, "Refresh"), resource.url)
    policy = referrers.parse_policy(header(response, "Referrer-Policy"))
    if policy:
        resource.links = tuple(
            link._replace(referrer_policy=link.referrer_policy or policy) for link in resource.links
        )
    if document:
        extraction.mark_soft_error(resource, document, is_challenge(response, document))
        if not resource.kind:
            resource.fingerprint = masking.fingerprint(document)


def _add_rendering(resource: Resource, rendering: Rendering, source_encoding: str | None) -> None:
    """Merges a rendered page into the resource. A link that only a script made gets the line 0."""
    resource.rendered = not rendering.failure
    resource.why_unrendered = rendering.failure
    if rendering.failure:
        return
    rendered = Resource(resource.url, media_type="text/html")
    body = rendering.body
    document = extraction.read(rendered, body, RENDERED_TYPE, query_encoding=source_encoding)
    links = [link._replace(line=0) for link in rendered.links]
    if rendering.redirect_target:
        text = "a script's redirect"
        redirect = resolving.resolve_link(rendering.redirect_target, resource.url, 0, text, False)
        if redirect:
            links.append(redirect)
    in_source = {(link.target, link.fragment) for link in resource.links}
    resource.links += tuple(link for link in links if (link.target, link.fragment) not in in_source)
    resource.anchors = frozenset[str]().union(resource.anchors or (), rendered.anchors or ())
    if document:
        extraction.mark_soft_error(resource, document, is_challenge_page(document, body))


def _cookie_name(cookie: str) -> str:
    return cookie.partition("=")[0].strip()

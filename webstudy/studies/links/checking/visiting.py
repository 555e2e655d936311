"""Fetches one URL, without following its redirect, and makes a `Resource` of the answer."""

from collections.abc import Awaitable, Callable
from enum import Enum, auto
from typing import NamedTuple

from scrapy.http import Response

from webstudy.items import Resource
from webstudy.pages.challenges import is_challenge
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
from webstudy.pages.scripts import Rendering
from webstudy.pages.urls import host_of
from webstudy.runs.errors import CannotContinue
from webstudy.services import ServiceFailure
from webstudy.services.scope import ANSWERED_PRIVATELY, Scope
from webstudy.studies.links.checking import extraction, referrers, sitemaps, verdicts
from webstudy.studies.links.checking.rendered import add_rendering
from webstudy.studies.links.plan import Plan


class Need(Enum):
    """How much of a URL a visit has to read, in order from the least to the most."""

    EXISTENCE = auto()
    ANCHORS = auto()
    LINKS = auto()
    SITEMAP = auto()
    COPY = auto()


class Asked(NamedTuple):
    """A URL to visit, and how."""

    url: str
    need: Need
    from_private: bool = False
    """Whether the link to it was found at a private address, and so may lead to another."""
    referrer: str = ""


Fetch = Callable[[Asked, Scope], Awaitable[Response]]
"""Fetches a URL within a scope, or raises `ServiceFailure`."""

Render = Callable[[Response], Awaitable[Rendering | None]]

_BODIES = {
    Need.EXISTENCE: frozenset[str](),
    Need.ANCHORS: HTML_TYPES,
    Need.LINKS: extraction.READABLE,
}


class Visit(NamedTuple):
    """What came of a URL, and the response if one was fetched."""

    resource: Resource
    response: Response | None = None

    @property
    def was_private(self) -> bool:
        return self.response is not None and bool(self.response.meta.get(ANSWERED_PRIVATELY))


async def visit(asked: Asked, plan: Plan, fetch: Fetch) -> Visit:
    """Fetches a URL, and reads as much of the answer as `need` asks for.

    A failed fetch becomes a problem of the resource. Only a fault of this machine raises
    `CannotContinue`.
    """
    url = asked.url
    need = asked.need
    scope = Scope((host_of(plan.url),), asked.from_private, media_types=_BODIES.get(need))
    try:
        response = await fetch(asked, scope)
    except ServiceFailure as failure:
        leg = failure.legs[-1]
        if leg.kind == "local":
            raise CannotContinue(f"this machine cannot fetch: {leg.detail}") from None
        if leg.response is None:
            return Visit(Resource(url, None, *verdicts.of_failure(leg)))
        response = leg.response
    resource = Resource(url, response.status, *verdicts.of_response(response, plan.accepted))
    resource.media_type = media_type(content_type_of(response))
    if response.status in REDIRECTS and response.status not in plan.accepted:
        _redirect(resource, response)
    elif 200 <= response.status < 300:
        try:
            _read(resource, response, need)
        except Exception as error:
            resource.kind = "unreadable"
            resource.detail = f"{type(error).__name__}: {error}"
    return Visit(resource, response)


async def render(page: Visit, need: Need, renderer: Render) -> None:
    """Adds to a sound HTML page what its scripts make."""
    resource, response = page
    if response is None or resource.anchors is None:
        return
    rendering = await renderer(response)
    if not rendering:
        return
    encoding = parse_response(response).encoding
    try:
        add_rendering(resource, rendering, encoding)
    except Exception as error:
        resource.rendered = False
        resource.why_unrendered = f"{type(error).__name__}: {error}"
    if need is Need.ANCHORS:
        resource.links = ()


def _redirect(resource: Resource, response: Response) -> None:
    written = header(response, "Location")
    target = redirect_target(response.headers.get("Location") or b"", resource.url)
    if target is None or target.startswith("file:"):
        resource.kind = "bad_redirect"
        resource.detail = f"it redirects to {written or 'nowhere'}"
    elif target.startswith(("http:", "https:")):
        resource.location = target


def _read(resource: Resource, response: Response, need: Need) -> None:
    body = response.body
    if need is Need.SITEMAP:
        resource.role = "sitemap"
        resource.links = sitemaps.links_in(response)
    elif need is Need.LINKS and not resource.media_type and response.status != 204:
        resource.kind = "unreadable"
        resource.detail = "it has no Content-Type"
    elif need is not Need.EXISTENCE and resource.media_type in _BODIES.get(
        need, extraction.READABLE
    ):
        base = content_base(response)
        document = extraction.read(resource, body, content_type_of(response), base)
        resource.links += extraction.refresh_links(header(response, "Refresh"), resource.url)
        policy = referrers.policy_in(header(response, "Referrer-Policy"))
        if policy:
            resource.links = tuple(
                link._replace(referrer_policy=link.referrer_policy or policy)
                for link in resource.links
            )
        if document:
            extraction.mark_false_front(resource, document, is_challenge(response, document))
        if need is Need.ANCHORS:
            resource.links = ()

"""The route /highlight, which fetches a page for the highlighter or says why it cannot."""

import asyncio
import math
from typing import Protocol

from aiohttp import web
from scrapy.http import Response

from webstudy.pages.headers import content_type_of, retry_after
from webstudy.pages.patterns import RunawayPattern
from webstudy.pages.urls import host_of, web_url
from webstudy.runs.errors import CannotContinue
from webstudy.runs.formatting import counted
from webstudy.services import FailedLeg, ServiceFailure
from webstudy.web import security
from webstudy.web.highlighter import highlight
from webstudy.web.responses import BAD_URL, MAX_TEXT, html_response, page

MAX_HIGHLIGHTS = 4
MAX_WAIT = 45


class HighlightFetcher(Protocol):
    """What fetches pages for the highlighter."""

    async def fetch(self, url: str) -> Response:
        """Raises `ServiceFailure`, of the kind `avoided` if a host on the way wants a pause.

        A fault on this machine is one of the kind `local`, or else `CannotContinue`.
        """

    def held_for(self, url: str) -> float:
        """Returns the seconds for which the URL's host must still be left alone."""


class HighlightRoute:
    """Fetches and marks a few pages at a time. A fetch is cancelled if the browser disconnects."""

    def __init__(self, fetcher: HighlightFetcher) -> None:
        self._fetcher = fetcher
        self._slots = asyncio.Semaphore(MAX_HIGHLIGHTS)

    async def show(self, request: web.Request) -> web.Response:
        """Fetches the page at `url`, and shows it with `word` marked."""
        url = web_url(request.query.get("url", ""))
        word = request.query.get("word", "").strip()
        if url is None:
            return _form_with_error(request, 400, BAD_URL)
        if not 0 < len(word) <= MAX_TEXT:
            return _form_with_error(
                request, 400, f"Give a word to mark, of at most {MAX_TEXT} characters."
            )
        if self._fetcher.held_for(url):
            return self._explain_pause(request, url)
        if self._slots.locked():
            why = f"{MAX_HIGHLIGHTS} pages are being fetched already. Try again."
            return _form_with_error(request, 503, why)
        own_url = f"{request.scheme}://{request.host}/highlight"
        async with self._slots:
            try:
                response = await asyncio.wait_for(self._fetcher.fetch(url), MAX_WAIT)
            except TimeoutError:
                return _form_with_error(
                    request, 504, f"The page did not come within {MAX_WAIT} seconds."
                )
            except ServiceFailure as failure:
                return self._explain_failure(request, failure.legs[-1])
            except CannotContinue as error:
                return _explain_our_fault(request, str(error))
            try:
                markup = await asyncio.to_thread(
                    highlight, response.body, content_type_of(response), response.url, word, own_url
                )
            except RunawayPattern:
                why = "Looking for that on this page takes too long. Try a shorter phrase."
                return _form_with_error(request, 422, why)
        return html_response(markup, policy=security.FETCHED_PAGE_POLICY)

    def _explain_failure(self, request: web.Request, leg: FailedLeg) -> web.Response:
        if leg.kind == "local":
            return _explain_our_fault(request, leg.detail)
        if leg.kind == "private":
            return _form_with_error(request, 403, _why_private(leg))
        if leg.kind == "media_type":
            return _form_with_error(request, 502, f"It is not an HTML page: {leg.detail}.")
        if leg.kind == "avoided":
            return self._explain_pause(request, leg.final_url)
        if leg.kind == "status" and leg.response and retry_after(leg.response):
            asked = _seconds(retry_after(leg.response))
            answer = f"answered {leg.detail}, and asked for a pause of {asked}"
            return self._explain_pause(request, leg.final_url, answer)
        return _form_with_error(
            request, 502, f"The page could not be fetched ({leg.kind}): {leg.detail}"
        )

    def _explain_pause(
        self, request: web.Request, url: str, answer: str = "has asked for a pause"
    ) -> web.Response:
        """Says that a host wants us to wait. The browser then asks again by itself, once."""
        pause = math.ceil(self._fetcher.held_for(url)) or 1
        is_first = "waited" not in request.query
        plan = "Waiting: this page tries again" if is_first else "You can try again"
        why = f"{host_of(url)} {answer} (Retry-After). {plan} in {_seconds(pause)}."
        response = _form_with_error(request, 503, why, title="The site wants us to wait")
        response.headers["Retry-After"] = str(pause)
        if is_first:
            response.headers["Refresh"] = f"{pause}; url={request.rel_url.update_query(waited=1)}"
        return response


def _explain_our_fault(request: web.Request, cause: str) -> web.Response:
    why = f"The page was not fetched because of a fault on this server, not on its site: {cause}"
    return _form_with_error(request, 500, why, title="A fault on our side")


def _why_private(leg: FailedLeg) -> str:
    if host_of(leg.final_url) == host_of(leg.url):
        return "It leads to a private address. For that, start the server with --allow-private."
    return (
        f"It redirects to a private address, {host_of(leg.final_url)}. Such a page is fetched "
        "only if you give its own address, and the server was started with --allow-private."
    )


def _seconds(seconds: float) -> str:
    return counted(math.ceil(seconds), "second") if math.isfinite(seconds) else "endless length"


def _form_with_error(
    request: web.Request, status: int, reason: str, title: str = "That did not work"
) -> web.Response:
    """Says why there is no page, above the highlighter's form as it was filled in."""
    typed = {name: request.query.get(name, "") for name in ("url", "word")}
    original = web_url(typed["url"])
    return page(
        "not_highlighted.html", status, title=title, reason=reason, original=original, **typed
    )

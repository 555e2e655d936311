"""Answers every request of one tab.

It speaks DevTools' own protocol, since Playwright's routes miss redirects and switch CORS off.
"""

import asyncio
import re
from base64 import b64decode, b64encode
from contextlib import suppress
from typing import Any

from playwright.async_api import CDPSession
from scrapy.http import Response

from webstudy.fetching.rendering.traffic import BrowserRequest, Traffic
from webstudy.pages.urls import web_url

_STATIC = ("Script", "Stylesheet")
_WANTED = (*_STATIC, "XHR", "Fetch", "Preflight", "Other")
_UNWANTED_TYPES = ("image/", "text/event-stream")
_HEADER_NAME = re.compile(rb"[\w!#$%&'*+.^`|~-]+")
_SPENT_HEADERS = re.compile(rb"content-(?:disposition|encoding|length)|transfer-encoding", re.I)


class Interception:
    """Catches each request of a tab, and has `traffic` fetch those that can affect the content.

    The page itself is served from the response that the spider already has. If it tries to go to
    another page, that URL is noted in `leads_to` and is not fetched.
    """

    def __init__(self, page: Response, traffic: Traffic) -> None:
        self.leads_to: str | None = None
        self.error: BaseException | None = None
        self.answering: set[asyncio.Task[None]] = set()
        self.answered = 0
        self._page = page
        self._traffic = traffic
        self._has_ended = False
        self._frame: str | None = None
        self._redirects: dict[str, Response] = {}

    async def begin(self, devtools: CDPSession) -> None:
        """Starts to catch the tab's requests. Call it before the tab is sent to the page."""
        devtools.on("Fetch.requestPaused", lambda event: self._paused(devtools, event))
        await devtools.send("Fetch.enable")

    def end(self) -> None:
        """Cancels the requests that are being answered, and ignores any later ones."""
        self._has_ended = True
        for task in self.answering:
            task.cancel()

    def _paused(self, devtools: CDPSession, event: dict[str, Any]) -> None:
        if self._has_ended:
            return
        task = asyncio.create_task(self._answer(devtools, event))
        self.answering.add(task)
        task.add_done_callback(self._done)

    def _done(self, task: asyncio.Task[None]) -> None:
        self.answering.discard(task)
        self.answered += 1
        if not task.cancelled():
            self.error = self.error or task.exception()

    async def _answer(self, devtools: CDPSession, event: dict[str, Any]) -> None:
        response = await self._response(event)
        which = {"requestId": event["requestId"]}
        # Both fail if the page has dropped the request meanwhile, or is gone.
        if response is not None:
            with suppress(Exception):
                await devtools.send("Fetch.fulfillRequest", which | _written(response))
                return
        with suppress(Exception):
            await devtools.send("Fetch.failRequest", which | {"errorReason": "Aborted"})

    async def _response(self, event: dict[str, Any]) -> Response | None:
        request = event["request"]
        kind = event["resourceType"]
        if kind == "Document":
            return self._document(event["frameId"], request)
        if kind not in _WANTED or request["headers"].get("Accept", "").startswith(_UNWANTED_TYPES):
            return None
        body = b"".join(b64decode(x.get("bytes", "")) for x in request.get("postDataEntries", ()))
        cause = self._redirects.get(event.get("redirectedRequestId", ""))
        request = BrowserRequest(
            request["method"], request["url"], request["headers"], body, kind in _STATIC, cause
        )
        response = await self._traffic.answer(request)
        if response is not None and 300 <= response.status < 400:
            self._redirects[event["requestId"]] = response
        return response

    def _document(self, frame: str, request: dict[str, Any]) -> Response | None:
        """Serves only our own page. Any other, even in a frame, is for the spider to fetch."""
        if self._frame is None:
            self._frame = frame
            return self._page
        url = web_url(request["url"])
        if frame == self._frame and request["method"] == "GET" and url != self._page.url:
            self.leads_to = self.leads_to or url
        return None


def _written(response: Response) -> dict[str, Any]:
    headers = b"\0".join(
        name + b": " + value.replace(b"\0", b"")
        for name, values in response.headers.items()
        if _HEADER_NAME.fullmatch(name) and not _SPENT_HEADERS.fullmatch(name)
        for value in values
    )
    return {
        "responseCode": response.status,
        "responsePhrase": "-",  # or a status that Chromium does not know is refused
        "binaryResponseHeaders": b64encode(headers).decode(),
        "body": b64encode(response.body).decode(),
    }

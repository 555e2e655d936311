"""Shows one page to the browser, answers its requests, waits until it settles, and reads it."""

import asyncio
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from playwright.async_api import BrowserContext, CDPSession
from scrapy.http import Response

from webstudy.fetching.rendering.options import RenderOptions
from webstudy.fetching.rendering.traffic import BrowserRequest, PageTraffic
from webstudy.pages.scripts import Rendering
from webstudy.pages.urls import web_url

# This runs before the page's own scripts. It watches for changes to the document and for short
# timers, which show that the page is still at work.
_WATCH_SCRIPT = """(() => {
  const timers = new Set(), set = setTimeout, clear = clearTimeout;
  let changed = true;
  new MutationObserver(() => { changed = true; })
    .observe(document, { childList: true, characterData: true, subtree: true });
  window.setTimeout = (work, delay, ...rest) => {
    const timer = set(work, delay, ...rest);
    if (!(delay > 3000)) {
      timers.add(timer);
      set(() => timers.delete(timer), delay);
    }
    return timer;
  };
  window.clearTimeout = timer => { timers.delete(timer); clear(timer); };
  Object.defineProperty(window, "__webstudyIsBusy", {
    value() {
      const busy = changed || timers.size > 0;
      changed = false;
      return busy;
    },
  });
  window.open = () => null;
  delete window.RTCPeerConnection;
  delete window.webkitRTCPeerConnection;
})()"""

# This tells which of four states the page is in. BLANK is quiet too, but shows almost no text.
GONE, BUSY, QUIET, BLANK = range(4)
_STATE_SCRIPT = f"""!location.protocol.startsWith("http") ? {GONE}
  : __webstudyIsBusy() || document.readyState != "complete" ? {BUSY}
  : document.body?.innerText.trim().length > 20 ? {QUIET} : {BLANK}"""

# This writes the document out as HTML, or gives null if that exceeds the limit. outerHTML will not
# do: it has no limit, lacks shadow trees, and has <noscript> markup that we would take for content.
_SNAPSHOT_SCRIPT = r"""(url, limit) => {
  const VOID = /^(area|base|br|col|embed|frame|hr|img|input|link|meta|param|source|track|wbr)$/;
  const UNSEEN = /^(iframe|noembed|noframes|noscript|script|template)$/;
  const escaped = text => text.replace(/[&<"]/g, sign => `&#${sign.charCodeAt(0)};`);
  // A form's fields hide its properties of the same name.
  const own = (type, name, node) => Reflect.get(type.prototype, name, node);
  const parts = [document.compatMode == "BackCompat" ? "" : "<!doctype html>"];
  const base = document.baseURI.split("#")[0];  // a router may have moved it
  if (base != url) parts.push(`<base href="${escaped(base)}">`);
  const waiting = [document.documentElement];
  let size = 0;
  while (waiting.length) {
    const node = waiting.pop();
    let part = typeof node == "string" ? node : node instanceof Text ? escaped(node.data) : "";
    if (node instanceof Element) {
      const tag = own(Element, "localName", node);
      part = `<${tag}`;
      for (const { name, value } of own(Element, "attributes", node))
        part += ` ${name}="${escaped(value)}"`;
      part += ">";
      if (!VOID.test(tag)) waiting.push(`</${tag}>`);
      if (tag == "style") {
        part += node.textContent.replaceAll("</", "<\\/");
      } else if (!UNSEEN.test(tag)) {
        const slotted = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
        const host = own(Element, "shadowRoot", node) ?? node;
        const children = slotted.length ? slotted : own(Node, "childNodes", host);
        for (let at = children.length; at--; ) waiting.push(children[at]);
      }
    }
    if ((size += part.length) > limit) return null;
    parts.push(part);
  }
  return parts.join("");
}"""

# Time is counted in ticks, so that a page is not charged for our own process being busy.
TICK = 0.1
QUIET_TICKS = {QUIET: 5, BLANK: 20}
"""For how long a page must not change before it is read."""
MAX_IDLE_TICKS = 50
"""After this long with no request pending, a page is read even if it still changes."""
QUEUED_TIME_FACTOR = 10
"""With its waits in our own queues, a page may take this many times its time limit."""

_STATIC = ("Script", "Stylesheet")
_WANTED = (*_STATIC, "XHR", "Fetch", "Preflight", "Other")
_UNWANTED_TYPES = ("image/", "text/event-stream")
_HEADER_NAME = re.compile(rb"[\w!#$%&'*+.^`|~-]+")
# The browser gets the decoded body, and must not take it for a download.
_DROPPED_HEADERS = re.compile(rb"content-(?:disposition|encoding|length)|transfer-encoding", re.I)


class Tab:
    """Renders one page in one tab of the browser, within the time limit."""

    def __init__(self, page: Response, traffic: PageTraffic, options: RenderOptions) -> None:
        self._page = page
        self._traffic = traffic
        self._options = options
        self._requests = _RequestInterceptor(page, traffic)
        self._has_crashed = False

    async def render(self, context: BrowserContext, must_stop: Callable[[], bool]) -> Rendering:
        """Returns the page as its scripts leave it, or the reason why it could not be rendered.

        Time spent in our own queues does not count towards the limit, but has a longer limit of its
        own. The work is abandoned as soon as `must_stop()` is true.
        """
        work = asyncio.create_task(self._load_and_read(context))
        ticks = 0
        charged_ticks = 0
        try:
            while not await _ends_within_a_tick(work):
                ticks += 1
                if not self._traffic.is_queued:
                    charged_ticks += 1
                if self._requests.error:
                    raise self._requests.error
                if must_stop():
                    return Rendering(failure="the browser ended")
                failure = self._failure(charged_ticks * TICK, ticks * TICK)
                if failure:
                    return Rendering(failure=failure)
            error = work.exception()
            if error:
                why = str(error).partition("\n")[0]
                failure = self._failure(0, 0) or f"it was lost in the browser: {why}"
                return Rendering(failure=failure)
            return work.result()
        finally:
            work.cancel()
            self._requests.end()

    def _failure(self, charged_seconds: float, seconds: float) -> str:
        """Returns why the page must be given up after this long, or "" if it may go on."""
        limit = self._options.seconds
        if self._has_crashed:
            return "it crashed in the browser"
        if charged_seconds > limit:
            urls = self._traffic.in_flight
            awaited = f", waiting for {urls[0]}" if urls else ""
            return f"not done after {limit:g} s (WEBSTUDY_RENDER_TIMEOUT){awaited}"
        if seconds > limit * QUEUED_TIME_FACTOR:
            return f"its requests were still waiting their turn after {seconds:.0f} s"
        return self._traffic.failure

    async def _load_and_read(self, context: BrowserContext) -> Rendering:
        await context.add_init_script(_WATCH_SCRIPT)
        tab = await context.new_page()  # Playwright dismisses its dialogs
        tab.on("crash", self._crashed)
        devtools = await context.new_cdp_session(tab)
        await self._requests.begin(devtools)
        opened = await devtools.send("Page.navigate", {"url": self._page.url})
        if error := opened.get("errorText"):
            return Rendering(failure=f"the browser refused it: {error}")
        await self._settle(devtools)
        # The page's scripts cannot tamper with what runs in a world of its own.
        world = await devtools.send("Page.createIsolatedWorld", {"frameId": opened["frameId"]})
        call = f"({_SNAPSHOT_SCRIPT})({json.dumps(self._page.url)}, {self._options.max_size})"
        html = await _evaluate(devtools, call, contextId=world["executionContextId"])
        if html is None:
            return Rendering(failure="it grows larger than DOWNLOAD_MAXSIZE")
        if self._traffic.failure:
            return Rendering(failure=self._traffic.failure)
        return Rendering(
            html.encode(errors="replace"), redirect_target=self._requests.redirect_target
        )

    async def _settle(self, devtools: CDPSession) -> None:
        """Waits until the page is quiet. One that never is, such as a clock, gets only so long."""
        quiet = 0  # ticks in a row in which nothing changed
        idle = 0  # ticks in all with no request pending
        answered = 0
        while True:
            await asyncio.sleep(TICK)
            if self._requests.answering:
                continue
            state = await _evaluate(devtools, _STATE_SCRIPT)
            if state == GONE:
                raise RuntimeError("the page closed itself")
            if self._requests.answering:
                continue
            is_busy = state == BUSY or answered != self._requests.answered
            quiet = 0 if is_busy else quiet + 1
            answered = self._requests.answered
            idle += 1
            if idle >= MAX_IDLE_TICKS or (quiet and quiet >= QUIET_TICKS[state]):
                return

    def _crashed(self, _: object) -> None:
        self._has_crashed = True


async def _ends_within_a_tick(task: asyncio.Task[Any]) -> bool:
    await asyncio.wait([task], timeout=TICK)
    return task.done()


async def _evaluate(devtools: CDPSession, expression: str, **options: int) -> Any:
    answer = await devtools.send("Runtime.evaluate", {"expression": expression, **options})
    if "exceptionDetails" in answer:
        raise RuntimeError("the page cannot be read back")
    return answer["result"].get("value")


class _RequestInterceptor:
    """Catches each request of a tab, and has `traffic` fetch those that can affect the content.

    The page itself is served from the response that the spider already has. If it tries to go to
    another page, that URL is noted in `redirect_target` and is not fetched.

    It uses the DevTools protocol, since Playwright's routes miss redirects and switch CORS off.
    """

    def __init__(self, page: Response, traffic: PageTraffic) -> None:
        self.redirect_target: str | None = None
        self.error: BaseException | None = None
        self.answering: set[asyncio.Task[None]] = set()
        """A task for each request that is pending."""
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
        target = {"requestId": event["requestId"]}
        # Both fail if the page has dropped the request meanwhile, or is gone.
        if response is not None:
            with suppress(Exception):
                await devtools.send("Fetch.fulfillRequest", target | _fulfil_parameters(response))
                return
        with suppress(Exception):
            await devtools.send("Fetch.failRequest", target | {"errorReason": "Aborted"})

    async def _response(self, event: dict[str, Any]) -> Response | None:
        """Returns the response for a paused request, or None if it is to be aborted."""
        request = event["request"]
        kind = event["resourceType"]
        if kind == "Document":
            return self._document(event["frameId"], request)
        if kind not in _WANTED or request["headers"].get("Accept", "").startswith(_UNWANTED_TYPES):
            return None
        entries = request.get("postDataEntries", ())
        body = b"".join(b64decode(entry.get("bytes", "")) for entry in entries)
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
            self.redirect_target = self.redirect_target or url
        return None


def _fulfil_parameters(response: Response) -> dict[str, Any]:
    """Returns a response as the parameters of `Fetch.fulfillRequest`."""
    headers = b"\0".join(
        name + b": " + value.replace(b"\0", b"")
        for name, values in response.headers.items()
        if _HEADER_NAME.fullmatch(name) and not _DROPPED_HEADERS.fullmatch(name)
        for value in values
    )
    return {
        "responseCode": response.status,
        "responsePhrase": "-",  # or a status that Chromium does not know is refused
        "binaryResponseHeaders": b64encode(headers).decode(),
        "body": b64encode(response.body).decode(),
    }

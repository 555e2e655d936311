"""Shows one page to the browser, waits until it has settled, and reads it back."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from playwright.async_api import BrowserContext, CDPSession
from scrapy.http import Response

from webstudy.fetching.rendering import scripts
from webstudy.fetching.rendering.interception import Interception
from webstudy.fetching.rendering.options import Options
from webstudy.fetching.rendering.traffic import Traffic
from webstudy.pages.scripts import Rendering

# Time is counted in ticks, so that a page is not charged for our own process being busy.
TICK = 0.1
QUIET_TICKS = {scripts.QUIET: 5, scripts.BLANK: 20}
RESTLESS_TICKS = 50
LIMITS_WITH_QUEUES = 10


class Tab:
    """Renders one page in one tab of the browser, within the time limit."""

    def __init__(self, page: Response, traffic: Traffic, options: Options) -> None:
        self._page = page
        self._traffic = traffic
        self._options = options
        self._requests = Interception(page, traffic)
        self._has_crashed = False

    async def render(self, context: BrowserContext, must_stop: Callable[[], bool]) -> Rendering:
        """Gives the page as its scripts leave it, or the reason why it could not be rendered.

        Time spent in our own queues does not count towards the limit, but has a longer limit of its
        own. The work is abandoned as soon as `must_stop()` is true.
        """
        work = asyncio.create_task(self._work(context))
        ticks = own_ticks = 0
        try:
            while not (await asyncio.wait([work], timeout=TICK))[0]:
                ticks += 1
                if not self._traffic.is_queued:
                    own_ticks += 1
                if self._requests.error:
                    raise self._requests.error
                if must_stop():
                    return Rendering(failure="the browser ended")
                failure = self._failure(own_ticks * TICK, ticks * TICK)
                if failure:
                    return Rendering(failure=failure)
            error = work.exception()
            if error:
                why = str(error).partition("\n")[0]
                return Rendering(
                    failure=self._failure(0, 0) or f"it was lost in the browser: {why}"
                )
            return work.result()
        finally:
            work.cancel()
            self._requests.end()

    def _failure(self, own_seconds: float, seconds: float) -> str:
        limit = self._options.seconds
        if self._has_crashed:
            return "it crashed in the browser"
        if own_seconds > limit:
            urls = self._traffic.on_the_wire
            awaited = f", waiting for {urls[0]}" if urls else ""
            return f"not done after {limit:g} s (WEBSTUDY_RENDER_TIMEOUT){awaited}"
        if seconds > limit * LIMITS_WITH_QUEUES:
            return f"its requests were still waiting their turn after {seconds:.0f} s"
        return self._traffic.failure

    async def _work(self, context: BrowserContext) -> Rendering:
        await context.add_init_script(scripts.WATCH)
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
        call = f"({scripts.SNAPSHOT})({json.dumps(self._page.url)}, {self._options.max_size})"
        html = await _evaluate(devtools, call, contextId=world["executionContextId"])
        if html is None:
            return Rendering(failure="it grows larger than DOWNLOAD_MAXSIZE")
        if self._traffic.failure:
            return Rendering(failure=self._traffic.failure)
        return Rendering(html.encode(errors="replace"), leads_to=self._requests.leads_to)

    async def _settle(self, devtools: CDPSession) -> None:
        """Waits until the page is quiet. One that never is, such as a clock, gets only so long."""
        quiet = idle = answered = 0
        while True:
            await asyncio.sleep(TICK)
            if self._requests.answering:
                continue
            state = await _evaluate(devtools, scripts.STATE)
            if state == scripts.GONE:
                raise RuntimeError("the page closed itself")
            if self._requests.answering:
                continue
            is_at_work = state == scripts.BUSY or answered != self._requests.answered
            quiet = 0 if is_at_work else quiet + 1
            answered = self._requests.answered
            idle += 1
            if idle >= RESTLESS_TICKS or (quiet and quiet >= QUIET_TICKS[state]):
                return

    def _crashed(self, _: object) -> None:
        self._has_crashed = True


async def _evaluate(devtools: CDPSession, expression: str, **options: int) -> Any:
    answer = await devtools.send("Runtime.evaluate", {"expression": expression, **options})
    if "exceptionDetails" in answer:
        raise RuntimeError("the page cannot be read back")
    return answer["result"].get("value")

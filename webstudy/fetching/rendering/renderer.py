"""Decides which pages go to the browser, and keeps one running for them."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from webstudy.fetching.rendering.options import read_options
from webstudy.fetching.rendering.traffic import AssetCache, PageTraffic, RenderAccess
from webstudy.fetching.scrapy_internals import is_closing
from webstudy.pages.challenges import is_challenge
from webstudy.pages.headers import PAGE_STATUSES
from webstudy.pages.parsing import parse_html, parse_response
from webstudy.pages.patterns import RunawayPattern
from webstudy.pages.scripts import (
    RENDERED_TYPE,
    Rendering,
    needs_scripts,
    rendering_added_nothing,
    shows_nothing,
)
from webstudy.runs.arguments import RENDER_MODES, Arguments

if TYPE_CHECKING:
    from webstudy.fetching.rendering.browser import Browser

logger = logging.getLogger(__name__)


def renderer_for(crawler: Crawler, arguments: Arguments) -> "Renderer | None":
    """Returns the renderer that `render=` asks for. Raises `BadInput` if it is not installed."""
    mode = arguments.choice("render", *RENDER_MODES)
    # With saved pages, the study itself refuses the argument, whatever is installed.
    is_live = not (arguments.get("source") or arguments.get("root"))
    return Renderer(crawler, mode) if is_live and mode != "never" else None


class Renderer:
    """Runs the scripts of pages in a browser, which it starts when the first one needs it."""

    def __init__(self, crawler: Crawler, mode: str) -> None:
        self._crawler = crawler
        self._mode = mode
        self._options = read_options(crawler.settings)
        self._open_pages = asyncio.Semaphore(self._options.pages)
        self._one_retry_at_a_time = asyncio.Lock()
        self._assets = AssetCache()
        self._browser: Browser | None = None
        self._closing: set[asyncio.Task[None]] = set()
        crawler.signals.connect(self._close, signals.spider_closed)

    async def render(
        self, access: RenderAccess, page: Response, unless: Callable[[], bool] = lambda: False
    ) -> Rendering | None:
        """Renders a fetched page, or returns None if it needs no rendering or `unless()` is true.

        A page that cannot be rendered gives a `Rendering` with a `failure`. Only a fault on our
        side raises `CannotContinue`.
        """
        if not self._needs_rendering(page) or unless():
            return None
        async with self._open_pages:
            rendering = await self._attempt(page, access)
            if rendering is None:
                # Any open page may have crashed the browser, so they try again one at a time.
                async with self._one_retry_at_a_time:
                    rendering = await self._attempt(page, access)
        rendering = rendering or Rendering(failure="the browser crashed")
        outcome = "unrendered" if rendering.failure else "rendered"
        self._crawler.stats.inc_value(f"rendering/{outcome}")
        return rendering

    def _needs_rendering(self, page: Response) -> bool:
        if page.status not in PAGE_STATUSES:
            return False
        document = parse_response(page)
        if self._mode == "auto" and not needs_scripts(document):
            return False
        try:
            return not is_challenge(page, document)
        except RunawayPattern:
            return False  # the study tries the same signs on the page, and reports it

    async def _attempt(self, page: Response, access: RenderAccess) -> Rendering | None:
        """Renders the page once, and returns None if the browser was lost meanwhile."""
        from webstudy.fetching.rendering.browser import BrowserLost
        from webstudy.fetching.rendering.tab import Tab

        browser = await self._running_browser()
        traffic = PageTraffic(page, access, self._assets, self._options.seconds)
        rendering = None
        with suppress(BrowserLost):
            async with browser.context() as context:
                tab = Tab(page, traffic, self._options)
                rendering = await tab.render(context, lambda: browser.is_gone or self._is_closing())
        if self._is_closing():
            raise asyncio.CancelledError
        if rendering is None or rendering.failure:
            return None if browser.is_gone else rendering
        return self._reject_if_empty(rendering, page, traffic)

    def _reject_if_empty(
        self, rendering: Rendering, page: Response, traffic: PageTraffic
    ) -> Rendering:
        """Logs the page's failed requests, and returns a failure if it has stayed empty."""
        for missed in traffic.missed:
            logger.info("%s was rendered without %s", page.url, missed)
            self._crawler.stats.inc_value("rendering/missed_requests")
        result = parse_html(rendering.body, RENDERED_TYPE)
        may_be_empty = (traffic.missed or shows_nothing(result)) and not rendering.redirect_target
        if may_be_empty and rendering_added_nothing(parse_response(page), result):
            lacking = f" without {traffic.missed[0]}" if traffic.missed else ""
            return Rendering(failure=f"it stays empty{lacking}")
        return rendering

    async def _running_browser(self) -> "Browser":
        """Returns the browser once it has started, and replaces one that has died."""
        from webstudy.fetching.rendering.browser import Browser

        if self._browser and self._browser.is_gone:
            self._close_in_background()
        if self._browser is None and not self._is_closing():
            self._browser = Browser(self._options)
            self._crawler.stats.inc_value("rendering/browsers")
        browser = self._browser
        while browser and not self._is_closing():
            done, _ = await asyncio.wait([browser.started], timeout=0.1)
            if done:
                browser.started.result()
                return browser
        raise asyncio.CancelledError

    def _is_closing(self) -> bool:
        return is_closing(self._crawler)

    def _close_in_background(self) -> None:
        if self._browser:
            task = asyncio.create_task(self._browser.close())
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)
        self._browser = None

    async def _close(self) -> None:
        self._close_in_background()
        await asyncio.gather(*self._closing)

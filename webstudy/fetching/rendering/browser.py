"""One Chromium process, which can reach no network by itself.

scrapy-playwright only starts it. The requests of its download handler would bypass robots.txt and
the check for private addresses.
"""

import asyncio
import os
import re
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from playwright.async_api import BrowserContext
from scrapy.settings import Settings
from scrapy_playwright.handler import Config
from scrapy_playwright.provider import PlaywrightBrowserProvider

from webstudy.fetching.rendering.options import RenderOptions
from webstudy.runs.errors import CannotContinue

MAX_HEAP_MIB = 1024

_SECONDS_TO_CLOSE = 10
_FEATURES_OFF = (
    # Each context is a window, and its unseen address bar would cost more than the page.
    "InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess",
    "WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,WebUIOmniboxPopup",
    # Our list replaces Playwright's, of which these bear on requests or on contexts.
    "AimEnabled,AvoidCorsURLLoaderRestartOnRedirect,DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,MediaRouter,NetworkTimeServiceQuerying",
    "OptimizationHints,PaintHolding,PreconnectToSearch",
)
_SWITCHES = (
    # What we do not answer ourselves goes to a proxy that has no address. The rule covers literal
    # addresses too, and UDP, which no proxy carries, is off.
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
    f"--disable-features={','.join(_FEATURES_OFF)}",
    f"--js-flags=--max-old-space-size={MAX_HEAP_MIB}",
)


class BrowserLost(Exception):
    """Raised when the browser has ended or no longer answers."""


class Browser:
    """Launches Chromium in the background. Await `started` before asking it for a context."""

    def __init__(self, options: RenderOptions) -> None:
        launch = {
            "executable_path": options.program,
            "args": _SWITCHES,
            "chromium_sandbox": os.geteuid() != 0,  # as root it will not start with one
            "handle_sigint": False,  # Ctrl-C is for Scrapy, which then closes us
        }
        config = Config.from_settings(Settings({"PLAYWRIGHT_LAUNCH_OPTIONS": launch}))
        self._provider = PlaywrightBrowserProvider(config)
        self._options = options
        self._pid: int | None = None
        self.is_gone = False
        self.started = asyncio.create_task(self._start())
        """Awaiting this task raises `CannotContinue` if the browser did not start."""

    async def _start(self) -> None:
        try:
            await self._provider.start()
            self._browser = await self._provider.launch_browser()
            self._browser.on("disconnected", self._ended)
            devtools = await self._browser.new_browser_cdp_session()
            processes = (await devtools.send("SystemInfo.getProcessInfo"))["processInfo"]
        except Exception as error:
            program = self._options.program
            raise CannotContinue(
                f"the browser {program} did not start: {_launch_failure_reason(error)}"
            ) from None
        self._pid = next(each["id"] for each in processes if each["type"] == "browser")

    @asynccontextmanager
    async def context(self) -> AsyncIterator[BrowserContext]:
        """Opens a context for one page, which shares no process, cookie or storage with another.

        Whatever still runs in it is ended afterwards. If it cannot be opened, the browser is killed
        and `BrowserLost` is raised.
        """
        try:
            async with asyncio.timeout(max(self._options.seconds, _SECONDS_TO_CLOSE)):
                context = await self._browser.new_context(
                    user_agent=self._options.user_agent,
                    service_workers="block",
                    accept_downloads=False,
                )
        except Exception as error:
            self._kill()
            raise BrowserLost from error
        try:
            yield context
        finally:
            try:
                async with asyncio.timeout(_SECONDS_TO_CLOSE):
                    await context.close()
            except Exception:
                self._kill()

    async def close(self) -> None:
        """Ends the browser, and kills it if it does not close in time.

        Playwright's process ends the browser when its input closes, which also happens if we die.
        """
        self.started.cancel()
        await asyncio.gather(self.started, return_exceptions=True)
        with suppress(Exception):
            async with asyncio.timeout(_SECONDS_TO_CLOSE):
                await self._provider.close()
                self._ended()
        self._kill()

    def _kill(self) -> None:
        if self._pid is not None:
            with suppress(OSError):
                os.kill(self._pid, signal.SIGKILL)
        self._ended()

    def _ended(self, *_: object) -> None:
        self.is_gone = True
        self._pid = None


def _launch_failure_reason(error: Exception) -> str:
    text = str(error)
    if re.search("no usable sandbox|sandboxing failed|sandbox helper|new namespace", text, re.I):
        return "its sandbox cannot run here: allow user namespaces, or install chromium-sandbox"
    browser_errors = re.findall(r"\[err\] (.+)", text)
    return str(browser_errors[0]) if browser_errors else text.partition("\n")[0]

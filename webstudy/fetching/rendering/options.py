"""Checks the settings for rendering, and that what it needs is installed, before any request."""

import math
import os
import shutil
import sys
from dataclasses import dataclass
from importlib.util import find_spec

from scrapy.settings import BaseSettings

from webstudy.runs.errors import BadInput
from webstudy.runs.launching.program import install_command
from webstudy.runs.limits import max_bytes

BROWSERS = (
    "chromium-headless-shell",  # it has no windows to make, and so is the cheapest
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "microsoft-edge",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
SECONDS = 30
PAGES = 4

_INSTALL = "install Chromium (on Debian: apt install chromium)"


@dataclass(frozen=True)
class RenderOptions:
    """Which browser to run, how long a page may take, and how many pages are open at once."""

    program: str
    seconds: float
    pages: int
    max_size: int
    user_agent: str


def read_options(settings: BaseSettings) -> RenderOptions:
    """Reads the settings and finds the browser, or raises `BadInput` to say what is missing."""
    if sys.platform == "win32":  # where Scrapy's event loop cannot start Playwright's process
        raise BadInput("render= does not work on Windows itself: run it under WSL")
    if find_spec("scrapy_playwright") is None:
        raise BadInput(
            "render= needs scrapy-playwright"
            + ("" if _find_browser(settings) else f" and a browser, so {_INSTALL}, and run")
            + f": {install_command('scrapy-playwright')}"
        )
    program = _find_browser(settings)
    if program is None:
        named = settings["WEBSTUDY_BROWSER"]
        lack = f"WEBSTUDY_BROWSER={named} is no program" if named else "none is on PATH"
        raise BadInput(
            f"render= needs a browser, and {lack}: {_INSTALL}, "
            "or name one with -s WEBSTUDY_BROWSER=/path/to/chrome"
        )
    return RenderOptions(
        program,
        _positive_setting(settings, "WEBSTUDY_RENDER_TIMEOUT", SECONDS),
        math.ceil(_positive_setting(settings, "WEBSTUDY_RENDER_PAGES", PAGES)),
        max_bytes(settings),
        settings["USER_AGENT"],
    )


def _find_browser(settings: BaseSettings) -> str | None:
    named = settings["WEBSTUDY_BROWSER"]
    names = [os.path.expanduser(named)] if named else BROWSERS  # noqa: PTH111
    return next(filter(None, map(shutil.which, names)), None)


def _positive_setting(settings: BaseSettings, name: str, default: int) -> float:
    try:
        value = settings.getfloat(name, default)
    except ValueError:
        value = 0
    if not 0 < value < math.inf:
        raise BadInput(f"bad setting {name}={settings[name]}: a good value is {name}={default}")
    return value

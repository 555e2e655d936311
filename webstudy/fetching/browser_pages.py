"""Closes the scrapy-playwright page of a leg that does not win.

Nobody else could, and an open page takes up one of the browser's few places for ever.
"""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from scrapy import Request
from scrapy.http import Response

from webstudy.fetching.interpreter import Leg

_INCLUDE = "playwright_include_page"
_PAGE = "playwright_page"
_closing: set[asyncio.Task[None]] = set()


async def download_in_browser(
    download: Callable[[Request], Coroutine[Any, Any, Response]], request: Request, leg: Leg
) -> Response:
    """Has scrapy-playwright's handler download a leg. A page that the user gave is left open."""
    if request.meta.get(_PAGE):
        return await download(request)
    is_wanted = request.meta.get(_INCLUDE)
    request.meta[_INCLUDE] = True  # or we could not reach the page of a leg that is stopped
    task = asyncio.create_task(download(request))

    def release() -> None:
        closing = asyncio.create_task(_close_page(task, request))
        _closing.add(closing)
        closing.add_done_callback(_closing.discard)

    try:
        response = await asyncio.shield(task)
    except BaseException:
        release()
        raise
    if is_wanted:
        leg.releases.append(release)
    else:
        del request.meta[_INCLUDE]
        await _close_page(task, request)
    return response


async def _close_page(download: asyncio.Task[Response], request: Request) -> None:
    # If the handler were cancelled while it opens the page, that page would be out of reach.
    while _PAGE not in request.meta and not download.done():
        await asyncio.wait([download], timeout=0.02)
    download.cancel()
    await asyncio.gather(download, return_exceptions=True)
    with suppress(Exception):  # there is no page, or the browser has closed
        await request.meta.pop(_PAGE).close()

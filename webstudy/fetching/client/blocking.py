"""A blocking face of the client, for code that runs outside any event loop."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from urllib.request import getproxies, proxy_bypass

from webstudy.fetching.client.client import Client
from webstudy.fetching.client.errors import own_errors
from webstudy.fetching.client.messages import (
    Body,
    ClientOptions,
    Fault,
    HttpRequest,
    Listener,
    Reply,
)
from webstudy.fetching.clock import within
from webstudy.pages.urls import host_of, without_port

MIN_BYTES_PER_SECOND = 5000


class BlockingClient(Listener):
    """Makes one request at a time, and downloads a body no faster than the caller reads it.

    Its private event loop runs only while the caller waits, so little is held in memory. The
    headers must come within `timeout` seconds, and so must each `min_bytes` of the body. Time that
    the caller spends between reads does not count.
    """

    def __init__(self, options: ClientOptions, timeout: float) -> None:
        self.min_bytes = MIN_BYTES_PER_SECOND * timeout
        self._client = Client(options)
        self._timeout = timeout
        with own_errors():
            self._loop = asyncio.SelectorEventLoop()  # libcurl cannot use Windows's default loop
        self._parts: deque[bytes] = deque()
        self._has_progress = asyncio.Event()
        self._task: asyncio.Task[Reply] | None = None
        self._streamed_reply: Reply | None = None
        self._waited = 0.0
        self._arrived = 0

    @own_errors()
    def request(self, outgoing: HttpRequest, follow_redirects: bool = True) -> Reply:
        """Cancels any earlier request, makes this one, and gives its reply or raises `Fault`.

        The body of a 200 or a 206 is not in the reply: read it with `body`.
        """
        self.cancel()
        self._streamed_reply = None
        self._waited = 0
        self._arrived = 0
        send = self._client.follow if follow_redirects else self._client.send
        self._task = self._loop.create_task(send(outgoing, self, _proxy_for))
        self._task.add_done_callback(lambda _: self._has_progress.set())
        self._loop.run_until_complete(self._wait(self._task))
        self._waited = 0
        return self._streamed_reply or self._task.result()

    def body(self) -> Iterator[bytes]:
        """Yields the body of the last reply. Raises `Fault` if it breaks off or is too slow."""
        assert self._task is not None
        with own_errors():
            while self._parts or not self._task.done():
                if self._parts:
                    yield self._parts.popleft()
                else:
                    self._loop.run_until_complete(self._wait(self._task))
            self._task.result()

    def cancel(self) -> None:
        """Ends the running request, if there is one."""
        if self._task:
            self._task.cancel()
            self._loop.run_until_complete(asyncio.gather(self._task, return_exceptions=True))
        self._task = None
        self._parts.clear()

    def close(self) -> None:
        self.cancel()
        self._loop.run_until_complete(self._client.close())
        self._loop.close()

    def replied(self, reply: Reply) -> Body:
        self._streamed_reply = reply if reply.status in (200, 206) else None
        return Body.STREAMED if self._streamed_reply else Body.OPTIONAL

    def received(self, data: bytes) -> bool:
        if self._streamed_reply:
            self._parts.append(data)
            self._arrived += len(data)
            self._has_progress.set()
        return True

    async def _wait(self, task: asyncio.Task[Reply]) -> None:
        """Waits until more of the body has come, or the request has ended."""
        if self._arrived >= self.min_bytes:
            self._waited = 0
            self._arrived = 0
        if self._waited >= self._timeout:
            raise self._too_slow()
        since = time.monotonic()
        try:
            with within(self._timeout - self._waited):
                while not self._parts and not task.done():
                    self._has_progress.clear()
                    await self._has_progress.wait()
        except TimeoutError:
            raise self._too_slow() from None
        self._waited += time.monotonic() - since

    def _too_slow(self) -> Fault:
        if self._arrived:
            return Fault("slow", f"the server sent under {MIN_BYTES_PER_SECOND:,} bytes a second")
        return Fault("timeout", f"the server was silent for {self._timeout:g} s")


def _proxy_for(url: str) -> str:
    """Gives the proxy that the environment names for a URL, or ""."""
    proxies = getproxies()
    proxy = proxies.get(url.partition(":")[0]) or proxies.get("all")
    if not proxy or proxy_bypass(without_port(host_of(url))):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"

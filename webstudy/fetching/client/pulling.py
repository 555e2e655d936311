"""Makes requests for a reader that blocks, and takes a body no faster than it is read."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from urllib.request import getproxies, proxy_bypass

from webstudy.fetching.client.client import Client
from webstudy.fetching.client.messages import Body, Fault, Listener, Outgoing, Reply
from webstudy.fetching.clock import within
from webstudy.pages.urls import host_of, without_port

MIN_BYTES_A_SECOND = 5000


class Puller(Listener):
    """Runs a private event loop whenever its reader wants more, so little is held in memory.

    The headers must come within `timeout` seconds, and so must each `quota` bytes of the body.
    Only the time that is spent waiting for the server counts.
    """

    def __init__(self, client: Client, timeout: float) -> None:
        self.quota = MIN_BYTES_A_SECOND * timeout
        self._client = client
        self._timeout = timeout
        self._loop = asyncio.new_event_loop()
        self._parts: deque[bytes] = deque()
        self._news = asyncio.Event()
        self._task: asyncio.Task[Reply] | None = None
        self._streamed: Reply | None = None
        self._waited = 0.0
        self._arrived = 0

    def ask(self, outgoing: Outgoing) -> Reply:
        """Ends any earlier request, makes this one, and gives its reply or raises `Fault`.

        The body of a 200 or a 206 is left for `parts`.
        """
        self.hang_up()
        self._streamed = None
        self._waited = 0
        self._arrived = 0
        self._task = self._loop.create_task(self._client.follow(outgoing, self, _proxy_for))
        self._task.add_done_callback(lambda _: self._news.set())
        self._loop.run_until_complete(self._wait(self._task))
        self._waited = 0
        return self._streamed or self._task.result()

    def parts(self) -> Iterator[bytes]:
        """Yields the body of the last reply, and raises `Fault` if it breaks off or drips."""
        assert self._task is not None
        while self._parts or not self._task.done():
            if self._parts:
                yield self._parts.popleft()
            else:
                self._loop.run_until_complete(self._wait(self._task))
        self._task.result()

    def hang_up(self) -> None:
        """Ends the present request, if there is one."""
        if self._task:
            self._task.cancel()
            self._loop.run_until_complete(asyncio.gather(self._task, return_exceptions=True))
        self._task = None
        self._parts.clear()

    def close(self) -> None:
        self.hang_up()
        self._loop.run_until_complete(self._client.close())
        self._loop.close()

    def replied(self, reply: Reply) -> Body:
        self._streamed = reply if reply.status in (200, 206) else None
        return Body.STREAMED if self._streamed else Body.OPTIONAL

    def received(self, data: bytes) -> bool:
        if self._streamed:
            self._parts.append(data)
            self._arrived += len(data)
            self._news.set()
        return True

    async def _wait(self, task: asyncio.Task[Reply]) -> None:
        """Waits until more of the body has come, or the request has ended."""
        if self._arrived >= self.quota:
            self._waited = 0
            self._arrived = 0
        if self._waited >= self._timeout:
            raise self._too_slow()
        since = time.monotonic()
        try:
            with within(self._timeout - self._waited):
                while not self._parts and not task.done():
                    self._news.clear()
                    await self._news.wait()
        except TimeoutError:
            raise self._too_slow() from None
        self._waited += time.monotonic() - since

    def _too_slow(self) -> Fault:
        if self._arrived:
            return Fault("slow", f"the server sent under {MIN_BYTES_A_SECOND:,} bytes a second")
        return Fault("timeout", f"the server was silent for {self._timeout:g} s")


def _proxy_for(url: str) -> str:
    proxies = getproxies()
    proxy = proxies.get(url.partition(":")[0]) or proxies.get("all")
    if not proxy or proxy_bypass(without_port(host_of(url))):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"

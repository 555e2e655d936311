"""Opens the body at a URL as a file, for code that reads an archive outside any event loop."""

import asyncio
import io
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, Self
from urllib.request import getproxies, proxy_bypass

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from webstudy.fetching.client.client import Client
from webstudy.fetching.client.messages import Body, ClientOptions, Fault, Listener, Outgoing, Reply
from webstudy.fetching.clock import within
from webstudy.pages.headers import seconds_to_wait
from webstudy.pages.urls import host_of, web_url, without_port
from webstudy.runs.errors import Unreachable

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings

ATTEMPTS = 4
MAX_RETRY_AFTER = 60

_PASSING_STATUSES = (429, 502, 503, 504)
_PASSING_KINDS = ("dns", "dns_error", "refused", "reset", "timeout", "busy")


@dataclass(frozen=True)
class Streams:
    """Opens URLs that the user typed. It can be pickled, and sent to a worker."""

    options: ClientOptions
    user_agent: str
    timeout: float
    """How many seconds the server may stay silent."""

    @classmethod
    def from_settings(cls, settings: "BaseSettings", options: ClientOptions) -> Self:
        return cls(options, settings["USER_AGENT"], settings.getfloat("DOWNLOAD_TIMEOUT"))

    @contextmanager
    def open(self, url: str) -> Iterator[IO[bytes]]:
        """Opens the body at a URL, and tries again after a fault that may pass.

        It raises FileNotFoundError for a 404 or a 410, and `Unreachable` for any other failure,
        including one in the middle of the stream.
        """
        headers = ((b"User-Agent", self.user_agent.encode()), (b"Accept-Encoding", b"identity"))
        outgoing = Outgoing(web_url(url) or url, headers=headers, may_be_private=True)
        with _Download(Client(self.options), outgoing, self.timeout) as download:
            retrying = Retrying(
                retry=retry_if_exception(_may_pass),
                stop=stop_after_attempt(ATTEMPTS),
                wait=download.pause_before_retry,
                reraise=True,
            )
            try:
                retrying(download.begin)
                yield io.BufferedReader(download)
            except Fault as fault:
                raise Unreachable(fault.detail) from None


class _Download(io.RawIOBase, Listener):
    """Runs a private event loop whenever its reader wants more, so little is held in memory."""

    def __init__(self, client: Client, outgoing: Outgoing, timeout: float) -> None:
        self._client, self._outgoing, self._timeout = client, outgoing, timeout
        self._loop = asyncio.new_event_loop()
        self._parts: deque[bytes] = deque()
        self._news = asyncio.Event()
        self._task: asyncio.Task[Reply] | None = None
        self._is_streaming = False
        self._retry_after = 0.0

    def begin(self) -> None:
        """Asks for the URL, and returns once its body has begun to arrive."""
        self._is_streaming, self._retry_after = False, 0
        self._parts.clear()
        task = self._task = self._loop.create_task(
            self._client.follow(self._outgoing, self, _proxy_for)
        )
        task.add_done_callback(lambda _: self._news.set())
        self._loop.run_until_complete(self._wait(task))
        if self._is_streaming:
            return
        reply = task.result()
        if reply.status in (404, 410):
            raise FileNotFoundError(f"the server answered {reply.status}")
        self._retry_after = seconds_to_wait(reply.header(b"retry-after"), reply.header(b"date"))
        kind = "busy" if reply.status in _PASSING_STATUSES else "status"
        raise Fault(kind, f"the server answered {reply.status}")

    def pause_before_retry(self, state: RetryCallState) -> float:
        return max(2.0 ** (state.attempt_number - 2), min(self._retry_after, MAX_RETRY_AFTER))

    def replied(self, reply: Reply) -> Body:
        self._is_streaming = reply.status == 200
        return Body.STREAMED if self._is_streaming else Body.OPTIONAL

    def received(self, data: bytes) -> bool:
        if self._is_streaming:
            self._parts.append(data)
            self._news.set()
        return True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        assert self._task is not None
        if not self._parts:
            self._loop.run_until_complete(self._wait(self._task))
        if not self._parts:
            self._task.result()
            return 0
        part = self._parts.popleft()
        if len(part) > len(buffer):
            self._parts.appendleft(part[len(buffer) :])
            part = part[: len(buffer)]
        buffer[: len(part)] = part
        return len(part)

    def close(self) -> None:
        if not self._loop.is_closed():
            self._loop.run_until_complete(self._stop())
            self._loop.run_until_complete(self._client.close())
            self._loop.close()
        super().close()

    async def _wait(self, task: asyncio.Task[Reply]) -> None:
        """Waits until more of the body has come, or the request has ended."""
        try:
            with within(self._timeout):
                while not self._parts and not task.done():
                    self._news.clear()
                    await self._news.wait()
        except TimeoutError:
            await self._stop()
            raise Fault("timeout", f"the server was silent for {self._timeout:g} s") from None

    async def _stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.gather(self._task, return_exceptions=True)


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Fault) and error.kind in _PASSING_KINDS


def _proxy_for(url: str) -> str:
    proxies = getproxies()
    proxy = proxies.get(url.partition(":")[0]) or proxies.get("all")
    if not proxy or proxy_bypass(without_port(host_of(url))):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"

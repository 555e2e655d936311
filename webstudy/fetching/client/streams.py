"""Opens the body at a URL as a file, for code that reads an archive outside any event loop.

docs/archives.md says which failures are retried, and how often.
"""

import io
import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from typing import IO, TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from webstudy.fetching.client.messages import ClientOptions, Fault, HttpRequest, Reply
from webstudy.fetching.client.ranges import ResumableFile
from webstudy.fetching.retrying import (
    COMMON_CRAWL_RATE_LIMIT,
    SLOW_DOWN,
    Backoff,
    is_transient,
    is_transient_status,
    rate_limit_pause,
)
from webstudy.pages.headers import seconds_to_wait
from webstudy.pages.urls import host_of, web_url
from webstudy.runs.errors import Unreachable
from webstudy.runs.waits import announce

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings

    from webstudy.fetching.client.blocking import BlockingClient

MAX_STALLED_ATTEMPTS = 4
"""A download ends after this many attempts in a row that made no progress."""
MAX_RETRY_AFTER = 3600

_LONGEST_NAME = 80
_COMMON_CRAWL_HOST = "data.commoncrawl.org"


@dataclass(frozen=True)
class UrlOpener:
    """Opens the URLs of remote archives as files. It is pickled, and sent to workers."""

    options: ClientOptions
    user_agent: str
    timeout: float
    """How many seconds the server may stay silent, or send too slowly."""
    attempts: int
    """The most requests that are made for one file."""
    pause: float
    """The least number of seconds between two of those requests."""
    sleep: Callable[[float], object] = time.sleep
    common_crawl_url: str = ""

    @classmethod
    def from_settings(cls, settings: "BaseSettings", options: ClientOptions) -> Self:
        """Reads the settings that docs/archives.md lists."""
        return cls(
            options,
            settings["USER_AGENT"],
            settings.getfloat("DOWNLOAD_TIMEOUT"),
            settings.getint("WEBSTUDY_ARCHIVE_TRIES"),
            settings.getfloat("WEBSTUDY_ARCHIVE_PAUSE"),
            common_crawl_url=str(settings.get("WEBSTUDY_COMMON_CRAWL_URL", "")),
        )

    def is_common_crawl(self, url: str) -> bool:
        """True for a URL on Common Crawl's own server, or below the one that stands for it."""
        base = web_url(self.common_crawl_url)
        if base and host_of(url) == host_of(base):
            return urlsplit(url).path.startswith(urlsplit(base).path.rstrip("/") + "/")
        return host_of(url) == _COMMON_CRAWL_HOST

    @contextmanager
    def open(self, url: str) -> Iterator[IO[bytes]]:
        """Opens the body at a URL, and resumes the download after a transient failure.

        It raises FileNotFoundError for a 404 or a 410, and `Unreachable` for any other failure,
        including one in the middle of the stream. The stream's `raw` is a `RemoteFile`.
        """
        with RemoteFile(_Download(self, url)) as file:
            stream = io.BufferedReader(file)
            stream.peek(1)
            yield stream
            file.raise_any_failure()  # the reader may have taken it for damage


class RemoteFile(io.RawIOBase):
    """The bytes of a download, however many requests it takes."""

    def __init__(self, download: "_Download") -> None:
        self._file = download.file
        self._parts = download.parts()
        self._part = memoryview(b"")
        self._failure: Exception | None = None

    @property
    def has_length(self) -> bool:
        """True if the server has shown where the file ends. Ask once the stream has ended."""
        return self._file.size is not None

    def raise_any_failure(self) -> None:
        """Raises again the error that ended the download, if one did."""
        if self._failure:
            raise self._failure

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.raise_any_failure()  # or a second read would look like the end of the file
        if not self._part:
            try:
                self._part = memoryview(next(self._parts, b""))
            except Exception as error:
                self._failure = error
                raise
        size = min(len(buffer), len(self._part))
        buffer[:size] = self._part[:size]
        self._part = self._part[size:]
        return size

    def close(self) -> None:
        self._parts.close()
        super().close()


class _Download:
    """The retry loop for one file. A service cannot run here, as it holds a body in memory."""

    def __init__(self, streams: UrlOpener, url: str) -> None:
        self.file = ResumableFile()
        self._streams = streams
        self._url = web_url(url) or url
        self._backoff = Backoff(
            streams.attempts, streams.pause, max_pause=math.inf, max_retry_after=MAX_RETRY_AFTER
        )
        self._stalled_attempts = 0
        self._rate_limited_attempts = 0

    def parts(self) -> Generator[bytes, None, None]:
        """Yields the file's bytes, or raises FileNotFoundError or `Unreachable`."""
        # A worker that reads only local files starts sooner without libcurl and asyncio.
        from webstudy.fetching.client.blocking import BlockingClient

        try:
            with closing(BlockingClient(self._streams.options, self._streams.timeout)) as client:
                for attempt in count(1):
                    start = self.file.position
                    try:
                        yield from self._attempt(client)
                        return
                    except Fault as fault:
                        client.cancel()
                        self._count_stall(fault, self.file.position - start, client.min_bytes)
                        self._pause_or_give_up(fault, attempt)
        finally:
            announce(self._url, "")

    def _attempt(self, client: "BlockingClient") -> Iterator[bytes]:
        headers = [(b"User-Agent", self._streams.user_agent.encode())]
        for name, value in self.file.request_headers().items():
            headers.append((name.encode(), value.encode("latin-1")))
        reply = client.request(HttpRequest(self._url, headers=headers, may_be_private=True))
        if not self.file.accepts(reply):
            raise self._error_for(reply)
        self._rate_limited_attempts = 0
        announce(self._url, "")
        yield from self.file.new_bytes(reply, client.body())

    def _error_for(self, reply: Reply) -> Exception:
        answer = f"the server answered {reply.status}"
        if reply.status in (404, 410) and not self.file.position:
            return FileNotFoundError(answer)
        retry_after = seconds_to_wait(reply.header(b"retry-after"), reply.header(b"date"))
        if reply.status == COMMON_CRAWL_RATE_LIMIT and self._streams.is_common_crawl(self._url):
            answer = f"the server answered {SLOW_DOWN}"
            self._rate_limited_attempts += 1
            pause = rate_limit_pause(self._streams.pause, self._rate_limited_attempts)
            retry_after = max(retry_after, pause)
        elif not is_transient_status(reply.status):
            return Fault("status", answer)
        if retry_after > MAX_RETRY_AFTER:
            answer += ", and asks us to stay away for over an hour"
        return _TransientStatus(answer, retry_after)

    def _count_stall(self, fault: Fault, new_bytes: int, min_bytes: float) -> None:
        # A slow server always sends a few bytes, which must not earn it a thousand attempts.
        needed = min_bytes if fault.kind in ("slow", "timeout") else 1
        # A busy server is no stall: Common Crawl's answers 503 for minutes, and then recovers.
        if new_bytes >= needed or isinstance(fault, _TransientStatus):
            self._stalled_attempts = 0
        else:
            self._stalled_attempts += 1

    def _pause_or_give_up(self, fault: Fault, attempt: int) -> None:
        """Sleeps until the next attempt, or raises `Unreachable` if there is to be none."""
        retry_after = fault.retry_after if isinstance(fault, _TransientStatus) else 0
        is_worth_retrying = (
            isinstance(fault, _TransientStatus)
            or is_transient(fault.kind)
            or fault.kind == "range"  # the next request is made in another way
        )
        is_stalled = self._stalled_attempts >= MAX_STALLED_ATTEMPTS
        if is_stalled or not (
            is_worth_retrying and self._backoff.allows_retry(attempt, retry_after)
        ):
            tries = f" ({attempt:,} tries)" if attempt > 1 else ""
            raise Unreachable(fault.detail + tries) from None
        # The rest of the URL may hold a password or a signature.
        name = urlsplit(self._url).path.rpartition("/")[2][-_LONGEST_NAME:] or "the archive"
        tries = f"try {attempt:,} of {self._streams.attempts:,}"
        announce(self._url, f"waiting for {name}: {fault.detail} ({tries})")
        self._streams.sleep(self._backoff.pause(self._stalled_attempts, retry_after))


class _TransientStatus(Fault):
    """The server is busy or limits our rate, and is to be left alone for `retry_after` seconds."""

    def __init__(self, detail: str, retry_after: float) -> None:
        super().__init__("status", detail)
        self.retry_after = retry_after

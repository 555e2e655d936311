"""Opens the body at a URL as a file, for code that reads an archive outside any event loop.

docs/remote-archives.md says which faults are tried again, and how often.
"""

import io
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from tenacity import RetryCallState, Retrying, retry_if_exception

from webstudy.fetching.client.client import Client
from webstudy.fetching.client.messages import ClientOptions, Fault, Outgoing, Reply
from webstudy.fetching.client.pulling import Puller
from webstudy.fetching.client.resuming import Assembly
from webstudy.pages.headers import seconds_to_wait
from webstudy.pages.urls import web_url
from webstudy.runs.errors import Unreachable
from webstudy.runs.waits import announce

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings

FEW_TRIES = 4
"""A download ends after this many failures in a row that brought it no further."""
MAX_RETRY_AFTER = 3600

_BUSY_STATUSES = (429, 500, 502, 503, 504)
_TOO_SLOW = ("slow", "timeout")
_PASSING_KINDS = ("busy", "dns", "dns_error", "range", "refused", "reset", "unsure", *_TOO_SLOW)
_LONGEST_NAME = 80


@dataclass(frozen=True)
class Streams:
    """Opens URLs that the user typed. It can be pickled, and sent to a worker."""

    options: ClientOptions
    user_agent: str
    timeout: float
    """How many seconds the server may stay silent, or send too slowly."""
    tries: int
    """The most requests that are made for one file."""
    pause: float
    """The least number of seconds between two of those requests."""

    @classmethod
    def from_settings(cls, settings: "BaseSettings", options: ClientOptions) -> Self:
        return cls(
            options,
            settings["USER_AGENT"],
            settings.getfloat("DOWNLOAD_TIMEOUT"),
            settings.getint("WEBSTUDY_ARCHIVE_TRIES"),
            settings.getfloat("WEBSTUDY_ARCHIVE_PAUSE"),
        )

    @contextmanager
    def open(self, url: str) -> Iterator[IO[bytes]]:
        """Opens the body at a URL, and goes on from where it broke after a fault that may pass.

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
        self._assembly = download.assembly
        self._parts = download.parts()
        self._part = memoryview(b"")
        self._failure: Exception | None = None

    @property
    def has_length(self) -> bool:
        """Whether the end of the stream is known to be the file's. Ask once it has been reached."""
        return self._assembly.length is not None

    def raise_any_failure(self) -> None:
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
    """Asks for a file until all of it has come, or there is no point in asking again."""

    def __init__(self, streams: Streams, url: str) -> None:
        self.assembly = Assembly()
        self._streams = streams
        self._url = web_url(url) or url
        self._fruitless_tries = 0
        self._retry_after = 0.0
        self._last_fault = ""

    def parts(self) -> Generator[bytes, None, None]:
        """Yields the file's bytes, or raises FileNotFoundError or `Unreachable`."""
        retrying = Retrying(
            retry=retry_if_exception(_may_pass),
            stop=self._is_hopeless,
            wait=self._pause,
            before_sleep=self._announce,
            reraise=True,
        )
        try:
            with closing(Puller(Client(self._streams.options), self._streams.timeout)) as puller:
                for attempt in retrying:
                    with attempt:
                        yield from self._try(puller)
        except Fault as fault:
            tries = retrying.statistics["attempt_number"]
            raise Unreachable(fault.detail + f" ({tries:,} tries)" * (tries > 1)) from None
        finally:
            announce(self._url, "")

    def _try(self, puller: Puller) -> Iterator[bytes]:
        before = self.assembly.position
        self._retry_after = 0
        agent = self._streams.user_agent.encode()
        headers = [(b"User-Agent", agent), (b"Accept-Encoding", b"identity")]
        headers += self.assembly.headers()
        try:
            reply = puller.ask(Outgoing(self._url, headers=headers, may_be_private=True))
            if not self.assembly.takes(reply):
                raise self._refusal(reply)
            announce(self._url, "")
            yield from self.assembly.new_parts(reply, puller.parts())
        except Fault as fault:
            puller.hang_up()
            # A drip always brings a few bytes, and must not be tried a thousand times for those.
            enough = puller.quota if fault.kind in _TOO_SLOW else 1
            is_hopeful = fault.kind == "busy" or self.assembly.position - before >= enough
            self._fruitless_tries = 0 if is_hopeful else self._fruitless_tries + 1
            self._last_fault = fault.detail
            raise

    def _refusal(self, reply: Reply) -> Exception:
        answer = f"the server answered {reply.status}"
        if reply.status in (404, 410) and not self.assembly.position:
            return FileNotFoundError(answer)
        if reply.status not in _BUSY_STATUSES:
            return Fault("status", answer)
        self._retry_after = seconds_to_wait(reply.header(b"retry-after"), reply.header(b"date"))
        if self._retry_after > MAX_RETRY_AFTER:
            return Fault("status", f"{answer}, and asks us to stay away for over an hour")
        return Fault("busy", answer)

    def _is_hopeless(self, state: RetryCallState) -> bool:
        return state.attempt_number >= self._streams.tries or self._fruitless_tries >= FEW_TRIES

    def _pause(self, state: RetryCallState) -> float:
        doublings = max(0, self._fruitless_tries - 1)
        return max(self._streams.pause * 2.0**doublings, self._retry_after)

    def _announce(self, state: RetryCallState) -> None:
        # The rest of the URL may hold a password or a signature.
        name = urlsplit(self._url).path.rpartition("/")[2][-_LONGEST_NAME:] or "the archive"
        tries = f"try {state.attempt_number:,} of {self._streams.tries:,}"
        announce(self._url, f"waiting for {name}: {self._last_fault} ({tries})")


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Fault) and error.kind in _PASSING_KINDS

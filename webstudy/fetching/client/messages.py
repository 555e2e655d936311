"""The client's values: its options, a request, a reply, a progress listener and a failure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

from webstudy.runs.errors import CannotContinue

if TYPE_CHECKING:
    from scrapy.http import Response

_MAX_DETAIL = 200


@dataclass(frozen=True)
class ClientOptions:
    """The settings that hold for all requests. They can be pickled, and sent to a worker."""

    connect_to: Sequence[str] = ()
    is_public_only: bool = False
    verifies_certificates: bool = True
    ciphers: str = ""
    tls_versions: tuple[str, str] = ("", "")
    """The lowest and the highest, such as "TLSv1.2". An empty one is left to libcurl."""
    dns_timeout: float = 60
    dns_cache_size: int = 10_000


@dataclass(slots=True)
class HttpRequest:
    """One request. Its URL is one that `web_url` gave, and has no user name or password."""

    url: str
    method: str = "GET"
    headers: Sequence[tuple[bytes, bytes]] = ()
    body: bytes = b""
    proxy: str = ""
    """The proxy's URL, with any user name and password."""
    may_be_private: bool = False
    """True if the host may have a private address, as when the user typed it."""
    max_bytes: int = 0
    """The size of the largest body, or 0 for no limit."""
    bind_address: tuple[str, int] | None = None
    allows_truncated_body: bool = False
    """If true, a body that breaks off gives a reply flagged "dataloss", and no fault."""
    takes_cut_streams: bool = False
    """The same, but only for a compressed body that ends early although all of it has come."""


@dataclass(slots=True)
class Reply:
    """A server's answer. The body is as it was sent, which may be compressed."""

    status: int
    protocol: str
    headers: dict[bytes, list[bytes]]
    """The values of each header, by its name in lower case."""
    body: bytes = b""
    address: str = ""
    """The IP address that answered, which behind a proxy is the proxy's."""
    flags: list[str] = field(default_factory=list)
    """They have Scrapy's meanings: "download_stopped", "dataloss" and "partial"."""

    def header(self, name: bytes) -> str:
        """Gives the values of a header, named in lower case, joined by commas."""
        return b", ".join(self.headers.get(name, ())).decode("latin-1")

    @property
    def is_chunked(self) -> bool:
        encodings = self.headers.get(b"transfer-encoding", ())
        return any(b"chunked" in encoding.lower() for encoding in encodings)

    @property
    def expected_size(self) -> int | None:
        """The size that the headers promise for the body, if they do."""
        if self.is_chunked:
            return None
        size = self.header(b"content-length").partition(",")[0]
        return int(size) if size.isascii() and size.isdecimal() and len(size) < 19 else None


class Body(Enum):
    """What a listener wants done with the body of a reply."""

    NEEDED = auto()
    OPTIONAL = auto()
    """It is kept as far as it arrives promptly, and no fault in it fails the request."""
    STREAMED = auto()
    """It is only passed to the listener, and not kept."""
    UNWANTED = auto()


class Listener:
    """Callbacks for a request's progress. These do nothing; a subclass overrides them."""

    def connected(self) -> None:
        """Is called if the connection is known to be made before any reply has come."""

    def sending(self) -> None:
        """Is called when the connection is ready, just before the request is sent."""

    def replied(self, reply: Reply) -> Body:
        """Is called when the headers have come."""
        return Body.NEEDED

    def received(self, data: bytes) -> bool:
        """Is called with each part of the body, and returns False to have no more of it."""
        return True


class Fault(Exception):
    """A fetch that failed in a known way, by the other side's doing. Any other error is ours.

    `kind` is one of those in docs/services.md, and `detail` is for the user.
    """

    def __init__(self, kind: str, detail: str, response: "Response | None" = None) -> None:
        super().__init__(kind, detail)
        self.kind = kind
        self.detail = detail[:_MAX_DETAIL]
        self.response = response


class LocalFault(CannotContinue):
    """This machine lacks something, such as a socket or the login of its proxy."""

    def __init__(self, detail: str) -> None:
        super().__init__(detail)
        self.detail = detail

    def __str__(self) -> str:
        return f"this machine cannot fetch: {self.detail}"

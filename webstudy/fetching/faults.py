"""Names the cause of a failed download: the host's fault, ours, or a mistake in the program."""

import errno
import os
import socket
from collections.abc import Iterator

from OpenSSL import SSL
from scrapy import exceptions
from scrapy.core.downloader.handlers.http11 import TunnelError
from scrapy.http import Response
from service_identity import CertificateError, VerificationError
from twisted.internet import error
from twisted.python.failure import Failure
from twisted.web._newclient import BadResponseVersion, ParseError

_OUT_OF_RESOURCES = frozenset(
    {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRNOTAVAIL, errno.ENETDOWN}
)
_MISTAKES = (TypeError, AttributeError, NameError, LookupError, AssertionError, RuntimeError)
_MAX_DETAIL = 200

# The first that occurs anywhere among an exception's causes decides.
_KINDS: tuple[tuple[str, tuple[type[BaseException], ...]], ...] = (
    ("timeout", (exceptions.DownloadTimeoutError, error.TimeoutError, error.TCPTimedOutError)),
    ("limit", (exceptions.DownloadCancelledError,)),
    ("dns", (exceptions.CannotResolveHostError, error.DNSLookupError, error.UnknownHostError)),
    ("tls", (SSL.Error, VerificationError, CertificateError)),
    ("refused", (exceptions.DownloadConnectionRefusedError, error.ConnectError, TunnelError)),
    ("garbled", (ParseError, BadResponseVersion)),
    ("reset", (exceptions.ResponseDataLossError, error.ConnectionClosed, ConnectionError)),
)


class Fault(Exception):
    """A leg's failure on its way up through the middlewares."""

    def __init__(self, kind: str, detail: str, response: Response | None = None) -> None:
        super().__init__(kind, detail)
        self.kind, self.detail, self.response = kind, detail[:_MAX_DETAIL], response


def diagnose(exception: Exception) -> Fault | None:
    """The fault behind an exception from the downloader; None for a mistake in the program."""
    causes = list(_causes(exception))
    for cause in causes:
        if isinstance(cause, Fault):
            return cause
        if (number := _error_number(cause)) in _OUT_OF_RESOURCES:
            return Fault("local", os.strerror(number))
    if isinstance(exception, exceptions.IgnoreRequest):
        text = str(exception)
        over_limit = "max redirections" in text or "DOWNLOAD_MAXSIZE" in text
        return Fault("limit" if over_limit else "ignored", text or "dropped by a middleware")
    if isinstance(exception, TunnelError) and "'status': 407" in str(exception):
        return Fault("local", "the proxy wants a user name and password")
    for kind, classes in _KINDS:
        for cause in causes:
            if isinstance(cause, classes):
                detail = str(cause) or type(cause).__name__
                if kind == "limit":
                    detail = "the body is larger than DOWNLOAD_MAXSIZE"
                return (kind in ("dns", "refused") and _no_sockets_left()) or Fault(kind, detail)
    if isinstance(exception, _MISTAKES):
        return None
    return Fault("garbled", f"{type(causes[-1]).__name__}: {causes[-1]}")


def _causes(exception: BaseException) -> Iterator[BaseException]:
    yield exception
    reasons: list[Failure] = getattr(exception, "reasons", [])
    for cause in (exception.__cause__, *(reason.value for reason in reasons)):
        if cause is not None:
            yield from _causes(cause)


def _error_number(exception: BaseException) -> int:
    if isinstance(exception, error.ConnectError):
        return exception.osError if isinstance(exception.osError, int) else 0
    return (exception.errno or 0) if isinstance(exception, OSError) else 0


def _no_sockets_left() -> Fault | None:
    """A resolver that cannot open a socket says only that the name was not found."""
    try:
        socket.socket().close()
    except OSError as exception:
        return Fault("local", exception.strerror or "no socket could be opened")
    return None

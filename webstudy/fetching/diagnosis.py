"""Names the cause of an exception from a middleware or from a download handler of the user's."""

import os
from collections.abc import Iterator

from OpenSSL import SSL
from scrapy import exceptions
from service_identity import CertificateError, VerificationError
from twisted.internet import error
from twisted.python.failure import Failure

from webstudy.fetching.client.errors import OUT_OF_RESOURCES, TOO_LARGE, local_fault
from webstudy.fetching.client.messages import Fault

_MISTAKES = (TypeError, AttributeError, NameError, LookupError, AssertionError, RuntimeError)

# The first that occurs anywhere among an exception's causes decides.
_KINDS: tuple[tuple[str, tuple[type[BaseException], ...]], ...] = (
    ("timeout", (exceptions.DownloadTimeoutError, error.TimeoutError, error.TCPTimedOutError)),
    ("limit", (exceptions.DownloadCancelledError,)),
    ("dns", (exceptions.CannotResolveHostError, error.DNSLookupError, error.UnknownHostError)),
    ("tls", (SSL.Error, VerificationError, CertificateError)),
    ("refused", (exceptions.DownloadConnectionRefusedError, error.ConnectError)),
    ("reset", (exceptions.ResponseDataLossError, error.ConnectionClosed, ConnectionError)),
)


def diagnose(exception: Exception) -> Fault | None:
    """Gives the fault behind an exception, or None if it is a mistake in the program."""
    causes = list(_causes(exception))
    for cause in causes:
        if isinstance(cause, Fault):
            return cause
        number = _error_number(cause)
        if number in OUT_OF_RESOURCES:
            return Fault("local", os.strerror(number))
    if isinstance(exception, exceptions.StopDownload):
        return Fault("ignored", "stopped by a receiver of a signal")
    if isinstance(exception, exceptions.IgnoreRequest):
        text = str(exception)
        over_limit = "max redirections" in text or "DOWNLOAD_MAXSIZE" in text
        return Fault("limit" if over_limit else "ignored", text or "dropped by a middleware")
    if type(exception).__name__ == "TunnelError":  # its module is slow to import
        if "'status': 407" in str(exception):
            return Fault("local", "the proxy wants a user name and password")
        return Fault("refused", str(exception))
    for kind, classes in _KINDS:
        for cause in causes:
            if isinstance(cause, classes):
                detail = str(cause) or type(cause).__name__
                if kind == "limit":
                    detail = TOO_LARGE
                return (kind in ("dns", "refused") and local_fault()) or Fault(kind, detail)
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

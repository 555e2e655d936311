"""Turns libcurl's errors into faults, and tells the host's from the proxy's and our own."""

import errno
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import pycurl

from webstudy.fetching.client.messages import Fault, LocalFault
from webstudy.runs.errors import CannotContinue
from webstudy.runs.formatting import printable

OUT_OF_RESOURCES = frozenset(
    {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRNOTAVAIL, errno.ENETDOWN}
)
TOO_LARGE = "the body is larger than DOWNLOAD_MAXSIZE"
PROXY_WANTS_A_LOGIN = "the proxy wants a user name and password"

_E_WEIRD_SERVER_REPLY = 8
_E_HTTP2_STREAM = 92
_E_PROXY = 97
_E_CLIENT_CERTIFICATE_REQUIRED = 98
_E_TOO_LARGE = 100
HTTP2_ERRORS = (pycurl.E_HTTP2, _E_HTTP2_STREAM)
# The errors that a host can cause. Any other is ours.
_CODES = {
    "refused": (pycurl.E_COULDNT_CONNECT, _E_PROXY),
    "timeout": (pycurl.E_OPERATION_TIMEDOUT,),
    "tls": (
        *(pycurl.E_SSL_CONNECT_ERROR, pycurl.E_PEER_FAILED_VERIFICATION),
        _E_CLIENT_CERTIFICATE_REQUIRED,
    ),
    "reset": (
        *(pycurl.E_GOT_NOTHING, pycurl.E_SEND_ERROR, pycurl.E_RECV_ERROR, pycurl.E_PARTIAL_FILE),
        *(pycurl.E_SEND_FAIL_REWIND, pycurl.E_SSL_SHUTDOWN_FAILED, *HTTP2_ERRORS),
    ),
    "garbled": (
        *(pycurl.E_UNSUPPORTED_PROTOCOL, _E_WEIRD_SERVER_REPLY, pycurl.E_URL_MALFORMAT),
        *(pycurl.E_BAD_CONTENT_ENCODING, pycurl.E_FILESIZE_EXCEEDED),
    ),
    "limit": (_E_TOO_LARGE,),
}
_KINDS = {code: kind for kind, codes in _CODES.items() for code in codes}
NO_CLOSE_NOTIFY = re.compile(r"unexpected (?:TLS )?eof", re.I)
"""Matches the error for a connection that the server closed without TLS's close_notify."""
_BROKE_OFF = re.compile(
    rf"reset by peer|SSL_ERROR_SYSCALL|broken pipe|{NO_CLOSE_NOTIFY.pattern}", re.I
)
_WANTS_A_LOGIN = re.compile(r"user was rejected|no authentication method", re.I)
_LACKS_THE_PROTOCOL = re.compile(r'^Protocol "')  # the same code stands for an odd status line
_TIMING = re.compile(r" after \d+ ms")


def fault_from_curl(curl: pycurl.Curl, code: int, message: str, through_a_proxy: bool) -> Fault:
    """Makes the fault for a transfer that libcurl has ended, or raises `LocalFault`."""
    kind = _KINDS.get(code)
    number = curl.getinfo(pycurl.OS_ERRNO)
    detail = _TIMING.sub("", message)  # so that two runs give the same message
    tunnel_status = curl.getinfo(pycurl.HTTP_CONNECTCODE)
    if tunnel_status == 407 or (code == _E_PROXY and _WANTS_A_LOGIN.search(message)):
        raise LocalFault(PROXY_WANTS_A_LOGIN)
    if tunnel_status >= 300:
        kind = "timeout" if tunnel_status == 504 else "refused"
        return Fault(kind, f"the proxy answered {tunnel_status}")
    if code == _E_TOO_LARGE or "too large" in message.lower() or "too many" in message.lower():
        check_resources(number)
        return Fault("limit", "the headers are too large")
    if kind is None or _LACKS_THE_PROTOCOL.match(message):
        raise LocalFault(f"libcurl's error {code}: {printable(detail)}")
    if kind == "refused":
        # A machine without IPv6 gives this error for each host that has only such an address.
        check_resources(0 if number == errno.EADDRNOTAVAIL else number)
        if number:
            detail = f"{detail.rpartition(': ')[0] or detail}: {os.strerror(number)}"
        if through_a_proxy:
            return Fault(kind, f"through the proxy: {detail}")
        return Fault("timeout" if number == errno.ETIMEDOUT else kind, detail)
    if kind == "tls" and _BROKE_OFF.search(message):
        kind = "reset"
    elif kind == "reset" and "alert" in message:
        kind = "tls"  # in TLS 1.3 a server objects only after the handshake
    return Fault(kind, detail)


def check_resources(error_number: int | None = None) -> None:
    """Raises `LocalFault` if this machine has run out of something, which is no host's fault.

    A resolver that cannot open a socket says only that the name was not found, so one is tried.
    """
    if error_number is not None and error_number in OUT_OF_RESOURCES:
        raise LocalFault(os.strerror(error_number))
    try:
        socket.socket().close()
    except OSError as error:
        raise LocalFault(error.strerror or "no socket could be opened") from None


@contextmanager
def own_errors(*expected: type[Exception]) -> Iterator[None]:
    """Raises `CannotContinue` for any error in the block but a `Fault` or an expected one.

    Callers would take an OSError or a ValueError for a missing file or for a bad reply.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, (Fault, CannotContinue, *expected)):
            raise
        raise as_our_fault(error) from error


def as_our_fault(error: Exception) -> CannotContinue:
    """Makes the error that ends a run after an exception which no host is known to cause."""
    if isinstance(error, OSError) and error.errno in OUT_OF_RESOURCES:
        return LocalFault(os.strerror(error.errno))
    name = f"{type(error).__module__}.{type(error).__name__}".removeprefix("builtins.")
    return CannotContinue(printable(f"fetching failed on our side: {name}: {error}"))

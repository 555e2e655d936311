"""Turns libcurl's errors into faults, and tells the host's from the proxy's and our own."""

import errno
import os
import re
import socket

import pycurl

from webstudy.fetching.client.messages import Fault

OUT_OF_RESOURCES = frozenset(
    {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRNOTAVAIL, errno.ENETDOWN}
)
TOO_LARGE = "the body is larger than DOWNLOAD_MAXSIZE"

_E_HTTP2_STREAM = 92
_E_PROXY = 97
_E_TOO_LARGE = 100
HTTP2_ERRORS = (pycurl.E_HTTP2, _E_HTTP2_STREAM)
_CODES = {
    "refused": (pycurl.E_COULDNT_CONNECT, _E_PROXY),
    "timeout": (pycurl.E_OPERATION_TIMEDOUT,),
    "tls": (pycurl.E_SSL_CONNECT_ERROR, pycurl.E_PEER_FAILED_VERIFICATION),
    "reset": (
        *(pycurl.E_GOT_NOTHING, pycurl.E_SEND_ERROR, pycurl.E_RECV_ERROR, pycurl.E_PARTIAL_FILE),
        *HTTP2_ERRORS,
    ),
    "local": (
        *(pycurl.E_OUT_OF_MEMORY, pycurl.E_INTERFACE_FAILED, pycurl.E_SSL_CACERT_BADFILE),
        pycurl.E_SSL_CIPHER,
    ),
}
_KINDS = {code: kind for kind, codes in _CODES.items() for code in codes}
NO_CLOSE_NOTIFY = re.compile(r"unexpected (?:TLS )?eof", re.I)
"""Matches the error for a connection that the server closed without TLS's close_notify."""
_BROKE_OFF = re.compile(
    rf"reset by peer|SSL_ERROR_SYSCALL|broken pipe|{NO_CLOSE_NOTIFY.pattern}", re.I
)
_WANTS_A_LOGIN = re.compile(r"user was rejected|no authentication method", re.I)
_TIMING = re.compile(r" after \d+ ms")


def fault_from_curl(curl: pycurl.Curl, code: int, message: str, through_a_proxy: bool) -> Fault:
    """Makes the fault for a transfer that libcurl has ended with this error."""
    kind = _KINDS.get(code, "garbled")
    number = curl.getinfo(pycurl.OS_ERRNO)
    detail = _TIMING.sub("", message)  # so that two runs give the same message
    tunnel_status = curl.getinfo(pycurl.HTTP_CONNECTCODE)
    if tunnel_status == 407 or (code == _E_PROXY and _WANTS_A_LOGIN.search(message)):
        return Fault("local", "the proxy wants a user name and password")
    if tunnel_status >= 300:
        kind = "timeout" if tunnel_status == 504 else "refused"
        return Fault(kind, f"the proxy answered {tunnel_status}")
    if code == _E_TOO_LARGE or "too large" in message.lower() or "too many" in message.lower():
        return local_fault(number) or Fault("limit", "the headers are too large")
    if kind == "refused":
        # A machine without IPv6 gives this error for each host that has only such an address.
        fault = local_fault(0 if number == errno.EADDRNOTAVAIL else number)
        if fault:
            return fault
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


def local_fault(error_number: int | None = None) -> Fault | None:
    """Gives a fault if this machine has run out of something, which says nothing of the host.

    A resolver that cannot open a socket says only that the name was not found, so one is tried.
    """
    if error_number is not None and error_number in OUT_OF_RESOURCES:
        return Fault("local", os.strerror(error_number))
    try:
        socket.socket().close()
    except OSError as error:
        return Fault("local", error.strerror or "no socket could be opened")
    return None

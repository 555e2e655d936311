"""One request on the wire, and how its reply ends."""

import asyncio
from typing import Any

import pycurl

from webstudy.fetching.client.errors import NO_GOODBYE, TOO_LARGE, fault_of
from webstudy.fetching.client.messages import Body, Fault, Listener, Outgoing, Reply
from webstudy.pages.bodies import looks_complete
from webstudy.pages.compression import decode_content, decompress, is_compressed
from webstudy.pages.file_types import GZIP_MAGIC
from webstudy.pages.headers import declared_type, media_type

TICK = 0.25
OPTIONAL_BODY_TICKS = 4
OPTIONAL_BODY_BYTES = 1024 * 1024
STALLED_TICKS = 8
"""How long to wait for the rest of a body that is evidently whole."""
A_LITTLE_SHORT = 64
"""A document that stalls with more bytes owed than this may yet go on after its last end tag."""


_ABORT = -1
_MAX_INSPECTED = 256 * 1024 * 1024
_SHORTEST_RULE = len("Disallow: /")
_END_OF_HEADERS = (b"\r\n", b"\n")
# An empty header stops libcurl from sending its own.
_NO_DEFAULTS = (b"Accept", b"Content-Type", b"Expect", b"Proxy-Connection", b"User-Agent")
_ONE_LINE = bytes.maketrans(b"\r\n\0", b"   ")


class TransferFault(Fault):
    """A fault that libcurl reported, with the facts that say if another way might work."""

    def __init__(self, fault: Fault, code: int, certificate_error: int) -> None:
        super().__init__(fault.kind, fault.detail)
        self.code = code
        self.certificate_error = certificate_error


class Transfer:
    """Sends a request with a handle whose route is set, and collects the reply."""

    def __init__(self, curl: pycurl.Curl, outgoing: Outgoing, listener: Listener) -> None:
        self.reply: Reply | None = None
        self._curl = curl
        self._outgoing = outgoing
        self._listener = listener
        self._lines: list[bytes] = []
        self._parts: list[bytes] = []
        self._size = self._size_at_last_tick = 0
        self._ticks_since_reply = self._quiet_ticks = 0
        self._wanted = Body.NEEDED
        self._is_tunnelling = bool(outgoing.proxy) and outgoing.url.startswith("https")
        self._ended_by_us: str | Fault | None = None
        """The reply's flag, or the fault, if the transfer was ended here."""

    async def run(self, multi: pycurl.AsyncCurlMulti) -> Reply:
        """Gives the reply, or raises `Fault`. Cancelling it closes the connection."""
        self._set_options()
        self._done = multi.add_handle(self._curl)
        self._timer = asyncio.get_running_loop().call_later(TICK, self._tick)
        error = None
        try:
            await self._done
        except pycurl.error as raised:
            error = raised.args
        finally:
            self._timer.cancel()
        return self._finish(error)

    def _set_options(self) -> None:
        outgoing = self._outgoing
        setopt = self._curl.setopt
        lines = [_header_line(name, value) for name, value in outgoing.headers]
        given = {name.title() for name, _ in outgoing.headers}
        lines += [name + b":" for name in _NO_DEFAULTS if name not in given]
        setopt(pycurl.HTTPHEADER, lines)
        setopt(pycurl.HEADERFUNCTION, self._lines.append)
        setopt(pycurl.WRITEFUNCTION, self._write)
        setopt(pycurl.PREREQFUNCTION, self._is_ready)
        if outgoing.method == "HEAD":
            setopt(pycurl.NOBODY, True)
        elif outgoing.body or outgoing.method in ("POST", "PUT"):
            setopt(pycurl.POSTFIELDS, outgoing.body)
            setopt(pycurl.CUSTOMREQUEST, outgoing.method)
        elif outgoing.method != "GET":
            setopt(pycurl.CUSTOMREQUEST, outgoing.method)

    def _is_ready(self, *addresses: object) -> int:
        self._lines.clear()  # any so far are a proxy's answer to CONNECT
        self._is_tunnelling = False
        self._listener.sending()
        return 0

    def _write(self, data: bytes) -> int | None:
        if self.reply is None:
            self._begin_reply()
        if self._ended_by_us:
            return _ABORT
        self._size += len(data)
        if self._wanted is not Body.STREAMED:
            self._parts.append(data)
        self._check_size(self._size)
        if not self._listener.received(data):
            self._ended_by_us = "download_stopped"
        return _ABORT if self._ended_by_us else None

    def _begin_reply(self) -> None:
        """Tells the listener of the headers, if all of them have come."""
        reply = self.reply = None if self._is_tunnelling else _read_headers(self._lines)
        if reply is None:
            return
        self._wanted = self._listener.replied(reply)
        if self._outgoing.method == "HEAD":
            return
        if self._wanted is Body.UNWANTED:
            self._ended_by_us = "download_stopped"
        elif self._wanted is Body.NEEDED:
            self._check_size(reply.expected_size or 0)

    def _check_size(self, size: int) -> None:
        is_too_large = 0 < self._outgoing.max_bytes < size
        if self._wanted is Body.OPTIONAL:
            if is_too_large or size > OPTIONAL_BODY_BYTES:
                self._ended_by_us = "dataloss"
        elif is_too_large:
            self._ended_by_us = Fault("limit", TOO_LARGE)

    def _tick(self) -> None:
        """Looks after a slow transfer, whose server may never say that the body has ended."""
        if self._done.done():
            return
        self._timer = asyncio.get_running_loop().call_later(TICK, self._tick)
        if self.reply is None:
            self._begin_reply()
        if self.reply is None:
            self._report_a_connection()
            return
        self._ticks_since_reply += 1
        self._quiet_ticks = self._quiet_ticks + 1 if self._size == self._size_at_last_tick else 0
        self._size_at_last_tick = self._size
        if self._wanted is Body.OPTIONAL and self._ticks_since_reply >= OPTIONAL_BODY_TICKS:
            self._ended_by_us = "dataloss"
        elif self._quiet_ticks == STALLED_TICKS and self._is_whole(self.reply, stalled=True):
            self._ended_by_us = "partial"
        if self._ended_by_us:
            self._done.set_result(self._curl)  # on which pycurl removes the handle

    def _report_a_connection(self) -> None:
        is_new, port = map(self._curl.getinfo, (pycurl.NUM_CONNECTS, pycurl.LOCAL_PORT))
        if is_new or port > 0:
            self._listener.connected()

    def _finish(self, error: tuple[Any, ...] | None) -> Reply:
        if self.reply is None:
            self._begin_reply()
        if isinstance(self._ended_by_us, Fault):
            raise self._ended_by_us
        reply = self.reply
        if reply is None:
            self._report_a_connection()
            raise self._fault(error) if error else Fault("reset", "the headers broke off")
        flag = self._ended_by_us or self._flag_for_the_end(reply, error)
        if flag:
            reply.flags.append(flag)
        reply.body = b"".join(self._parts)
        reply.address = self._curl.getinfo(pycurl.PRIMARY_IP)
        if self._wanted is Body.OPTIONAL and b"content-encoding" in reply.headers:
            self._drop_an_unreadable_body(reply)
        return reply

    def _flag_for_the_end(self, reply: Reply, error: tuple[Any, ...] | None) -> str:
        """Says how the server ended the body, and raises `Fault` if part of it is missing."""
        if self._outgoing.method == "HEAD" or reply.status in (204, 304):
            return ""
        is_open_ended = self._ends_with_the_connection(reply)
        if is_open_ended and error and NO_GOODBYE.search(error[1]):
            error = None  # many servers close without TLS's goodbye, and browsers allow it
        # libcurl does not hold a server to a length that is oddly spelt or oddly accompanied.
        if error is None and not is_open_ended and not self._owed(reply):
            return ""
        is_checkable = self._parts and is_compressed(reply.header(b"content-encoding"))
        if error is None and is_open_ended and not is_checkable:
            return "partial"  # nothing shows where such a body should have ended
        if self._is_whole(reply):
            return "partial"
        if self._wanted is Body.OPTIONAL or self._outgoing.takes_a_cut_body:
            return "dataloss"
        raise self._fault(error) if error else Fault("reset", "the body broke off")

    def _ends_with_the_connection(self, reply: Reply) -> bool:
        is_http_2 = reply.protocol == "HTTP/2" and self._outgoing.url.startswith("https")
        return reply.expected_size is None and not reply.is_chunked and not is_http_2

    def _owed(self, reply: Reply) -> int:
        """Gives the number of bytes that the headers promise and that have not come."""
        return max(0, (reply.expected_size or 0) - self._size)

    def _is_whole(self, reply: Reply, stalled: bool = False) -> bool:
        """Says whether the body shows by itself that nothing is missing from its end."""
        body = b"".join(self._parts)
        encoding = reply.header(b"content-encoding")
        most = self._outgoing.max_bytes or _MAX_INSPECTED
        owed = self._owed(reply)
        text = body
        if is_compressed(encoding):
            decoded = decompress(body, encoding, most)
            if decoded.is_complete:
                return True
            text = b"" if decoded.is_corrupt else decoded.data
        if stalled and not 0 < owed <= A_LITTLE_SHORT:
            return False
        kind = media_type(declared_type(reply.headers.get(b"content-type", ())))
        if text and self._outgoing.url.endswith("/robots.txt") and 0 < owed < _SHORTEST_RULE:
            return text.endswith(b"\n") or looks_complete(text, kind)
        return bool(text and looks_complete(text, kind))

    def _drop_an_unreadable_body(self, reply: Reply) -> None:
        """Leaves nothing in an optional body that Scrapy's decompression could fail on."""
        encoding = reply.header(b"content-encoding")
        decoded = decode_content(reply.body, encoding, OPTIONAL_BODY_BYTES)
        is_mislabelled = ("gzip" in encoding.lower()) != reply.body.startswith(GZIP_MAGIC)
        if reply.flags or is_mislabelled or not decoded.is_complete:
            reply.body = b"" if decoded.is_corrupt else decoded.data
            del reply.headers[b"content-encoding"]

    def _fault(self, error: tuple[Any, ...]) -> Fault:
        code, message = error
        fault = fault_of(self._curl, code, message, bool(self._outgoing.proxy))
        return TransferFault(fault, code, self._curl.getinfo(pycurl.SSL_VERIFYRESULT))


def _header_line(name: bytes, value: bytes) -> bytes:
    line = name + b": " + value if value.strip() else name + b";"
    return line.translate(_ONE_LINE)


def _read_headers(lines: list[bytes]) -> Reply | None:
    """Makes a reply of the lines that libcurl has passed on, or None if they are not all there."""
    reply = None
    for line in lines:
        if reply is None:
            protocol, _, rest = line.partition(b" ")
            status = rest.lstrip()[:3]
            reply = Reply(int(status) if status.isdigit() else 0, protocol.decode("latin-1"), {})
        elif line not in _END_OF_HEADERS:
            name, _, value = line.partition(b":")
            reply.headers.setdefault(name.strip().lower(), []).append(value.strip())
        elif reply.status >= 200:
            return reply
        else:
            reply = None  # one such as 103 Early Hints comes before the real one
    return None

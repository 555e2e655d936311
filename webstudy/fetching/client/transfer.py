"""One request on the wire, and the judgement of whether its body came complete.

Sloppy servers state wrong lengths and leave connections open. See docs/running.md.
"""

import asyncio
from collections.abc import Callable
from typing import Any

import pycurl

from webstudy.fetching.client.errors import NO_CLOSE_NOTIFY, TOO_LARGE, fault_from_curl
from webstudy.fetching.client.messages import Body, Fault, HttpRequest, Listener, Reply
from webstudy.pages.bodies import looks_complete
from webstudy.pages.compression import Decompressed, StreamEnd, decode_content, is_compressed
from webstudy.pages.file_types import GZIP_MAGIC
from webstudy.pages.headers import declared_type, media_type

TICK_SECONDS = 0.25
OPTIONAL_BODY_TICKS = 4
OPTIONAL_BODY_BYTES = 1024 * 1024
STALLED_TICKS = 8
"""How long to wait for the rest of a body that is evidently whole."""
MAX_MISSING_WHEN_STALLED = 64
"""A stalled document that lacks more bytes than this may yet go on after its last end tag."""

_ABORT = -1
_ABORT_REQUEST = 1
_MAX_INSPECTED = 256 * 1024 * 1024
_SHORTEST_ROBOTS_RULE = len("Disallow: /")
_END_OF_HEADERS = (b"\r\n", b"\n")
# An empty header stops libcurl from sending its own.
_NO_DEFAULTS = (b"Accept", b"Content-Type", b"Expect", b"Proxy-Connection", b"User-Agent")
_ONE_LINE = bytes.maketrans(b"\r\n\0", b"   ")


class TransferFault(Fault):
    """A fault that libcurl reported, with the codes from which `Client` picks a workaround."""

    def __init__(self, fault: Fault, code: int, certificate_error: int) -> None:
        super().__init__(fault.kind, fault.detail)
        self.code = code
        self.certificate_error = certificate_error


class Transfer:
    """Sends a request with a handle whose route is set, and collects the reply."""

    def __init__(self, curl: pycurl.Curl, outgoing: HttpRequest, listener: Listener) -> None:
        self.reply: Reply | None = None
        self._curl = curl
        self._outgoing = outgoing
        self._listener = listener
        self._lines: list[bytes] = []
        self._parts: list[bytes] = []
        self._size = 0
        self._size_at_last_tick = 0
        self._ticks_since_reply = 0
        self._quiet_ticks = 0
        self._wanted = Body.NEEDED
        self._is_tunnelling = bool(outgoing.proxy) and outgoing.url.startswith("https")
        self._stop_reason: str | Exception | None = None
        """If we stopped the transfer: the flag for the reply, or the error to raise."""

    async def run(self, multi: pycurl.AsyncCurlMulti) -> Reply:
        """Gives the reply, or raises `Fault`. Cancelling it closes the connection."""
        self._set_options()
        self._done = multi.add_handle(self._curl)
        self._timer = asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)
        try:
            return self._finish(await self._wait_for_libcurl())
        finally:
            self._timer.cancel()
            self._parts.clear()  # an error's traceback holds on to this object

    async def _wait_for_libcurl(self) -> tuple[Any, ...] | None:
        """Gives the code and the message of libcurl's error, if the transfer ends with one."""
        try:
            await self._done
        except pycurl.error as error:
            return tuple(error.with_traceback(None).args)
        return None

    def _guarded(self, callback: Callable[..., int | None], abort: int) -> Callable[..., object]:
        """Keeps a callback's exception, which pycurl would print and take for a broken transfer."""

        def guarded(*arguments: object) -> int | None:
            try:
                return callback(*arguments)
            except Exception as error:
                self._stop_reason = error
                return abort

        return guarded

    def _set_options(self) -> None:
        outgoing = self._outgoing
        setopt = self._curl.setopt
        lines = [_header_line(name, value) for name, value in outgoing.headers]
        given = {name.title() for name, _ in outgoing.headers}
        lines += [name + b":" for name in _NO_DEFAULTS if name not in given]
        setopt(pycurl.HTTPHEADER, lines)
        setopt(pycurl.HEADERFUNCTION, self._lines.append)
        setopt(pycurl.WRITEFUNCTION, self._guarded(self._on_body, _ABORT))
        setopt(pycurl.PREREQFUNCTION, self._guarded(self._on_connected, _ABORT_REQUEST))
        if outgoing.method == "HEAD":
            setopt(pycurl.NOBODY, True)
        elif outgoing.body or outgoing.method in ("POST", "PUT"):
            setopt(pycurl.POSTFIELDS, outgoing.body)
            setopt(pycurl.CUSTOMREQUEST, outgoing.method)
        elif outgoing.method != "GET":
            setopt(pycurl.CUSTOMREQUEST, outgoing.method)

    def _on_connected(self, *addresses: object) -> int:
        self._lines.clear()  # any so far are a proxy's answer to CONNECT
        self._is_tunnelling = False
        self._listener.sending()
        return 0

    def _on_body(self, data: bytes) -> int | None:
        if self.reply is None:
            self._begin_reply()
        if self._stop_reason:
            return _ABORT
        self._size += len(data)
        if self._wanted is not Body.STREAMED:
            self._parts.append(data)
        self._check_size(self._size)
        if not self._listener.received(data):
            self._stop_reason = "download_stopped"
        return _ABORT if self._stop_reason else None

    def _begin_reply(self) -> None:
        """Tells the listener of the headers, if all of them have come."""
        reply = None if self._is_tunnelling else _read_headers(self._lines)
        if reply is None:
            return
        self.reply = reply
        self._wanted = self._listener.replied(reply)
        if self._outgoing.method == "HEAD":
            return
        if self._wanted is Body.UNWANTED:
            self._stop_reason = "download_stopped"
        elif self._wanted is Body.NEEDED:
            self._check_size(reply.expected_size or 0)

    def _check_size(self, size: int) -> None:
        is_too_large = 0 < self._outgoing.max_bytes < size
        if self._wanted is Body.OPTIONAL:
            if is_too_large or size > OPTIONAL_BODY_BYTES:
                self._stop_reason = "dataloss"
        elif is_too_large:
            self._stop_reason = Fault("limit", TOO_LARGE)

    def _tick(self) -> None:
        """Runs four times a second, to end a transfer whose server never says that it is over."""
        if self._done.done():
            return
        self._timer = asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)
        self._guarded(self._check_progress, _ABORT)()
        if self._stop_reason:
            self._done.set_result(self._curl)  # on which pycurl removes the handle

    def _check_progress(self) -> None:
        if self.reply is None:
            self._begin_reply()
        if self.reply is None:
            self._report_connection()
            return
        self._ticks_since_reply += 1
        self._quiet_ticks = self._quiet_ticks + 1 if self._size == self._size_at_last_tick else 0
        self._size_at_last_tick = self._size
        if self._wanted is Body.OPTIONAL and self._ticks_since_reply >= OPTIONAL_BODY_TICKS:
            self._stop_reason = "dataloss"
        elif self._quiet_ticks == STALLED_TICKS and self._is_evidently_complete(
            self.reply, stalled=True
        ):
            self._stop_reason = "partial"

    def _report_connection(self) -> None:
        is_new = self._curl.getinfo(pycurl.NUM_CONNECTS) > 0
        if is_new or self._curl.getinfo(pycurl.LOCAL_PORT) > 0:
            self._listener.connected()

    def _finish(self, error: tuple[Any, ...] | None) -> Reply:
        if self.reply is None and not self._stop_reason:
            self._begin_reply()
        if isinstance(self._stop_reason, Exception):
            raise self._stop_reason
        reply = self.reply
        if reply is None:
            self._report_connection()
            raise self._fault(error) if error else Fault("reset", "the headers broke off")
        flag = self._stop_reason or self._flag_for_ending(reply, error)
        if flag:
            reply.flags.append(flag)
        reply.body = b"".join(self._parts)
        reply.address = self._curl.getinfo(pycurl.PRIMARY_IP)
        if self._wanted is Body.OPTIONAL and b"content-encoding" in reply.headers:
            self._make_body_decodable(reply)
        return reply

    def _flag_for_ending(self, reply: Reply, error: tuple[Any, ...] | None) -> str:
        """Gives "", "partial" or "dataloss". Raises `Fault` if a needed body is cut short."""
        if error:
            self._fault(error)  # raises an error of our own, which no rule below may excuse
        if self._outgoing.method == "HEAD" or reply.status in (204, 304):
            return ""
        is_open_ended = self._ends_with_the_connection(reply)
        if is_open_ended and error and NO_CLOSE_NOTIFY.search(error[1]):
            error = None  # many servers send no close_notify, and browsers allow it
        # libcurl ignores a Content-Length that is malformed or contradicted, so we check it.
        if error is None and not is_open_ended and not self._missing_bytes(reply):
            return self._flag_for_stream(reply)
        is_checkable = self._parts and _is_compressed(reply)
        if error is None and is_open_ended and not is_checkable:
            return "partial"  # nothing shows where such a body should have ended
        if self._is_evidently_complete(reply):
            return "partial"
        if self._wanted is Body.OPTIONAL or self._outgoing.allows_truncated_body:
            return "dataloss"
        raise self._fault(error) if error else Fault("reset", "the body broke off")

    def _flag_for_stream(self, reply: Reply) -> str:
        """Judges a body that has all come, but whose compressed stream may be cut short."""
        is_a_range = reply.status == 206
        if is_a_range or not (self._parts and _is_compressed(reply)):
            return ""
        if self._decoded(reply).end is not StreamEnd.TRUNCATED:
            return ""
        if self._is_evidently_complete(reply):
            return "partial"
        takes_it = self._outgoing.takes_cut_streams or self._outgoing.allows_truncated_body
        if takes_it or self._wanted is Body.OPTIONAL:
            return "dataloss"
        raise Fault("reset", "the compressed body is cut short")

    def _decoded(self, reply: Reply) -> Decompressed:
        limit = self._outgoing.max_bytes or _MAX_INSPECTED
        if self._wanted is Body.OPTIONAL:
            limit = min(limit, OPTIONAL_BODY_BYTES)
        return decode_content(b"".join(self._parts), reply.header(b"content-encoding"), limit)

    def _ends_with_the_connection(self, reply: Reply) -> bool:
        is_http_2 = reply.protocol == "HTTP/2" and self._outgoing.url.startswith("https")
        return reply.expected_size is None and not reply.is_chunked and not is_http_2

    def _missing_bytes(self, reply: Reply) -> int:
        """Gives the number of bytes that the headers promise and that have not come."""
        return max(0, (reply.expected_size or 0) - self._size)

    def _is_evidently_complete(self, reply: Reply, stalled: bool = False) -> bool:
        """True if the body shows by itself that nothing is missing from its end."""
        missing = self._missing_bytes(reply)
        text = b"".join(self._parts)
        if _is_compressed(reply):
            decoded = self._decoded(reply)
            if decoded.is_complete:
                return True
            text = b"" if decoded.is_corrupt else decoded.data
        if stalled and not 0 < missing <= MAX_MISSING_WHEN_STALLED:
            return False
        kind = media_type(declared_type(reply.headers.get(b"content-type", ())))
        if (
            text
            and self._outgoing.url.endswith("/robots.txt")
            and 0 < missing < _SHORTEST_ROBOTS_RULE
        ):
            return text.endswith(b"\n") or looks_complete(text, kind)
        return bool(text and looks_complete(text, kind))

    def _make_body_decodable(self, reply: Reply) -> None:
        """Decompresses a damaged optional body here, as Scrapy's middleware would fail on it."""
        encoding = reply.header(b"content-encoding")
        decoded = decode_content(reply.body, encoding, OPTIONAL_BODY_BYTES)
        is_mislabelled = ("gzip" in encoding.lower()) != reply.body.startswith(GZIP_MAGIC)
        if reply.flags or is_mislabelled or not decoded.is_complete:
            reply.body = b"" if decoded.is_corrupt else decoded.data
            del reply.headers[b"content-encoding"]

    def _fault(self, error: tuple[Any, ...]) -> Fault:
        code, message = error
        fault = fault_from_curl(self._curl, code, message, bool(self._outgoing.proxy))
        return TransferFault(fault, code, self._curl.getinfo(pycurl.SSL_VERIFYRESULT))


def _is_compressed(reply: Reply) -> bool:
    return any(map(is_compressed, reply.header(b"content-encoding").split(",")))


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

"""Joins the bodies of several replies into one file, and never joins two different files."""

import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import chain

from webstudy.fetching.client.messages import Fault, Reply

OVERLAP = 1024
"""Without a strong ETag, this many bytes are asked for again, to see that they are the same."""

_CONTENT_RANGE = re.compile(r"bytes[ =](\d{1,18})-\d+/(?:(\d{1,18})|\*)", re.I)
_REFUSALS_OF_A_RANGE = (400, 405, 412, 416, 501)
_VERSION_HEADERS = (b"etag", b"last-modified")


class Assembly:
    """Knows how much of a remote file has come, what to ask for next, and if a reply fits."""

    def __init__(self) -> None:
        self.position = 0
        self.length: int | None = None
        """The size of the file, once the server has shown it."""
        self._version: dict[bytes, str] = {}
        self._hash = sha256()
        self._tail = b""
        self._uses_ranges = True
        self._last_open_end: int | None = None

    def headers(self) -> list[tuple[bytes, bytes]]:
        """Gives the headers that ask for the rest of the file."""
        if not self._start:
            return []
        headers = [(b"Range", b"bytes=%d-" % self._start)]
        if self._strong_etag:
            headers.append((b"If-Range", self._strong_etag.encode("latin-1")))
        return headers

    def takes(self, reply: Reply) -> bool:
        """Says whether the reply's status is one for `new_parts` to deal with."""
        is_about_the_range = reply.status == 206 or reply.status in _REFUSALS_OF_A_RANGE
        return reply.status == 200 or (is_about_the_range and self._start > 0)

    def new_parts(self, reply: Reply, body: Iterable[bytes]) -> Iterator[bytes]:
        """Yields what the reply adds to the file, and raises `Fault` unless that finishes it."""
        if reply.status == 200:
            yield from self._from_the_start(reply, body)
        elif reply.status == 206:
            yield from self._from_a_range(reply, body)
        elif self._confirms_the_end(reply):
            self.length = self.position
        else:
            raise self._without_ranges(f"the server answered {reply.status} to a range")
        self._check_the_end()

    @property
    def _strong_etag(self) -> str:
        etag = self._version.get(b"etag", "")
        return etag if etag.startswith('"') else ""

    @property
    def _start(self) -> int:
        if not self._uses_ranges:
            return 0
        return self.position if self._strong_etag else self.position - len(self._tail)

    def _from_the_start(self, reply: Reply, body: Iterable[bytes]) -> Iterator[bytes]:
        rest = _after(self.position, self._hash.digest(), body)
        # The file begins as ours does, so from here on it is ours, whatever its version.
        self._version = {name: reply.header(name) for name in _VERSION_HEADERS}
        if reply.expected_size is not None:
            self.length = reply.expected_size
        yield from map(self._add, rest)
        if self.length is None and "partial" not in reply.flags:  # chunks or HTTP/2 marked the end
            self.length = self.position

    def _from_a_range(self, reply: Reply, body: Iterable[bytes]) -> Iterator[bytes]:
        match = _CONTENT_RANGE.fullmatch(reply.header(b"content-range"))
        if not match or int(match[1]) != self._start:
            raise self._without_ranges("the server sent another range than was asked for")
        length = int(match[2]) if match[2] else self.length
        if self._is_another_version(reply) or self.length not in (None, length):
            raise self._without_ranges("the file may have changed on the server")
        overlap = b"" if self._strong_etag else self._tail
        rest = _after(len(overlap), sha256(overlap).digest(), body)
        self.length = length
        yield from map(self._add, rest)

    def _confirms_the_end(self, reply: Reply) -> bool:
        is_at_the_end = reply.header(b"content-range") == f"bytes */{self.position}"
        is_the_same = self.length in (None, self.position) and not self._is_another_version(reply)
        return reply.status == 416 and is_at_the_end and is_the_same

    def _is_another_version(self, reply: Reply) -> bool:
        pairs = ((ours, reply.header(name)) for name, ours in self._version.items())
        return any(ours and theirs and ours != theirs for ours, theirs in pairs)

    def _without_ranges(self, why: str) -> Fault:
        """Has the next request ask for the whole file, whose start can be compared with ours."""
        self._uses_ranges = False
        return Fault("range", why)

    def _add(self, part: bytes) -> bytes:
        if self.length is not None and self.position + len(part) > self.length:
            raise Fault("garbled", "the server sent more than the length that it gave")
        self.position += len(part)
        self._hash.update(part)
        self._tail = (self._tail + part[-OVERLAP:])[-OVERLAP:]
        return part

    def _check_the_end(self) -> None:
        if self.length is None:
            # Once two replies have ended at the same byte, asking again would tell no more.
            is_repeated = self._last_open_end == self.position
            self._last_open_end = self.position
            if not is_repeated:
                raise Fault("unsure", "the server did not say where the file ends")
        elif self.position < self.length:
            raise Fault("reset", "the body broke off")


def _after(size: int, digest: bytes, body: Iterable[bytes]) -> Iterator[bytes]:
    """Reads `size` bytes at once, checks that they are those we have, and gives the rest."""
    parts = iter(body)
    found = sha256()
    extra = b""
    while size:
        part = next(parts, None)
        if part is None:
            raise Fault("reset", "the server sent less of the file than before")
        known = part[:size]
        extra = part[size:]
        found.update(known)
        size -= len(known)
    if found.digest() != digest:
        raise Fault("changed", "the file changed on the server while it was being read")
    return filter(None, chain([extra], parts))

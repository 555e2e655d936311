"""HTTP range requests: asks for a part of a file, and checks that the reply is that part.

Servers and proxies ignore `Range`, send other bytes, or serve a newer file, and any of those would
corrupt an archive in silence. `ByteRange` makes and checks one request. `ResumableFile` uses it to
join the replies of a download that keeps breaking off.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from itertools import chain
from typing import NamedTuple

from webstudy.fetching.client.messages import Fault, Reply

OVERLAP = 1024
"""Without a strong ETag, this many bytes are requested again, to check that they are the same."""

_CONTENT_RANGE = re.compile(r"bytes[ =](\d{1,18})-(\d{1,18})/(?:(\d{1,18})|\*)", re.I | re.ASCII)
_RANGE_REFUSALS = (400, 405, 412, 416, 501)

HeaderGetter = Callable[[str], str]
"""Gives a reply's header by its name in lower case, or ""."""


class FileVersion(NamedTuple):
    """What tells one version of a remote file from another. Any part may be unknown."""

    size: int | None = None
    etag: str = ""
    last_modified: str = ""

    @classmethod
    def from_headers(cls, header: HeaderGetter, size: int | None) -> "FileVersion":
        return cls(size, header("etag"), header("last-modified"))

    @property
    def strong_etag(self) -> str:
        """The ETag, or "" if it is a weak one, which does not promise the same bytes."""
        return self.etag if self.etag.startswith('"') else ""

    def contradicts(self, other: "FileVersion") -> bool:
        """True if a part that both know differs."""
        pairs = zip(self, other, strict=True)
        return any(pair[0] != pair[1] and None not in pair and "" not in pair for pair in pairs)


class ByteRange(NamedTuple):
    """A request for `length` bytes from `start`, or with no length for the rest of the file."""

    start: int
    length: int | None = None
    version: FileVersion = FileVersion()
    """What earlier replies have shown of the file."""

    def headers(self) -> dict[str, str]:
        """Gives the request's headers."""
        last = "" if self.length is None else self.start + self.length - 1
        # Offsets count the bytes as stored, so the server must not compress them on the way.
        headers = {"Range": f"bytes={self.start}-{last}", "Accept-Encoding": "identity"}
        if self.version.strong_etag:
            headers["If-Range"] = self.version.strong_etag
        return headers

    def check(self, status: int, header: HeaderGetter, body_size: int | None = None) -> int | None:
        """Checks a reply, and gives the size of the whole file if the reply states it.

        It raises a `Fault` of kind `range` if the reply is not these bytes, or of kind `changed` if
        it is of another version of the file. A range with a length needs the `body_size`, and is
        shorter only where the file ends.
        """
        not_the_range = f"the answer, with status {status}, is not the range that was asked for"
        found = _CONTENT_RANGE.fullmatch(header("content-range"))
        if status != 206 or not found or int(found[1]) != self.start:
            raise Fault("range", not_the_range)
        file_size = int(found[3]) if found[3] else None
        if self.length is not None:
            end = int(found[2]) + 1
            ends_rightly = file_size is not None and end == min(self.start + self.length, file_size)
            if not ends_rightly or body_size != end - self.start:
                raise Fault("range", not_the_range)
        if self.version.contradicts(FileVersion.from_headers(header, file_size)):
            raise Fault("changed", "the file may have changed on the server")
        return file_size


class ResumableFile:
    """Tracks one download over several requests, and never joins parts of two different files.

    For each attempt, send `request_headers()`, and pass a reply that it `accepts` to `new_bytes`.
    """

    def __init__(self) -> None:
        self.position = 0
        """How many bytes of the file have come."""
        self._version = FileVersion()
        self._hash = sha256()
        self._tail = b""
        self._uses_ranges = True
        self._last_unconfirmed_end: int | None = None

    @property
    def size(self) -> int | None:
        """The size of the file, once the server has shown it."""
        return self._version.size

    def request_headers(self) -> dict[str, str]:
        """Gives the headers that ask for the rest of the file."""
        rest = self._rest()
        return rest.headers() if rest.start else {"Accept-Encoding": "identity"}

    def accepts(self, reply: Reply) -> bool:
        """True if the reply has the file, a range of it, or a refusal of the range."""
        is_about_the_range = reply.status == 206 or reply.status in _RANGE_REFUSALS
        return reply.status == 200 or (is_about_the_range and self._rest().start > 0)

    def new_bytes(self, reply: Reply, body: Iterable[bytes]) -> Iterator[bytes]:
        """Yields what the reply adds to the file, and raises `Fault` unless that completes it."""

        def header(name: str) -> str:
            return reply.header(name.encode())

        if reply.status == 200:
            yield from self._read_whole_file(reply, header, body)
        elif reply.status == 416 and self._confirms_the_end(header):
            self._set_size(self.position)
        else:
            yield from self._read_range(reply.status, header, body)
        self._check_is_complete()

    def _rest(self) -> ByteRange:
        start = self.position - len(self._overlap()) if self._uses_ranges else 0
        return ByteRange(start, version=self._version)

    def _overlap(self) -> bytes:
        return b"" if self._version.strong_etag else self._tail

    def _set_size(self, size: int | None) -> None:
        if size is not None:
            self._version = self._version._replace(size=size)

    def _read_whole_file(
        self, reply: Reply, header: HeaderGetter, body: Iterable[bytes]
    ) -> Iterator[bytes]:
        rest = _skip_known_bytes(self.position, self._hash.digest(), body)
        # It begins with the bytes that we have, so it is the same file, whatever its validators.
        self._version = FileVersion.from_headers(header, self.size)
        self._set_size(reply.expected_size)
        yield from map(self._append, rest)
        if self.size is None and "partial" not in reply.flags:  # chunks or HTTP/2 marked the end
            self._set_size(self.position)

    def _read_range(
        self, status: int, header: HeaderGetter, body: Iterable[bytes]
    ) -> Iterator[bytes]:
        try:
            file_size = self._rest().check(status, header)
        except Fault as fault:
            # The next request is for the whole file, whose start can be compared with ours.
            self._uses_ranges = False
            raise Fault("range", fault.detail) from None
        overlap = self._overlap()
        rest = _skip_known_bytes(len(overlap), sha256(overlap).digest(), body)
        self._set_size(file_size)
        yield from map(self._append, rest)

    def _confirms_the_end(self, header: HeaderGetter) -> bool:
        """True if a 416 says that the same file ends exactly where we are."""
        theirs = FileVersion.from_headers(header, self.position)
        ends_here = header("content-range") == f"bytes */{self.position}"
        return ends_here and not self._version.contradicts(theirs)

    def _append(self, part: bytes) -> bytes:
        if self.size is not None and self.position + len(part) > self.size:
            raise Fault("changed", "the server sent more than the length that it gave")
        self.position += len(part)
        self._hash.update(part)
        self._tail = (self._tail + part[-OVERLAP:])[-OVERLAP:]
        return part

    def _check_is_complete(self) -> None:
        if self.size is None:
            # Once two replies have ended at the same byte, asking again would tell no more.
            is_repeated = self._last_unconfirmed_end == self.position
            self._last_unconfirmed_end = self.position
            if not is_repeated:
                raise Fault("range", "the server did not say where the file ends")
        elif self.position < self.size:
            raise Fault("reset", "the body broke off")


def _skip_known_bytes(size: int, digest: bytes, body: Iterable[bytes]) -> Iterator[bytes]:
    """Reads `size` bytes now, checks their SHA-256, and gives the rest of the body."""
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

"""Reads the headers of WARC and ARC records, and those of the HTTP responses in them."""

import base64
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

WARC_START = re.compile(rb"WARC/[01]\.\d{1,2}\r?\n")
# Version 2 has five more fields between the date and the length than version 1.
ARC_START = re.compile(
    rb"^([a-z]+:[^\n]{0,8000}?) \S+ (\d{12,14}) [^\n]{1,9000} (\d{1,18})\r?\n", re.MULTILINE
)
MAX_FIRST_LINE = 20_000
"""No line that begins a record is longer than this."""
BLANK_LINE = re.compile(rb"\n\r?\n")

_STATUS_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*HTTP(?:/[\d.]*)?[ \t]+(\d{3})", re.IGNORECASE)
_FOLD = re.compile(rb"\r?\n[ \t]+")
_WAYBACK = re.compile(
    r"https?://(?:web|wayback)\.archive\.org(?::\d+)?/web/(\d{1,14})(?:[a-z]{2}_)?/"
    r"(?:(https?)(?::|%3A)/+)?(?=[^/:]+(?::\d*)?(?:/|$))(.+)",
    re.IGNORECASE,
)
_BASE_32 = str.maketrans("abcdefghijklmnopqrstuvwxyz234567", "0123456789abcdefghijklmnopqrstuv")
_DIGEST_BYTES = {"md5": 16, "sha1": 20, "sha256": 32, "sha512": 64}


class HeaderFields:
    """The `name: value` lines of a WARC or HTTP header. Look a name up in lower case."""

    def __init__(self, head: bytes = b"") -> None:
        if b"\n " in head or b"\n\t" in head:
            head = _FOLD.sub(b" ", head)
        self._head = b"\n%b\n" % head
        self._values: dict[bytes, list[bytes]] = {}
        for line in head.split(b"\n"):
            name, colon, value = line.partition(b":")
            if colon:
                self._values.setdefault(name.rstrip().lower(), []).append(value)

    def __bytes__(self) -> bytes:
        return self._head

    def first(self, name: str) -> str:
        """Gives the first value of a field, or ""."""
        values = self._values.get(name.encode())
        return _text(values[0].strip()) if values else ""

    def all(self, name: str) -> list[str]:
        values = self._values.get(name.encode())
        return [_text(value.strip()) for value in values] if values else []


def _text(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")


class RecordHeader(NamedTuple):
    """The header of a WARC or ARC record. `length` is None if it is missing or no number."""

    kind: str
    url: str
    date: str
    length: int | None
    fields: HeaderFields


class HttpHead(NamedTuple):
    """The final status and headers of a response. Its body begins after `size` bytes."""

    status: int
    fields: HeaderFields
    size: int


def warc_header(head: bytes) -> RecordHeader:
    """Parses the lines of a WARC record up to the blank one."""
    fields = HeaderFields(head)
    length = fields.first("content-length")
    is_a_length = length.isascii() and length.isdigit() and len(length) < 30
    return RecordHeader(
        fields.first("warc-type").lower(),
        target_url(fields.first("warc-target-uri")),
        fields.first("warc-date"),
        int(length) if is_a_length else None,
        fields,
    )


def arc_header(line: re.Match[bytes]) -> RecordHeader:
    """Parses an ARC record's one header line, given as a match of `ARC_START`."""
    url = target_url(_text(line[1]))
    kind = "warcinfo" if url.startswith("filedesc:") else "response"
    return RecordHeader(kind, url, line[2].decode(), int(line[3]), HeaderFields())


def target_url(written: str) -> str:
    """Cleans a record's URL: some writers put it in angle brackets, or leave spaces in it."""
    if written.startswith("<") and written.endswith(">"):
        written = written[1:-1]
    return written.replace(" ", "%20")


def http_head(data: bytes) -> HttpHead:
    """Reads the start of a response, past any interim ones such as 103 Early Hints.

    Without a status line it is all body, as in HTTP/0.9.
    """
    head = HttpHead(200, HeaderFields(), 0)
    while line := _STATUS_LINE.match(data, head.size):
        blank = BLANK_LINE.search(data, line.end())
        end = blank.end() if blank else len(data)
        head = HttpHead(int(line[1]), HeaderFields(data[line.end() : end]), end)
        if head.status >= 200:
            break
    return head


def utc_time(written: str) -> str:
    """Rewrites a time of ISO 8601, or of 8 to 14 digits, as 2024-02-29T13:05:00Z, or gives "".

    A time without a zone is taken to be in UTC.
    """
    if written.isdigit() and len(written) in (10, 12, 14):
        written = f"{written[:8]}T{written[8:]}"
    try:
        time = datetime.fromisoformat(written)
        if time.tzinfo:
            time = time.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        return ""
    return time.isoformat(timespec="seconds") + "Z"


def original_capture(url: str, date: str) -> tuple[str, str]:
    """Gives a capture's URL and UTC time. A Wayback Machine URL has the real ones inside it."""
    while inner := _WAYBACK.fullmatch(url):
        url = f"{(inner[2] or 'http').lower()}://{inner[3]}"
        date = inner[1]
    return url, utc_time(date)


def normalised_digest(digest: str) -> str:
    """Rewrites a digest as `sha1:` and hexadecimal digits, since writers use several bases."""
    label, _, value = digest.rpartition(":")
    algorithm = label.lower().removeprefix("urn:").replace("-", "") or "sha1"
    size = _DIGEST_BYTES.get(algorithm, 0)
    bare = value.rstrip("=")
    with suppress(ValueError):
        if len(bare) == 2 * size:
            value = bare.lower()
        elif len(bare) == (8 * size + 4) // 5:
            value = _from_base_32(bare, size)
        elif len(bare) == (8 * size + 5) // 6:
            value = base64.urlsafe_b64decode(bare + "==").hex()
    return f"{algorithm}:{value}" if value else ""


def _from_base_32(digits: str, size: int) -> str:
    """Gives `size` bytes in hexadecimal, several times as fast as `base64.b32decode`."""
    number = int(digits.lower().translate(_BASE_32), 32) >> (5 * len(digits) - 8 * size)
    return f"{number:0{2 * size}x}"

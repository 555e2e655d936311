"""Tells archives from HTML pages, and names the formats that the census does not read."""

import re

from webstudy.pages.compression import gunzip_if_gzipped
from webstudy.pages.file_types import file_type
from webstudy.pages.headers import sniffed_type

START_BYTES = 16 * 1024

_UNPACK = "unpack it first"
_CONVERT = "convert it to WARC"
_USE_THE_WARC = "use the WARC file that it was made from"
# For each extension: what to call the format, and what the user can do about it.
_UNSUPPORTED = {
    "wet": ("a WET file", _USE_THE_WARC),
    "wat": ("a WAT file", _USE_THE_WARC),
    "har": ("a HAR file", _CONVERT),
    "mhtml": ("an MHTML file", _CONVERT),
    "mht": ("an MHTML file", _CONVERT),
    "webarchive": ("a Safari web archive", _CONVERT),
    "zim": ("a ZIM file", _CONVERT),
    "maff": ("a MAFF file", _UNPACK),
    "zip": ("a zip file", _UNPACK),
    "tar": ("a tar file", _UNPACK),
    "tgz": ("a tar file", _UNPACK),
    "7z": ("a 7z file", _UNPACK),
    "rar": ("a RAR file", _UNPACK),
    "lz4": ("an LZ4 file", _UNPACK),
    "xz": ("an xz file", _UNPACK),
    "bz2": ("a bzip2 file", _UNPACK),
    "br": ("a Brotli file", _UNPACK),
    "gz": ("a gzipped page or a file that is gzipped twice", _UNPACK),
}
_UNSUPPORTED_NAME = re.compile(
    r"\.(wet|wat|har|mhtml|mht|webarchive|zim|maff|zip|tar|tgz|7z|rar|lz4)"
    r"(?:\.(?:gz|zst|lz4|xz|bz2|br))?$|\.w?arc\.(xz|bz2|br)$"
)
_UNSUPPORTED_TEXT = {
    "har": re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"log"\s*:'),
    "mhtml": re.compile(rb"(?:[\w-]+:.*\n|[ \t].*\n){0,30}?(?i:content-type:\s*multipart/rel)"),
}
_PROLOGUE = re.compile(rb"(?:\s+|<!--.*?-->|<\?.*?>)*", re.DOTALL)
_OTHER_FIRST_TAG = re.compile(
    rb"<(?:html|meta|link|base|center|form|span|img|[uo]l|h[1-6r]|pre|frameset|header|main|nav"
    rb"|section|article|noscript|br)[\s/>]",
    re.IGNORECASE,
)


def unsupported_message(extension: str) -> str:
    """Gives the problem to report for an unsupported format, such as `tar` or `wet`."""
    name, advice = _UNSUPPORTED[extension]
    return f"{name}, which is a format that is not read: {advice}"


def unsupported_by_content(start: bytes) -> str:
    """Gives the problem to report if a file begins as an unsupported format does, or ""."""
    binary = file_type(start)
    if binary and binary.extension in _UNSUPPORTED:
        return unsupported_message(binary.extension)
    for extension, signature in _UNSUPPORTED_TEXT.items():
        if signature.match(start):
            return unsupported_message(extension)
    return ""


def unsupported_by_name(name: str) -> str:
    """Gives the problem to report if a file is named as an unsupported format is, or ""."""
    found = _UNSUPPORTED_NAME.search(name.lower())
    return unsupported_message(found[1] or found[2]) if found else ""


def is_an_archive(start: bytes) -> bool:
    """True if a file begins as a WARC or ARC file does, plain or gzipped."""
    start = gunzip_if_gzipped(start, 16).data
    return start.startswith((b"WARC/0.", b"WARC/1.", b"filedesc://"))


def is_html(start: bytes) -> bool:
    """True if a file begins with an HTML tag, after any comments and XML declaration."""
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        start = start.decode("utf-16", errors="replace").encode()
    start = start.removeprefix(b"\xef\xbb\xbf")
    prologue = _PROLOGUE.match(start)
    rest = start[prologue.end() :] if prologue else start
    return bool(sniffed_type(rest) or _OTHER_FIRST_TAG.match(rest))

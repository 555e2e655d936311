"""Tells what form a file has from its first bytes or its name."""

import re

from webstudy.pages.compression import gunzip_if_gzipped
from webstudy.pages.file_types import file_type
from webstudy.pages.headers import sniffed_type

START_BYTES = 16 * 1024

_UNPACK = "unpack it first"
_CONVERT = "convert it to WARC"
_USE_THE_WARC = "use the WARC file that it was made from"
# The forms that are not read, by the endings of their names.
_OTHER_FORMS = {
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
_OTHER_NAME = re.compile(
    r"\.(wet|wat|har|mhtml|mht|webarchive|zim|maff|zip|tar|tgz|7z|rar|lz4)"
    r"(?:\.(?:gz|zst|lz4|xz|bz2|br))?$|\.w?arc\.(xz|bz2|br)$"
)
_OTHER_STARTS = {
    "har": re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"log"\s*:'),
    "mhtml": re.compile(rb"(?:[\w-]+:.*\n|[ \t].*\n){0,30}?(?i:content-type:\s*multipart/rel)"),
}
_PROLOGUE = re.compile(rb"(?:\s+|<!--.*?-->|<\?.*?>)*", re.DOTALL)
_OTHER_FIRST_TAG = re.compile(
    rb"<(?:html|meta|link|base|center|form|span|img|[uo]l|h[1-6r]|pre|frameset|header|main|nav"
    rb"|section|article|noscript|br)[\s/>]",
    re.IGNORECASE,
)


def not_read(ending: str) -> str:
    """Gives the words that report a form that is not read, which is named as in `tar` or `wet`."""
    form, advice = _OTHER_FORMS[ending]
    return f"{form}, which is a form that is not read: {advice}"


def other_form(start: bytes) -> str:
    """Says why a file is not read if it begins as another form does, and else gives ""."""
    binary = file_type(start)
    if binary and binary.extension in _OTHER_FORMS:
        return not_read(binary.extension)
    return next((not_read(form) for form, sign in _OTHER_STARTS.items() if sign.match(start)), "")


def other_form_by_name(name: str) -> str:
    """Says why a file is not read if it is named as another form is, and else gives ""."""
    found = _OTHER_NAME.search(name.lower())
    return not_read(found[1] or found[2]) if found else ""


def is_an_archive(start: bytes) -> bool:
    """Says whether a file begins as a WARC or ARC file does, plain or gzipped."""
    start = gunzip_if_gzipped(start, 16).data
    return start.startswith((b"WARC/0.", b"WARC/1.", b"filedesc://"))


def is_html(start: bytes) -> bool:
    """Says whether a file begins with an HTML tag, after any comments and XML declaration."""
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        start = start.decode("utf-16", errors="replace").encode()
    start = start.removeprefix(b"\xef\xbb\xbf")
    prologue = _PROLOGUE.match(start)
    rest = start[prologue.end() :] if prologue else start
    return bool(sniffed_type(rest) or _OTHER_FIRST_TAG.match(rest))

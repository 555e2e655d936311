"""Writes a form's entries as bytes, in the character encoding and the format that it asks for."""

import codecs
import hashlib
import re
from collections.abc import Iterable
from functools import cache
from urllib.parse import quote, quote_plus

import turbohtml
import webencodings

from webstudy.services.forms.controls import Entry

_URLENCODED = "application/x-www-form-urlencoded"
_LINE_END = re.compile(r"\r\n?|\n")
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_CURRENCY_SIGNS = {"GBK": ("€", b"\x80"), "Shift_JIS": ("¥", b"\\")}  # which Python's codecs lack
_ONLY_FOR_READING = ("utf-16le", "utf-16be", "replacement")


def first_charset(labels: Iterable[str]) -> str:
    """Returns the standard name of the encoding in which to send: the first known, or UTF-8."""
    known = next(filter(None, map(webencodings.lookup, labels)), None)
    if known is None or known.name in _ONLY_FOR_READING:
        return "UTF-8"
    return str(turbohtml.parse(b"", encoding=known.name).encoding)  # which has the capitals


def label_of_codec(codec: str) -> str:
    """Returns the web's name for one of Python's codecs, such as `shift_jis` for `cp932`."""
    return _labels_by_codec().get(codecs.lookup(codec).name, codec)


@cache
def _labels_by_codec() -> dict[str, str]:
    names = sorted(set(webencodings.LABELS.values()), reverse=True)
    labels = {webencodings.lookup(name).codec_info.name: name for name in names}
    return labels | {"gb18030": "gbk"}  # Scrapy reads GBK and GB 2312 with that wider codec


def with_encoded_query(reference: str, charset: str) -> str:
    """Escapes the query of a URL in a page, which unlike its path is in the page's encoding."""

    def escaped(found: re.Match[str]) -> str:
        return quote(_encoded(found[0], charset), safe="")

    path, mark, query = reference.partition("?")
    return path + mark + _NOT_ASCII.sub(escaped, query)


def urlencoded(entries: list[Entry], charset: str) -> str:
    """Returns the entries as a query."""

    def escaped(text: str) -> str:
        return quote_plus(_encoded(text, charset), safe="*").replace("~", "%7E")

    return "&".join(f"{escaped(name)}={escaped(value or '')}" for name, value in entries)


def encoded_body(entries: list[Entry], enctype: str, charset: str) -> tuple[bytes, str]:
    """Returns the body of a POST, and its Content-Type."""
    if enctype == "multipart/form-data":
        parts = [_part(name, value, charset) for name, value in entries]
        # No value can hold its own digest, and the same form makes the same service.
        boundary = hashlib.blake2b(b"".join(parts), digest_size=16).hexdigest()
        delimiter = f"--{boundary}".encode()
        body = b"".join(b"%b\r\n%b\r\n" % (delimiter, part) for part in parts)
        return body + delimiter + b"--\r\n", f"{enctype}; boundary={boundary}"
    if enctype == "text/plain":
        lines = (_encoded(f"{name}={value or ''}", charset) for name, value in entries)
        return b"".join(line + b"\r\n" for line in lines), enctype
    return urlencoded(entries, charset).encode(), _URLENCODED


def _part(name: str, value: str | None, charset: str) -> bytes:
    quoted = _encoded(name, charset).replace(b"\r\n", b"%0D%0A").replace(b'"', b"%22")
    head = b'Content-Disposition: form-data; name="%b"' % quoted
    if value is None:
        return head + b'; filename=""\r\nContent-Type: application/octet-stream\r\n\r\n'
    return head + b"\r\n\r\n" + _encoded(value, charset)


def _encoded(text: str, charset: str) -> bytes:
    """A character that the encoding lacks becomes a reference such as `&#8364;`."""
    text = _SURROGATE.sub("\ufffd", _LINE_END.sub("\r\n", text))
    sign, byte = _CURRENCY_SIGNS.get(charset, ("", b""))
    parts = text.split(sign) if sign else [text]
    return byte.join(webencodings.encode(part, charset, "xmlcharrefreplace") for part in parts)

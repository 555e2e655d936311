"""Undoes the compression of a body, and says whether one that ended early is all there."""

import io
import json
import re
import zlib

from webstudy.runs.limits import read_past

_COMPRESSIONS = ("gzip", "x-gzip", "deflate", "br", "zstd")
_TAIL = 4096
_LAST_TAG = re.compile(rb"</(?:html|body|rss|feed|rdf:rdf|urlset|sitemapindex)\s*>")
_COMMENTS_AND_SPACE = re.compile(rb"<!--.*?-->|[\s\0]+", re.DOTALL)
_HOLDS_TEXT = ((b"<!--", b"-->"), (b"<script", b"</script"), (b"<textarea", b"</textarea"))
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def decompressed(body: bytes, encoding: str, max_bytes: int) -> bytes | None:
    """Undoes a Content-Encoding as far as one byte past `max_bytes`, or gives None if it cannot."""
    import urllib3  # a worker starts sooner without it

    response = urllib3.HTTPResponse(
        io.BytesIO(body), {"Content-Encoding": encoding}, preload_content=False
    )
    try:
        return read_past(response, max_bytes)
    except urllib3.exceptions.DecodeError:
        return None


def is_compressed(encoding: str) -> bool:
    """Says whether a Content-Encoding names a compression. Browsers ignore any other word."""
    return encoding.strip().lower() in _COMPRESSIONS


def is_a_finished_stream(body: bytes, encoding: str, max_bytes: int) -> bool:
    """Says whether a compressed body has come up to the mark that ends its data."""
    encoding = encoding.strip().lower()
    if encoding == "zstd":  # of which urllib3 refuses an unfinished one
        return decompressed(body, encoding, max_bytes) is not None
    if encoding == "br":
        return _is_finished_brotli(body, max_bytes)
    forms = (_GZIP_OR_ZLIB, -zlib.MAX_WBITS) if encoding == "deflate" else (_GZIP_OR_ZLIB,)
    return is_compressed(encoding) and any(_is_inflated(body, x, max_bytes) for x in forms)


def ends_as_it_should(text: bytes, media_type: str) -> bool:
    """Says whether a document ends with its last end tag, or is JSON that can be read."""
    is_json = media_type.endswith(("/json", "+json"))
    return _is_json(text) if is_json else _ends_a_document(text.lower())


def _is_finished_brotli(body: bytes, max_bytes: int) -> bool:
    import brotli

    stream = brotli.Decompressor()
    try:
        stream.process(body, output_buffer_limit=max_bytes)
    except brotli.error:
        return False
    return bool(stream.is_finished())


def _is_inflated(body: bytes, form: int, max_bytes: int) -> bool:
    while True:
        stream = zlib.decompressobj(form)
        try:
            max_bytes -= len(stream.decompress(body, max_bytes + 1))
        except zlib.error:
            return False
        body = stream.unused_data
        if max_bytes < 0 or not stream.eof:
            return max_bytes >= 0 and _lacks_only_its_checksum(stream)
        if not body.startswith(b"\x1f"):  # with which another member of a gzip stream begins
            return True


def _lacks_only_its_checksum(stream: "zlib._Decompress") -> bool:
    try:
        stream.decompress(bytes(4))
    except zlib.error as error:
        return "incorrect data check" in str(error) or "incorrect length check" in str(error)
    return False


def _ends_a_document(text: bytes) -> bool:
    tags = list(_LAST_TAG.finditer(text, max(0, len(text) - _TAIL)))
    if not tags or _COMMENTS_AND_SPACE.sub(b"", text[tags[-1].end() :]):
        return False
    at = tags[-1].start()
    # An end tag that a script writes, or that is commented out, ends nothing.
    return all(text.rfind(start, 0, at) <= text.rfind(end, 0, at) for start, end in _HOLDS_TEXT)


def _is_json(text: bytes) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True

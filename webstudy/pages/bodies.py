"""Undoes the compression of a body, and says whether one that ended early is all there."""

import io
import json
import re
import zlib

from webstudy.runs.limits import read_past

_MAX_BYTES = 256 * 1024 * 1024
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


def is_evidently_whole(body: bytes, encoding: str, max_bytes: int) -> bool:
    """Says whether a body shows by itself that nothing is missing from its end.

    It does if it is a finished gzip stream, a document that ends with its last end tag, or JSON.
    """
    max_bytes = max_bytes or _MAX_BYTES
    if encoding and _is_a_finished_stream(body, max_bytes):
        return True
    text = decompressed(body, encoding, max_bytes) if encoding else body
    return text is not None and (_ends_a_document(text.lower()) or _is_json(text))


def _is_a_finished_stream(body: bytes, max_bytes: int) -> bool:
    try:
        while body:
            stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            max_bytes -= len(stream.decompress(body, max_bytes + 1))
            if not stream.eof or max_bytes < 0:
                return False
            body = stream.unused_data  # a gzip stream may have several members
            if not body.startswith(b"\x1f"):
                return True
    except zlib.error:
        pass
    return False


def _ends_a_document(text: bytes) -> bool:
    tags = list(_LAST_TAG.finditer(text, max(0, len(text) - _TAIL)))
    if not tags or _COMMENTS_AND_SPACE.sub(b"", text[tags[-1].end() :]):
        return False
    at = tags[-1].start()
    # An end tag that a script writes, or that is commented out, ends nothing.
    return all(text.rfind(start, 0, at) <= text.rfind(end, 0, at) for start, end in _HOLDS_TEXT)


def _is_json(text: bytes) -> bool:
    if not text.rstrip().endswith((b"}", b"]")):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True

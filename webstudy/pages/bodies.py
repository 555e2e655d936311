"""Tells whether a body that ended early is all there, from how its text ends."""

import json
import re

_TAIL = 4096
_LAST_TAG = re.compile(rb"</(?:html|body|rss|feed|rdf:rdf|urlset|sitemapindex)\s*>")
_COMMENTS_AND_SPACE = re.compile(rb"<!--.*?-->|[\s\0]+", re.DOTALL)
_HOLDS_TEXT = ((b"<!--", b"-->"), (b"<script", b"</script"), (b"<textarea", b"</textarea"))


def looks_complete(text: bytes, media_type: str) -> bool:
    """True if a document ends with its last end tag, or is JSON that can be read."""
    is_json = media_type.endswith(("/json", "+json"))
    return _is_json(text) if is_json else _ends_a_document(text.lower())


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

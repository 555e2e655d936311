"""Media types, and HTML read as a browser reads it."""

import re
from functools import partial

import turbohtml

HTML_TYPES = frozenset({"text/html", "application/xhtml+xml"})

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)


def media_type(content_type: str) -> str:
    return re.split("[;,]", content_type, maxsplit=1)[0].strip().lower()


def parse_html(html: str | bytes, content_type: str = "") -> turbohtml.Document:
    charset = _CHARSET.search(content_type) if isinstance(html, bytes) else None
    parse = partial(turbohtml.parse, html, allow_declarative_shadow_roots=False)
    try:
        return parse(encoding=charset[1] if charset else None)
    except LookupError:  # browsers ignore a label that they do not know
        return parse()

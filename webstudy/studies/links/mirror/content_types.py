"""Works out what a file is, where a browser makes more of it than its Content-Type says."""

import re

from webstudy.pages.headers import XHTML, charset_of, media_type

# A server gives these to whatever it does not know, and PHP the first to all that it sends.
_DEFAULTS = ("text/html", "text/plain", "")
_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
    "application/pdf": re.compile(rb"%PDF-"),
    "application/zip": re.compile(rb"PK\x03\x04"),
}
_TEXTS = {".css": "text/css", ".js": "text/javascript"}
_STARTS_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<")
_STARTS_A_SCRIPT = re.compile(rb"\s*(?:var \w+ ?=|[(!]?function[\w ]*\(|(?:document|window)\.\w)")
# A declaration that can be read as ASCII is not in UTF-16, whatever it says.
_XML_ENCODING = re.compile(rb"""<\?xml[^>]*?encoding\s*=\s*["'](?!(?i:utf-16))([\w.:-]+)""")


def true_type(url: str, content_type: str, body: bytes) -> str:
    """Gives the Content-Type by which a file is to be read, named and rewritten.

    A picture or a script that came as a page works in a browser, but would not once it had been
    rewritten as one.
    """
    kind = media_type(content_type)
    charset = charset_of(content_type)
    if kind == XHTML and not charset:  # in XML, neither a <meta> nor a guess counts
        declared = _XML_ENCODING.match(body)
        return f"{kind}; charset={declared[1].decode() if declared else 'utf-8'}"
    if kind not in _DEFAULTS:
        return content_type
    for binary, signature in _SIGNATURES.items():
        if signature.match(body):
            return binary
    text = _kind_of_text(url, kind, body)
    if not text:
        return content_type
    return f"{text}; charset={charset}" if charset else text


def _kind_of_text(url: str, kind: str, body: bytes) -> str:
    """Recognises a style sheet or a script, and gives "" for anything else."""
    if _STARTS_MARKUP.match(body):
        return ""
    for ending, named in _TEXTS.items():
        if url.partition("?")[0].lower().endswith(ending):
            return named
    return _TEXTS[".js"] if kind == "text/html" and _STARTS_A_SCRIPT.match(body) else ""

"""Finds the URLs in CSS, and the place where each is written.

A style sheet that names no encoding is read as UTF-8, so in another one a URL beyond ASCII is lost.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import tinycss2.bytes

_MAY_HAVE_URLS = re.compile(r"url\(|@import|image-set\(|\\", re.IGNORECASE)
_TAKE_STRINGS = frozenset({"url", "src", "image-set", "-webkit-image-set"})
_RULES_THAT_FETCH_NOTHING = ("namespace", "document", "-moz-document", "supports")
_SURROGATE = r"d[89a-f][\da-f]{2}"
_SURROGATE_ESCAPE = re.compile(
    rf"\\\\|(\\00{_SURROGATE}|\\0?{_SURROGATE}(?![\da-f]))", re.IGNORECASE | re.ASCII
)
_NEWLINE = re.compile(r"\r\n|[\r\n\f]")
# tinycss2 says where a token starts, but not where it ends.
_ESCAPE = r"\\(?:[\da-fA-F]{1,6}(?:\r\n|\s)?|\r\n|.|\Z)"
_INSIDE_OF = {
    "url": re.compile(rf"[^(]*\(\s*(?P<url>(?:{_ESCAPE}|[^\\)\s])*)", re.DOTALL | re.ASCII),
    "string": re.compile(rf"""(['"])(?P<url>(?:{_ESCAPE}|(?!\1).)*)""", re.DOTALL | re.ASCII),
}


class UrlSpan(NamedTuple):
    """A URL in a text, with its start and end there and its line, counted from 1."""

    url: str
    start: int
    end: int
    line: int = 1
    property: str = ""
    """The CSS property in whose value it stands, if any."""


def decode(body: bytes, charset: str | None) -> str:
    """Decodes a style sheet as a browser does. `charset` is that of its Content-Type header."""
    text, _ = tinycss2.bytes.decode_stylesheet_bytes(body, charset)
    return str(text)


def encoding_of(body: bytes, charset: str | None) -> str:
    """Names the encoding in which `decode` reads a style sheet."""
    _, encoding = tinycss2.bytes.decode_stylesheet_bytes(body, charset)
    return str(encoding.name)


def urls_in(css: str) -> list[tuple[str, int]]:
    """Lists the URLs that the CSS would fetch, each with its line."""
    return [(each.url, each.line) for each in url_spans(css)]


def url_spans(css: str) -> list[UrlSpan]:
    """Lists the URLs that the CSS would fetch. A span leaves out the quotes and brackets."""
    if not _MAY_HAVE_URLS.search(css):
        return []
    tokens = tinycss2.parse_component_value_list(_SURROGATE_ESCAPE.sub(_without_surrogate, css))
    line_starts = [0, *(newline.end() for newline in _NEWLINE.finditer(css))]
    found = []
    for token, name in _url_tokens(tokens):
        start = line_starts[token.source_line - 1] + token.source_column - 1
        inside = _INSIDE_OF[token.type].match(css, start)
        if inside:
            found.append(UrlSpan(token.value, *inside.span("url"), token.source_line, name))
    return sorted(found, key=lambda each: each.start)


def may_have_urls(attribute: str) -> str:
    """Returns a selector for the elements whose attribute of CSS may name a URL.

    A drawing has thousands of colours such as `rgb(0,0,0)`, and the parser skips those fastest.
    """
    signs = ", ".join(f"[{attribute}*='{sign}' i]" for sign in ("url(", "image-set(", r"\\"))
    return f"[{attribute}*='(']:is({signs})"


def escape_url(url: str) -> str:
    """Escapes a URL so that it may stand in `url()` or in either kind of quotes."""
    return re.sub(r"""["'()\\<\s]""", lambda character: f"\\{ord(character[0]):06x} ", url)


def _without_surrogate(escape: re.Match[str]) -> str:
    """Makes the escape of a surrogate that of U+FFFD, as browsers do and tinycss2 does not."""
    return f"{escape[1][:-4]}fffd" if escape[1] else escape[0]


def _url_tokens(sheet: list[Any]) -> Iterator[tuple[Any, str]]:
    """Yields each token that names a URL to fetch, with its property, in no particular order."""
    stack = [(sheet, "", "")]  # brackets may nest deeper than Python's calls can
    while stack:
        tokens, function, outer_property = stack.pop()
        rule = ""
        name = outer_property  # of the declaration that we are in
        word = ""
        for token in tokens:
            if token.type == "at-keyword":
                rule = token.lower_value
            elif token.type == "ident":
                word = token.lower_value
            elif token == ":":
                name = name or word
            elif token == ";" or token.type == "{} block":
                rule = ""
                name = outer_property
            if rule in _RULES_THAT_FETCH_NOTHING:
                continue
            is_string = token.type == "string" and (rule == "import" or function in _TAKE_STRINGS)
            if (token.type == "url" or is_string) and token.value.strip()[:1] not in ("", "#"):
                yield token, name
            elif token.type == "function":
                stack.append((token.arguments, token.lower_name, name))
            elif token.type.endswith("block"):
                stack.append((token.content, "", name))

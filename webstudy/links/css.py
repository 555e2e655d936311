"""Finds and rewrites the URLs in CSS."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import tinycss2.bytes

_MAY_HAVE_URLS = re.compile(r"url\(|@import|image-set\(|\\", re.IGNORECASE)
_TAKE_STRINGS = frozenset({"url", "src", "image-set", "-webkit-image-set"})


def decode(body: bytes, charset: str | None) -> str:
    """Decodes a style sheet as a browser does. `charset` is that of its Content-Type header."""
    return str(tinycss2.bytes.decode_stylesheet_bytes(body, charset)[0])


def urls_in(css: str) -> list[tuple[str, int]]:
    """Lists the URLs that the CSS would fetch, each with its line, counted from 1."""
    if not _MAY_HAVE_URLS.search(css):
        return []
    return [(token.value, token.source_line) for token in _url_tokens(_tokens(css))]


def rewritten(css: str, change: Callable[[str], str]) -> str:
    """Returns the CSS with each URL replaced by what `change` makes of it."""
    if not _MAY_HAVE_URLS.search(css):
        return css
    tokens = _tokens(css)
    for token in _url_tokens(tokens):
        quoted = '"{}"'.format(re.sub(r'["\\<\n]', _escaped, change(token.value)))
        token.representation = f"url({quoted})" if token.type == "url" else quoted
    return str(tinycss2.serialize(tokens))


def _escaped(character: re.Match[str]) -> str:
    return f"\\{ord(character[0]):x} "


def _tokens(css: str) -> list[Any]:
    return list(tinycss2.parse_component_value_list(css))


def _url_tokens(tokens: list[Any], function: str = "") -> Iterator[Any]:
    rule = ""  # the at-keyword whose prelude this is
    for token in tokens:
        if token.type == "at-keyword":
            rule = token.lower_value
        elif token == ";" or token.type == "{} block":
            rule = ""
        if rule in ("namespace", "document", "-moz-document", "supports"):
            continue  # these name a URL, and fetch none
        is_string = token.type == "string" and (rule == "import" or function in _TAKE_STRINGS)
        if (token.type == "url" or is_string) and token.value.strip()[:1] not in ("", "#"):
            yield token
        elif token.type == "function":
            yield from _url_tokens(token.arguments, token.lower_name)
        elif token.type.endswith("block"):
            yield from _url_tokens(token.content)

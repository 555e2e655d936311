"""Finds the bare URLs that GitHub makes links of: the "extended autolinks" of its Markdown."""

import re
from collections.abc import Iterator

_START = re.compile(rb"(?<![A-Za-z])(?i:https?)://(?=[A-Za-z0-9\x80-\xff])|(?<![^\s*_~(>|])www\.")
_REST = re.compile(rb"(?P<domain>[\w.\x80-\xff-]*)[^\s<]*")
_TRAILING_PUNCTUATION = b"?!.,:*_~'\""


def bare_urls(source: bytes, start: int, end: int, limit: int) -> Iterator[tuple[str, int, int]]:
    """Yields each URL that begins in `source[start:end]`, with its start and its end.

    A URL may go on as far as `limit`, since `_` and `*` within it are not emphasis.
    """
    while opening := _START.search(source, start, end):
        rest = _REST.match(source, opening.end(), limit)
        assert rest  # it matches the empty string
        url = _without_trailing_punctuation(source[opening.start() : rest.end()])
        domain = url[len(opening[0]) :][: len(rest["domain"])]
        start = rest.end()
        if domain and b"_" not in b"".join(domain.split(b".")[-2:]):
            scheme = "http://" if opening[0] == b"www." else ""
            yield scheme + url.decode(), opening.start(), opening.start() + len(url)


def _without_trailing_punctuation(url: bytes) -> bytes:
    """Drops what belongs to the sentence: punctuation, an unmatched `)`, and an entity."""
    unmatched = url.count(b")") - url.count(b"(")
    end = len(url)
    while True:
        last = url[end - 1 : end]
        if last == b")" and unmatched > 0:
            unmatched -= 1
        elif last == b";":
            name = end - 1
            while url[name - 1 : name].isalpha():
                name -= 1
            if name < end - 1 and url[name - 1 : name] == b"&":
                end = name
        elif last not in _TRAILING_PUNCTUATION:
            return url[:end]
        end -= 1

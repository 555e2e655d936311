"""Finds the bare URLs that GitHub makes links of: the "extended autolinks" of its Markdown."""

import re
from collections.abc import Iterator

_START = re.compile(
    rb"(?<![A-Za-z])(?i:https?)://(?=[A-Za-z0-9\x80-\xff])|(?<![^\s*_~(|])www\.|\\?[\[\]]"
)
_REST = re.compile(rb"(?P<domain>[\w.\x80-\xff-]*)[^\s<]*")
_TRAILING_PUNCTUATION = b"?!.,:*_~'\""


class BareUrls:
    """Searches the text of one block, such as a paragraph, that ends at `limit` in the source."""

    def __init__(self, source: bytes, limit: int) -> None:
        self._open_brackets = 0
        """Within square brackets, a URL is no link."""
        self._source = source
        self._limit = limit
        self._searched = 0

    def find(self, start: int, end: int) -> Iterator[tuple[str, int]]:
        """Yields each URL that begins in a piece of the block's text, with its position.

        A URL may go on past `end`, since `_` and `*` within it are not emphasis.
        """
        source = self._source
        while opening := _START.search(source, max(start, self._searched), end):
            self._searched = opening.end()
            if opening[0].endswith((b"[", b"]")):
                change = (opening[0] == b"[") - (opening[0] == b"]")
                self._open_brackets = max(self._open_brackets + change, 0)
            elif not self._open_brackets:
                rest = _REST.match(source, opening.end(), max(self._limit, end))
                assert rest  # it matches the empty string
                self._searched = rest.end()
                url = _without_trailing_punctuation(source[opening.start() : rest.end()])
                domain = url[len(opening[0]) :][: len(rest["domain"])]
                if domain and b"_" not in b"".join(domain.split(b".")[-2:]):
                    scheme = "http://" if opening[0] == b"www." else ""
                    yield scheme + url.decode(), opening.start()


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

"""The search methods that `Page`, `Piece` and `PieceSet` share, such as `elem` and `css`."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Generic

from turbohtml import Element

from webstudy.markup import searches, selectors
from webstudy.markup.index import AtomIndex
from webstudy.markup.ranges import Range, Ranges
from webstudy.markup.selectors import QueryScope
from webstudy.markup.spans import Detail, SetMaker, SetType, Spans
from webstudy.pages.patterns import TimedPattern

_NAME = re.compile(r"[^\s<>/,.#\[\]*=]+(?:\.[^\s<>/,.#\[\]*=]+)*")
_PARSEL_ADVICE = {
    "get": "read .markup",
    "getall": "read .markup",
    "extract": "use .getall() of a set, or .get() of a piece",
    "extract_first": "use .get()",
    "re": "use .pat(regex).getall(), which searches the text, or the re module on .getall()",
    "re_first": "use .pat(regex).get(), which searches the text, or the re module on .get()",
    "drop": "call .delete() on each piece",
    "text": "read it of each piece, as in [piece.text for piece in pieces]",
}


class Searchable(Generic[SetType]):
    """Something that can be searched: a page, a piece or a piece set.

    A search of a set gives the union of the searches within its members. `SetType` stands for
    `PieceSet`, which is defined later, in `webstudy.algebra`.
    """

    __slots__ = ()
    _is_set = False
    page: SetMaker[SetType]

    def elem(self, name: str | None = None) -> SetType:
        """Finds all elements, or those of one name. In HTML its letter case does not matter.

        A search within an element never gives that element itself.

        >>> Page("<b>Tea</b> and <B>jam</B>").elem("b")
        <PieceSet of 2: <b> 'Tea', <b> 'jam'>
        """
        if name is not None and not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise ValueError(f"elem() takes one element name; for {name!r} try css(), or |")
        index, scopes = self._scopes()
        found = searches.elements(index, scopes, name, self.page.is_xml)
        return self.page._set(Spans(index, index.ranges_of(found)))

    def pat(self, regex: str | re.Pattern[str]) -> SetType:
        """Finds the matches of a regular expression in the text, with the tags left out.

        Empty matches are dropped. Each piece has its match's `groups`. It raises `ValueError` if
        the pattern runs away.

        >>> Page("the W<b>e</b>b").pat("Web")[0].markup
        'W<b>e</b>b'
        """
        pattern = TimedPattern(re.compile(regex))
        index, scopes = self._scopes()
        found = []
        for scope in scopes:
            ranges, matches = searches.matches(index, scope or (0, index.length), pattern)
            found.append(Spans(index, ranges, matches))
        return self.page._set(Spans.merged(index, found))

    def pcdata(self) -> SetType:
        """Finds each longest stretch of text between tags. A comment does not end one.

        >>> Page("Tea <b>and</b> jam").pcdata().getall()
        ['Tea ', 'and', ' jam']
        """
        index, scopes = self._scopes()
        found: set[Range] = set()
        for scope in scopes:
            found.update(searches.text_stretches(index, scope or (0, index.length)))
        return self.page._set(Spans(index, Ranges.of(sorted(found))))

    def seq(self, pattern: str, *, strict: bool = False) -> SetType:
        """Finds runs of siblings, as in `"b # i"`: a name takes an element, and `#` text.

        Runs are found at any depth, and may overlap. Each piece's `parts` are what the items took.
        Comments, and blank text that no `#` asks for, are skipped unless `strict` is true.

        >>> (run,) = Page("<b>Tea</b> is <i>green</i>").seq("b # i")
        >>> [part.text for part in run.parts]
        ['Tea', ' is ', 'green']
        """
        names = _split_names("seq", pattern, "#", example="b # i")
        index, scopes = self._scopes()
        is_one_element = len(names) == 1 and names != ["#"]
        found: dict[Range, Detail] = {}
        for scope in scopes:
            bounds = scope or (0, index.length)
            for parts in searches.sequences(index, bounds, names, strict, self.page.is_xml):
                whole = parts[0][0], parts[-1][1]
                if not (is_one_element and whole == scope):
                    found[whole] = parts
        return self.page._set(Spans.of_mapping(index, found))

    def para(self, names: str) -> SetType:
        """Finds the stretches between the start or end tags of some names, as in `"br p"`.

        If the first word is `-`, all tags but the named ones cut. Blank stretches are dropped.

        >>> Page("<p>One <b>line</b><br>Another").para("br p").getall()
        ['One line', 'Another']
        """
        words = _split_names("para", names, "-", example="br p")
        index, scopes = self._scopes()
        found: set[Range] = set()
        for scope in scopes:
            start, end = scope or (0, index.length)
            if scope and start < end and index.element_at(start, end):
                start = start + 1
                end = end - 1
            found.update(searches.paragraphs(index, (start, end), words, self.page.is_xml))
        return self.page._set(Spans(index, Ranges.of(sorted(found))))

    def css(self, query: str) -> SetType:
        """Finds the elements that a CSS selector selects.

        With `::text` or `::attr(name)` it finds their text or attribute, as parsel does. Like
        parsel, it then minds letter case, and finds nothing in XML with a default namespace.

        >>> Page("<ul><li><a href=/a>A</a></ul>").css("li a::attr(href)").getall()
        ['/a']
        """
        if selectors.PSEUDO_ELEMENT.search(query):
            return self._by_xpath(selectors.as_xpath(query, self.page.is_xml), {}, strict=False)
        Element("_").select(query)  # An empty set must refuse a bad selector too.
        index, places = self._query_scopes()
        return self.page._set(selectors.by_css(index, places, query))

    def xpath(self, query: str, namespaces: Mapping[str, str] | None = None) -> SetType:
        """Finds the elements, text and attributes that an XPath expression selects.

        `namespaces` maps the expression's prefixes to URIs. An expression that gives anything else
        raises `ValueError`. So does one that leaves the members of a set, as `..` and `//a` do.

        >>> Page("<dl><dt>Tea<dd>green</dl>").xpath("//dt/following-sibling::dd/text()").get()
        'green'
        """
        if self._is_set and selectors.FROM_THE_ROOT.match(query):
            raise ValueError(
                f"{query!r} starts at the top of the page: to search within each piece, "
                "begin the path with a dot, as in './/a', or else call page.xpath()"
            )
        return self._by_xpath(query, namespaces or {}, strict=self._is_set)

    if not TYPE_CHECKING:  # or a type checker would accept every name

        def __getattr__(self, name: str) -> object:
            """Says what to write instead of a name that users of parsel are likely to try."""
            advice = f": {_PARSEL_ADVICE[name]}" if name in _PARSEL_ADVICE else ""
            message = f"{type(self).__name__!r} object has no attribute {name!r}{advice}"
            raise AttributeError(message, name=name, obj=self)

    def _scopes(self) -> tuple[AtomIndex, Sequence[Range | None]]:
        """Returns the ranges to search, and their index. None stands for the whole page."""
        raise NotImplementedError

    def _query_scopes(self) -> tuple[AtomIndex, list[QueryScope]]:
        """Returns the same ranges, each with the node from which a selector starts."""
        raise NotImplementedError

    def _by_xpath(self, query: str, namespaces: Mapping[str, str], *, strict: bool) -> SetType:
        selectors.check_xpath(query, namespaces)
        # This comes first, so that the places are given in offsets of the whole page.
        joined = self.page._tree.joined_index if selectors.TEXT_NODE_TEST.search(query) else None
        index, places = self._query_scopes()
        if joined is not None and joined is not index:
            places = [QueryScope(scope, joined.counterpart(node, index)) for scope, node in places]
        found = selectors.by_xpath(joined or index, places, query, namespaces, strict=strict)
        return self.page._set(Spans.of_mapping(index, found))


def _split_names(search: str, text: str, special: str, example: str) -> list[str]:
    words = text.split() if isinstance(text, str) else []
    if not words or not all(word == special or _NAME.fullmatch(word) for word in words):
        raise ValueError(
            f"{search}() takes names with spaces between, as {example!r}, not {text!r}"
        )
    return words

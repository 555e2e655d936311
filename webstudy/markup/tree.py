"""A page's tree, and where marks have gone after text was split or nodes were removed."""

import re
from bisect import bisect_left, bisect_right
from copy import deepcopy
from dataclasses import dataclass

import turbohtml
from turbohtml import CData, Document, Element, Node, Text
from w3lib.encoding import html_to_unicode

from webstudy.markup.index import AtomIndex
from webstudy.markup.marks import Characters, Mark

_CHUNK = 2048
_XML_BUT_NOT_XHTML = re.compile(
    r"\ufeff?<\?xml(?>(?:\s|<!--.*?-->|[^<>]*\?>|<\?)*)(?!<(?:!DOCTYPE\s+)?html[\s>])",
    re.IGNORECASE | re.DOTALL,
)
_PROLOG_LENGTH = 20_000


@dataclass(slots=True)
class _Split:
    """The nodes that one text node has become."""

    offsets: list[int]
    nodes: list[Characters]


class Tree:
    """A parsed document, with its index and a record of its edits.

    An edit drops the index, which is made again when it is next needed. The record lets `current`
    follow a mark that was made before the edit.
    """

    def __init__(self, document: Document, is_xml: bool) -> None:
        self.document = document
        self.is_xml = is_xml
        self.cached_index: AtomIndex | None = AtomIndex(document, is_xml)
        self.cached_local_index: AtomIndex | None = None
        self.version = 0
        """It rises with each edit."""
        self._joined_index: AtomIndex | None = None
        self._is_edited = False
        self._fragments: dict[Node, tuple[_Split, int]] = {}
        self._removed: dict[Node, Text] = {}
        self._replaced_ends: dict[Mark, Text] = {}
        self._bases: list[Element] | None = None
        self._last_read: tuple[Node | None, str] = (None, "")

    @property
    def index(self) -> AtomIndex:
        """The index of the whole page, which is rebuilt if an edit has made it stale."""
        if self.cached_index is None:
            self.cached_index = AtomIndex(self.document, self.is_xml)
        return self.cached_index

    @property
    def joined_index(self) -> AtomIndex:
        """An index with the offsets of `index`, in whose tree each run of text is one node.

        XPath's `text()` needs that. Edits and CDATA sections split text, so the tree may be a copy.
        """
        index = self.index
        if self._joined_index is None:
            self._joined_index = index
            if self._is_edited or (self.is_xml and CData in map(type, index.nodes)):
                self._joined_index = AtomIndex(_copy_with_joined_text(self.document), self.is_xml)
        return self._joined_index

    def local_index(self, element: Element) -> AtomIndex:
        """Returns an index of one element, which is cheaper after an edit than the whole page's."""
        if self.cached_local_index is None or self.cached_local_index.nodes[0] != element:
            self.cached_local_index = AtomIndex(element, self.is_xml)
        return self.cached_local_index

    def changed(self) -> None:
        """Drops the indexes. Every edit that moves an atom must call this."""
        self.cached_index = self.cached_local_index = None
        self.attributes_changed()
        self._is_edited = True

    def attributes_changed(self) -> None:
        """Drops the copy of the tree. Every edit of an attribute must call this."""
        self.version += 1
        self._joined_index = None

    @property
    def base_href(self) -> str | None:
        """The `href` of the first `<base>` that has one, if any."""
        if self._bases is None:
            self._bases = [] if self.is_xml else self.document.select("base")
        hrefs = (base.attr("href") for base in self._bases if base not in self._removed)
        return next((href for href in hrefs if href is not None), None)

    def forget_base(self) -> None:
        self._bases = None

    def data(self, node: Characters) -> str:
        """Returns a node's text. The last is cached, as the parser copies it at each reading."""
        if self._last_read[0] != node:
            self._last_read = node, node.data
        return self._last_read[1]

    def current(self, mark: Mark, *, is_end: bool) -> Mark:
        """Returns where a mark is now, after its text was split or its node was removed."""
        while True:
            node, at = mark
            if node in self._fragments:
                split, base = self._fragments[node]
                bisect = bisect_left if is_end else bisect_right
                part = max(0, bisect(split.offsets, base + at) - 1)
                mark = Mark(split.nodes[part], base + at - split.offsets[part])
            if mark.node not in self._removed:
                return mark
            replaced_end = self._replaced_ends.get(mark) if is_end else None
            mark = Mark(replaced_end or self._removed[mark.node], 0)

    def cut(self, mark: Mark) -> None:
        """Splits the text that a current mark lies in, so that the mark lies between nodes."""
        node, at = mark
        if not isinstance(node, Characters):
            return
        data = self.data(node)
        if not 0 < at < len(data):
            return
        self.changed()
        self._last_read = None, ""
        split, base = self._fragments.setdefault(node, (_Split([0], [node]), 0))
        # Long text is cut up once, or each of many cuts would copy it.
        cuts = sorted({at, *range(_CHUNK, len(data), _CHUNK)})
        parts = [Text(data[start:end]) for start, end in zip(cuts, [*cuts[1:], None], strict=True)]
        node.data = data[: cuts[0]]
        node.insert_after(*parts)
        after = bisect_right(split.offsets, base)
        split.offsets[after:after] = [base + cut for cut in cuts]
        split.nodes[after:after] = parts
        self._fragments.update(
            (part, (split, base + cut)) for part, cut in zip(parts, cuts, strict=True)
        )

    def remove(self, nodes: list[Node]) -> Text:
        """Takes out a run of siblings. Their marks move to an empty text, which is returned."""
        self.changed()
        placeholder = Text("")
        nodes[0].insert_before(placeholder)
        for node in nodes:
            self._removed.update(dict.fromkeys((node, *node.descendants), placeholder))
            node.extract()
        return placeholder

    def move_end_to(self, end: Mark, placeholder: Text) -> None:
        """Makes whatever ended with a replaced piece end with its replacement instead."""
        self._replaced_ends[end] = placeholder


def looks_like_xml(source: str | bytes) -> bool:
    """Says whether a source begins with an XML declaration, and is not XHTML."""
    head = source[:_PROLOG_LENGTH]
    text = head if isinstance(head, str) else html_to_unicode(None, head)[1]
    return bool(_XML_BUT_NOT_XHTML.match(text))


def parse_xml(source: str | bytes) -> Document:
    """Parses XML in the encoding that it declares. Raises `ValueError` if it is ill formed."""
    text = source if isinstance(source, str) else html_to_unicode(None, source)[1]
    try:
        return turbohtml.parse_xml(text.removeprefix("\ufeff"))
    except turbohtml.HTMLParseError as error:
        fault = error.error
        note = " (entities that a document declares are not expanded)" if "<!ENTITY" in text else ""
        raise ValueError(f"cannot read the XML, at line {fault.line}: {fault.code}{note}") from None


def _copy_with_joined_text(document: Document) -> Document:
    copy = deepcopy(document)
    for node in list(copy.descendants):
        if isinstance(node, CData):
            node.replace_with(Text(node.data))
    assert copy.root is not None
    copy.root.normalize()
    return copy

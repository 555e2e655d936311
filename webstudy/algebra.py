"""The markup algebra: search a page by its text and its tags, and edit what is found.

A `Page` is a run of atoms: tags, comments and characters. A `Piece` is a range of them, and a
`PieceSet` is what searches and operators give. This finds the first link after each "CITE":

>>> page = Page("<a href=/1>one</a> CITE <a href=/2>two</a> <a href=/3>three</a>")
>>> page.elem("a").directly_after(page.pat("CITE"))
<PieceSet of 1: <a> 'two'>

See docs/algebra.md.
"""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, Protocol, Self, TypeVar, overload

import turbohtml
from markupsafe import Markup
from turbohtml import Element, Node

from webstudy.markup import editing, reading
from webstudy.markup.index import AtomIndex
from webstudy.markup.marks import CLOSING, OPENED, Mark
from webstudy.markup.operators import Operand
from webstudy.markup.ranges import Range
from webstudy.markup.searchable import Searchable
from webstudy.markup.selectors import QueryScope
from webstudy.markup.spans import Span, Spans, children_between
from webstudy.markup.tree import Tree, looks_like_xml, parse_xml
from webstudy.pages.headers import XHTML, declared_type, media_type
from webstudy.pages.parsing import parse_html
from webstudy.pages.urls import absolute_url
from webstudy.tables.classifier.model import Model
from webstudy.tables.excerpts import visible_text_of_parts
from webstudy.tables.table import CopiedTables, PageTables, Table

__all__ = ["Markup", "Page", "Piece", "PieceSet"]

_PIECES_IN_A_REPR = 3
_Default = TypeVar("_Default")


class _ResponseLike(Protocol):
    @property
    def url(self) -> str: ...
    @property
    def body(self) -> bytes: ...
    @property
    def headers(self) -> Any: ...


class Page(Searchable["PieceSet"]):
    """A parsed HTML or XML page, to be searched and edited.

    The searches `elem`, `pat`, `pcdata`, `seq`, `para`, `css` and `xpath` each give a `PieceSet`.
    Edits to its pieces change the page in place, and `markup` has the result. `url` is the page's
    address, and `is_xml` says how it was read.
    """

    page: "Page"

    def __init__(
        self, source: str | bytes, url: str | None = None, *, xml: bool | None = None
    ) -> None:
        """Parses text or bytes. `url` is the address against which links are resolved.

        The source is read as XML if `xml` is true, or by default if it has an XML declaration and
        is not XHTML. Ill-formed XML raises `ValueError`. HTML is read as a browser reads it.
        """
        if not isinstance(source, str | bytes):
            raise TypeError(
                f"Page() takes text or bytes, not a {type(source).__name__}: "
                "for a response, use Page.from_response(response)"
            )
        xml = looks_like_xml(source) if xml is None else xml
        document = parse_xml(source) if xml else parse_html(source)
        self._set_up(document, url, xml, source)

    @classmethod
    def from_response(cls, response: _ResponseLike, *, xml: bool | None = None) -> Self:
        """Makes a page from a Scrapy response, with its URL and its encoding.

        Unless `xml` is given, the Content-Type tells XML from HTML.
        """
        content_type = declared_type([response.headers.get("Content-Type") or b""])
        kind = media_type(content_type)
        source = getattr(response, "text", response.body)
        if xml is None:
            is_declared = kind.endswith(("html", "xml"))
            xml = "html" not in kind if is_declared else looks_like_xml(source)
        document = parse_xml(source) if xml else parse_html(source, content_type)
        page = cls.__new__(cls)
        page._set_up(document, response.url, xml, source, response)
        return page

    @property
    def text(self) -> str:
        """All characters of the page, without tags, comments, and HTML's scripts and styles."""
        return self._tree.index.text

    @property
    def markup(self) -> str:
        """The whole page as HTML or XML, with any edits."""
        return reading.markup_of(self._tree, self._tree.document)

    def urljoin(self, reference: str) -> str:
        """Resolves a link as a browser would from this page, honouring `<base>`.

        A reference that cannot be resolved is returned as it is.

        >>> Page("<base href=/docs/>", url="https://example.org/").urljoin("a.html")
        'https://example.org/docs/a.html'
        """
        base = self._tree.base_href
        address = base is not None and absolute_url(base, self.url)
        return absolute_url(reference, address or self.url) or reference

    def __repr__(self) -> str:
        return f"<Page {self.url or _excerpt(self.text)}: {len(self.elem()):,} elements>"

    def _set_up(
        self,
        document: turbohtml.Document,
        url: str | None,
        is_xml: bool,
        source: str | bytes,
        response: _ResponseLike | None = None,
    ) -> None:
        self.page = self
        # How a form is sent depends on these too, and not on the tree alone.
        self._source = source
        self._response = response
        self.url = url
        self.is_xml = is_xml
        self._tree = Tree(document, is_xml)
        self._copied_tables: tuple[object, CopiedTables] | None = None

    def _read_tables(self, url: str | None, model: Model) -> list[Table]:
        return self._tables_in([self._tree.document], url, model)

    def _tables_in(self, nodes: list[Node], url: str | None, model: Model) -> list[Table]:
        """Reads the tables in these nodes within the whole page, which bears on their labels."""
        url = url or self.url
        if self.is_xml:  # the rules of tables are HTML's
            markup = "".join(reading.markup_of(self._tree, node) for node in nodes)
            return PageTables(parse_html(markup, XHTML), url, model).tables()
        state = self._tree.version, url, id(model)
        if self._copied_tables is None or self._copied_tables[0] != state:
            self._copied_tables = state, CopiedTables(self._tree.document, url, model)
        page = self._copied_tables[1]
        found = (table for node in nodes for table in node.iter_elements("table", True))
        return [Table(page, page.indexes[table]) for table in found if table in page.indexes]

    def _scopes(self) -> tuple[AtomIndex, list[None]]:
        return self._tree.index, [None]

    def _query_scopes(self) -> tuple[AtomIndex, list[QueryScope]]:
        return self._tree.index, [QueryScope(None, self._tree.document)]

    def _set(self, members: Spans | list[Span]) -> "PieceSet":
        return PieceSet(self, members)


class Piece(Searchable["PieceSet"], Operand["PieceSet", "Piece"]):
    """A range of a page: an element, which has a `name`, or any other, which may cross tags.

    Pieces come from searches, not from this constructor. A piece can be searched like its `page`,
    serves on either side of an operator like a set of one, and stays usable after edits.
    """

    __slots__ = ("_span", "page")
    page: Page

    def __init__(self, page: Page, span: Span) -> None:
        self.page = page
        self._span = span

    @property
    def name(self) -> str | None:
        """The element's tag name, or None for a piece that is not an element."""
        return self._element.tag if self._element else None

    @property
    def attrib(self) -> MutableMapping[str, str]:
        """The element's attributes as strings. Changing or assigning to this edits the page.

        For a piece that is not an element it is empty, and setting an attribute raises `TypeError`.
        """
        return editing.Attributes(self._tree, self._element)

    @attrib.setter
    def attrib(self, attributes: Mapping[str, str]) -> None:
        wanted = dict(attributes)
        self.attrib.update(wanted)
        for name in set(self.attrib) - {*wanted, *map(str.lower, wanted)}:
            del self.attrib[name]

    @property
    def link(self) -> str | None:
        """Its `href`, or else its `src`, made absolute. It is None if the piece has neither."""
        reference = self.attrib.get("href", self.attrib.get("src"))
        return None if reference is None else self.page.urljoin(reference)

    @property
    def text(self) -> str:
        """Its characters, without tags and comments.

        Those of `<script>` and `<style>` are not text: read `content.markup` for them. The text of
        an attribute is its value.
        """
        if self._span.value is not None:
            return self._span.value
        return reading.text_between(self._tree, *self._marks)

    @property
    def visible_text(self) -> str:
        """What a browser draws of it, on one line, by the rules of a table's cells.

        It is empty within a hidden or struck element. For an attribute, and in XML, it is `text`
        with its white space collapsed.

        >>> (price,) = Page("<p>$<s>9</s>4.00</p>").elem("p")
        >>> price.visible_text, price.text
        ('$4.00', '$94.00')
        """
        if self._span.value is not None or self.page.is_xml:
            return " ".join(self.text.split())
        return visible_text_of_parts(reading.parts_between(self._tree, *self._marks))

    @property
    def markup(self) -> str:
        """Its HTML or XML, well nested: an element that it cuts through gets the missing tag."""
        return reading.markup_between(self._tree, *self._marks)

    @property
    def start(self) -> int:
        """How many atoms (tags, comments and characters) lie before it, as the page is now."""
        return self._range[0]

    @property
    def end(self) -> int:
        """The offset just past its last atom, as the page is now."""
        return self._range[1]

    @property
    def parent(self) -> "Piece | None":
        """The smallest element around it, or None if there is none."""
        first, last = self._marks
        element = reading.enclosing_element(first if self._span.value is None else last, last)
        return Piece(self.page, Span.of_element(element)) if element else None

    @property
    def content(self) -> "Piece":
        """The piece between an element's tags. Any other piece is its own content."""
        element = self._element
        if element is None or not self._span.is_intact(self._tree):
            return self
        return Piece(self.page, Span(Mark(element, OPENED), Mark(element, CLOSING)))

    @property
    def children(self) -> "PieceSet":
        """The elements and the stretches of text that lie directly in it."""
        first, last = self.content._marks
        return PieceSet(self.page, children_between(self._tree, first, last))

    @property
    def parts(self) -> tuple["Piece", ...]:
        """What each item of the pattern took, if the piece is from `seq`, and otherwise empty."""
        return tuple(Piece(self.page, part) for part in self._span.parts)

    @property
    def groups(self) -> tuple[str | None, ...]:
        """The text of each group of the match, if the piece is from `pat`, and otherwise empty."""
        return self._span.match.groups() if self._span.match else ()

    def group(self, key: int | str = 0) -> str | None:
        """Returns the text of one group, by number or name, as `re.Match.group` does.

        It raises `ValueError` if the piece is not from `pat`.

        >>> Page("May 2026").pat("(?P<month>[A-Za-z]+) ([0-9]+)")[0].group("month")
        'May'
        """
        if self._span.match is None:
            raise ValueError("only a piece from pat() has groups")
        return self._span.match[key]

    def get(self) -> str:
        """Returns an element's markup, an attribute's value, or any other piece's plain text.

        That is what parsel's `Selector.get` gives. A piece within a script or style gives its code.
        """
        if self._span.value is not None:
            return self._span.value
        if self._element:
            return self.markup
        return reading.characters_between(self._tree, *self._marks)

    def getall(self) -> list[str]:
        """Returns what `get` does, as a list of one, like parsel's `Selector.getall`."""
        return [self.get()]

    def wrap(self, name: str, /, **attributes: str) -> "PieceSet":
        """Puts the piece in a new element, and returns the set of the new elements.

        A piece that crosses tags gets one for each stretch, so that the page stays well nested.
        Among the attributes, `class_` means `class` and `data_x` means `data-x`. A wrapper that
        could not hold the content, such as `tr` or `br`, raises `ValueError`.

        >>> page = Page("<p>the Web</p>")
        >>> page.pat("Web")[0].wrap("mark", class_="hit").get()
        '<mark class="hit">Web</mark>'
        """
        written = {
            key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()
        }
        wrappers = editing.wrap(self._tree, *self._editable_marks, name, written)
        return PieceSet(self.page, [Span.of_element(wrapper) for wrapper in wrappers])

    def insert_before(self, content: "str | Piece") -> None:
        """Adds content just before the piece.

        A string is inserted as text, unless it is `Markup`. A piece is copied.
        """
        editing.insert(self._tree, self._editable_marks[0], _as_content(content), is_end=False)

    def insert_after(self, content: "str | Piece") -> None:
        """Adds content just after the piece.

        A string is inserted as text, unless it is `Markup`. A piece is copied.

        >>> (p,) = Page("<p>Tea</p>").elem("p")
        >>> p.content.insert_after(Markup(" and <i>jam</i>"))
        >>> p.markup
        '<p>Tea and <i>jam</i></p>'
        """
        editing.insert(self._tree, self._editable_marks[1], _as_content(content), is_end=True)

    def replace(self, content: "str | Piece") -> None:
        """Puts content in the place of the piece, which then stands for that content.

        A string is inserted as text, unless it is `Markup`. A piece is copied. Elements that lie
        only partly in the replaced piece stay.

        >>> page = Page("<p>more</p>")
        >>> page.pat("more")[0].replace("<less>")
        >>> page.elem("p").get()
        '<p>&lt;less&gt;</p>'
        """
        editing.replace(self._tree, *self._editable_marks, _as_content(content))

    def delete(self) -> None:
        """Removes the piece from the page, and leaves it empty.

        Elements that lie only partly in it stay.

        >>> page = Page("<p><b>the We</b>b!</p>")
        >>> page.pat("Web")[0].delete()
        >>> page.elem("p").get()
        '<p><b>the </b>!</p>'
        """
        editing.replace(self._tree, *self._editable_marks, None)

    def __eq__(self, other: object) -> bool:
        """Pieces of one page are equal if they are the same element, or the same other range."""
        if not isinstance(other, Piece) or other.page is not self.page:
            return False
        if self._element or other._element:
            return self._element == other._element
        return self._range == other._range and self._span.value == other._span.value

    def __hash__(self) -> int:
        """Unless the piece is an element, its hash goes by its range, which edits may change."""
        return hash(self._element or self._range)

    def __bool__(self) -> bool:
        """A piece is true, unless it is an attribute with an empty value, as in parsel."""
        return self._span.value != ""

    def __str__(self) -> str:
        """Returns what `get` does, as in parsel."""
        return self.get()

    def __repr__(self) -> str:
        tag = f"<{self.name}> " if self.name else ""
        return f"<Piece {tag}{_excerpt(self.text)}>"

    @property
    def _tree(self) -> Tree:
        return self.page._tree

    @property
    def _element(self) -> Element | None:
        return self._span.current_element(self._tree)

    @property
    def _marks(self) -> tuple[Mark, Mark]:
        return self._span.marks(self._tree)

    @property
    def _editable_marks(self) -> tuple[Mark, Mark]:
        if self._span.value is not None:
            raise TypeError("this piece is an attribute: change it through piece.parent.attrib")
        return self._marks

    @property
    def _range(self) -> Range:
        return self._span.range_in(self._tree, self._tree.index)

    def _located(self) -> Spans:
        return Spans.located(self._tree, [self._span])

    def _read_tables(self, url: str | None, model: Model) -> list[Table]:
        return self.page._tables_in(self._whole_elements(), url, model)

    def _whole_elements(self) -> list[Node]:
        parts = reading.parts_between(self._tree, *self._marks)
        return [node for node, _ in parts if isinstance(node, Element)]

    def _scopes(self) -> tuple[AtomIndex, list[Range]]:
        tree = self._tree
        around = None if tree.cached_index else reading.enclosing_element(*self.content._marks)
        if around:
            # Between edits, a search in a piece need not number the whole page again.
            index = tree.local_index(around)
            return index, [self._span.range_in(tree, index)]
        return tree.index, [self._range]

    def _query_scopes(self) -> tuple[AtomIndex, list[QueryScope]]:
        index, (scope,) = self._scopes()
        return index, [QueryScope(scope, self._context())]

    def _context(self) -> Node:
        around = reading.enclosing_element(*self.content._marks)
        return around or self._tree.document


class PieceSet(Searchable["PieceSet"], Operand["PieceSet", Piece]):
    """Pieces of one page, no two with the same range, sorted by start and then end.

    Sets come from searches and operators, not from this constructor. They can be indexed, sliced
    and iterated, combined with `|`, `&` and `-`, and narrowed by their relation to other pieces:

        page.pat("Web").not_inside(page.elem("title"))
        page.elem("a").contain(page.elem("img"))

    A search of a set gives all that it finds within any member, so searches can be chained:

        page.css("ul").css("a::attr(href)").getall()

    No operator changes a set, and a set keeps its members when its `page` is edited.
    """

    __slots__ = ("_indexed", "_members", "page")
    _is_set = True
    page: Page

    def __init__(self, page: Page, members: Spans | list[Span]) -> None:
        self.page = page
        self._members = members
        self._indexed = members if isinstance(members, Spans) else None

    @property
    def attrib(self) -> Mapping[str, str]:
        """The attributes of the first piece, as in parsel. It is empty if the set is."""
        return self[0].attrib if self else {}

    @overload
    def get(self, default: None = None) -> str | None: ...
    @overload
    def get(self, default: _Default) -> str | _Default: ...
    def get(self, default: object = None) -> object:
        """Returns `Piece.get` of the first piece, or `default` if the set is empty.

        >>> Page("<h1>Tea</h1>").css("h2::text").get("none")
        'none'
        """
        return self[0].get() if self else default

    def getall(self) -> list[str]:
        """Returns `Piece.get` of each piece: markup, an attribute's value, or plain text."""
        return [piece.get() for piece in self]

    def __len__(self) -> int:
        """Returns the number of pieces."""
        return len(self._members)

    def __iter__(self) -> Iterator[Piece]:
        """Yields the pieces in the page's order. The page may be edited meanwhile."""
        return (Piece(self.page, self._members[number]) for number in range(len(self)))

    @overload
    def __getitem__(self, key: int) -> Piece: ...
    @overload
    def __getitem__(self, key: slice) -> "PieceSet": ...
    def __getitem__(self, key: int | slice) -> "Piece | PieceSet":
        """Returns the piece at an index, or the set of a slice, which may not run backwards."""
        members = self._members
        if not isinstance(key, slice):
            if not -len(self) <= key < len(self):
                raise IndexError(f"there is no piece {key}: the set has {len(self)}")
            return Piece(self.page, members[key])
        if (key.step or 1) < 0:
            raise ValueError("a piece set keeps the page's order: use reversed(pieces)")
        return PieceSet(
            self.page, members[key] if isinstance(members, list) else members.sliced(key)
        )

    def __eq__(self, other: object) -> bool:
        """Sets of one page are equal if their pieces have the same ranges."""
        if not isinstance(other, PieceSet) or other.page is not self.page:
            return False
        return self._located().ranges.pairs() == other._located().ranges.pairs()

    def __repr__(self) -> str:
        shown = [repr(piece)[7:-1] for piece in self[:_PIECES_IN_A_REPR]]
        if len(self) > _PIECES_IN_A_REPR:
            shown.append("…")
        return f"<PieceSet of {len(self):,}{': ' if shown else ''}{', '.join(shown)}>"

    def _scopes(self) -> tuple[AtomIndex, list[Range]]:
        members = self._members_to_search()
        return members.index, members.ranges.pairs()

    def _query_scopes(self) -> tuple[AtomIndex, list[QueryScope]]:
        members = self._members_to_search()
        pairs = zip(members.ranges.pairs(), PieceSet(self.page, members), strict=True)
        places = [
            QueryScope(scope, piece._context()) for scope, piece in pairs if scope[0] < scope[1]
        ]
        return members.index, places

    def _read_tables(self, url: str | None, model: Model) -> list[Table]:
        elements = dict.fromkeys(node for piece in self for node in piece._whole_elements())
        outermost = [node for node in elements if elements.keys().isdisjoint(node.ancestors)]
        return self.page._tables_in(outermost, url, model)

    def _members_to_search(self) -> Spans:
        # Between edits, a search in what was found in one element need not number the whole page.
        nearby = None if self.page._tree.cached_index else self._located_locally()
        return self._located() if nearby is None else nearby

    def _located_locally(self) -> Spans | None:
        is_local = (
            self._indexed is not None and self._indexed.index is self.page._tree.cached_local_index
        )
        return self._indexed if is_local else None

    def _located(self) -> Spans:
        tree = self.page._tree
        if self._indexed is None or self._indexed.index is not tree.index:
            self._indexed = Spans.located(tree, [piece._span for piece in self])
        return self._indexed


def _as_content(content: "str | Piece") -> editing.Content:
    if isinstance(content, Piece):
        return editing.Content(content.markup, is_markup=True)
    if not isinstance(content, str):
        raise TypeError(f"an edit takes text, Markup or a piece, not {content!r:.60}")
    return editing.Content(str.__str__(content), is_markup=hasattr(content, "__html__"))


def _excerpt(text: str) -> str:
    text = " ".join(text[:400].split())
    return repr(text if len(text) <= 40 else text[:39] + "…")

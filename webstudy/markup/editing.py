"""Edits a page's tree: wrapping, inserting, replacing, and setting attributes.

An HTML parser moves or drops what stands in the wrong place, such as text between table rows. So
every edit here adjusts or refuses such content, and the edited page parses back to the same text.
"""

import re
from collections.abc import Iterator, Mapping, MutableMapping
from html import escape
from itertools import groupby
from typing import NamedTuple

from turbohtml import (
    Comment,
    Document,
    Element,
    HTMLParseError,
    Namespace,
    Node,
    Text,
    parse_fragment,
    parse_xml,
)

from webstudy.markup.marks import (
    BEFORE,
    CLOSING,
    OPENED,
    Characters,
    Container,
    Mark,
    container_of,
    first_child,
)
from webstudy.markup.reading import UNESCAPED, VOID, Step, is_html, walk
from webstudy.markup.tree import Tree

_TEXT_ONLY = UNESCAPED | {"title", "textarea"}
_HTML = frozenset({"html"})
_BODY = frozenset({"body"})
_SECTIONS = _BODY | {"head"}
_GROUPS = frozenset({"tbody", "thead", "tfoot"})
_TABLE_PARTS = _GROUPS | {"caption", "colgroup", "col", "tr", "td", "th"}
# A parser moves loose content out of a table, which would reorder the text. So content that goes
# into one of these elements is first wrapped in the listed ones, from the inside out.
_CELL_WRAPPERS = {"table": ("td", "tr", "tbody"), "tr": ("td",)} | dict.fromkeys(
    _GROUPS, ("td", "tr")
)
_TABLE_FRAME = frozenset(_CELL_WRAPPERS)
_NO_WRAPPER_INSIDE = _TABLE_FRAME | {"html", "head", "colgroup", "frameset"}
_NOT_WRAPPERS = (
    VOID
    | _TEXT_ONLY
    | _TABLE_PARTS
    | _NO_WRAPPER_INSIDE
    | {"body", "select", "svg", "math", "template"}
)
# Within SVG or MathML, a parser takes these tags to close the <svg> or <math> element.
_ENDS_FOREIGN_CONTENT = re.compile(
    "[bipsu]|big|code|div|em|font|h[1-6]|small|span|strike|strong|su[bp]|tt|var"
)
_COLUMNS = re.compile(r"(?:\s*<col\b[^<>]*>)+\s*", re.IGNORECASE)
_XML_NAME = re.compile(r"[^\W\d][\w.:-]*")
_HTML_NAME = re.compile(r"[a-z][\w.:-]*")
_HTML_ATTRIBUTE = re.compile(r"""[^\s"'<>/=\0]+""")
_FORBIDDEN_IN_HTML = re.compile("[\0\ud800-\udfff]")
_FORBIDDEN_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Content(NamedTuple):
    """What an edit puts into a page: text to take literally, or markup to parse."""

    source: str
    is_markup: bool


class Attributes(MutableMapping[str, str]):
    """The mapping behind `piece.attrib`. Reads and writes go straight to the page."""

    def __init__(self, tree: Tree, element: Element | None) -> None:
        self._tree = tree
        self._element = element

    def __getitem__(self, name: str) -> str:
        # Through `attrs` a class would come as a list.
        value = self._element.attr(name) if self._element else None
        if value is None:
            raise KeyError(name)
        return value

    def __setitem__(self, name: str, value: str) -> None:
        if self._element is None:
            raise TypeError("an unnamed piece has no attributes: wrap() it in an element")
        _check_attribute_name(name, self._tree.is_xml)
        if not isinstance(value, str):
            raise TypeError(f"an attribute's value is a string, not {value!r}")
        self._element.attrs[name] = str(value)
        self._tree.attributes_changed()

    def __delitem__(self, name: str) -> None:
        if self._element is None:
            raise KeyError(name)
        del self._element.attrs[name]
        self._tree.attributes_changed()

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._element.attrs) if self._element else ())

    def __len__(self) -> int:
        return len(self._element.attrs) if self._element else 0

    def __repr__(self) -> str:
        return repr(dict(self))


class _Gap(NamedTuple):
    """Where nodes can be inserted: before a child of `parent`, or for None at its end."""

    parent: Container
    before: Node | None


def wrap(
    tree: Tree, start: Mark, end: Mark, name: str, attributes: Mapping[str, str]
) -> list[Element]:
    """Puts each run of siblings between the marks in a new element, and returns those.

    Where a parser would not keep the wrapper, it goes further in, or the run is left as it is.
    """
    name = name if tree.is_xml else name.lower()
    if not (_XML_NAME if tree.is_xml else _HTML_NAME).fullmatch(name):
        raise ValueError(f"{name!r} is not the name of an element")
    for attribute in attributes:
        _check_attribute_name(attribute, tree.is_xml)
    if not tree.is_xml and name in _NOT_WRAPPERS:
        raise ValueError(f"cannot wrap in <{name}>: a parser would not keep the content there")
    wrappers = []
    waiting = list(reversed(_sibling_runs(tree, start, end)))
    while waiting:
        nodes = waiting.pop()
        parent = nodes[0].parent
        if is_html(tree, parent, _TEXT_ONLY) or not any(map(_is_not_empty, nodes)):
            continue
        is_foreign = isinstance(parent, Element) and parent.namespace is not Namespace.HTML
        if is_foreign and not tree.is_xml and _ENDS_FOREIGN_CONTENT.fullmatch(name):
            continue
        is_template = isinstance(parent, Element) and parent.tag == "template" and not tree.is_xml
        if isinstance(parent, Document) or is_template or is_html(tree, parent, _NO_WRAPPER_INSIDE):
            inside = (list(node.children) for node in reversed(nodes))
            waiting += filter(None, inside)
            continue
        wrapper = _new_element(tree, name, attributes)
        nodes[0].insert_before(wrapper)
        wrapper.extend(nodes)
        wrappers.append(wrapper)
        tree.changed()
    return wrappers


def insert(tree: Tree, mark: Mark, content: Content, *, is_end: bool) -> None:
    """Inserts content at a mark. `is_end` says whether the mark is a piece's end or start."""
    tree.cut(tree.current(mark, is_end=is_end))
    gap = _gap_at(tree, tree.current(mark, is_end=is_end), is_end)
    gap, nodes = _prepare_insertion(tree, gap, content)
    _insert_nodes(tree, gap, nodes)


def replace(tree: Tree, start: Mark, end: Mark, content: Content | None) -> None:
    """Removes what lies between the marks, and puts any content where the first stretch was.

    The content that replaces a whole HTML page goes in its body.
    """
    runs = _sibling_runs(tree, start, end)
    stretches = [part for run in runs for part in _removable_runs(tree, run)]
    if not stretches:
        if content:
            insert(tree, start, content, is_end=False)
        return
    if start.node == end.node and is_html(tree, start.node, _HTML):
        stretches.sort(key=lambda run: not is_html(tree, run[0].parent, _BODY))
    parent = stretches[0][0].parent
    assert parent is not None
    # Whatever can be refused is refused before anything is removed.
    gap = None
    nodes: list[Node] = []
    if content:
        gap, nodes = _prepare_insertion(tree, _Gap(parent, stretches[0][0]), content)
    last = tree.current(end, is_end=True)
    placeholder, *others = map(tree.remove, stretches)
    if gap and gap.parent == parent:
        end_placeholder = Text("")
        placeholder.insert_after(*nodes, end_placeholder)
        if not others:
            tree.move_end_to(last, end_placeholder)
    elif gap:
        _insert_nodes(tree, gap, nodes)


def _check_attribute_name(name: str, is_xml: bool) -> None:
    if not isinstance(name, str) or not (_XML_NAME if is_xml else _HTML_ATTRIBUTE).fullmatch(name):
        raise ValueError(f"{name!r} is not the name of an attribute")


def _sibling_runs(tree: Tree, start: Mark, end: Mark) -> list[list[Node]]:
    """Returns the runs of siblings that lie wholly between the marks."""
    tree.cut(tree.current(start, is_end=False))
    tree.cut(tree.current(end, is_end=True))
    steps = walk(tree, tree.current(start, is_end=False), tree.current(end, is_end=True))
    runs = groupby(steps, key=lambda step: step[0] in (Step.WHOLE, Step.CHARACTERS))
    return [[node for _, node, _ in run] for is_whole, run in runs if is_whole]


def _removable_runs(tree: Tree, nodes: list[Node]) -> Iterator[list[Node]]:
    """Yields the runs that may be removed.

    The root, `<head>` and `<body>` are only emptied, and what lies outside the root stays.
    """
    parent = nodes[0].parent
    if not (isinstance(parent, Document) or is_html(tree, parent, _HTML)):
        yield nodes
        return
    for node in nodes:
        if not (isinstance(parent, Document) or is_html(tree, node, _SECTIONS)):
            yield [node]
        elif isinstance(node, Element):
            if not node.children:
                # An empty one wrappers a stretch too, as that is where a replacement goes.
                _insert_nodes(tree, _Gap(node, None), [Text("")])
            yield from _removable_runs(tree, list(node.children))


def _is_not_empty(node: Node) -> bool:
    return bool(node.data) if isinstance(node, Characters) else True


def _gap_at(tree: Tree, mark: Mark, is_end: bool) -> _Gap:
    """Returns the gap at a mark, which must not lie in the middle of a text node."""
    node, at = mark
    parent = container_of(mark)
    if isinstance(node, Characters):
        return _Gap(parent, node.next_sibling if at or is_end else node)
    if at == OPENED:
        return _Gap(parent, first_child(node))
    if at == CLOSING:
        return _Gap(parent, None)
    return _Gap(parent, node if at == BEFORE else node.next_sibling)


def _prepare_insertion(tree: Tree, gap: _Gap, content: Content) -> tuple[_Gap, list[Node]]:
    """Returns the nearest gap that can hold the content, and the nodes to put there."""
    if (_FORBIDDEN_IN_XML if tree.is_xml else _FORBIDDEN_IN_HTML).search(content.source):
        raise ValueError(f"a page cannot hold every character of {content.source[:40]!r}")
    gap = _nearest_valid_gap(tree, gap, content)
    parent = gap.parent
    if is_html(tree, parent, UNESCAPED) and re.search("</|<!--|<$|<!-?$", content.source):
        raise ValueError("text inside <script>, <style> and their like cannot contain </ or <!--")
    nodes: list[Node] = (
        _parse_in_context(tree, parent, content.source)
        if content.is_markup
        else [Text(content.source)]
    )
    if content.is_markup and "<base" in content.source.lower():
        tree.forget_base()
    if isinstance(parent, Element) and is_html(tree, parent, _TABLE_FRAME):
        nodes = list(_wrapped_in_cells(nodes, _CELL_WRAPPERS[parent.tag]))
    return gap, nodes


def _nearest_valid_gap(tree: Tree, gap: _Gap, content: Content) -> _Gap:
    """Moves a gap out of places that hold no content, such as a void element or `<html>`."""
    parent, before = gap
    if isinstance(parent, Document):
        root = parent.root
        assert root is not None
        is_ahead = before is not None and (before == root or root in before.next_siblings)
        parent = root
        before = first_child(root) if is_ahead else None
    if is_html(tree, parent, frozenset({"template"})):
        fragment = parent.children[0]
        assert isinstance(fragment, Container)
        return _Gap(fragment, before and first_child(fragment))
    is_columns = content.is_markup and _COLUMNS.fullmatch(content.source)
    while is_html(tree, parent, VOID if is_columns else VOID | {"colgroup"}):
        assert parent.parent is not None
        before = parent.next_sibling
        parent = parent.parent
    gap = _Gap(parent, before)
    return _gap_in_head_or_body(tree, gap) if is_html(tree, parent, _HTML) else gap


def _gap_in_head_or_body(tree: Tree, gap: _Gap) -> _Gap:
    """Moves a gap in `<html>`, which holds no content itself, into the head or the body."""
    following = () if gap.before is None else (gap.before, *gap.before.next_siblings)
    for node in following:
        if isinstance(node, Element):
            return _Gap(node, first_child(node)) if is_html(tree, node, _SECTIONS) else gap
    elements = [node for node in gap.parent.children if isinstance(node, Element)]
    return _Gap(elements[-1], None) if elements else gap


def _insert_nodes(tree: Tree, gap: _Gap, nodes: list[Node]) -> None:
    tree.changed()
    if gap.before is not None:
        gap.before.insert_before(*nodes)
    else:
        assert not isinstance(gap.parent, Document)
        for node in nodes:
            gap.parent.append(node)


def _parse_in_context(tree: Tree, parent: Container, markup: str) -> list[Node]:
    """Parses markup as it would be read inside `parent`, with the XML prefixes known there."""
    if not tree.is_xml:
        context = parent.tag if isinstance(parent, Element) else "template"
        if isinstance(parent, Element) and parent.namespace is not Namespace.HTML:
            context = f"{parent.namespace.value} {context}"
        return list(parse_fragment(markup, "body" if context == "html" else context).children)
    around = [x for x in (parent, *parent.ancestors) if isinstance(x, Element)]
    prefixes = {key: x.attr(key) for x in reversed(around) for key in x.attrs if "xmlns:" in key}
    declared = "".join(f' {key}="{escape(value or "")}"' for key, value in prefixes.items())
    try:
        return list(parse_xml(f"<_{declared}>{markup}</_>").children[0].children)
    except HTMLParseError as error:
        raise ValueError(f"the markup is not well-formed XML: {error.error.code}") from None


def _wrapped_in_cells(nodes: list[Node], wrappers: tuple[str, ...]) -> Iterator[Node]:
    """Yields the nodes, with those that cannot stand directly in a table put into a new cell."""

    def belongs(node: Node) -> bool:
        if isinstance(node, Element):
            return node.tag in _TABLE_PARTS
        return isinstance(node, Comment) or not node.text.strip(" \t\n\f\r")

    if all(map(belongs, nodes)):
        yield from nodes
        return
    for is_part, run in groupby(nodes, key=lambda x: getattr(x, "tag", "") in _TABLE_PARTS):
        inside = list(run)
        if not is_part:
            for name in wrappers:
                inside = [Element(name, children=inside)]
        yield from inside


def _new_element(tree: Tree, name: str, attributes: Mapping[str, str]) -> Element:
    element = Element(name)
    if tree.is_xml:  # only the XML parser keeps a name's letter case
        prefix = name.rpartition(":")[0]
        declaration = f' xmlns:{prefix}="_"' if prefix else ""
        parsed = parse_xml(f"<_{declaration}><{name}/></_>").select_one("_ > *")
        assert parsed is not None
        element = parsed
    element.attrs.update(attributes)
    return element

"""Changes a tree, in ways that leave its markup reading back as the same text."""

import re
from collections.abc import Iterator, Mapping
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
# A parser moves anything else out of these, and with it the order of the text.
_CELL_NEEDS = {"table": ("td", "tr", "tbody"), "tr": ("td",)} | dict.fromkeys(_GROUPS, ("td", "tr"))
_TABLE_FRAME = frozenset(_CELL_NEEDS)
_NO_WRAPPER_INSIDE = _TABLE_FRAME | {"html", "head", "colgroup", "frameset"}
_NOT_WRAPPERS = (
    VOID
    | _TEXT_ONLY
    | _TABLE_PARTS
    | _NO_WRAPPER_INSIDE
    | {"body", "select", "svg", "math", "template"}
)
# In SVG or MathML, a parser takes these for the end of the picture.
_LEAVE_FOREIGN = re.compile(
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
        check_attribute_name(attribute, tree.is_xml)
    if not tree.is_xml and name in _NOT_WRAPPERS:
        raise ValueError(f"cannot wrap in <{name}>: a parser would not keep the content there")
    wrappers = []
    waiting = list(reversed(_stretches(tree, start, end)))
    while waiting:
        nodes = waiting.pop()
        parent = nodes[0].parent
        if is_html(tree, parent, _TEXT_ONLY) or not any(map(_is_something, nodes)):
            continue
        is_foreign = isinstance(parent, Element) and parent.namespace is not Namespace.HTML
        if is_foreign and not tree.is_xml and _LEAVE_FOREIGN.fullmatch(name):
            continue
        is_template = isinstance(parent, Element) and parent.tag == "template" and not tree.is_xml
        if isinstance(parent, Document) or is_template or is_html(tree, parent, _NO_WRAPPER_INSIDE):
            inside = (list(node.children) for node in reversed(nodes))
            waiting += filter(None, inside)
            continue
        wrapper = _element(tree, name, attributes)
        nodes[0].insert_before(wrapper)
        wrapper.extend(nodes)
        wrappers.append(wrapper)
        tree.changed()
    return wrappers


def insert(tree: Tree, mark: Mark, content: Content, *, is_end: bool) -> None:
    """Inserts content at a mark. `is_end` says whether the mark is a piece's end or start."""
    tree.cut(tree.current(mark, is_end=is_end))
    gap = _gap(tree, tree.current(mark, is_end=is_end), is_end)
    _put(tree, *_prepared(tree, gap, content))


def replace(tree: Tree, start: Mark, end: Mark, content: Content | None) -> None:
    """Removes what lies between the marks, and puts any content where the first stretch was.

    The content that replaces a whole HTML page goes in its body.
    """
    stretches = [part for run in _stretches(tree, start, end) for part in _removable(tree, run)]
    if not stretches:
        if content:
            insert(tree, start, content, is_end=False)
        return
    if start.node == end.node and is_html(tree, start.node, _HTML):
        stretches.sort(key=lambda run: not is_html(tree, run[0].parent, _BODY))
    parent = stretches[0][0].parent
    assert parent is not None
    # Whatever can be refused is refused before anything is removed.
    gap, nodes = _prepared(tree, _Gap(parent, stretches[0][0]), content) if content else (None, [])
    last = tree.current(end, is_end=True)
    trace, *others = map(tree.remove, stretches)
    if gap and gap.parent == parent:
        end_trace = Text("")
        trace.insert_after(*nodes, end_trace)
        if not others:
            tree.send_end_past(last, end_trace)
    elif gap:
        _put(tree, gap, nodes)


def check_attribute_name(name: str, is_xml: bool) -> None:
    if not isinstance(name, str) or not (_XML_NAME if is_xml else _HTML_ATTRIBUTE).fullmatch(name):
        raise ValueError(f"{name!r} is not the name of an attribute")


def _stretches(tree: Tree, start: Mark, end: Mark) -> list[list[Node]]:
    """Returns the runs of siblings that lie wholly between the marks."""
    tree.cut(tree.current(start, is_end=False))
    tree.cut(tree.current(end, is_end=True))
    steps = walk(tree, tree.current(start, is_end=False), tree.current(end, is_end=True))
    runs = groupby(steps, key=lambda step: step[0] in (Step.WHOLE, Step.CHARACTERS))
    return [[node for _, node, _ in run] for is_whole, run in runs if is_whole]


def _removable(tree: Tree, nodes: list[Node]) -> Iterator[list[Node]]:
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
                # An empty one needs a stretch too, as that is where a replacement goes.
                _put(tree, _Gap(node, None), [Text("")])
            yield from _removable(tree, list(node.children))


def _is_something(node: Node) -> bool:
    return bool(node.data) if isinstance(node, Characters) else True


def _gap(tree: Tree, mark: Mark, is_end: bool) -> _Gap:
    node, at = mark
    parent = container_of(mark)
    if isinstance(node, Characters):
        return _Gap(parent, node.next_sibling if at or is_end else node)
    if at == OPENED:
        return _Gap(parent, first_child(node))
    if at == CLOSING:
        return _Gap(parent, None)
    return _Gap(parent, node if at == BEFORE else node.next_sibling)


def _prepared(tree: Tree, gap: _Gap, content: Content) -> tuple[_Gap, list[Node]]:
    """Returns the nearest gap that can hold the content, and the nodes to put there."""
    if (_FORBIDDEN_IN_XML if tree.is_xml else _FORBIDDEN_IN_HTML).search(content.source):
        raise ValueError(f"a page cannot hold every character of {content.source[:40]!r}")
    gap = _holding_gap(tree, gap, content)
    parent = gap.parent
    if is_html(tree, parent, UNESCAPED) and re.search("</|<!--|<$|<!-?$", content.source):
        raise ValueError("text inside <script>, <style> and their like cannot contain </ or <!--")
    nodes: list[Node] = (
        _parsed(tree, parent, content.source) if content.is_markup else [Text(content.source)]
    )
    if content.is_markup and "<base" in content.source.lower():
        tree.forget_base()
    if isinstance(parent, Element) and is_html(tree, parent, _TABLE_FRAME):
        nodes = list(_in_cells(nodes, _CELL_NEEDS[parent.tag]))
    return gap, nodes


def _holding_gap(tree: Tree, gap: _Gap, content: Content) -> _Gap:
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
    return _in_a_section(tree, gap) if is_html(tree, parent, _HTML) else gap


def _in_a_section(tree: Tree, gap: _Gap) -> _Gap:
    """Moves a gap in `<html>`, which holds no content itself, into the head or the body."""
    following = () if gap.before is None else (gap.before, *gap.before.next_siblings)
    for node in following:
        if isinstance(node, Element):
            return _Gap(node, first_child(node)) if is_html(tree, node, _SECTIONS) else gap
    elements = [node for node in gap.parent.children if isinstance(node, Element)]
    return _Gap(elements[-1], None) if elements else gap


def _put(tree: Tree, gap: _Gap, nodes: list[Node]) -> None:
    tree.changed()
    if gap.before is not None:
        gap.before.insert_before(*nodes)
    else:
        assert not isinstance(gap.parent, Document)
        for node in nodes:
            gap.parent.append(node)


def _parsed(tree: Tree, parent: Container, markup: str) -> list[Node]:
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


def _in_cells(nodes: list[Node], needs: tuple[str, ...]) -> Iterator[Node]:
    def belongs(node: Node) -> bool:
        if isinstance(node, Element):
            return node.tag in _TABLE_PARTS
        return isinstance(node, Comment) or not node.text.strip(" \t\n\f\r")

    if all(map(belongs, nodes)):
        yield from nodes
        return
    for is_part, run in groupby(nodes, key=lambda x: getattr(x, "tag", "") in _TABLE_PARTS):
        inside = list(run)
        for name in () if is_part else needs:
            inside = [Element(name, children=inside)]
        yield from inside


def _element(tree: Tree, name: str, attributes: Mapping[str, str]) -> Element:
    element = Element(name)
    if tree.is_xml:  # only the XML parser keeps a name's letter case
        prefix = name.rpartition(":")[0]
        declaration = f' xmlns:{prefix}="_"' if prefix else ""
        parsed = parse_xml(f"<_{declaration}><{name}/></_>").select_one("_ > *")
        assert parsed is not None
        element = parsed
    element.attrs.update(attributes)
    return element

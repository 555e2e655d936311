"""Marks: positions in a page's tree that, unlike offsets, stay valid while it is edited."""

from typing import NamedTuple

from turbohtml import CData, Document, DocumentFragment, Element, Node, Text

BEFORE, OPENED, CLOSING, AFTER = range(4)
"""The positions at an element: before and after its start tag, and before and after its end tag."""

NOT_TEXT = frozenset({"script", "style"})

Characters = Text | CData
Container = Element | Document | DocumentFragment


class Mark(NamedTuple):
    """A position in the tree, given by a node.

    A piece's start is given by its first atom and its end by its last, so they move with those.
    """

    node: Node
    at: int
    """In text, the number of characters before the mark; otherwise one of `BEFORE` to `AFTER`."""


def first_child(node: Node) -> Node | None:
    # Iterating over a node, or indexing it, lists all its children first.
    return next(node.descendants, None)


def container_of(mark: Mark) -> Container:
    """Returns the node whose content the mark lies in."""
    node, at = mark
    if isinstance(node, Element) and at in (OPENED, CLOSING):
        return node
    assert node.parent is not None
    return node.parent


def open_at(mark: Mark) -> list[Container]:
    """Returns the nodes that enclose a mark, the innermost first."""
    container = container_of(mark)
    return [container, *container.ancestors]

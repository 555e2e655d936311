"""Places in a page's tree that stay valid while it is edited."""

from typing import NamedTuple

from turbohtml import CData, Document, DocumentFragment, Element, Node, Text

BEFORE, OPENED, CLOSING, AFTER = range(4)
"""The places at a node that is not text: around its start tag, and around its end tag."""

NOT_TEXT = frozenset({"script", "style"})

Characters = Text | CData
Container = Element | Document | DocumentFragment


class Mark(NamedTuple):
    """A piece's start clings to its first atom, and its end to its last."""

    node: Node
    at: int
    """In text, the number of characters before the place."""


def first_child(node: Node) -> Node | None:
    # Iterating over a node, or indexing it, lists all its children first.
    return next(node.descendants, None)


def container_of(mark: Mark) -> Container:
    node, at = mark
    if isinstance(node, Element) and at in (OPENED, CLOSING):
        return node
    assert node.parent is not None
    return node.parent


def open_at(mark: Mark) -> list[Container]:
    """What encloses the place, innermost first."""
    container = container_of(mark)
    return [container, *container.ancestors]

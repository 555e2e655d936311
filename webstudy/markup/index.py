"""Numbers a tree as a run of atoms, so that pieces can be compared by their offsets."""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy
from turbohtml import CData, Document, DocumentFragment, Element, Node, Text

from webstudy.markup.marks import AFTER, BEFORE, CLOSING, NOT_TEXT, OPENED, Characters, Mark
from webstudy.markup.ranges import Offsets, Ranges


class AtomIndex:
    """The offsets of a tree's nodes, as the tree was when the index was made.

    An atom is a start tag, an end tag, a comment or a character, and an offset counts atoms. Nodes
    are numbered in document order, and `nodes`, `starts`, `ends`, `parents` and `tags` are parallel
    arrays over those numbers. `text` is the page's text, without scripts and styles.
    """

    def __init__(self, root: Document | Element, is_xml: bool) -> None:
        nodes: list[Node] = list(root.descendants)
        if isinstance(root, Element):
            nodes.insert(0, root)
        self.root = root
        self.nodes = nodes
        self.starts = starts = array("q", bytes(8 * len(nodes)))
        self.ends = ends = starts[:]
        self.parents = parents = starts[:]
        self.tags = tags = [""] * len(nodes)
        """Each node's tag name, which is empty for all but elements."""
        self.text_nodes = array("q")
        texts: list[str] = []
        self.by_name: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
        by_name = self.by_name
        text_nodes = self.text_nodes
        not_text = () if is_xml else NOT_TEXT
        # The hot loop of loading a page, hence the local names.
        offset = 0
        top = -1  # the number of the innermost open node
        top_node = root.parent or root
        is_text = True
        for number, node in enumerate(nodes):
            parent = node.parent
            while parent != top_node:
                offset += bool(tags[top])
                ends[top] = offset
                top = parents[top]
                top_node = nodes[top] if top >= 0 else parent  # type: ignore[assignment]
                is_text = True
            starts[number] = offset
            parents[number] = top
            if type(node) is Element:
                tag = tags[number] = node.tag
                by_name[tag].append(number)
                offset = offset + 1
                top = number
                top_node = node
                is_text = tag not in not_text
            elif type(node) is Text or type(node) is CData:
                data = node.data
                ends[number] = offset = offset + len(data)
                if is_text and data:
                    text_nodes.append(number)
                    texts.append(data)
            elif type(node) is DocumentFragment:  # a template's content, which has no tags
                top = number
                top_node = node
            else:
                ends[number] = offset = offset + 1
        while top >= 0:
            offset += bool(tags[top])
            ends[top] = offset
            top = parents[top]
        self.length = offset
        self.text = "".join(texts)

    @cached_property
    def elements(self) -> "array[int]":
        """The numbers of all nodes that are elements."""
        return array("q", compress(range(len(self.tags)), self.tags))

    @cached_property
    def text_runs(self) -> tuple[Offsets, Offsets]:
        """Where each text node begins among the atoms, and where it begins in `text`.

        The second array ends with the length of `text`.
        """
        starts, ends, _ = self.ranges_of(self.text_nodes)
        return starts, numpy.append(0, (ends - starts).cumsum())

    @cached_property
    def _text_lists(self) -> tuple[list[int], list[int]]:
        starts, offsets = self.text_runs
        return starts.tolist(), offsets.tolist()

    @cached_property
    def numbers(self) -> dict[Node, int]:
        """The number of each node."""
        return dict(zip(self.nodes, range(len(self.nodes)), strict=True))

    @cached_property
    def _closed_at(self) -> dict[int, int]:
        return {self.ends[number] - 1: number for number in self.elements}

    def characters_before(self, offset: int) -> int:
        """Returns how many characters of `text` lie before an offset."""
        if offset in (0, self.length):
            return len(self.text) if offset else 0
        starts, offsets = self._text_lists
        run = bisect_right(starts, offset) - 1
        if run < 0:
            return 0
        return min(offsets[run] + offset - starts[run], offsets[run + 1])

    def ranges_of(self, numbers: Sequence[int]) -> Ranges:
        """Returns the ranges of the nodes with these numbers, which must be in document order."""
        which = numpy.asarray(numbers, numpy.int64)
        return Ranges(numpy.asarray(self.starts)[which], numpy.asarray(self.ends)[which], True)

    def within(self, numbers: Sequence[int], start: int, end: int) -> list[int]:
        """Keeps those nodes, given in document order, that are in the range and not all of it."""
        key = self.starts.__getitem__
        ends = self.ends
        found = numbers[bisect_left(numbers, start, key=key) : bisect_left(numbers, end, key=key)]
        return [n for n in found if ends[n] < end or (ends[n] == end and key(n) != start)]

    def element_at(self, start: int, end: int) -> Element | None:
        """Returns the element that has exactly this range, if there is one."""
        number = bisect_right(self.starts, start) - 1
        node = self.nodes[number]
        is_exact = self.starts[number] == start and self.ends[number] == end
        return node if is_exact and isinstance(node, Element) else None

    def counterpart(self, node: Node, other: "AtomIndex") -> Node:
        """Maps an element, or the document, of another index to the same node of this one.

        The two must be indexes of copies of one tree.
        """
        if not isinstance(node, Element):
            return self.root
        number = other.numbers[node]
        return self.element_at(other.starts[number], other.ends[number]) or self.root

    def start_mark(self, offset: int) -> Mark:
        """Returns the mark just before the atom at an offset."""
        number = bisect_right(self.starts, offset) - 1
        node = self.nodes[number]
        start = self.starts[number]
        if isinstance(node, Characters):
            if offset < self.ends[number]:
                return Mark(node, offset - start)
        elif offset == start and not isinstance(node, DocumentFragment):
            return Mark(node, BEFORE)
        return Mark(self.nodes[self._closed_at[offset]], CLOSING)

    def end_mark(self, offset: int) -> Mark:
        """Returns the mark just after the atom that precedes an offset."""
        node, at = self.start_mark(offset - 1)
        return Mark(node, at + 1 if isinstance(node, Characters | Element) else AFTER)

    def offset_of(self, mark: Mark) -> int:
        """Returns the offset of a mark, which must be up to date with the tree's edits."""
        node, at = mark
        number = self.numbers[node]
        if isinstance(node, Characters) or at <= OPENED:
            return self.starts[number] + at
        return self.ends[number] - (at == CLOSING)

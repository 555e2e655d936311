"""The data inside a piece (`Span`) and inside a piece set (`Spans`).

A piece must survive edits, so it is held as marks in the tree. A set must be quick to combine with
others, so it is held as arrays of offsets, which are looked up again after an edit.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Protocol, TypeVar

import numpy
from turbohtml import Element

from webstudy.markup.index import AtomIndex
from webstudy.markup.marks import AFTER, BEFORE, Mark
from webstudy.markup.ranges import Mask, Range, Ranges
from webstudy.markup.reading import Step, is_text, walk
from webstudy.markup.tree import Tree


@dataclass(slots=True, eq=False)
class Span:
    """What a `Piece` holds: the marks at its two ends, which stay valid through edits."""

    first: Mark
    last: Mark
    element: Element | None = None
    match: re.Match[str] | None = None
    parts: tuple["Span", ...] = ()
    value: str | None = None
    """The value of the attribute that it stands for. Its marks are then around a start tag."""
    cached_range: tuple[AtomIndex, int, int] | None = None
    """Its offsets in the index that it was found in, or last looked up in."""

    @classmethod
    def of_element(cls, element: Element) -> "Span":
        return cls(Mark(element, BEFORE), Mark(element, AFTER), element)

    @classmethod
    def at(cls, index: AtomIndex, start: int, end: int) -> "Span":
        """Makes the span of a range of atoms."""
        marks = index.start_mark(start), index.end_mark(end)
        return cls(*marks, index.element_at(start, end), cached_range=(index, start, end))

    def marks(self, tree: Tree) -> tuple[Mark, Mark]:
        """Returns its two marks, brought up to date with the edits so far."""
        self.first = tree.current(self.first, is_end=False)
        self.last = tree.current(self.last, is_end=True)
        return self.first, self.last

    def is_intact(self, tree: Tree) -> bool:
        """Says whether it is an element that is still in the page."""
        return self.element is not None and self.marks(tree)[0].node == self.element

    def current_element(self, tree: Tree) -> Element | None:
        """Returns the element that it is, or after a replacement the one that took its place."""
        if self.element is not None and not self.is_intact(tree):
            steps = walk(tree, self.first, self.last)
            held = [node for step, node, data in steps if step is Step.WHOLE or data]
            if len(held) == 1 and isinstance(held[0], Element):
                self.element = held[0]
                self.first = Mark(held[0], BEFORE)
                self.last = Mark(held[0], AFTER)
            elif held:
                self.element = None
        return self.element

    def range_in(self, tree: Tree, index: AtomIndex) -> Range:
        """Returns its offsets in an index of the tree as it is now."""
        if self.cached_range is None or self.cached_range[0] is not index:
            first, last = self.marks(tree)
            self.cached_range = index, index.offset_of(first), index.offset_of(last)
        return self.cached_range[1:]


def children_between(tree: Tree, start: Mark, end: Mark) -> list[Span]:
    """Returns the whole elements and the stretches of text between two marks, at the top level."""
    spans: list[Span] = []
    for step, node, data in walk(tree, start, end):
        if step is Step.WHOLE and isinstance(node, Element):
            spans.append(Span.of_element(node))
        elif data and is_text(tree, node):
            first = start if node == start.node else Mark(node, 0)
            last = Mark(node, first.at + len(data))
            if spans and not spans[-1].element and spans[-1].last.node.parent == node.parent:
                first = spans.pop().first  # an edit or a comment has split this stretch of text
            spans.append(Span(first, last))
    return spans


Detail = Span | re.Match[str] | list[Range] | str | None
"""What a set keeps of a member besides its range: its span, match, parts or attribute value."""


@dataclass(slots=True, frozen=True)
class Spans:
    """What a `PieceSet` holds: its members' ranges in one index, as arrays for the operators."""

    index: AtomIndex
    ranges: Ranges
    details: Sequence[Detail] = ()
    """There is one detail for each member, or none at all."""

    @classmethod
    def of_mapping(cls, index: AtomIndex, members: dict[Range, Detail]) -> "Spans":
        order = sorted(members)
        return cls(index, Ranges.of(order), [members[key] for key in order])

    @classmethod
    def located(cls, tree: Tree, spans: list[Span]) -> "Spans":
        """Looks spans up in the page as it is now. Of several with one range, the first is kept."""
        index = tree.index
        return cls.of_mapping(index, {span.range_in(tree, index): span for span in spans[::-1]})

    @classmethod
    def merged(cls, index: AtomIndex, sets: Sequence["Spans"]) -> "Spans":
        """Returns the union of sets. Of several members with one range, the first is kept."""
        if len(sets) <= 1:
            return sets[0] if sets else cls(index, Ranges.of([]))
        starts = numpy.concatenate([each.ranges.starts for each in sets])
        ends = numpy.concatenate([each.ranges.ends for each in sets])
        ranges, origins = Ranges.sorting(starts, ends)
        if not any(each.details for each in sets):
            return cls(index, ranges)
        details: list[Detail] = []
        for each in sets:
            details += each.details or [None] * len(each)
        return cls(index, ranges, list(map(details.__getitem__, origins.tolist())))

    def __len__(self) -> int:
        return len(self.ranges.starts)

    def __getitem__(self, number: int) -> Span:
        detail = self.details[number] if self.details else None
        if isinstance(detail, Span):
            return detail
        span = Span.at(self.index, self.ranges.starts.item(number), self.ranges.ends.item(number))
        if isinstance(detail, list):
            span.parts = tuple(Span.at(self.index, *part) for part in detail)
        elif isinstance(detail, str):
            span.value = detail
        else:
            span.match = detail
        return span

    def keep(self, kept: Mask) -> "Spans":
        """Returns the members that a mask selects."""
        details = list(compress(self.details, kept.tobytes())) if self.details else ()
        return Spans(self.index, self.ranges.at(kept), details)

    def sliced(self, part: slice) -> "Spans":
        return Spans(self.index, self.ranges.at(part), self.details[part])


SetType = TypeVar("SetType", covariant=True)


class SetMaker(Protocol[SetType]):
    """What searches and operators need of a page: it turns spans into the public kind of set."""

    is_xml: bool
    _tree: Tree

    def _set(self, members: Spans | list[Span]) -> SetType: ...

"""The operators, which a piece and a piece set have alike."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeAlias, TypeVar, cast

import numpy

from webstudy.markup import regions, relations
from webstudy.markup.ranges import Mask, Ranges
from webstudy.markup.spans import SetMaker, SetType, Spans

PieceType = TypeVar("PieceType")
Relation = Callable[[Ranges, Ranges], Mask]
AnyOperand: TypeAlias = "Operand[Any, Any]"

# What each relation means, for the docstrings of its operators.
_MEANINGS = {
    "before": "end no later than some piece of `other` starts",
    "after": "start no earlier than some piece of `other` ends",
    "overlap": "share an atom with some piece of `other`, and do not just touch it",
    "inside": "lie within some piece of `other` whose range is not the same",
    "contain": "cover some piece of `other` whose range is not the same",
    "directly_before": "are before some piece of `other`, with none of these pieces between",
    "directly_after": "are after some piece of `other`, with none of these pieces between",
    "directly_inside": "are the outermost of these pieces inside some piece of `other`",
    "directly_contain": "are the innermost of these pieces to contain some piece of `other`",
}


def _selecting(
    relation: Relation, holds: bool
) -> Callable[["Operand[SetType, Any]", AnyOperand], SetType]:
    """Makes the method that keeps the pieces for which a relation holds, or does not hold."""

    def select(self: "Operand[SetType, Any]", other: AnyOperand) -> SetType:
        p, q = self._with(other)
        kept = relation(p.ranges, q.ranges)
        return self.page._set(p.keep(kept if holds else ~kept))

    name = relation.__name__
    select.__name__ = select.__qualname__ = name if holds else f"not_{name}"
    which = "the pieces" if holds else "all pieces except those"
    select.__doc__ = f"Returns {which} that {_MEANINGS[name]}."
    return select


class Operand(Generic[SetType, PieceType]):
    """Either side of an operator. Each operator gives a `SetType`, which its page makes."""

    __slots__ = ()
    page: SetMaker[SetType]

    before = _selecting(relations.before, True)
    after = _selecting(relations.after, True)
    overlap = _selecting(relations.overlap, True)
    inside = _selecting(relations.inside, True)
    contain = _selecting(relations.contain, True)
    directly_before = _selecting(relations.directly_before, True)
    directly_after = _selecting(relations.directly_after, True)
    directly_inside = _selecting(relations.directly_inside, True)
    directly_contain = _selecting(relations.directly_contain, True)
    not_before = _selecting(relations.before, False)
    not_after = _selecting(relations.after, False)
    not_overlap = _selecting(relations.overlap, False)
    not_inside = _selecting(relations.inside, False)
    not_contain = _selecting(relations.contain, False)
    not_directly_before = _selecting(relations.directly_before, False)
    not_directly_after = _selecting(relations.directly_after, False)
    not_directly_inside = _selecting(relations.directly_inside, False)
    not_directly_contain = _selecting(relations.directly_contain, False)

    def __or__(self, other: AnyOperand) -> SetType:
        """Returns the pieces of both sides. Of two with the same range, the left one is kept."""
        p, q = self._with(other)
        return self.page._set(Spans.merged(p.index, [p, q]))

    def __and__(self, other: AnyOperand) -> SetType:
        """Returns the pieces whose range is also that of a piece of `other`."""
        return self._by_membership(other, True)

    def __sub__(self, other: AnyOperand) -> SetType:
        """Returns the pieces whose range is not that of any piece of `other`."""
        return self._by_membership(other, False)

    def without(self, other: AnyOperand) -> SetType:
        """Returns, for each piece, the longest stretches that no piece of `other` covers.

        This cuts pieces up, whereas `-` keeps or drops them whole.
        """
        p, q = self._with(other)
        return self._new(p, regions.without(p.ranges, q.ranges))

    def intersect(self, other: AnyOperand) -> SetType:
        """Returns every non-empty intersection of one of these pieces with one of `other`.

        This makes new pieces, whereas `&` keeps or drops them whole.
        """
        p, q = self._with(other)
        return self._new(p, regions.intersect(p.ranges, q.ranges))

    def flatten(self) -> SetType:
        """Returns the pieces with each overlapping or nested group merged into one.

        Empty pieces are dropped.
        """
        p = self._located()
        return self._new(p, regions.flatten(p.ranges))

    def filter(self, test: Callable[[PieceType], object]) -> SetType:
        """Returns the pieces for which `test(piece)` is true."""
        p = self._located()
        pieces = cast(Iterable[PieceType], self.page._set(p))
        passes = [bool(test(piece)) for piece in pieces]
        return self.page._set(p.keep(numpy.array(passes, bool)))

    def _located(self) -> Spans:
        """Returns the members, at their offsets in the page as it is now."""
        raise NotImplementedError

    def _nearby(self) -> Spans | None:
        """Returns the members if they were found in one element since the last edit."""
        return None

    def _with(self, other: AnyOperand) -> tuple[Spans, Spans]:
        if not isinstance(other, Operand):
            raise TypeError(
                f"an operator takes a piece or a piece set, such as page.elem('a') or "
                f"page.pat('word'), not {other!r:.60}"
            )
        if other.page is not self.page:
            raise ValueError("the pieces belong to different pages")
        p = self._nearby()
        q = other._nearby()
        return (self._located(), other._located()) if p is None or q is None else (p, q)

    def _by_membership(self, other: AnyOperand, is_member: bool) -> SetType:
        p, q = self._with(other)
        keys = p.ranges.keys()
        theirs = q.ranges.keys()
        is_theirs = numpy.append(theirs, -1)[theirs.searchsorted(keys)] == keys
        return self.page._set(p.keep(is_theirs == is_member))

    def _new(self, like: Spans, ranges: Ranges) -> SetType:
        return self.page._set(Spans(like.index, ranges))

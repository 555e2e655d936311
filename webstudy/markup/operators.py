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


def _selecting(
    relation: Relation, holds: bool
) -> Callable[["Operand[SetType, Any]", AnyOperand], SetType]:
    def select(self: "Operand[SetType, Any]", other: AnyOperand) -> SetType:
        p, q = self._with(other)
        kept = relation(p.ranges, q.ranges)
        return self.page._set(p.keep(kept if holds else ~kept))

    select.__name__ = select.__qualname__ = ("" if holds else "not_") + relation.__name__
    select.__doc__ = (
        f"The pieces that stand in the relation `{relation.__name__}` to "
        f"{'some' if holds else 'no'} piece of `other`."
    )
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
        p, q = self._with(other)
        return self.page._set(p.union(q))

    def __and__(self, other: AnyOperand) -> SetType:
        return self._by_membership(other, True)

    def __sub__(self, other: AnyOperand) -> SetType:
        return self._by_membership(other, False)

    def without(self, other: AnyOperand) -> SetType:
        """For each piece, the longest stretches that no piece of `other` covers."""
        p, q = self._with(other)
        return self._new(p, regions.without(p.ranges, q.ranges))

    def intersect(self, other: AnyOperand) -> SetType:
        """Every non-empty intersection of one of these pieces with one of `other`."""
        p, q = self._with(other)
        return self._new(p, regions.intersect(p.ranges, q.ranges))

    def flatten(self) -> SetType:
        """With overlapping and nested pieces merged."""
        p = self._located()
        return self._new(p, regions.flatten(p.ranges))

    def filter(self, test: Callable[[PieceType], object]) -> SetType:
        p = self._located()
        pieces = cast(Iterable[PieceType], self.page._set(p))
        passes = [bool(test(piece)) for piece in pieces]
        return self.page._set(p.keep(numpy.array(passes, bool)))

    def _located(self) -> Spans:
        """The members, at their offsets in the page as it is now."""
        raise NotImplementedError

    def _nearby(self) -> Spans | None:
        """The members, if they were found in one element since the last edit."""
        return None

    def _with(self, other: AnyOperand) -> tuple[Spans, Spans]:
        if not isinstance(other, Operand):
            raise TypeError(
                f"an operator takes a piece or a piece set, such as page.elem('a') or "
                f"page.pat('word'), not {other!r:.60}"
            )
        if other.page is not self.page:
            raise ValueError("the pieces belong to different pages")
        p, q = self._nearby(), other._nearby()
        return (self._located(), other._located()) if p is None or q is None else (p, q)

    def _by_membership(self, other: AnyOperand, is_member: bool) -> SetType:
        p, q = self._with(other)
        keys, theirs = p.ranges.keys(), q.ranges.keys()
        is_theirs = numpy.append(theirs, -1)[theirs.searchsorted(keys)] == keys
        return self.page._set(p.keep(is_theirs == is_member))

    def _new(self, like: Spans, ranges: Ranges) -> SetType:
        return self.page._set(Spans(like.index, ranges))

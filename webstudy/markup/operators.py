"""The operator methods that `Piece` and `PieceSet` share, such as `inside` and `|`."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeAlias, TypeVar, cast

import numpy

from webstudy.markup import relations
from webstudy.markup.ranges import Mask, Ranges, flatten, intersect, without
from webstudy.markup.spans import SetMaker, SetType, Spans

PieceType = TypeVar("PieceType")
Relation = Callable[[Ranges, Ranges], Mask]
AnyOperand: TypeAlias = "Operand[Any, Any]"


class Operand(Generic[SetType, PieceType]):
    """Either side of an operator: a piece set, or a piece, which counts as a set of one.

    `SetType` and `PieceType` stand for `PieceSet` and `Piece`, which are defined later, in
    `webstudy.algebra`.
    """

    __slots__ = ()
    page: SetMaker[SetType]

    def before(self, other: AnyOperand) -> SetType:
        """Returns the pieces that end no later than some piece of `other` starts.

        >>> page = Page("<a>1</a> <a>2</a> x <a>3</a> <a>4</a>")
        >>> page.elem("a").before(page.pat("x"))
        <PieceSet of 2: <a> '1', <a> '2'>
        """
        return self._select(relations.before, other)

    def after(self, other: AnyOperand) -> SetType:
        """Returns the pieces that start no earlier than some piece of `other` ends.

        >>> page = Page("<a>1</a> <a>2</a> x <a>3</a> <a>4</a>")
        >>> page.elem("a").after(page.pat("x"))
        <PieceSet of 2: <a> '3', <a> '4'>
        """
        return self._select(relations.after, other)

    def overlap(self, other: AnyOperand) -> SetType:
        """Returns the pieces that share at least one atom with some piece of `other`.

        >>> page = Page("one t<b>wo</b> three")
        >>> page.pat("[a-z]+").overlap(page.elem("b"))
        <PieceSet of 1: 'two'>
        """
        return self._select(relations.overlap, other)

    def inside(self, other: AnyOperand) -> SetType:
        """Returns the pieces that lie within some piece of `other` whose range is not the same.

        >>> page = Page("1 <b>2</b> 3")
        >>> page.pat("[0-9]").inside(page.elem("b"))
        <PieceSet of 1: '2'>
        """
        return self._select(relations.inside, other)

    def contain(self, other: AnyOperand) -> SetType:
        """Returns the pieces that cover some piece of `other` whose range is not the same.

        >>> page = Page("<div>1<div>2<b>3</b></div></div>")
        >>> page.elem("div").contain(page.elem("b"))
        <PieceSet of 2: <div> '123', <div> '23'>
        """
        return self._select(relations.contain, other)

    def directly_before(self, other: AnyOperand) -> SetType:
        """Returns the pieces that are before a piece of `other`, with none of this set between.

        >>> page = Page("<a>1</a> <a>2</a> x <a>3</a> <a>4</a>")
        >>> page.elem("a").directly_before(page.pat("x"))
        <PieceSet of 1: <a> '2'>
        """
        return self._select(relations.directly_before, other)

    def directly_after(self, other: AnyOperand) -> SetType:
        """Returns the pieces that are after a piece of `other`, with none of this set between.

        >>> page = Page("<a>1</a> <a>2</a> x <a>3</a> <a>4</a>")
        >>> page.elem("a").directly_after(page.pat("x"))
        <PieceSet of 1: <a> '3'>
        """
        return self._select(relations.directly_after, other)

    def directly_inside(self, other: AnyOperand) -> SetType:
        """Returns the outermost of these pieces inside each piece of `other`.

        >>> page = Page("<div>1<div>2<b>3</b></div></div>")
        >>> page.elem("div").directly_inside(page.elem("body"))
        <PieceSet of 1: <div> '123'>
        """
        return self._select(relations.directly_inside, other)

    def directly_contain(self, other: AnyOperand) -> SetType:
        """Returns the innermost of these pieces around each piece of `other`.

        >>> page = Page("<div>1<div>2<b>3</b></div></div>")
        >>> page.elem("div").directly_contain(page.elem("b"))
        <PieceSet of 1: <div> '23'>
        """
        return self._select(relations.directly_contain, other)

    def not_before(self, other: AnyOperand) -> SetType:
        """Returns the pieces that `before` leaves out."""
        return self._select(relations.before, other, negate=True)

    def not_after(self, other: AnyOperand) -> SetType:
        """Returns the pieces that `after` leaves out."""
        return self._select(relations.after, other, negate=True)

    def not_overlap(self, other: AnyOperand) -> SetType:
        """Returns the pieces that `overlap` leaves out."""
        return self._select(relations.overlap, other, negate=True)

    def not_inside(self, other: AnyOperand) -> SetType:
        """Returns the pieces that `inside` leaves out."""
        return self._select(relations.inside, other, negate=True)

    def not_contain(self, other: AnyOperand) -> SetType:
        """Returns the pieces that `contain` leaves out."""
        return self._select(relations.contain, other, negate=True)

    def not_directly_before(self, other: AnyOperand) -> SetType:
        """Returns the pieces that `directly_before` leaves out."""
        return self._select(relations.directly_before, other, negate=True)

    def not_directly_after(self, other: AnyOperand) -> SetType:
        """Returns the pieces that `directly_after` leaves out."""
        return self._select(relations.directly_after, other, negate=True)

    def not_directly_inside(self, other: AnyOperand) -> SetType:
        """Returns the pieces that `directly_inside` leaves out."""
        return self._select(relations.directly_inside, other, negate=True)

    def not_directly_contain(self, other: AnyOperand) -> SetType:
        """Returns the pieces that `directly_contain` leaves out."""
        return self._select(relations.directly_contain, other, negate=True)

    def __or__(self, other: AnyOperand) -> SetType:
        """Returns the pieces of both sides. Of two with the same range, the left one is kept."""
        p, q = self._both_sides(other)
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

        >>> page = Page("one <b>two</b> three")
        >>> page.pat(".+").without(page.elem("b")).getall()
        ['one ', ' three']
        """
        p, q = self._both_sides(other)
        return self._set_of_ranges(p, without(p.ranges, q.ranges))

    def intersect(self, other: AnyOperand) -> SetType:
        """Returns every non-empty intersection of one of these pieces with one of `other`.

        This makes new pieces, whereas `&` keeps or drops them whole.

        >>> page = Page("one t<b>wo th</b>ree")
        >>> page.pat("[a-z]+").intersect(page.elem("b")).getall()
        ['wo', 'th']
        """
        p, q = self._both_sides(other)
        return self._set_of_ranges(p, intersect(p.ranges, q.ranges))

    def flatten(self) -> SetType:
        """Returns the pieces with each overlapping or nested group merged into one.

        Empty pieces are dropped.

        >>> page = Page("abcd")
        >>> (page.pat("ab") | page.pat("bc")).flatten().getall()
        ['abc']
        """
        p = self._located()
        return self._set_of_ranges(p, flatten(p.ranges))

    def filter(self, test: Callable[[PieceType], object]) -> SetType:
        """Returns the pieces for which `test(piece)` is true.

        >>> Page("3 14 15").pat("[0-9]+").filter(lambda piece: int(piece.text) > 9).getall()
        ['14', '15']
        """
        p = self._located()
        pieces = cast(Iterable[PieceType], self.page._set(p))
        passes = [bool(test(piece)) for piece in pieces]
        return self.page._set(p.keep(numpy.array(passes, bool)))

    def _located(self) -> Spans:
        """Returns the members, at their offsets in the page as it is now."""
        raise NotImplementedError

    def _located_locally(self) -> Spans | None:
        """Returns the members if they are offsets in the current one-element index, else None."""
        return None

    def _both_sides(self, other: AnyOperand) -> tuple[Spans, Spans]:
        """Returns the members of both operands, as offsets in one and the same index."""
        if not isinstance(other, Operand):
            raise TypeError(
                f"an operator takes a piece or a piece set, such as page.elem('a') or "
                f"page.pat('word'), not {other!r:.60}"
            )
        if other.page is not self.page:
            raise ValueError("the pieces belong to different pages")
        p = self._located_locally()
        q = other._located_locally()
        return (self._located(), other._located()) if p is None or q is None else (p, q)

    def _select(self, relation: Relation, other: AnyOperand, negate: bool = False) -> SetType:
        p, q = self._both_sides(other)
        holds = relation(p.ranges, q.ranges)
        return self.page._set(p.keep(~holds if negate else holds))

    def _by_membership(self, other: AnyOperand, is_member: bool) -> SetType:
        p, q = self._both_sides(other)
        keys = p.ranges.keys()
        theirs = q.ranges.keys()
        is_theirs = numpy.append(theirs, -1)[theirs.searchsorted(keys)] == keys
        return self.page._set(p.keep(is_theirs == is_member))

    def _set_of_ranges(self, like: Spans, ranges: Ranges) -> SetType:
        return self.page._set(Spans(like.index, ranges))

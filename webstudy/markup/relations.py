"""The relations behind the operators, such as `before` and `inside`.

Each function takes two sets of ranges, `p` and `q`, and returns a mask with one value for each
range of `p`: whether it has the relation to some range of `q`. None compares every pair, so all
take O(n log n) time. `webstudy.markup.operators` defines what each relation means.
"""

import math
from bisect import bisect_left, bisect_right

import numpy

from webstudy.markup.ranges import FAR, Mask, Range, Ranges, in_any, running_maxima, suffix_minima


def before(p: Ranges, q: Ranges) -> Mask:
    """A p is before some q if it ends no later than the last q starts."""
    p, q = _with_empties_ordered(p, q)
    return p.ends <= int(q.starts.max(initial=-FAR))


def after(p: Ranges, q: Ranges) -> Mask:
    """A p is after some q if it starts no earlier than the first q ends."""
    p, q = _with_empties_ordered(p, q)
    return p.starts >= int(q.ends.min(initial=FAR))


def overlap(p: Ranges, q: Ranges) -> Mask:
    """A p overlaps if one of the q that start before its end reaches past its start."""
    reach = running_maxima(numpy.where(q.starts < q.ends, q.ends, -FAR))
    return (p.starts < p.ends) & (reach[q.starts.searchsorted(p.ends)] > p.starts)


def inside(p: Ranges, q: Ranges) -> Mask:
    """A p is inside if a q that starts no later reaches its end, and is not the same range."""
    reach = running_maxima(q.ends)
    find = q.starts.searchsorted
    return (reach[find(p.starts)] >= p.ends) | (reach[find(p.starts, "right")] > p.ends)


def contain(p: Ranges, q: Ranges) -> Mask:
    """A p contains if a q that starts no earlier ends within it, and is not the same range."""
    soonest = suffix_minima(q.ends)
    find = q.starts.searchsorted
    return (soonest[find(p.starts, "right")] <= p.ends) | (soonest[find(p.starts)] < p.ends)


def directly_before(p: Ranges, q: Ranges) -> Mask:
    """Keeps a p if the first q after it begins before any other p after it has ended."""
    p, q = _with_empties_ordered(p, q)
    following = numpy.append(q.starts, FAR)[q.starts.searchsorted(p.ends)]
    return following < suffix_minima(p.ends)[p.starts.searchsorted(p.ends)]


def directly_after(p: Ranges, q: Ranges) -> Mask:
    """Keeps, for each q, the p that begin after it but before the first such p has ended."""
    p, q = _with_empties_ordered(p, q)
    first = p.starts.searchsorted(q.ends)
    return in_any(first, p.starts.searchsorted(suffix_minima(p.ends)[first]), len(p.starts))


def directly_contain(p: Ranges, q: Ranges) -> Mask:
    """Keeps a p if it contains some q that no smaller p contains.

    Elements nest like a tree, which allows a quicker method than arbitrary ranges do.
    """
    if not (p.is_nested and len(p.starts)) or q.has_empty():
        return numpy.array(_direct_containers(p.pairs(), q.pairs()), bool)
    # Most often the last p to begin before a q contains it, and then it is the innermost.
    last = p.starts.searchsorted(q.starts) - 1
    is_next_too = numpy.append(p.starts, FAR)[last + 1] == q.starts
    is_settled = (last >= 0) & (p.ends[last] >= q.ends) & ~is_next_too
    kept = numpy.zeros(len(p.starts), bool)
    kept[last[is_settled]] = True
    if not is_settled.all():
        rest = q.at(~is_settled)
        candidates = contain(p, rest)
        kept[candidates] |= numpy.array(_innermost_containers(p.at(candidates), rest), bool)
    return kept


def directly_inside(p: Ranges, q: Ranges) -> Mask:
    """Keeps a p if it is inside some q, and no larger p around it is inside that q too."""
    # With both ends negated, to be inside is to contain.
    negated_p = Ranges(-p.starts, -p.ends).pairs()
    negated_q = Ranges(-q.starts, -q.ends).pairs()
    return numpy.array(_direct_containers(negated_p, negated_q), bool)


def _with_empties_ordered(*sides: Ranges) -> tuple[Ranges, ...]:
    """Rescales the offsets so that an empty range is neither before nor after itself.

    The order of all other ranges stays as it is.
    """
    if not any(side.has_empty() for side in sides):
        return sides
    return tuple(
        Ranges(4 * starts + 3 - 2 * (starts == ends), 4 * ends + 2 * (starts == ends))
        for starts, ends, _ in sides
    )


def _innermost_containers(p: Ranges, q: Ranges) -> list[bool]:
    """Says of each p whether it is the smallest to contain some q.

    The ranges of `p` must nest like a tree, in which each q has just one smallest container.
    """
    starts = p.starts.tolist()
    ends = p.ends.tolist()
    kept = [False] * len(starts)
    done = 0
    around: list[int] = []
    for start, end in q.pairs():
        last = bisect_right(starts, start, done)
        for number in range(done, last):
            if ends[number] > start:  # or it ended before this and every later q
                while around and ends[around[-1]] <= starts[number]:
                    around.pop()
                around.append(number)
        done = last
        while around and ends[around[-1]] <= start:
            around.pop()
        # Outermost first, so their ends descend.
        depth = bisect_right(around, -end, key=lambda number: -ends[number])
        if depth and (starts[around[depth - 1]], ends[around[depth - 1]]) == (start, end):
            depth -= 1
        if depth:
            kept[around[depth - 1]] = True
    return kept


def _direct_containers(outer: list[Range], inner: list[Range]) -> list[bool]:
    """Says of each outer range whether it contains an inner one that no smaller outer one does.

    This is a sweep in which each range is visited after all that it contains. For each inner
    range, a segment tree keeps the latest start of an outer range seen around it so far. An outer
    range that starts later than that has no smaller outer range between it and the inner one.
    """
    inner = sorted(inner)
    starts = [start for start, _ in inner]
    latest_starts = _MinimumTree(len(inner))
    visits = [(end, -start, False, number) for number, (start, end) in enumerate(outer)]
    visits += [(end, -start, True, number) for number, (start, end) in enumerate(inner)]
    kept = [False] * len(outer)
    for _, negated, is_inner, number in sorted(visits):
        if is_inner:
            latest_starts.reset(number)
        else:
            kept[number] = latest_starts.raise_from(bisect_left(starts, -negated), -negated)
    return kept


class _MinimumTree:
    """A segment tree of minima, in which all values from some place on can be raised to a floor."""

    def __init__(self, count: int) -> None:
        self._height = count.bit_length()  # leaves room for a place past the last
        self._least = [math.inf] * (2 << self._height)

    def reset(self, place: int) -> None:
        """Sets the value at a place to minus infinity. All values begin at plus infinity."""
        for node in self._path(place):
            self._least[node] = -math.inf

    def raise_from(self, place: int, floor: int) -> bool:
        """Raises the values from `place` on to `floor`, and says whether any was lower."""
        least = self._least
        path = self._path(place)
        was_lower = False
        for node in [path[-1], *(node + 1 for node in path[1:] if not node & 1)]:
            if least[node] < floor:
                least[node] = floor
                was_lower = True
        for node in reversed(path[:-1]) if was_lower else ():
            least[node] = min(least[2 * node], least[2 * node + 1])
        return was_lower

    def _path(self, place: int) -> list[int]:
        """Returns the nodes from the root to a leaf. On the way, each passes its floor down."""
        least = self._least
        leaf = place + (1 << self._height)
        path = [leaf >> shift for shift in range(self._height, -1, -1)]
        for node in path[:-1]:
            floor = least[node]
            left = 2 * node
            if least[left] < floor:
                least[left] = floor
            if least[left + 1] < floor:
                least[left + 1] = floor
        return path

"""For each range of P, whether some range of Q stands in a relation to it.

Ranges come as parallel lists, sorted by start and then end, and no two are the same.
"""

import math
from bisect import bisect_left, bisect_right
from itertools import accumulate
from operator import eq
from typing import NamedTuple


class Ranges(NamedTuple):
    starts: list[int]
    ends: list[int]
    is_nested: bool = False
    """No two partly overlap, and none is empty: true of elements."""


def before(p: Ranges, q: Ranges) -> list[bool]:
    p, q = _ordered(p, q)
    latest = q.starts[-1] if q.starts else -math.inf
    return [end <= latest for end in p.ends]


def after(p: Ranges, q: Ranges) -> list[bool]:
    p, q = _ordered(p, q)
    earliest = min(q.ends, default=math.inf)
    return [start >= earliest for start in p.starts]


def overlap(p: Ranges, q: Ranges) -> list[bool]:
    reach = _running_maxima([end if start < end else -1 for start, end in zip(*q[:2], strict=True)])
    return [start < end and reach[bisect_left(q.starts, end)] > start for start, end in _pairs(p)]


def inside(p: Ranges, q: Ranges) -> list[bool]:
    reach = _running_maxima(q.ends)
    return [
        reach[bisect_left(q.starts, start)] >= end or reach[bisect_right(q.starts, start)] > end
        for start, end in _pairs(p)
    ]


def contain(p: Ranges, q: Ranges) -> list[bool]:
    soonest = _suffix_minima(q.ends)
    return [
        soonest[bisect_right(q.starts, start)] <= end or soonest[bisect_left(q.starts, start)] < end
        for start, end in _pairs(p)
    ]


def directly_before(p: Ranges, q: Ranges) -> list[bool]:
    """The first q after p must begin before any other p after it has ended."""
    p, q = _ordered(p, q)
    soonest, following = _suffix_minima(p.ends), [*q.starts, math.inf]
    return [
        following[bisect_left(q.starts, end)] < soonest[bisect_left(p.starts, end)]
        for end in p.ends
    ]


def directly_after(p: Ranges, q: Ranges) -> list[bool]:
    """For each q, the p that begin after it but before the first such p has ended."""
    p, q = _ordered(p, q)
    soonest, starts = _suffix_minima(p.ends), p.starts
    kept, done = [False] * len(starts), 0
    for end in sorted(q.ends):
        first = bisect_left(starts, end)
        last = bisect_left(starts, soonest[first], first)
        if last > done:
            first = max(first, done)
            kept[first:last], done = [True] * (last - first), last
    return kept


def directly_contain(p: Ranges, q: Ranges) -> list[bool]:
    if p.is_nested and not _has_empty(q):
        return _innermost(p, q)
    return _sees(_pairs(p), _pairs(q))


def directly_inside(p: Ranges, q: Ranges) -> list[bool]:
    # With both ends negated, to be inside is to contain.
    return _sees(*([(-start, -end) for start, end in _pairs(side)] for side in (p, q)))


def _innermost(p: Ranges, q: Ranges) -> list[bool]:
    """In a tree each q has just one smallest container."""
    starts, ends = p.starts, p.ends
    kept, done = [False] * len(starts), 0
    around: list[int] = []
    for start, end in _pairs(q):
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


def _sees(outer: list[tuple[int, int]], inner: list[tuple[int, int]]) -> list[bool]:
    """Which outer ranges contain an inner one that no smaller outer range contains.

    Ranges are visited so that each comes after all that it contains. Each inner range keeps its
    cover, the latest start of an outer range so far around it; an outer range that starts later
    than that is the smallest of its kind.
    """
    inner = sorted(inner)
    starts, covers = [start for start, _ in inner], _Covers(len(inner))
    visits = [(end, -start, False, number) for number, (start, end) in enumerate(outer)]
    visits += [(end, -start, True, number) for number, (start, end) in enumerate(inner)]
    kept = [False] * len(outer)
    for _, negated, is_inner, number in sorted(visits):
        if is_inner:
            covers.uncover(number)
        else:
            kept[number] = covers.raise_from(bisect_left(starts, -negated), -negated)
    return kept


class _Covers:
    """A segment tree of minima, in which all values from some place on can be raised to a floor."""

    def __init__(self, count: int) -> None:
        self._height = count.bit_length()  # leaves room for a place past the last
        self._least = [math.inf] * (2 << self._height)

    def uncover(self, place: int) -> None:
        for node in self._path(place):
            self._least[node] = -math.inf

    def raise_from(self, place: int, floor: int) -> bool:
        """Whether any of them was lower."""
        least, path = self._least, self._path(place)
        was_lower = False
        for node in [path[-1], *(node + 1 for node in path[1:] if not node & 1)]:
            if least[node] < floor:
                least[node], was_lower = floor, True
        for node in reversed(path[:-1]) if was_lower else ():
            least[node] = min(least[2 * node], least[2 * node + 1])
        return was_lower

    def _path(self, place: int) -> list[int]:
        """From the root down. On the way, a node that was raised passes that on to its children."""
        least, leaf = self._least, place + (1 << self._height)
        path = [leaf >> shift for shift in range(self._height, -1, -1)]
        for node in path[:-1]:
            floor, left = least[node], 2 * node
            if least[left] < floor:
                least[left] = floor
            if least[left + 1] < floor:
                least[left + 1] = floor
        return path


def _ordered(*sides: Ranges) -> tuple[Ranges, ...]:
    """Stretches the offsets so that an empty range is not before itself, and else as it was."""
    if not any(map(_has_empty, sides)):
        return sides
    return tuple(
        Ranges(
            [4 * start + (3 if start < end else 1) for start, end in _pairs(side)],
            [4 * end + (0 if start < end else 2) for start, end in _pairs(side)],
        )
        for side in sides
    )


def _has_empty(ranges: Ranges) -> bool:
    return not ranges.is_nested and any(map(eq, ranges.starts, ranges.ends))


def _pairs(ranges: Ranges) -> list[tuple[int, int]]:
    return list(zip(ranges.starts, ranges.ends, strict=True))


def _running_maxima(values: list[int]) -> list[float]:
    """Entry i is the greatest of the first i values."""
    return list(accumulate(values, max, initial=-math.inf))


def _suffix_minima(values: list[int]) -> list[float]:
    """Entry i is the least of the values from i on."""
    return list(accumulate(reversed(values), min, initial=math.inf))[::-1]

"""Direct containment: one range contains another, and no smaller range lies between them."""

import math
from bisect import bisect_left, bisect_right

from webstudy.markup.ranges import Range, Ranges


def innermost(p: Ranges, q: Ranges) -> list[bool]:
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


def sees(outer: list[Range], inner: list[Range]) -> list[bool]:
    """Says which outer ranges contain an inner one that no smaller outer range contains.

    Ranges are visited so that each comes after all that it contains. Each inner range keeps its
    cover, the latest start of an outer range so far around it; an outer range that starts later
    than that is the smallest of its kind.
    """
    inner = sorted(inner)
    starts = [start for start, _ in inner]
    covers = _Covers(len(inner))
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

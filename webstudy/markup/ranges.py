"""Sets of ranges as NumPy arrays, and the operations that cut or merge them into new ranges."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy
from numpy.typing import NDArray

Range = tuple[int, int]
Offsets = NDArray[numpy.int64]
Mask = NDArray[numpy.bool_]

FAR = 2**60
"""It stands for infinity in an array of integers."""
_KEY_SHIFT = 31


class Ranges(NamedTuple):
    """Half-open ranges of atoms, sorted by start and then end, with no two the same."""

    starts: Offsets
    ends: Offsets
    is_nested: bool = False
    """Whether no two partly overlap and none is empty, as is true of elements."""

    @classmethod
    def of(cls, pairs: Sequence[Range]) -> "Ranges":
        """Makes ranges from pairs that are already sorted and distinct."""
        flat = numpy.fromiter((x for pair in pairs for x in pair), numpy.int64, 2 * len(pairs))
        return cls(flat[0::2].copy(), flat[1::2].copy())

    @classmethod
    def sorting(cls, starts: Offsets, ends: Offsets) -> tuple["Ranges", Offsets]:
        """Sorts ranges and drops repeats. It also returns where each first stood in the input."""
        _, first = numpy.unique(cls(starts, ends).keys(), return_index=True)
        return cls(starts[first], ends[first]), first

    def keys(self) -> Offsets:
        """Returns one number for each range, which sorts and compares as the range does."""
        return (self.starts << _KEY_SHIFT) + self.ends

    def pairs(self) -> list[Range]:
        return list(zip(self.starts.tolist(), self.ends.tolist(), strict=True))

    def at(self, which: Mask | slice) -> "Ranges":
        """Returns the ranges that a mask or a slice selects."""
        return Ranges(self.starts[which], self.ends[which], self.is_nested)

    def has_empty(self) -> bool:
        return not self.is_nested and bool((self.starts == self.ends).any())


def running_maxima(values: Offsets) -> Offsets:
    """Returns an array whose entry i is the greatest of the first i values."""
    return numpy.maximum.accumulate(numpy.append(-FAR, values))


def suffix_minima(values: Offsets) -> Offsets:
    """Returns an array whose entry i is the least of the values from i on."""
    return numpy.minimum.accumulate(numpy.append(values, FAR)[::-1])[::-1]


def in_any(firsts: Offsets, lasts: Offsets, count: int) -> Mask:
    """Says of each index below `count` whether it lies in some `range(first, last)`."""
    opened = numpy.bincount(firsts, minlength=count + 1)
    closed = numpy.bincount(lasts, minlength=count + 1)
    return (opened - closed).cumsum()[:count] > 0


def flatten(ranges: Ranges, *, join_touching: bool = False) -> Ranges:
    """Merges ranges that overlap or nest, and with `join_touching` those that touch too.

    Empty ranges are dropped.
    """
    starts, ends, _ = ranges.at(ranges.starts < ranges.ends)
    reach = running_maxima(ends)
    (firsts,) = numpy.nonzero(starts >= reach[:-1] + join_touching)
    return Ranges(starts[firsts], reach[numpy.append(firsts, len(starts))[1:]])


def without(p: Ranges, q: Ranges) -> Ranges:
    """Returns the longest stretches of each p that no q covers."""
    holes = flatten(q, join_touching=True)
    first = holes.ends.searchsorted(p.starts, "right")
    last = holes.starts.searchsorted(p.ends)
    is_cut = first < last
    whole = p.at(~is_cut)
    cut = p.at(is_cut)
    first = first[is_cut]
    last = last[is_cut] - 1
    # Nested pieces share the stretches between holes, so each is listed once, by its first hole.
    (between,) = numpy.nonzero(in_any(first, last, len(holes.starts)))
    starts = numpy.concatenate([whole.starts, cut.starts, holes.ends[last], holes.ends[between]])
    ends = numpy.concatenate([whole.ends, holes.starts[first], cut.ends, holes.starts[between + 1]])
    return Ranges.sorting(starts[starts < ends], ends[starts < ends])[0]


def intersect(p: Ranges, q: Ranges) -> Ranges:
    """Returns every non-empty intersection of a p with a q."""
    p_starts, p_ends = _intersections_starting_at(p, q)
    q_starts, q_ends = _intersections_starting_at(q, p)
    starts = numpy.array(p_starts + q_starts, numpy.int64)
    ends = numpy.array(p_ends + q_ends, numpy.int64)
    return Ranges.sorting(starts, ends)[0]


def _intersections_starting_at(later: Ranges, earlier: Ranges) -> tuple[list[int], list[int]]:
    """Returns the starts and ends of the intersections that start where a `later` range does."""
    starts: list[int] = []
    ends: list[int] = []
    open_ends: list[int] = []  # negated, so that in a tree they come and go at the list's end
    arriving = (-earlier.ends).tolist()
    arrived = earlier.starts.searchsorted(later.starts, "right").tolist()
    taken = 0
    previous: Range = (-1, -1)
    for start, end, due in zip(later.starts.tolist(), later.ends.tolist(), arrived, strict=True):
        for negated in arriving[taken:due]:
            place = bisect_left(open_ends, negated)
            if -negated > start and open_ends[place : place + 1] != [negated]:
                open_ends.insert(place, negated)
        while open_ends and -open_ends[-1] <= start:
            open_ends.pop()
        shorter = bisect_right(open_ends, -end)
        listed = bisect_right(open_ends, -previous[1]) if previous[0] == start else len(open_ends)
        found = [end] if shorter > 0 and start < end else []
        found += [-x for x in open_ends[shorter:listed]]
        starts += [start] * len(found)
        ends += found
        taken = due
        previous = (start, end)
    return starts, ends

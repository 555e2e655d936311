"""Operators that make new ranges. They give none that is empty."""

from bisect import bisect_left, bisect_right

import numpy

from webstudy.markup.ranges import Range, Ranges, in_any, running_maxima


def flatten(ranges: Ranges, *, join_touching: bool = False) -> Ranges:
    """Merges ranges that overlap or nest, and with `join_touching` those that touch too."""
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
    starts, ends = zip(_beginning_with(p, q), _beginning_with(q, p), strict=True)
    return Ranges.sorting(*(numpy.array(a + b, numpy.int64) for a, b in (starts, ends)))[0]


def _beginning_with(later: Ranges, earlier: Ranges) -> tuple[list[int], list[int]]:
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

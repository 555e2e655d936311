"""Operators that make new ranges. They take sorted ranges, and give none that is empty."""

from bisect import bisect_left, bisect_right

from webstudy.markup.searches import Range


def flatten(ranges: list[Range], *, join_touching: bool = False) -> list[Range]:
    merged: list[Range] = []
    for start, end in ranges:
        if merged and start < merged[-1][1] + join_touching:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        elif start < end:
            merged.append((start, end))
    return merged


def without(p: list[Range], q: list[Range]) -> list[Range]:
    holes = flatten(q, join_touching=True)
    starts, ends = [start for start, _ in holes], [end for _, end in holes]
    found, done = set(), 0
    for start, end in p:
        first, last = bisect_right(ends, start), bisect_left(starts, end)
        if first >= last:
            found.add((start, end))
            continue
        found.update([(start, starts[first]), (ends[last - 1], end)])
        # Nested pieces share the stretches between holes: each is listed once.
        found.update((ends[hole], starts[hole + 1]) for hole in range(max(first, done), last - 1))
        done = max(done, last - 1)
    return sorted((start, end) for start, end in found if start < end)


def intersect(p: list[Range], q: list[Range]) -> list[Range]:
    return sorted(_beginning_with(p, q) | _beginning_with(q, p))


def _beginning_with(later: list[Range], earlier: list[Range]) -> set[Range]:
    """The intersections that start where a range of `later` does."""
    found: set[Range] = set()
    open_ends: list[int] = []  # negated, so that in a tree they come and go at the list's end
    taken, previous = 0, (-1, -1)
    for start, end in later:
        while taken < len(earlier) and earlier[taken][0] <= start:
            negated = -earlier[taken][1]
            place = bisect_left(open_ends, negated)
            if -negated > start and open_ends[place : place + 1] != [negated]:
                open_ends.insert(place, negated)
            taken += 1
        while open_ends and -open_ends[-1] <= start:
            open_ends.pop()
        shorter = bisect_right(open_ends, -end)
        if shorter and start < end:
            found.add((start, end))
        listed = bisect_right(open_ends, -previous[1]) if previous[0] == start else len(open_ends)
        found.update((start, -negated) for negated in open_ends[shorter:listed])
        previous = start, end
    return found

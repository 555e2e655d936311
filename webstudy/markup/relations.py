"""The relations behind the operators. Each says of every p whether it holds to some q."""

import numpy

from webstudy.markup.containment import innermost, sees
from webstudy.markup.ranges import FAR, Mask, Ranges, in_any, running_maxima, suffix_minima


def before(p: Ranges, q: Ranges) -> Mask:
    p, q = _ordered(p, q)
    return p.ends <= int(q.starts.max(initial=-FAR))


def after(p: Ranges, q: Ranges) -> Mask:
    p, q = _ordered(p, q)
    return p.starts >= int(q.ends.min(initial=FAR))


def overlap(p: Ranges, q: Ranges) -> Mask:
    reach = running_maxima(numpy.where(q.starts < q.ends, q.ends, -FAR))
    return (p.starts < p.ends) & (reach[q.starts.searchsorted(p.ends)] > p.starts)


def inside(p: Ranges, q: Ranges) -> Mask:
    reach = running_maxima(q.ends)
    find = q.starts.searchsorted
    return (reach[find(p.starts)] >= p.ends) | (reach[find(p.starts, "right")] > p.ends)


def contain(p: Ranges, q: Ranges) -> Mask:
    soonest = suffix_minima(q.ends)
    find = q.starts.searchsorted
    return (soonest[find(p.starts, "right")] <= p.ends) | (soonest[find(p.starts)] < p.ends)


def directly_before(p: Ranges, q: Ranges) -> Mask:
    """Keeps a p if the first q after it begins before any other p after it has ended."""
    p, q = _ordered(p, q)
    following = numpy.append(q.starts, FAR)[q.starts.searchsorted(p.ends)]
    return following < suffix_minima(p.ends)[p.starts.searchsorted(p.ends)]


def directly_after(p: Ranges, q: Ranges) -> Mask:
    """Keeps, for each q, the p that begin after it but before the first such p has ended."""
    p, q = _ordered(p, q)
    first = p.starts.searchsorted(q.ends)
    return in_any(first, p.starts.searchsorted(suffix_minima(p.ends)[first]), len(p.starts))


def directly_contain(p: Ranges, q: Ranges) -> Mask:
    if not (p.is_nested and len(p.starts)) or q.has_empty():
        return numpy.array(sees(p.pairs(), q.pairs()), bool)
    # Most often the last p to begin before a q contains it, and then it is the innermost.
    last = p.starts.searchsorted(q.starts) - 1
    is_next_too = numpy.append(p.starts, FAR)[last + 1] == q.starts
    is_settled = (last >= 0) & (p.ends[last] >= q.ends) & ~is_next_too
    kept = numpy.zeros(len(p.starts), bool)
    kept[last[is_settled]] = True
    if not is_settled.all():
        rest = q.at(~is_settled)
        candidates = contain(p, rest)
        kept[candidates] |= numpy.array(innermost(p.at(candidates), rest), bool)
    return kept


def directly_inside(p: Ranges, q: Ranges) -> Mask:
    # With both ends negated, to be inside is to contain.
    return numpy.array(sees(*(Ranges(-x.starts, -x.ends).pairs() for x in (p, q))), bool)


def _ordered(*sides: Ranges) -> tuple[Ranges, ...]:
    """Stretches the offsets so that an empty range is not before itself. All else is kept."""
    if not any(side.has_empty() for side in sides):
        return sides
    return tuple(
        Ranges(4 * starts + 3 - 2 * (starts == ends), 4 * ends + 2 * (starts == ends))
        for starts, ends, _ in sides
    )

"""Every operator against a brute-force reading of its definition."""

import random
from functools import cache
from itertools import groupby

import pytest

from tests.markup.pages import random_html, random_set, ranges
from webstudy.algebra import Page

RELATIONS = {
    "before": lambda x, y: x[1] <= y[0] and x != y,
    "after": lambda x, y: y[1] <= x[0] and x != y,
    "inside": lambda x, y: y[0] <= x[0] and x[1] <= y[1] and x != y,
    "contain": lambda x, y: x[0] <= y[0] and y[1] <= x[1] and x != y,
    "overlap": lambda x, y: bool(set(range(*x)) & set(range(*y))),
}


@pytest.fixture(scope="module")
def cases():
    found = []
    for seed in range(500):
        dice = random.Random(seed)
        page = Page(random_html(dice))
        found.append((random_set(dice, page), random_set(dice, page)))
    return [(p, q, tuple(ranges(p)), tuple(ranges(q))) for p, q in found]


def agree(cases, operate, define):
    for seed, (p, q, p_ranges, q_ranges) in enumerate(cases):
        assert ranges(operate(p, q)) == sorted(set(define(p_ranges, q_ranges))), seed


@pytest.mark.parametrize("name", [*RELATIONS, *(f"directly_{x}" for x in list(RELATIONS)[:4])])
def test_relations(cases, name):
    holds = RELATIONS[name.removeprefix("directly_")]

    @cache
    def kept(ps, qs):
        between = ps if name.startswith("directly") else []
        return {
            p
            for p in ps
            for q in qs
            if holds(p, q) and not any(holds(p, r) and holds(r, q) for r in between)
        }

    agree(cases, lambda p, q: getattr(p, name)(q), kept)
    agree(cases, lambda p, q: getattr(p, f"not_{name}")(q), lambda ps, qs: set(ps) - kept(ps, qs))


def test_set_operators(cases):
    agree(cases, lambda p, q: p | q, lambda ps, qs: {*ps, *qs})
    agree(cases, lambda p, q: p & q, lambda ps, qs: set(ps) & set(qs))
    agree(cases, lambda p, q: p - q, lambda ps, qs: set(ps) - set(qs))


def test_without(cases):
    def define(ps, qs):
        covered = {atom for q in qs for atom in range(*q)}
        for p in ps:
            for is_covered, run in groupby(range(*p), key=covered.__contains__):
                if not is_covered:
                    offsets = list(run)
                    yield offsets[0], offsets[-1] + 1

    agree(cases, lambda p, q: p.without(q), define)


def test_intersect(cases):
    def define(ps, qs):
        overlapping = [(p, q) for p in ps for q in qs if RELATIONS["overlap"](p, q)]
        return [(max(p[0], q[0]), min(p[1], q[1])) for p, q in overlapping]

    agree(cases, lambda p, q: p.intersect(q), define)


def test_flatten(cases):
    def define(ps, _):
        groups = []
        for atoms in (set(range(*p)) for p in ps if p[0] < p[1]):
            joined = atoms.union(*(group for group in groups if group & atoms))
            groups = [*(group for group in groups if not group & atoms), joined]
        return [(min(group), max(group) + 1) for group in groups]

    agree(cases, lambda p, q: p.flatten(), define)


def test_the_cases_have_what_is_hard(cases):
    sets = [p for _, _, p, _ in cases]
    assert sum(any(start == end for start, end in p) for p in sets) > 50
    assert sum(len({start for start, _ in p}) < len(p) for p in sets) > 50
    assert sum(any(a < c < b < d for a, b in p for c, d in p) for p in sets) > 50

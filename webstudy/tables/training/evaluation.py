"""Cross-validation, on leaf tables as in Wang and Hu's paper."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from webstudy.runs.errors import BadInput
from webstudy.tables.classifier import is_data
from webstudy.tables.training.corpus import Example
from webstudy.tables.training.fitting import fit

FOLDS = 10
SHUFFLES_BY_SITE = 3
RESAMPLES = 1000

Verdict = tuple[Example, bool]
Confusion = Counter[tuple[bool, bool]]
"""Counts by (label, verdict)."""


class Score(NamedTuple):
    corpus: str
    method: str
    data: tuple[float, float, float]
    """Precision, recall and F1."""
    layout: tuple[float, float, float]
    interval: tuple[float, float] | None
    """Of F1 for data, at 95%, from resampling sites."""


def evaluate(examples: Sequence[Example]) -> list[Score]:
    methods: dict[str, list[Verdict]] = {}
    groupings: list[tuple[str, Callable[[int, Example], object], int]] = [
        ("model, by site", lambda _, example: example.site, SHUFFLES_BY_SITE),
        ("model, by page", lambda _, example: (example.corpus, example.page), 1),
        ("model, random", lambda number, _: number, 1),
    ]
    for method, group_of, shuffles in groupings:
        groups = [group_of(*numbered) for numbered in enumerate(examples)]
        try:
            methods[method] = [
                verdict for seed in range(shuffles) for verdict in _held_out(examples, groups, seed)
            ]
        except BadInput:  # too few groups to leave any out
            methods[method] = []
    methods["two-row rule"] = [(example, example.by_two_rows) for example in examples]
    methods["2005 rule"] = [(example, example.by_2005_rule) for example in examples]
    return [
        _score(corpus, method, leaves)
        for corpus in dict.fromkeys(example.corpus for example in examples)
        for method, verdicts in methods.items()
        if (leaves := [v for v in verdicts if v[0].corpus == corpus and v[0].is_leaf])
    ]


def _held_out(examples: Sequence[Example], groups: list[object], seed: int) -> Iterator[Verdict]:
    order = list(dict.fromkeys(groups))
    random.Random(seed).shuffle(order)
    fold_of = {group: position % FOLDS for position, group in enumerate(order)}
    folds = [(fold_of[group], example) for group, example in zip(groups, examples, strict=True)]
    for fold in range(min(FOLDS, len(order))):
        model = fit([example for own, example in folds if own != fold])
        for own, example in folds:
            if own == fold:
                yield example, is_data(example.probability(model))


def _score(corpus: str, method: str, verdicts: Iterable[Verdict]) -> Score:
    by_site: defaultdict[str, Confusion] = defaultdict(Counter)
    for example, verdict in verdicts:
        by_site[example.site][example.is_data, verdict] += 1
    whole = sum(by_site.values(), Confusion())
    interval = _interval(list(by_site.values())) if method.endswith("site") else None
    return Score(corpus, method, _measures(whole, True), _measures(whole, False), interval)


def _measures(counts: Confusion, label: bool) -> tuple[float, float, float]:
    hits = counts[label, label]
    false = counts[not label, label]
    missed = counts[label, not label]
    return hits / (hits + false or 1), hits / (hits + missed or 1), _f1(hits, false + missed)


def _f1(hits: int, errors: int) -> float:
    return 2 * hits / (2 * hits + errors or 1)


def _interval(sites: list[Confusion]) -> tuple[float, float]:
    pairs = [(site[True, True], site[True, False] + site[False, True]) for site in sites]
    dice = random.Random(0)
    draws = (zip(*dice.choices(pairs, k=len(pairs)), strict=True) for _ in range(RESAMPLES))
    scores = sorted(_f1(sum(hits), sum(errors)) for hits, errors in draws)
    return scores[RESAMPLES // 40], scores[-RESAMPLES // 40]

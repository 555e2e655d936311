"""Cross-validation, on leaf tables as in Wang and Hu's paper."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from webstudy.runs.errors import BadInput
from webstudy.tables.classifier.decision import is_data
from webstudy.tables.training.corpus import LabelledTable
from webstudy.tables.training.fitting import fit

FOLDS = 10
SHUFFLES_BY_SITE = 3
RESAMPLES = 1000

Prediction = tuple[LabelledTable, bool]
Confusion = Counter[tuple[bool, bool]]
"""A confusion matrix: counts by true label and prediction."""


class EvaluationScore(NamedTuple):
    """How well one method does on the leaf tables of one corpus."""

    corpus: str
    method: str
    data: tuple[float, float, float]
    """Precision, recall and F1."""
    layout: tuple[float, float, float]
    interval: tuple[float, float] | None
    """The 95% interval of F1 for data, if the folds were by site."""


def evaluate(examples: Sequence[LabelledTable]) -> list[EvaluationScore]:
    """Scores the model by grouped ten-fold cross-validation, and the two baselines beside it.

    The folds are grouped in three ways: by site, by page, and not at all. Only the first says what
    to expect on new sites, since the tables of one site are alike.
    """
    methods: dict[str, list[Prediction]] = {}
    groupings: list[tuple[str, Callable[[int, LabelledTable], object], int]] = [
        ("model, by site", lambda _, example: example.site, SHUFFLES_BY_SITE),
        ("model, by page", lambda _, example: (example.corpus, example.page), 1),
        ("model, random", lambda number, _: number, 1),
    ]
    for method, group_of, shuffles in groupings:
        groups = [group_of(*numbered) for numbered in enumerate(examples)]
        try:
            methods[method] = [
                predicted
                for seed in range(shuffles)
                for predicted in _cross_validate(examples, groups, seed)
            ]
        except BadInput:  # too few groups to leave any out
            methods[method] = []
    methods["two-row rule"] = [(example, example.by_two_row_rule) for example in examples]
    methods["2005 rule"] = [(example, example.by_2005_rule) for example in examples]
    scores = []
    for corpus in dict.fromkeys(example.corpus for example in examples):
        for method, predictions in methods.items():
            leaves = [each for each in predictions if each[0].corpus == corpus and each[0].is_leaf]
            if leaves:
                scores.append(_score(corpus, method, leaves))
    return scores


def _cross_validate(
    examples: Sequence[LabelledTable], groups: list[object], seed: int
) -> Iterator[Prediction]:
    """Predicts each example by a model that was trained without any example of its group."""
    order = list(dict.fromkeys(groups))
    random.Random(seed).shuffle(order)
    fold_of = {group: position % FOLDS for position, group in enumerate(order)}
    folds = [(fold_of[group], example) for group, example in zip(groups, examples, strict=True)]
    for fold in range(min(FOLDS, len(order))):
        model = fit([example for its_fold, example in folds if its_fold != fold])
        for its_fold, example in folds:
            if its_fold == fold:
                yield example, is_data(example.probability(model))


def _score(corpus: str, method: str, predictions: Iterable[Prediction]) -> EvaluationScore:
    by_site: defaultdict[str, Confusion] = defaultdict(Counter)
    for example, predicted in predictions:
        by_site[example.site][example.is_data, predicted] += 1
    whole = sum(by_site.values(), Confusion())
    interval = _bootstrap_interval(list(by_site.values())) if method.endswith("site") else None
    return EvaluationScore(
        corpus,
        method,
        _precision_recall_f1(whole, True),
        _precision_recall_f1(whole, False),
        interval,
    )


def _precision_recall_f1(counts: Confusion, label: bool) -> tuple[float, float, float]:
    true_positives = counts[label, label]
    false_positives = counts[not label, label]
    false_negatives = counts[label, not label]
    precision = true_positives / (true_positives + false_positives or 1)
    recall = true_positives / (true_positives + false_negatives or 1)
    return precision, recall, _f1(true_positives, false_positives + false_negatives)


def _f1(true_positives: int, errors: int) -> float:
    return 2 * true_positives / (2 * true_positives + errors or 1)


def _bootstrap_interval(sites: list[Confusion]) -> tuple[float, float]:
    """Returns the 95% percentile interval of F1, by a cluster bootstrap that resamples sites."""
    pairs = [(site[True, True], site[True, False] + site[False, True]) for site in sites]
    generator = random.Random(0)
    resamples = (
        zip(*generator.choices(pairs, k=len(pairs)), strict=True) for _ in range(RESAMPLES)
    )
    scores = sorted(_f1(sum(true_positives), sum(errors)) for true_positives, errors in resamples)
    return scores[RESAMPLES // 40], scores[-RESAMPLES // 40]

"""Adds up the scores of many small trees without walking each one.

Each tree has a byte of one long integer, and each of its leaves a bit. A value above a threshold
rules out the leaves on the low side, and a tree ends at the first leaf that is left. So the work in
Python is one search for each feature, however many trees there are.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate
from operator import getitem, or_
from typing import Any

Tree = Any
"""A score, or `[feature, threshold, tree if at most that, tree if more]`."""

MAX_LEAVES = 8
MAX_PACKED = 2000


class Forest:
    """Scores features by a list of trees. A tree that is too large to pack is walked."""

    def __init__(self, trees: list[Tree]) -> None:
        self._scores: list[list[float]] = []
        self._walked: list[Tree] = []
        ruled_out: defaultdict[str, defaultdict[float, int]] = defaultdict(lambda: defaultdict(int))
        for tree in trees:
            if len(self._scores) == MAX_PACKED or not _is_small(tree):
                self._walked.append(tree)
                continue
            tests: list[tuple[str, float, int]] = []
            leaves: list[float] = []
            _unfold(tree, tests, leaves)
            for feature, threshold, bits in tests:
                ruled_out[feature][threshold] |= bits << MAX_LEAVES * len(self._scores)
            # No test rules out the last leaf, so its bit is never set.
            states = range(1 << len(leaves) - 1)
            self._scores.append([leaves[(~bits & bits + 1).bit_length() - 1] for bits in states])
        self._tests = [
            (feature, sorted(bits), [0, *accumulate(map(bits.__getitem__, sorted(bits)), or_)])
            for feature, bits in ruled_out.items()
        ]

    def score(self, features: Mapping[str, float]) -> float:
        bits = 0
        for feature, thresholds, ruled_out in self._tests:
            bits |= ruled_out[bisect_left(thresholds, features[feature])]
        score: float = sum(map(getitem, self._scores, bits.to_bytes(len(self._scores), "little")))
        for node in self._walked:
            while type(node) is list:
                node = node[2] if features[node[0]] <= node[1] else node[3]
            score += node
        return score


def _is_small(tree: Tree) -> bool:
    waiting = [tree]
    tests = 0
    while waiting and tests < MAX_LEAVES:
        node = waiting.pop()
        if type(node) is list:
            tests += 1
            waiting += node[2:]
    return tests < MAX_LEAVES


def _unfold(node: Tree, tests: list[tuple[str, float, int]], leaves: list[float]) -> None:
    """Lists the leaves from low to high, and each test with the bits of those on its low side."""
    if type(node) is not list:
        leaves.append(node)
        return
    first = len(leaves)
    _unfold(node[2], tests, leaves)
    tests.append((node[0], node[1], (1 << len(leaves)) - (1 << first)))
    _unfold(node[3], tests, leaves)

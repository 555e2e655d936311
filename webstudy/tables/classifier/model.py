"""The classifier's model: gradient-boosted decision trees, stored as plain JSON."""

import hashlib
import json
import math
import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import resources
from itertools import accumulate
from operator import getitem, or_
from pathlib import Path
from typing import Any

from webstudy.runs.user_files import decode_text
from webstudy.tables.classifier.data_patterns import KINDS
from webstudy.tables.classifier.features import feature_names
from webstudy.tables.classifier.quick_features import Features

DecisionTree = Any
"""A score, or `[feature, threshold, tree if at most that, tree if more]`."""

MAX_LEAVES = 8
MAX_PACKED = 2000

FORMAT = "webstudy table model"
VERSION = 1
"""A change to what any feature means needs a new version, and the old features kept beside it."""

_BUNDLED = "the bundled model"
MAX_BYTES = 20 * 1024 * 1024

DECISIVE_SCORE = 1.75
"""A first-stage score this far from 0 skips the second stage: odds of about 6 to 1."""


class TreeEnsemble:
    """Adds up the scores of many small decision trees without walking each one.

    This is the bit-vector method known as QuickScorer. Each tree has a byte of one long integer,
    and each of its leaves a bit. A value above a threshold rules out the leaves on the low side,
    and a tree ends at the first leaf that is left. So the work in Python is one binary search for
    each feature, however many trees there are. A tree with more than 8 leaves is walked in the
    usual way.
    """

    def __init__(self, trees: list[DecisionTree]) -> None:
        self._leaf_tables: list[list[float]] = []
        self._large_trees: list[DecisionTree] = []
        ruled_out: defaultdict[str, defaultdict[float, int]] = defaultdict(lambda: defaultdict(int))
        for tree in trees:
            if len(self._leaf_tables) == MAX_PACKED or not _fits_in_a_byte(tree):
                self._large_trees.append(tree)
                continue
            tests: list[tuple[str, float, int]] = []
            leaves: list[float] = []
            _flatten(tree, tests, leaves)
            for feature, threshold, bits in tests:
                ruled_out[feature][threshold] |= bits << MAX_LEAVES * len(self._leaf_tables)
            # No test rules out the last leaf, so its bit is never set.
            states = range(1 << len(leaves) - 1)
            lowest_clear_bits = [(~bits & bits + 1).bit_length() - 1 for bits in states]
            self._leaf_tables.append([leaves[bit] for bit in lowest_clear_bits])
        # For each feature: its sorted thresholds, and the leaves that passing n of them rules out.
        self._tests: list[tuple[str, list[float], list[int]]] = []
        for feature, by_threshold in ruled_out.items():
            thresholds = sorted(by_threshold)
            masks = accumulate((by_threshold[x] for x in thresholds), or_, initial=0)
            self._tests.append((feature, thresholds, list(masks)))

    def score(self, features: Mapping[str, float]) -> float:
        """Returns the sum of the trees' leaves, which is the log-odds of data."""
        bits = 0
        for feature, thresholds, ruled_out in self._tests:
            bits |= ruled_out[bisect_left(thresholds, features[feature])]
        byte_per_tree = bits.to_bytes(len(self._leaf_tables), "little")
        score: float = sum(map(getitem, self._leaf_tables, byte_per_tree))
        for node in self._large_trees:
            while type(node) is list:
                node = node[2] if features[node[0]] <= node[1] else node[3]
            score += node
        return score


def _fits_in_a_byte(tree: DecisionTree) -> bool:
    stack = [tree]
    tests = 0
    while stack and tests < MAX_LEAVES:
        node = stack.pop()
        if type(node) is list:
            tests += 1
            stack += node[2:]
    return tests < MAX_LEAVES


def _flatten(node: DecisionTree, tests: list[tuple[str, float, int]], leaves: list[float]) -> None:
    """Lists the leaves from low to high, and each test with the bits of those on its low side."""
    if type(node) is not list:
        leaves.append(node)
        return
    first = len(leaves)
    _flatten(node[2], tests, leaves)
    tests.append((node[0], node[1], (1 << len(leaves)) - (1 << first)))
    _flatten(node[3], tests, leaves)


@dataclass(frozen=True, eq=False)
class Model:
    """A cascade of two ensembles: `quick_trees` see every table, and `trees` only doubtful ones."""

    quick_trees: list[DecisionTree]
    trees: list[DecisionTree]
    name: str = ""
    """Identifies the model in stores and reports. It ends with a digest of the trees."""
    kinds: Mapping[str, float] = field(default_factory=dict)
    """A fixed probability for each of `KINDS` that was nearly always data in training."""

    def probability(
        self,
        kind: str,
        quick_features: Callable[[], Features],
        full_features: Callable[[], Features],
    ) -> float:
        """Returns the probability of data, and computes no more features than it needs."""
        if kind in self.kinds:
            return self.kinds[kind]
        quick = quick_features()
        score = self._quick_ensemble.score(quick)
        if abs(score) < DECISIVE_SCORE:
            score = self._full_ensemble.score(quick | full_features())
        return (1 + math.tanh(score / 2)) / 2  # the logistic function, without overflow

    @cached_property
    def _quick_ensemble(self) -> TreeEnsemble:
        return TreeEnsemble(self.quick_trees)

    @cached_property
    def _full_ensemble(self) -> TreeEnsemble:
        return TreeEnsemble(self.trees)

    def as_json(self, trained_on: Mapping[str, int]) -> str:
        """Returns the text of the model's file, with one tree on each line."""
        head = {"format": FORMAT, "version": VERSION, "trained_on": trained_on, "kinds": self.kinds}
        text = json.dumps(head)[:-1]
        for key, trees in (("glance_trees", self.quick_trees), ("trees", self.trees)):
            lines = ",\n".join(json.dumps(tree, separators=(",", ":")) for tree in trees)
            text += f', "{key}": [\n{lines}\n]'
        return text + "}\n"


@cache
def bundled_model() -> Model:
    """Returns the model that comes with the package."""
    file = resources.files("webstudy.tables") / "model.json"
    return _parse_model(file.read_text(encoding="utf-8"), _BUNDLED)


def is_bundled(name: str) -> bool:
    """True if a model's name is that of the one bundled with this release or another."""
    return name.startswith(_BUNDLED)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Reads and checks a file that `scrapy train` has written.

    It raises `OSError` if the file cannot be read, and `ValueError` with the reason if it is no
    usable model.
    """
    with Path(path).open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError("a model file is at most 20 MiB")
    model = _parse_model(decode_text(data), "a model of the user's")
    quick, added = feature_names()
    _check_trees(model.quick_trees, quick)
    _check_trees(model.trees, quick + added)
    return model


def _check_trees(trees: list[DecisionTree], known: list[str]) -> None:
    """Raises `ValueError` unless each node is a finite score, or a test of a known feature."""
    stack = list(trees)
    while stack:
        match stack.pop():
            case float(score) | int(score) if math.isfinite(score):
                pass
            case [str(feature), float() | int(), low, high] if feature in known:
                stack += (low, high)
            case node:
                raise ValueError(f"the model has a node that makes no sense: {str(node)[:60]}")


def _read_kinds(found: object) -> dict[str, float]:
    if isinstance(found, dict) and all(
        kind in KINDS and isinstance(share, float | int) and 0 <= share <= 1
        for kind, share in found.items()
    ):
        return {kind: float(share) for kind, share in found.items()}
    raise ValueError(f"the model has a list of kinds that makes no sense: {str(found)[:60]}")


def _parse_model(text: str, description: str) -> Model:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        content = None
    match content:
        case {"format": str(kind), "version": version} if kind == FORMAT and version != VERSION:
            raise ValueError(f"the model has format version {version}: upgrade webstudy")
        case {
            "format": str(kind),
            "version": _,
            "glance_trees": list(quick),
            "trees": list(trees),
        } if kind == FORMAT:
            kinds = _read_kinds(content.get("kinds", {}))
            # A file without kinds keeps the name under which stores already know it.
            parts = [quick, trees, kinds] if kinds else [quick, trees]
            digest = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]
            return Model(quick, trees, f"{description} ({digest})", kinds)
    raise ValueError("it is not a model that the command `train` has written")

"""The model file: boosted decision trees as plain JSON."""

import hashlib
import json
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import resources
from pathlib import Path

from webstudy.runs.user_files import decode_text
from webstudy.tables.features import feature_names
from webstudy.tables.forest import Forest, Tree
from webstudy.tables.glance import Features
from webstudy.tables.records import KINDS

FORMAT = "webstudy table model"
VERSION = 1
"""A change to what any feature means needs a new version, and the old features kept beside it."""

_BUNDLED = "the bundled model"
MAX_BYTES = 20 * 1024 * 1024

SURE = 1.75
"""A glance's score beyond which there is no closer look: odds of about 6 to 1, either way."""


@dataclass(frozen=True, eq=False)
class Model:
    """Two sets of trees: one judges a table at a glance, and one after a closer look."""

    glance_trees: list[Tree]
    trees: list[Tree]
    name: str = ""
    kinds: Mapping[str, float] = field(default_factory=dict)
    """The probability for each kind of table that the model's labels agreed about."""

    def probability(
        self, kind: str, glance: Callable[[], Features], closer_look: Callable[[], Features]
    ) -> float:
        """Returns the probability of data, and computes no more features than it needs."""
        if kind in self.kinds:
            return self.kinds[kind]
        first = glance()
        score = self._glance_forest.score(first)
        if abs(score) < SURE:
            score = self._forest.score(first | closer_look())
        return (1 + math.tanh(score / 2)) / 2

    @cached_property
    def _glance_forest(self) -> Forest:
        return Forest(self.glance_trees)

    @cached_property
    def _forest(self) -> Forest:
        return Forest(self.trees)

    def as_json(self, trained_on: Mapping[str, int]) -> str:
        """Returns the text of the model's file, with one tree on each line."""
        head = {"format": FORMAT, "version": VERSION, "trained_on": trained_on, "kinds": self.kinds}
        text = json.dumps(head)[:-1]
        for key, trees in (("glance_trees", self.glance_trees), ("trees", self.trees)):
            lines = ",\n".join(json.dumps(tree, separators=(",", ":")) for tree in trees)
            text += f', "{key}": [\n{lines}\n]'
        return text + "}\n"


@cache
def bundled_model() -> Model:
    file = resources.files("webstudy.tables") / "model.json"
    return _parse(file.read_text(encoding="utf-8"), _BUNDLED)


def is_bundled(name: str) -> bool:
    """Says whether a model's name is that of the one bundled with this release or another."""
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
    model = _parse(decode_text(data), "a model of the user's")
    first, closer = feature_names()
    _check(model.glance_trees, first)
    _check(model.trees, first + closer)
    return model


def _check(trees: list[Tree], known: list[str]) -> None:
    waiting = list(trees)
    while waiting:
        match waiting.pop():
            case float(score) | int(score) if math.isfinite(score):
                pass
            case [str(feature), float() | int(), low, high] if feature in known:
                waiting += (low, high)
            case node:
                raise ValueError(f"the model has a node that makes no sense: {str(node)[:60]}")


def _kinds(found: object) -> dict[str, float]:
    if isinstance(found, dict) and all(
        kind in KINDS and isinstance(share, float | int) and 0 <= share <= 1
        for kind, share in found.items()
    ):
        return {kind: float(share) for kind, share in found.items()}
    raise ValueError(f"the model has a list of kinds that makes no sense: {str(found)[:60]}")


def _parse(text: str, what: str) -> Model:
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
            "glance_trees": list(first),
            "trees": list(trees),
        } if kind == FORMAT:
            kinds = _kinds(content.get("kinds", {}))
            # A file without kinds keeps the name under which stores already know it.
            parts = [first, trees, kinds] if kinds else [first, trees]
            digest = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]
            return Model(first, trees, f"{what} ({digest})", kinds)
    raise ValueError("it is not a model written by `scrapy train`")

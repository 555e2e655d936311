"""The model file: boosted decision trees as plain JSON."""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from webstudy.tables.features import feature_names

FORMAT = "webstudy table model"
VERSION = 1
"""A change to what any feature means needs a new version, and the old features kept beside it."""

MAX_BYTES = 20 * 1024 * 1024

Tree = Any
"""A score, or `[feature, threshold, tree if at most that, tree if more]`."""


@dataclass(frozen=True, eq=False)
class Model:
    trees: list[Tree]
    name: str = ""

    def probability(self, features: Mapping[str, float]) -> float:
        score = 0.0
        for node in self.trees:
            while type(node) is list:
                node = node[2] if features[node[0]] <= node[1] else node[3]
            score += node
        return (1 + math.tanh(score / 2)) / 2

    def as_json(self, trained_on: Mapping[str, int]) -> str:
        head = json.dumps({"format": FORMAT, "version": VERSION, "trained_on": trained_on})
        trees = ",\n".join(json.dumps(tree, separators=(",", ":")) for tree in self.trees)
        return f'{head[:-1]}, "trees": [\n{trees}\n]}}\n'


@cache
def bundled_model() -> Model:
    return _parse((resources.files(__package__) / "model.json").read_bytes(), "the bundled model")


def load_model(path: str | os.PathLike[str]) -> Model:
    """Raises OSError, or ValueError with the reason."""
    with Path(path).open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError("a model file is at most 20 MiB")
    model = _parse(data, "a model of the user's")
    known = feature_names()
    waiting = list(model.trees)
    while waiting:
        match waiting.pop():
            case float(score) | int(score) if math.isfinite(score):
                pass
            case [str(feature), float() | int(), low, high] if feature in known:
                waiting += (low, high)
            case node:
                raise ValueError(f"the model has a node that makes no sense: {str(node)[:60]}")
    return model


def _parse(data: bytes, what: str) -> Model:
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        content = None
    match content:
        case {"format": str(kind), "version": version, "trees": list(trees)} if kind == FORMAT:
            if version != VERSION:
                raise ValueError(f"the model has format version {version}: upgrade webstudy")
            digest = hashlib.sha256(json.dumps(trees).encode()).hexdigest()[:12]
            return Model(trees, f"{what} ({digest})")
    raise ValueError("it is not a model written by `scrapy train`")

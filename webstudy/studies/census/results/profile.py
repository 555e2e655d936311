"""Describes the tables: their contents and sizes, and how far the rules agree."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from webstudy.studies.census.previews import EXAMPLES_PER_CORNER, Corner, site_rank
from webstudy.studies.census.results import queries
from webstudy.studies.census.store import CensusStore

CONTENTS = ("pictures", "forms", "numbers", "prices")
SIZES = {"0–1": 1, "2": 2, "3–5": 5, "6–10": 10, "11–20": 20, "21–50": 50, "over 50": None}


class Example(NamedTuple):
    """A table that the report shows a few cells of."""

    url: str
    line: int
    rows: int
    columns: int
    probability: float
    preview: list[list[str]]


@dataclass(frozen=True)
class Profile:
    """What the report says of the tables, beyond how many there are."""

    counts: dict[str, dict[str, Any]]
    """The counts for summary.json, each split into `data` and `layout`."""
    examples: dict[Corner, list[Example]]


def profile(store: CensusStore) -> Profile:
    """Works out the profile of all the tables that count in a stored census."""
    counts: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for number, label, label_2005, rows, columns, *held in queries.table_kinds(store):
        counts["agreement"][f"{label_2005}_2005", label] += number
        counts["rows"][_size(rows), label] += number
        counts["columns"][_size(columns), label] += number
        for name, is_held in zip(CONTENTS, held, strict=True):
            counts["contents"][name, label] += number * is_held
    keys: dict[str, Any] = {
        "agreement": ("data_2005", "layout_2005"),
        "contents": CONTENTS,
        "rows": SIZES,
        "columns": SIZES,
    }
    nested: dict[str, dict[str, Any]] = {
        topic: {key: {x: counts[topic][key, x] for x in ("data", "layout")} for key in keys[topic]}
        for topic in keys
    }
    return Profile(nested, _examples(store))


def _size(count: int) -> str:
    return next(name for name, most in SIZES.items() if most is None or count <= most)


def _examples(store: CensusStore) -> dict[Corner, list[Example]]:
    best: defaultdict[Corner, dict[str, Example]] = defaultdict(dict)
    for site, is_data, is_data_2005, *facts, preview in queries.previews(store):
        chosen = best[bool(is_data), bool(is_data_2005)]
        chosen.setdefault(site, Example._make((*facts, json.loads(preview))))
        if len(chosen) > EXAMPLES_PER_CORNER:
            del chosen[max(chosen, key=site_rank)]
    return {corner: list(chosen.values()) for corner, chosen in best.items()}

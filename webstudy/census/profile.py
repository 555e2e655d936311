"""What the tables are like: their contents, sizes and accessibility, and how the rules agree."""

import heapq
import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from webstudy.census import results
from webstudy.census.examples import EXAMPLES_PER_CORNER, Corner, site_rank
from webstudy.census.store import CensusStore

CONTENTS = ("pictures", "forms", "numbers", "prices")
SIZES = {"0–1": 1, "2": 2, "3–5": 5, "6–10": 10, "11–20": 20, "21–50": 50, "over 50": None}
SITES_IN_THE_REPORT = 50


class Example(NamedTuple):
    url: str
    line: int
    rows: int
    columns: int
    probability: float
    preview: list[list[str]]


class SiteAccessibility(NamedTuple):
    site: str
    no_header_cells: int
    layout_announced_as_data: int
    first_url: str
    first_line: int


@dataclass(frozen=True)
class Profile:
    counts: dict[str, dict[str, Any]]
    """For summary.json: each count is of `data` and of `layout` tables."""
    examples: dict[Corner, list[Example]]
    least_accessible: list[SiteAccessibility]
    sites_with_findings: int


def profile(store: CensusStore) -> Profile:
    counts: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for number, label, label_2005, rows, columns, *held in results.table_kinds(store):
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
    sites = _accessibility(store)
    nested["accessibility"] = {
        problem: sum(getattr(site, problem) for site in sites) for problem in results.PROBLEMS
    }
    worst = heapq.nlargest(SITES_IN_THE_REPORT, sites, key=lambda site: site[1] + site[2])
    return Profile(nested, _examples(store), worst, len(sites))


def _size(count: int) -> str:
    return next(name for name, most in SIZES.items() if most is None or count <= most)


def _accessibility(store: CensusStore) -> list[SiteAccessibility]:
    sites: dict[str, SiteAccessibility] = {}
    for site, url, line, _, problem in results.accessibility_rows(store):
        known = sites.get(site) or SiteAccessibility(site, 0, 0, url, line)
        sites[site] = known._replace(**{problem: getattr(known, problem) + 1})
    return list(sites.values())


def _examples(store: CensusStore) -> dict[Corner, list[Example]]:
    best: defaultdict[Corner, dict[str, Example]] = defaultdict(dict)
    for site, is_data, is_data_2005, *facts, preview in results.previews(store):
        chosen = best[bool(is_data), bool(is_data_2005)]
        chosen.setdefault(site, Example._make((*facts, json.loads(preview))))
        if len(chosen) > EXAMPLES_PER_CORNER:
            del chosen[max(chosen, key=site_rank)]
    return {corner: list(chosen.values()) for corner, chosen in best.items()}

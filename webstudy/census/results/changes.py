"""Works out what changed between two censuses."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from webstudy.census.live.outcomes import PENDING
from webstudy.census.names import OTHER_GROUP
from webstudy.census.results import figures, queries
from webstudy.census.results.figures import TOTAL, GroupRow, Paired
from webstudy.census.store import CensusStore
from webstudy.items import SiteRow
from webstudy.reporting.changes import Changes, Listing
from webstudy.reporting.text import number, span

NOT_LISTED = "not_listed"

_COLUMNS = (
    *("group", "change", "its interval", "old %", "old interval", "new %", "new interval"),
    *("old sites", "new sites"),
)
_METHOD = ("max_pages=", "render=")


class GroupChange(NamedTuple):
    """One row of changes.csv: a group's figures in both censuses, and the change in points."""

    group: str
    old_sites_reached: int
    new_sites_reached: int
    old_tables: int
    new_tables: int
    old_data_percent: float | None
    old_data_percent_low: float | None
    old_data_percent_high: float | None
    new_data_percent: float | None
    new_data_percent_low: float | None
    new_data_percent_high: float | None
    change: float | None
    change_low: float | None
    change_high: float | None


class SiteChange(NamedTuple):
    """A site that only one of the two censuses reached. `change` is `came` or `went`."""

    site: str
    change: str
    old_outcome: str
    new_outcome: str


def compare(old_folder: Path, new_folder: Path) -> Changes:
    """Compares two stored censuses: each group's share of data tables, and the sites reached."""
    with (
        CensusStore.open(old_folder, write=False) as old,
        CensusStore.open(new_folder, write=False) as new,
        old.transaction(),
        new.transaction(),
    ):
        notes = list(_cautions(old, new))
        before, after = ({x.group: x for x in figures.sum_up(s).rows} for s in (old, new))
        paired, sites = defaultdict[str, Paired](Paired), []
        for name, group, then, now in _side_by_side(old, new):
            for key in (group, TOTAL):
                paired[key].add(then, now)
            was, became = (row.outcome if row else NOT_LISTED for row in (then, now))
            if (was == "ok") != (became == "ok") and PENDING not in (was, became):
                sites.append(SiteChange(name, "went" if was == "ok" else "came", was, became))
    order = sorted(before | after, key=lambda group: (group == TOTAL, group == OTHER_GROUP, group))
    groups = [_change(x, before.get(x), after.get(x), paired[x]) for x in order]
    came, went = ([x for x in sites if x.change == change] for change in ("came", "went"))
    return Changes(
        title="Two censuses compared",
        notes=notes,
        caption="The share of data tables in percent, and its change in points, with 95% intervals",
        columns=_COLUMNS,
        rows=list(map(_shown, groups)),
        listings=[
            Listing("Sites that came", [f"{x.site} (was {_words(x.old_outcome)})" for x in came]),
            Listing("Sites that went", [f"{x.site} (now {_words(x.new_outcome)})" for x in went]),
        ],
        files={
            "changes.csv": (GroupChange._fields, groups),
            "sites.csv": (SiteChange._fields, sites),
        },
        summary={
            "groups": [group._asdict() for group in groups[:-1]],
            "total": groups[-1]._asdict(),
            "came": len(came),
            "went": len(went),
        },
    )


def _cautions(old: CensusStore, new: CensusStore) -> Iterator[str]:
    for store in (old, new):
        unit, done, total = store.progress()
        if done < total or store.fact("identity") is None:
            yield f"{store.folder} is incomplete: {total - done:,} of {total:,} {unit} are pending."
    then, now = map(_method, (old, new))
    differing = [key for key in then | now if then.get(key) != now.get(key)]
    if differing:
        yield f"The two differ in {' and '.join(differing)}, which changes the figures too."


def _method(store: CensusStore) -> dict[str, object]:
    identity = store.fact("identity") or {}
    method = {key: identity.get(key) for key in _METHOD}
    method["the model"] = store.classifiers()
    return method | {"shard=": store.fact("shard"), "source=": bool(identity.get("source="))}


def _side_by_side(
    old: CensusStore, new: CensusStore
) -> Iterator[tuple[str, str, SiteRow | None, SiteRow | None]]:
    then = ((row.site, 0, row) for row in queries.site_rows(old))
    now = ((row.site, 1, row) for row in queries.site_rows(new))
    for name, found in groupby(heapq.merge(then, now), key=lambda each: each[0]):
        rows = {side: row for _, side, row in found}
        yield name, next(iter(rows.values())).group, rows.get(0), rows.get(1)


def _change(group: str, old: GroupRow | None, new: GroupRow | None, paired: Paired) -> GroupChange:
    values: dict[str, Any] = {"group": group}
    for side, row in (("old", old), ("new", new)):
        values |= {f"{side}_{x}": getattr(row, x, 0) for x in ("sites_reached", "tables")}
        for column in ("data_percent", "data_percent_low", "data_percent_high"):
            values[f"{side}_{column}"] = getattr(row, column, None)
    change, low, high = paired.change()
    return GroupChange(**values, change=change, change_low=low, change_high=high)


def _words(outcome: str) -> str:
    return "not listed" if outcome == NOT_LISTED else outcome


def _shown(row: GroupChange) -> list[str]:
    return [
        row.group,
        "–" if row.change is None else f"{row.change:+.2f}",
        "–" if row.change_low is None else f"{row.change_low:+.1f} to {row.change_high:+.1f}",
        *(number(row.old_data_percent), span(row.old_data_percent_low, row.old_data_percent_high)),
        *(number(row.new_data_percent), span(row.new_data_percent_low, row.new_data_percent_high)),
        *(number(row.old_sites_reached), number(row.new_sites_reached)),
    ]

"""Works out what changed between two censuses."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from webstudy.runs.comparison import Changes, Figures, Listing
from webstudy.runs.formatting import number, signed, span
from webstudy.studies.census.groupings import EVERYTHING, LETTER, TOTAL, Grouping
from webstudy.studies.census.labelling.correction import APPLIED
from webstudy.studies.census.live.outcomes import PENDING
from webstudy.studies.census.measuring.measures import Definition
from webstudy.studies.census.results import figures, queries
from webstudy.studies.census.results.pairing import TABLES, Change, interval_in_words, pair_up
from webstudy.studies.census.results.reports import begun, named_groupings, own_groupings
from webstudy.studies.census.store import CensusStore

NOT_LISTED = "not_listed"

_COUNTS = ("old_sites_reached", "new_sites_reached", "old_tables", "new_tables")
_GROUP_COLUMNS = (
    *("group", *_COUNTS),
    *(field.replace("percent", "data_percent") for field in Change._fields),
)
_MEASURE_COLUMNS = ("measure", "by", "group", *Change._fields)
_SHOWN = ("change", "its interval", "verdict", "old %", "old interval", "new %", "new interval")
_VERDICTS = {"rose": "rose", "fell": "fell", "chance": "may be chance", "unknown": "cannot tell"}
_METHOD = ("max_pages=", "render=")
_INPUT = ("source", "domains", "range", "tld", "crawl", "shard")
_GROUPS_BY_CHANCE = (
    "Of groups in which nothing has really changed, up to one in twenty will still seem to have "
    "risen or fallen. Where it says cannot tell, one census has fewer than ten sites to go by."
)


class SiteChange(NamedTuple):
    """A site that only one of the two censuses reached. `change` is `came` or `went`."""

    site: str
    change: str
    old_outcome: str
    new_outcome: str


class _GroupChange(NamedTuple):
    group: str
    counts: list[int]
    change: Change

    def cells(self) -> list[object]:
        return [self.group, *self.counts, *self.change]


class _Comparison:
    """Two censuses, summed up by the same groupings and with their sites paired."""

    def __init__(self, old: CensusStore, new: CensusStore, keys: str) -> None:
        stores = old, new
        asked = [_by_key([*named_groupings(x, keys), *own_groupings(x)]) for x in stores]
        self.keys = [key for key in asked[0] if key in asked[1]]
        shared = [_by_key([LETTER, *(each[key] for key in self.keys)]) for each in asked]
        self._groupings = shared[1]
        self._totals = [
            figures.sum_up(store, list(groupings.values()))
            for store, groupings in zip(stores, shared, strict=True)
        ]
        self.whole = pair_up(old, new, [EVERYTHING, EVERYTHING])
        self._paired = {key: pair_up(old, new, [x[key] for x in shared]) for key in shared[0]}
        earlier = {measure.name for measure in old.measures()}
        self.measures = [measure for measure in new.measures() if measure.name in earlier]

    def of_tables(self, key: str) -> list[_GroupChange]:
        """Gives the change of each group, and then that of the total."""
        at = list(self._groupings).index(key)
        sides = [{row.group: row for row in totals.asked[at].rows} for totals in self._totals]
        found = []
        for group in sorted(sides[0] | sides[1], key=self._groupings[key].place_of):
            rows = [side.get(group) for side in sides]
            counts = [getattr(row, x, 0) for x in ("sites_reached", "tables") for row in rows]
            paired = self.whole if group == TOTAL else self._paired[key]
            found.append(_GroupChange(group, counts, paired[TABLES, group].change()))
        return found

    def of_a_measure(self, name: str) -> Iterator[tuple[str, str, Change]]:
        """Yields its total change, and then that in each group of each key."""
        yield TOTAL, TOTAL, self.whole[name, TOTAL].change()
        for key in self.keys:
            groups = [group for measure, group in self._paired[key] if measure == name]
            for group in sorted(groups, key=self._groupings[key].place_of):
                yield key, group, self._paired[key][name, group].change()

    def verdicts(self) -> Iterator[str]:
        yield self.whole[TABLES, TOTAL].in_words("The share of tables that hold data", "tables")
        for measure in self.measures:
            what = f"The measure {measure.name}"
            yield self.whole[measure.name, TOTAL].in_words(what, measure.wholes)


def compare(old_folder: Path, new_folder: Path, keys: str = "") -> Changes:
    """Compares two stored censuses: their data tables, their measures, and the sites reached.

    They are grouped by letter, by the `keys`, and by each key that both runs were given.
    """
    with begun(old_folder) as old, begun(new_folder) as new:
        comparison = _Comparison(old, new, keys)
        names = (_name_of(old), _name_of(new))
        notes = list(_cautions(old, new))
        sites = list(_site_changes(old, new))
    came, went = ([x for x in sites if x.change == change] for change in ("came", "went"))
    by_key = {key: comparison.of_tables(key) for key in (*comparison.keys, LETTER.key)}
    measured = {x.name: list(comparison.of_a_measure(x.name)) for x in comparison.measures}
    changes = Changes(
        title="Two censuses compared",
        names=names,
        notes=notes,
        verdicts=list(comparison.verdicts()),
        tables=[
            *map(_table_of_groups, by_key.items()),
            *map(_table_of_a_measure, measured.items()),
        ],
        footnote=_GROUPS_BY_CHANCE,
        listings=[
            Listing("Sites that came", [f"{x.site} (was {_words(x.old_outcome)})" for x in came]),
            Listing("Sites that went", [f"{x.site} (now {_words(x.new_outcome)})" for x in went]),
        ],
        files={"sites.csv": (SiteChange._fields, sites)},
        summary={"came": len(came), "went": len(went)},
    )
    for key, groups in by_key.items():
        name = "changes.csv" if key == LETTER.key else f"changes-by-{key}.csv"
        changes.files[name] = _GROUP_COLUMNS, [group.cells() for group in groups]
    *letters, total = (
        dict(zip(_GROUP_COLUMNS, x.cells(), strict=True)) for x in by_key[LETTER.key]
    )
    changes.summary.update(groups=letters, total=total)
    rows = [(name, *row[:2], *row[2]) for name, found in measured.items() for row in found]
    if rows:
        changes.files["measures.csv"] = _MEASURE_COLUMNS, rows
    return changes


def _by_key(groupings: Iterable[Grouping]) -> dict[str, Grouping]:
    return {grouping.key: grouping for grouping in groupings}


def _name_of(store: CensusStore) -> str:
    given = store.fact("arguments")
    words = " ".join(f"{key}={given[key]}" for key in _INPUT if key in given)
    counted = store.fact("runs")[0]["started"][:10]
    (first, last) = queries.capture_dates(store)
    if first is None or not {"source", "crawl"} & given.keys():
        return f"{words}, begun on {counted}"
    captured = f"on {first}" if first == last else f"from {first} to {last}"
    return f"{words}, captured {captured} and counted on {counted}"


def _cautions(old: CensusStore, new: CensusStore) -> Iterator[str]:
    for store in (old, new):
        unit, done, total = store.progress()
        if done < total:
            yield f"{store.folder} is incomplete: {total - done:,} of {total:,} {unit} are pending."
        if (store.folder / APPLIED).exists():
            yield f"{store.folder} has labels, but what is compared is the uncorrected share."
    then, now = map(_method, (old, new))
    differing = [key for key in then | now if then.get(key) != now.get(key)]
    if differing:
        yield f"The two differ in {' and '.join(differing)}, which changes the figures too."
    yield from _cautions_on_measures(old.measures(), new.measures())


def _cautions_on_measures(old: list[Definition], new: list[Definition]) -> Iterator[str]:
    then, now = ({measure.name: measure.method for measure in each} for each in (old, new))
    alone = sorted(then.keys() ^ now.keys())
    if alone:
        yield f"These measures are in only one census, and are not compared: {', '.join(alone)}."
    changed = [name for name in now if then.get(name, now[name]) != now[name]]
    if changed:
        yield (
            "The query or the module of these measures differs between the two, which may change "
            f"their figures too: {', '.join(changed)}."
        )


def _method(store: CensusStore) -> dict[str, object]:
    identity = store.fact("identity")
    method = {key: identity.get(key) for key in _METHOD}
    method["the model"] = store.classifiers()
    return method | {"shard=": store.fact("shard"), "source=": bool(identity.get("source="))}


def _site_changes(old: CensusStore, new: CensusStore) -> Iterator[SiteChange]:
    then = ((row.site, 0, row.outcome) for row in queries.site_rows(old))
    now = ((row.site, 1, row.outcome) for row in queries.site_rows(new))
    for name, found in groupby(heapq.merge(then, now), key=itemgetter(0)):
        outcomes = {side: outcome for _, side, outcome in found}
        was, became = (outcomes.get(side, NOT_LISTED) for side in (0, 1))
        if (was == "ok") != (became == "ok") and PENDING not in (was, became):
            yield SiteChange(name, "went" if was == "ok" else "came", was, became)


def _words(outcome: str) -> str:
    return "not listed" if outcome == NOT_LISTED else outcome


def _table_of_groups(by_key: tuple[str, Sequence[_GroupChange]]) -> Figures:
    key, (*groups, total) = by_key
    rows = [[x.group, *_shown(x.change), *map(number, x.counts[:2])] for x in (total, *groups)]
    caption = f"The share of data tables in percent, and its change in points, by {key}"
    return Figures(caption, ("group", *_SHOWN, "old sites", "new sites"), rows)


def _table_of_a_measure(measured: tuple[str, Sequence[tuple[str, str, Change]]]) -> Figures:
    name, found = measured
    rows = [[x if key == TOTAL else f"{key} {x}", *_shown(change)] for key, x, change in found]
    caption = f"The measure {name} in percent, and its change in points"
    return Figures(caption, ("group", *_SHOWN), rows, is_detail=True)


def _shown(row: Change) -> list[str]:
    return [
        *(signed(row.change, 2), interval_in_words(row), _VERDICTS[row.verdict]),
        *(number(row.old_percent), span(row.old_percent_low, row.old_percent_high)),
        *(number(row.new_percent), span(row.new_percent_low, row.new_percent_high)),
    ]

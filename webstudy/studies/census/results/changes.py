"""Works out what changed between two censuses: `scrapy report --compare`."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, starmap
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from webstudy.runs.comparison import Changes, Figures, Listing
from webstudy.runs.formatting import format_interval, number, round_nonzero, signed
from webstudy.studies.census.groupings import EVERYTHING, LETTER, TOTAL, Grouping
from webstudy.studies.census.labelling.correction import APPLIED_LABELS
from webstudy.studies.census.live.outcomes import PENDING
from webstudy.studies.census.measuring.measures import MeasureDefinition
from webstudy.studies.census.results import figures, queries
from webstudy.studies.census.results.figures import GroupRow, SiteRatios, figure_of, ratio_terms
from webstudy.studies.census.results.intervals import difference_interval, why_no_interval
from webstudy.studies.census.results.reports import named_groupings, open_for_reading, run_groupings
from webstudy.studies.census.store import CensusStore

DATA_SHARE = ""
"""Where results are keyed by a measure's name, this is the key of the share of data tables."""

RatioTerms = tuple[float, float]
"""A site's numerator and denominator."""

NOT_LISTED = "not_listed"

_OLD = 0
_NEW = 1
_CHANGE_HEADINGS = (
    "change",
    "its interval",
    "verdict",
    "old %",
    "old interval",
    "new %",
    "new interval",
)
_VERDICTS = {"rose": "rose", "fell": "fell", "chance": "may be chance", "unknown": "cannot tell"}
_METHOD_KEYS = ("max_pages=", "render=")
_INPUT_ARGUMENTS = ("source", "domains", "range", "tld", "crawl", "shard")
_MULTIPLE_COMPARISONS_NOTE = (
    "Of groups in which nothing has really changed, up to one in twenty will still seem to have "
    "risen or fallen. Where it says cannot tell, one census has fewer than ten sites to go by."
)


class ShareChange(NamedTuple):
    """A share in both censuses, in percent, and its change in points. Each has its interval."""

    old_percent: float | None
    old_percent_low: float | None
    old_percent_high: float | None
    new_percent: float | None
    new_percent_low: float | None
    new_percent_high: float | None
    change: float | None
    change_low: float | None
    change_high: float | None
    verdict: str
    """`rose` or `fell` if the interval excludes 0, `chance` if not, `unknown` if there is none."""


_COUNTS = ("old_sites_reached", "new_sites_reached", "old_tables", "new_tables")
_GROUP_COLUMNS = (
    *("group", *_COUNTS),
    *(field.replace("percent", "data_percent") for field in ShareChange._fields),
)
_MEASURE_COLUMNS = ("measure", "by", "group", *ShareChange._fields)


class PairedSample:
    """One ratio in two censuses, with each site paired with itself.

    Pairing removes the variance between sites from the change, so that a small real change can be
    seen.
    """

    def __init__(self) -> None:
        self._old = SiteRatios()
        self._new = SiteRatios()

    def add(self, old: RatioTerms, new: RatioTerms) -> None:
        """Adds one site's counts. A census that lacks the site has zeros."""
        if any(old) or any(new):
            self._old.add("", *old)
            self._new.add("", *new)

    def change(self) -> ShareChange:
        """Returns both shares and their difference, with intervals and a verdict."""
        old = self._old.sample()
        new = self._new.sample()
        change = _in_points(new.ratio - old.ratio) if old.denominator and new.denominator else None
        interval = difference_interval(old, new)
        if interval is None:
            return ShareChange(*figure_of(old), *figure_of(new), change, None, None, "unknown")
        low, high = map(_in_points, interval)
        verdict = "chance"
        if low > 0:
            verdict = "rose"
        elif high < 0:
            verdict = "fell"
        return ShareChange(*figure_of(old), *figure_of(new), change, low, high, verdict)

    def in_words(self, what: str, denominator_name: str) -> str:
        """Describes the change of the share called `what`, and whether it is significant."""
        found = self.change()
        samples = {"old": self._old.sample(), "new": self._new.sample()}
        if found.change is None:
            side = "new" if samples["old"].denominator else "old"
            why = f"no site of the {side} census has {denominator_name}"
            return f"{what} cannot be compared, as {why}."
        old = number(found.old_percent)
        new = number(found.new_percent)
        moved = f"went from {old}% to {new}% ({signed(found.change, 2)} points)"
        start = f"{what} {moved}." if found.change else f"{what} stayed at {new}%."
        for side, sample in samples.items():
            why = why_no_interval(sample, denominator_name)
            if why:
                return (
                    f"{start} Whether that is chance cannot be told: in the {side} census, {why}."
                )
        interval = f"the 95% interval of the change, {interval_in_words(found)} points,"
        if found.verdict == "chance":
            return f"{start} That may be chance, as {interval} includes zero."
        return f"{start} That is more than chance, as {interval} does not include zero."


def pair_sites(
    old: CensusStore, new: CensusStore, old_grouping: Grouping, new_grouping: Grouping
) -> dict[tuple[str, str], PairedSample]:
    """Pairs each site with itself, and returns a sample for each measure and group.

    Each census has its own grouping, as a user's column may have another index in each. Both stores
    give their sites in order, so a merge joins them without loading either.
    """
    paired = defaultdict[tuple[str, str], PairedSample](PairedSample)
    merged = heapq.merge(
        _ratios_by_site(old, old_grouping, _OLD), _ratios_by_site(new, new_grouping, _NEW)
    )
    for (_, group), entries in groupby(merged, key=itemgetter(0)):
        by_side = {side: ratios for _, side, ratios in entries}
        then = by_side.get(_OLD, {})
        now = by_side.get(_NEW, {})
        for name in then | now:
            paired[name, group].add(then.get(name, (0, 0)), now.get(name, (0, 0)))
    return paired


def interval_in_words(change: ShareChange) -> str:
    """Formats the interval of a change, as in `-1.2 to +3.4`. A missing one is a dash."""
    if change.change_low is None:
        return "–"
    return f"{signed(change.change_low, 1)} to {signed(change.change_high, 1)}"


def _ratios_by_site(
    store: CensusStore, grouping: Grouping, side: int
) -> Iterator[tuple[tuple[str, str], int, dict[str, RatioTerms]]]:
    measures = store.measures()
    for site in queries.site_counts(store, grouping, len(measures)):
        ratios: dict[str, RatioTerms] = {DATA_SHARE: (site.data_tables, site.tables)}
        for measure, counts in zip(measures, site.measures, strict=True):
            ratios[measure.name] = ratio_terms(measure, counts)
        yield (site.site, site.group), side, ratios


def _in_points(difference: float) -> float:
    return round_nonzero(100 * difference, 2)


class SiteChange(NamedTuple):
    """A site that only one of the two censuses reached. `change` is `came` or `went`."""

    site: str
    change: str
    old_outcome: str
    new_outcome: str


class _GroupChange(NamedTuple):
    group: str
    counts: list[int]
    """The values of the columns in `_COUNTS`."""
    change: ShareChange

    def cells(self) -> list[object]:
        return [self.group, *self.counts, *self.change]


class _CensusComparison:
    """Two censuses, summed up by the same groupings and with their sites paired."""

    def __init__(self, old: CensusStore, new: CensusStore, keys: str) -> None:
        old_groupings = _groupings_by_key(old, keys)
        new_groupings = _groupings_by_key(new, keys)
        self.keys = [key for key in old_groupings if key in new_groupings]
        """The keys that the user asked for, of those that both censuses have."""
        old_shared = {LETTER.key: LETTER} | {key: old_groupings[key] for key in self.keys}
        new_shared = {LETTER.key: LETTER} | {key: new_groupings[key] for key in self.keys}
        self._groupings = new_shared
        self._old_rows = _rows_by_key_and_group(old, old_shared)
        self._new_rows = _rows_by_key_and_group(new, new_shared)
        self.whole = pair_sites(old, new, EVERYTHING, EVERYTHING)
        self._paired = {
            key: pair_sites(old, new, old_shared[key], new_shared[key]) for key in new_shared
        }
        old_names = {measure.name for measure in old.measures()}
        self.measures = [measure for measure in new.measures() if measure.name in old_names]

    def table_changes(self, key: str) -> list[_GroupChange]:
        """Returns the change in the share of data tables for each group, and then in total."""
        old_rows = self._old_rows[key]
        new_rows = self._new_rows[key]
        changes = []
        for group in sorted(old_rows | new_rows, key=self._groupings[key].sort_key):
            rows = (old_rows.get(group), new_rows.get(group))
            sites = [row.sites_reached if row else 0 for row in rows]
            tables = [row.tables if row else 0 for row in rows]
            paired = self.whole if group == TOTAL else self._paired[key]
            changes.append(_GroupChange(group, sites + tables, paired[DATA_SHARE, group].change()))
        return changes

    def measure_changes(self, name: str) -> Iterator[tuple[str, str, ShareChange]]:
        """Yields key, group and change for a measure: in total, and then for every group."""
        yield TOTAL, TOTAL, self.whole[name, TOTAL].change()
        for key in self.keys:
            groups = [group for measure, group in self._paired[key] if measure == name]
            for group in sorted(groups, key=self._groupings[key].sort_key):
                yield key, group, self._paired[key][name, group].change()

    def verdicts(self) -> Iterator[str]:
        """Yields a sentence on the share of data tables, and one on each measure."""
        yield self.whole[DATA_SHARE, TOTAL].in_words("The share of tables that hold data", "tables")
        for measure in self.measures:
            what = f"The measure {measure.name}"
            yield self.whole[measure.name, TOTAL].in_words(what, measure.denominator_name)


def compare(old_folder: Path, new_folder: Path, keys: str = "") -> Changes:
    """Compares two stored censuses: their data tables, their measures, and the sites reached.

    They are grouped by letter, by the `keys`, and by each key that both runs were given.
    """
    with open_for_reading(old_folder) as old, open_for_reading(new_folder) as new:
        comparison = _CensusComparison(old, new, keys)
        names = (_describe_census(old), _describe_census(new))
        notes = list(_warnings(old, new))
        sites = list(_site_changes(old, new))
    came = [site for site in sites if site.change == "came"]
    went = [site for site in sites if site.change == "went"]
    by_key = {key: comparison.table_changes(key) for key in (*comparison.keys, LETTER.key)}
    measured = {x.name: list(comparison.measure_changes(x.name)) for x in comparison.measures}
    changes = Changes(
        title="Two censuses compared",
        names=names,
        notes=notes,
        verdicts=list(comparison.verdicts()),
        tables=[
            *starmap(_table_of_groups, by_key.items()),
            *starmap(_table_of_a_measure, measured.items()),
        ],
        footnote=_MULTIPLE_COMPARISONS_NOTE,
        listings=[
            Listing(
                "Sites that came",
                [f"{x.site} (was {_outcome_in_words(x.old_outcome)})" for x in came],
            ),
            Listing(
                "Sites that went",
                [f"{x.site} (now {_outcome_in_words(x.new_outcome)})" for x in went],
            ),
        ],
        files={"sites.csv": (SiteChange._fields, sites)},
        summary={"came": len(came), "went": len(went)},
    )
    for key, groups in by_key.items():
        name = "changes.csv" if key == LETTER.key else f"changes-by-{key}.csv"
        changes.files[name] = _GROUP_COLUMNS, [group.cells() for group in groups]
    records = [dict(zip(_GROUP_COLUMNS, x.cells(), strict=True)) for x in by_key[LETTER.key]]
    changes.summary.update(groups=records[:-1], total=records[-1])
    rows = [
        (name, key, group, *change)
        for name, group_changes in measured.items()
        for key, group, change in group_changes
    ]
    if rows:
        changes.files["measures.csv"] = _MEASURE_COLUMNS, rows
    return changes


def _groupings_by_key(store: CensusStore, keys: str) -> dict[str, Grouping]:
    groupings = [*named_groupings(store, keys), *run_groupings(store)]
    return {grouping.key: grouping for grouping in groupings}


def _rows_by_key_and_group(
    store: CensusStore, groupings: dict[str, Grouping]
) -> dict[str, dict[str, GroupRow]]:
    totals = figures.sum_up(store, list(groupings.values()))
    return {
        breakdown.grouping.key: {row.group: row for row in breakdown.rows}
        for breakdown in totals.requested
    }


def _describe_census(store: CensusStore) -> str:
    """Names a census by its input and its dates."""
    given = store.fact("arguments")
    words = " ".join(f"{key}={given[key]}" for key in _INPUT_ARGUMENTS if key in given)
    counted = store.fact("runs")[0]["started"][:10]
    first, last = queries.capture_dates(store)
    if first is None or not {"source", "crawl"} & given.keys():
        return f"{words}, begun on {counted}"
    captured = f"on {first}" if first == last else f"from {first} to {last}"
    return f"{words}, captured {captured} and counted on {counted}"


def _warnings(old: CensusStore, new: CensusStore) -> Iterator[str]:
    """Yields a note for each reason why the two censuses may not be comparable."""
    for store in (old, new):
        unit, done, total = store.progress()
        if done < total:
            yield f"{store.folder} is incomplete: {total - done:,} of {total:,} {unit} are pending."
        if (store.folder / APPLIED_LABELS).exists():
            yield f"{store.folder} has labels, but what is compared is the uncorrected share."
    then = _method_of(old)
    now = _method_of(new)
    differing = [key for key in then | now if then.get(key) != now.get(key)]
    if differing:
        yield f"The two differ in {' and '.join(differing)}, which changes the figures too."
    yield from _warnings_on_measures(old.measures(), new.measures())


def _warnings_on_measures(
    old: list[MeasureDefinition], new: list[MeasureDefinition]
) -> Iterator[str]:
    then = {measure.name: measure.method for measure in old}
    now = {measure.name: measure.method for measure in new}
    alone = sorted(then.keys() ^ now.keys())
    if alone:
        yield f"These measures are in only one census, and are not compared: {', '.join(alone)}."
    changed = [name for name in now if then.get(name, now[name]) != now[name]]
    if changed:
        yield (
            "The query or the module of these measures differs between the two, which may change "
            f"their figures too: {', '.join(changed)}."
        )


def _method_of(store: CensusStore) -> dict[str, object]:
    """Returns the choices that would change a census's figures even on the same sites."""
    identity = store.fact("identity")
    method = {key: identity.get(key) for key in _METHOD_KEYS}
    method["the model"] = store.classifiers()
    return method | {"shard=": store.fact("shard"), "source=": bool(identity.get("source="))}


def _site_changes(old: CensusStore, new: CensusStore) -> Iterator[SiteChange]:
    then = ((row.site, _OLD, row.outcome) for row in queries.site_rows(old))
    now = ((row.site, _NEW, row.outcome) for row in queries.site_rows(new))
    for name, found in groupby(heapq.merge(then, now), key=itemgetter(0)):
        outcomes = {side: outcome for _, side, outcome in found}
        was = outcomes.get(_OLD, NOT_LISTED)
        became = outcomes.get(_NEW, NOT_LISTED)
        if (was == "ok") != (became == "ok") and PENDING not in (was, became):
            yield SiteChange(name, "went" if was == "ok" else "came", was, became)


def _outcome_in_words(outcome: str) -> str:
    return "not listed" if outcome == NOT_LISTED else outcome


def _table_of_groups(key: str, changes: Sequence[_GroupChange]) -> Figures:
    *groups, total = changes
    rows = [
        [group, *_change_cells(change), *map(number, counts[:2])]
        for group, counts, change in (total, *groups)
    ]
    caption = f"The share of data tables in percent, and its change in points, by {key}"
    return Figures(caption, ("group", *_CHANGE_HEADINGS, "old sites", "new sites"), rows)


def _table_of_a_measure(name: str, changes: Sequence[tuple[str, str, ShareChange]]) -> Figures:
    rows = [
        [group if key == TOTAL else f"{key} {group}", *_change_cells(change)]
        for key, group, change in changes
    ]
    caption = f"The measure {name} in percent, and its change in points"
    return Figures(caption, ("group", *_CHANGE_HEADINGS), rows, is_detail=True)


def _change_cells(row: ShareChange) -> list[str]:
    return [
        *(signed(row.change, 2), interval_in_words(row), _VERDICTS[row.verdict]),
        *(number(row.old_percent), format_interval(row.old_percent_low, row.old_percent_high)),
        *(number(row.new_percent), format_interval(row.new_percent_low, row.new_percent_high)),
    ]

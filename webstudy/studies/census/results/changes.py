"""Works out what changed between two censuses: `scrapy report --compare`."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from webstudy.runs.comparison import Changes, ChangesPart, Figures, Listing
from webstudy.studies.census.groupings import EVERYTHING, LETTER, TOTAL, Grouping
from webstudy.studies.census.labelling.applied import APPLIED_LABELS
from webstudy.studies.census.live.outcomes import PENDING
from webstudy.studies.census.measuring.measures import MeasureDefinition
from webstudy.studies.census.presentation.change_pages import (
    FOOTNOTE,
    ChangeRow,
    note_on_small_groups,
    overall_answer,
    table_of_changes,
)
from webstudy.studies.census.presentation.gathering import Gathering, gather, parts_by_site
from webstudy.studies.census.results import figures, queries
from webstudy.studies.census.results.doubts import doubts_against, doubts_in_hindsight, doubts_of
from webstudy.studies.census.results.figures import FigureKey, GroupRow, figure_columns
from webstudy.studies.census.results.headlines import DATA_SHARE, HEADLINES, Headline
from webstudy.studies.census.results.page_rule import page_rule
from webstudy.studies.census.results.pairing import (
    WEIGHTINGS,
    PairedSites,
    ShareChange,
    SiteTerms,
    site_terms,
)
from webstudy.studies.census.results.reports import (
    groupings_to_report,
    named_groupings,
    open_for_reading,
    run_groupings,
)
from webstudy.studies.census.store import CensusStore

NOT_LISTED = "not_listed"

_OLD = 0
_NEW = 1
_SIDES = ("the old census", "the new census")
_INPUT_ARGUMENTS = ("source", "domains", "range", "tld", "crawl", "shard")
_COUNTS = ("old_sites_reached", "new_sites_reached", "old_tables", "new_tables")


def _change_columns(figure: str, *, is_first: bool) -> list[str]:
    """Names the cells of a `ShareChange`. Only a file's first change goes without a prefix."""
    prefix = "" if is_first else f"{figure}_"
    names = (f"old_{figure}", f"new_{figure}", f"{prefix}change")
    return [*(column for name in names for column in figure_columns(name)), f"{prefix}verdict"]


_GROUP_COLUMNS = (
    *("group", *_COUNTS),
    *(name for x in HEADLINES for name in _change_columns(x.column, is_first=x == DATA_SHARE)),
)
_MEASURE_COLUMNS = (
    *("measure", "by", "group"),
    *_change_columns("percent", is_first=True),
    *_change_columns("site_mean", is_first=False),
)


def pair_sites(
    old: CensusStore,
    new: CensusStore,
    old_grouping: Grouping,
    new_grouping: Grouping,
    is_comparable: bool,
) -> dict[str, PairedSites]:
    """Pairs each site with itself, in each group.

    Each census has its own grouping, as a user's column may have another index in each. Both stores
    give their sites in order, so a merge joins them without loading either.
    """
    paired = defaultdict[str, PairedSites](lambda: PairedSites(is_comparable=is_comparable))
    merged = heapq.merge(
        _terms_by_site(old, old_grouping, _OLD), _terms_by_site(new, new_grouping, _NEW)
    )
    for (_, group), entries in groupby(merged, key=itemgetter(0)):
        by_side = {side: terms for _, side, terms in entries}
        paired[group].add(by_side.get(_OLD, {}), by_side.get(_NEW, {}))
    return paired


def _terms_by_site(
    store: CensusStore, grouping: Grouping, side: int
) -> Iterator[tuple[tuple[str, str], int, SiteTerms]]:
    measures = store.measures()
    for site in queries.site_counts(store, grouping, len(measures)):
        yield (site.site, site.group), side, site_terms(site, measures)


def _pair_gathered(
    stores: tuple[CensusStore, CensusStore],
    groupings: tuple[Grouping, Grouping],
    gatherings: Mapping[FigureKey, Gathering],
    is_comparable: bool,
) -> PairedSites:
    """Pairs each site with itself, with what it has in the groups that each figure gathers."""

    def terms_by_site(side: int) -> Iterator[tuple[str, int, SiteTerms]]:
        measures = stores[side].measures()
        for site, parts in parts_by_site(stores[side], groupings[side]):
            terms = {part.group: site_terms(part, measures) for part in parts}
            sums = {}
            for figure, gathering in gatherings.items():
                gathered = [terms[part.group][figure] for part in gathering.among(parts)]
                sums[figure] = (sum(x for x, _ in gathered), sum(x for _, x in gathered))
            yield site, side, sums

    paired = PairedSites(is_comparable=is_comparable)
    if any(gathering.gathered for gathering in gatherings.values()):
        merged = heapq.merge(terms_by_site(_OLD), terms_by_site(_NEW))
        for _, entries in groupby(merged, key=itemgetter(0)):
            by_side = {side: terms for _, side, terms in entries}
            paired.add(by_side.get(_OLD, {}), by_side.get(_NEW, {}))
    return paired


def _doubts_on_both(old: CensusStore, new: CensusStore) -> list[str]:
    """Returns the doubts of each census, by itself and beside the other."""
    by_side = {
        "The old census": [*doubts_of(old), *doubts_in_hindsight(old, new)],
        "The new census": [*doubts_of(new), *doubts_against(new, old)],
    }
    return [f"{side}: {doubt}" for side in by_side for doubt in dict.fromkeys(by_side[side])]


def _why_no_verdict(old: CensusStore, new: CensusStore, doubts: Sequence[str]) -> str:
    """Says why no change can be judged, if there are doubts or the pages were chosen unalike."""
    if doubts:
        return "Whether anything has changed is unknown, as a doubtful census gets no verdict."
    if page_rule(old) == page_rule(new):
        return ""
    return (
        "There is no verdict, as the two chose their pages by different rules, and that alone can "
        f"change every figure. The old census counted {page_rule(old)}. "
        f"The new one counted {page_rule(new)}."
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
    """The values of the columns in `_COUNTS`."""
    changes: dict[Headline, ShareChange]

    def cells(self) -> list[object]:
        cells = (cell for change in self.changes.values() for cell in change.cells())
        return [self.group, *self.counts, *cells]


class _MeasureChange(NamedTuple):
    key: str
    group: str
    pooled: ShareChange
    site_mean: ShareChange

    def cells(self) -> list[object]:
        return [self.key, self.group, *self.pooled.cells(), *self.site_mean.cells()]


class _CensusComparison:
    """Two censuses, summed up by the same groupings and with their sites paired."""

    def __init__(self, old: CensusStore, new: CensusStore, keys: str, is_comparable: bool) -> None:
        old_groupings = _groupings_by_key(old, keys)
        new_groupings = _groupings_by_key(new, keys)
        self.keys = [key for key in old_groupings if key in new_groupings]
        """The keys that the user asked for, of those that both censuses have."""
        old_shared = {LETTER.key: LETTER} | {key: old_groupings[key] for key in self.keys}
        new_shared = {LETTER.key: LETTER} | {key: new_groupings[key] for key in self.keys}
        self._groupings = new_shared
        self._old_rows = _rows_by_key_and_group(old, old_shared)
        self._new_rows = _rows_by_key_and_group(new, new_shared)
        self.whole = pair_sites(old, new, EVERYTHING, EVERYTHING, is_comparable)[TOTAL]
        self._paired = {
            key: pair_sites(old, new, old_shared[key], new_shared[key], is_comparable)
            for key in new_shared
        }
        old_names = {measure.name for measure in old.measures()}
        self.measures = [measure for measure in new.measures() if measure.name in old_names]
        compared: list[FigureKey] = [*HEADLINES, *(measure.name for measure in self.measures)]
        self._gatherings = {key: {x: self._gather(key, x) for x in compared} for key in new_shared}
        self._gathered = {
            key: _pair_gathered(
                (old, new), (old_shared[key], new_shared[key]), gatherings, is_comparable
            )
            for key, gatherings in self._gatherings.items()
        }

    def rows(self, key: str, figure: FigureKey, is_site_mean: bool) -> list[ChangeRow]:
        """Returns the rows that the page has for a key: the large groups, and the others as one."""
        gathering = self._gatherings[key][figure]
        shown = [(group, self._paired[key][group]) for group in gathering.shown]
        if gathering.gathered:
            shown.append((gathering.label, self._gathered[key]))
        return [ChangeRow.of(label, paired, figure, is_site_mean) for label, paired in shown]

    def _gather(self, key: str, figure: FigureKey) -> Gathering:
        """A verdict takes enough sites on both sides, so the smaller side is a group's size."""
        samples = {
            x: each.sample(figure, is_site_mean=False) for x, each in self._paired[key].items()
        }
        sites = {group: min(x.old.sites, x.new.sites) for group, x in samples.items()}
        return gather(self._groupings[key], sites)

    def table_changes(self, key: str) -> list[_GroupChange]:
        """Returns the change in each headline figure for each group, and then in total."""
        old_rows = self._old_rows[key]
        new_rows = self._new_rows[key]
        changes = []
        for group in sorted(old_rows | new_rows, key=self._groupings[key].sort_key):
            rows = (old_rows.get(group), new_rows.get(group))
            sites = [row.sites_reached if row else 0 for row in rows]
            tables = [row.tables if row else 0 for row in rows]
            paired = self.whole if group == TOTAL else self._paired[key][group]
            by_headline = {each: paired.headline(each).change() for each in HEADLINES}
            changes.append(_GroupChange(group, sites + tables, by_headline))
        return changes

    def measure_changes(self, name: str) -> Iterator[_MeasureChange]:
        """Yields the changes in a measure: in total, and then for every group."""

        def change(key: str, group: str, paired: PairedSites) -> _MeasureChange:
            pooled = paired.sample(name, is_site_mean=False).change()
            site_mean = paired.sample(name, is_site_mean=True).change()
            return _MeasureChange(key, group, pooled, site_mean)

        yield change(TOTAL, TOTAL, self.whole)
        for key in self.keys:
            for group in sorted(self._paired[key], key=self._groupings[key].sort_key):
                if self._paired[key][group].has_measure(name):
                    yield change(key, group, self._paired[key][group])


def compare(old_folder: Path, new_folder: Path, keys: str = "") -> Changes:
    """Compares two stored censuses: their data tables, their measures, and the sites reached.

    They are grouped by letter, by the `keys`, and by each key that both runs were given.
    """
    with open_for_reading(old_folder) as old, open_for_reading(new_folder) as new:
        for store in (old, new):
            store.choose_pages(groupings_to_report(store, named_groupings(store, keys)))
        doubts = _doubts_on_both(old, new)
        why_no_verdict = _why_no_verdict(old, new, doubts)
        comparison = _CensusComparison(old, new, keys, is_comparable=not why_no_verdict)
        names = (_describe_census(old), _describe_census(new))
        notes = list(_warnings(old, new))
        sites = list(_site_changes(old, new))
    headline_answers = comparison.whole.headline_answers(_SIDES)
    answers = list(headline_answers)
    for measure in comparison.measures:
        answers += comparison.whole.measure_answers(measure, _SIDES)
    came = [site for site in sites if site.change == "came"]
    went = [site for site in sites if site.change == "went"]
    by_key = {key: comparison.table_changes(key) for key in (*comparison.keys, LETTER.key)}
    measured = {x.name: list(comparison.measure_changes(x.name)) for x in comparison.measures}
    parts = [_part_on_a_key(comparison, key) for key in by_key]
    if measured:
        parts.insert(0, _part_on_the_measures(comparison))
    changes = Changes(
        title="Two censuses compared",
        names=names,
        answer=why_no_verdict or overall_answer(_totals_by_title(comparison)),
        details=list(map(str, headline_answers)),
        doubts=doubts,
        has_findings=bool(doubts),
        notes=notes,
        verdicts=[str(sentence) for sentence in (why_no_verdict, *answers) if sentence],
        parts=parts,
        footnote=FOOTNOTE,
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
        changes.files[_file_of(key)] = _GROUP_COLUMNS, [group.cells() for group in groups]
    records = [dict(zip(_GROUP_COLUMNS, x.cells(), strict=True)) for x in by_key[LETTER.key]]
    changes.summary.update(doubts=doubts, groups=records[:-1], total=records[-1])
    rows = [(name, *change.cells()) for name in measured for change in measured[name]]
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
    given = store.arguments()
    words = " ".join(f"{key}={given[key]}" for key in _INPUT_ARGUMENTS if key in given)
    counted = store.started_on()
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
    method = {"render=": identity.get("render="), "the model": store.classifiers()}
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


def _part_on_a_key(comparison: _CensusComparison, key: str) -> ChangesPart:
    def table(headline: Headline) -> Figures:
        rows = [ChangeRow.of(TOTAL, comparison.whole, headline, headline.is_site_mean)]
        rows += comparison.rows(key, headline, headline.is_site_mean)
        caption = f"{headline.heading}, and its change in points, by {key}"
        return table_of_changes(caption, rows, headline.whole, is_detail=headline != DATA_SHARE)

    means = [table(headline) for headline in HEADLINES if headline != DATA_SHARE]
    details = [ChangesPart(f"The average site by {key}", means)]
    sentences = [note_on_small_groups(_file_of(key))]
    return ChangesPart(f"By {key}", [table(DATA_SHARE)], sentences, details)


def _part_on_the_measures(comparison: _CensusComparison) -> ChangesPart:
    totals = []
    details = []
    for measure in comparison.measures:
        name = measure.name
        tables = []
        for is_site_mean, where in WEIGHTINGS.items():
            rows = [ChangeRow.of(TOTAL, comparison.whole, name, is_site_mean)]
            for key in comparison.keys:
                by_key = comparison.rows(key, name, is_site_mean)
                rows += [row._replace(label=f"{key}: {row.label}") for row in by_key]
            caption = f"The measure {name} {where} in percent, and its change in points"
            tables.append(table_of_changes(caption, rows, measure.denominator_name, is_detail=True))
        total = ChangeRow.of(name, comparison.whole, name, is_site_mean=False)
        totals.append(total)
        sentences = list(map(str, comparison.whole.measure_answers(measure, _SIDES)))
        details.append(ChangesPart(measure.full_name, tables, sentences, remark=total.verdict))
    caption = "Each measure over all pages in percent, and its change in points"
    overview = table_of_changes(caption, totals, "a percentage", is_detail=True, of="measure")
    return ChangesPart("Measures", [overview], [note_on_small_groups("measures.csv")], details)


def _totals_by_title(comparison: _CensusComparison) -> dict[str, ShareChange]:
    whole = comparison.whole
    totals = {f"“{x.heading}”": whole.headline(x).change() for x in HEADLINES}
    for measure in comparison.measures:
        for is_site_mean, where in WEIGHTINGS.items():
            sample = whole.sample(measure.name, is_site_mean=is_site_mean)
            totals[f"The measure {measure.name} {where}"] = sample.change()
    return totals


def _file_of(key: str) -> str:
    return "changes.csv" if key == LETTER.key else f"changes-by-{key}.csv"

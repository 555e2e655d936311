"""Gathers what the report, summary.json and the terminal say of a census."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from webstudy.items import Problem
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.runs.status import RunStatus
from webstudy.studies.census.evidence.places import TableKey
from webstudy.studies.census.groupings import EVERYTHING, PAGE_FACTS
from webstudy.studies.census.labelling.correction import ChangedLabels, Correction, load_correction
from webstudy.studies.census.live.outcomes import MEANINGS, PENDING
from webstudy.studies.census.presentation.sections import ReportSections
from webstudy.studies.census.previews import (
    EXAMPLES_PER_PAIR,
    Preview,
    VerdictPair,
    read_preview,
    site_rank,
)
from webstudy.studies.census.recording.gaps import missing_names, missing_shards, only_shard
from webstudy.studies.census.results import queries
from webstudy.studies.census.results.accessibility import AccessibilitySummary, sum_up_accessibility
from webstudy.studies.census.results.commonest import CommonestValues
from webstudy.studies.census.results.doubts import doubts_of
from webstudy.studies.census.results.figures import MEASURE_COLUMNS, GroupRow, Totals
from webstudy.studies.census.results.intervals import why_no_interval
from webstudy.studies.census.results.lead import Lead, leads
from webstudy.studies.census.results.page_rule import page_rule
from webstudy.studies.census.revisits import revisits_without_original
from webstudy.studies.census.schema import CENSUS_FORMAT
from webstudy.studies.census.shards import WHOLE, Shard
from webstudy.studies.census.store import CensusStore, WorkDone
from webstudy.tables.classifier.model import bundled_model, is_bundled

FAILED_PAGES_IN_THE_REPORT = 50

CONTENTS = ("pictures", "forms", "numbers", "prices")
SIZES = {"0–1": 1, "2": 2, "3–5": 5, "6–10": 10, "11–20": 20, "21–50": 50, "over 50": None}
"""The classes of size, each with the most rows or columns that it takes."""

PROBLEMS_IN_REPORTS = 200
_UNFINISHED_FAULT = "the run was stopped, or had not ended when this report was written"


@dataclass(frozen=True)
class FailedPagesSummary:
    """What the reports say of the failed pages. They are no findings, as dead links are normal."""

    by_outcome: dict[str, int]
    sites: int
    """How many sites have any."""
    first: list[tuple[str, str, str, str]]
    """The first rows of failed_pages.csv."""
    unknown_sites: int
    """How many sites were surveyed before failed pages were kept."""

    @property
    def count(self) -> int:
        return sum(self.by_outcome.values())


def sum_up_failed_pages(store: CensusStore) -> FailedPagesSummary:
    """Counts the pages of surveyed sites that could not be fetched or counted."""
    outcomes = Counter[str]()
    sites = 0
    last_site = None
    first: list[tuple[str, str, str, str]] = []
    for row in queries.failed_pages(store):
        site, _, outcome, _ = row
        outcomes[outcome] += 1
        sites += site != last_site
        last_site = site
        if len(first) < FAILED_PAGES_IN_THE_REPORT:
            first.append(row)
    unknown = queries.sites_with_unknown_failures(store)
    return FailedPagesSummary(dict(outcomes.most_common()), sites, first, unknown)


class ExampleTable(NamedTuple):
    """A table that the report shows a few cells of."""

    page_id: str
    table_index: int
    probability: float
    preview: Preview


@dataclass(frozen=True)
class TableProfile:
    """What the report says of the tables, beyond how many there are."""

    counts: dict[str, dict[str, Any]]
    """The counts for summary.json, each split into `data` and `layout`."""
    examples: dict[VerdictPair, list[ExampleTable]]

    def shown_tables(self) -> list[TableKey]:
        """Returns the tables that the report leads to."""
        return [(x.page_id, x.table_index) for pair in self.examples.values() for x in pair]


def profile_tables(store: CensusStore) -> TableProfile:
    """Counts a census's tables by contents, size and pair of verdicts, and picks examples."""
    counts: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for number, label, label_2005, rows, columns, *has_contents in queries.table_kinds(store):
        counts["agreement"][f"{label_2005}_2005", label] += number
        counts["rows"][_size_class(rows), label] += number
        counts["columns"][_size_class(columns), label] += number
        for name, has_it in zip(CONTENTS, has_contents, strict=True):
            counts["contents"][name, label] += number * has_it
    keys: dict[str, Any] = {
        "agreement": ("data_2005", "layout_2005"),
        "contents": CONTENTS,
        "rows": SIZES,
        "columns": SIZES,
    }
    nested: dict[str, dict[str, Any]] = {topic: {} for topic in keys}
    for topic in keys:
        count = counts[topic]
        for key in keys[topic]:
            nested[topic][key] = {"data": count[key, "data"], "layout": count[key, "layout"]}
    return TableProfile(nested, _pick_examples(store))


def _size_class(count: int) -> str:
    return next(name for name, most in SIZES.items() if most is None or count <= most)


def _pick_examples(store: CensusStore) -> dict[VerdictPair, list[ExampleTable]]:
    """For each pair of verdicts, takes a table from each of the sites with the lowest rank."""
    best: defaultdict[VerdictPair, dict[str, ExampleTable]] = defaultdict(dict)
    for site, is_data, is_data_2005, *facts, preview in queries.previews(store):
        chosen = best[bool(is_data), bool(is_data_2005)]
        chosen.setdefault(site, ExampleTable._make((*facts, read_preview(preview))))
        if len(chosen) > EXAMPLES_PER_PAIR:
            del chosen[max(chosen, key=site_rank)]
    return {verdicts: list(chosen.values()) for verdicts, chosen in best.items()}


@dataclass(frozen=True)
class CensusSummary:
    """What the report, summary.json and the terminal say of a census."""

    totals: Totals
    leads: list[Lead]
    page_rule: str
    """How the pages of a site were chosen, in words."""
    sections: ReportSections
    values: CommonestValues
    outcomes: dict[str, int]
    progress: WorkDone
    problems: list[Problem]
    problem_count: int
    arguments: dict[str, str]
    classifier: str
    runs: list[dict[str, Any]]
    finished: str | None
    profile: TableProfile
    accessibility: AccessibilitySummary
    failed_pages: FailedPagesSummary
    truncated_pages: int
    revisits_without_original: int
    rendering: dict[str, int] | None
    correction: Correction | None
    doubts: list[str]
    """Why the figures may describe a fault, such as a web filter, and not the sites."""
    notes: list[str]
    """What a reader must know before believing the figures."""
    faults: list[str]
    """Why the census is incomplete: a stop, or a fault such as an export that failed."""
    gaps: list[str]
    """Those of the faults that say what a recording among the sources lacks."""

    @property
    def rows(self) -> list[GroupRow]:
        """The rows of summary.csv: one for each letter, and then the total."""
        return self.totals.letters.rows

    @property
    def why_no_interval(self) -> str:
        """Says why the share of data tables has no interval, if it has none."""
        return why_no_interval(self.totals.whole.tables.sample(), "tables")

    @property
    def has_outcomes(self) -> bool:
        """Whether the names were surveyed, by this run or by one whose recording it has read."""
        is_any_lost = any(count for outcome, count in self.outcomes.items() if outcome != "ok")
        return "source" not in self.arguments or is_any_lost

    @property
    def total(self) -> GroupRow:
        return self.rows[-1]

    @property
    def status(self) -> RunStatus:
        """A problem or a doubt is a finding. Sources with problems and no page are bad input."""
        has_problems = self.problem_count > 0
        # One shard of good sources may well have no page.
        read_all_sources = "source" in self.arguments and "shard" not in self.arguments
        return RunStatus(
            self.faults,
            has_findings=has_problems or bool(self.doubts),
            had_no_valid_input=has_problems and read_all_sources and not self.total.pages,
        )


def summarise(store: CensusStore, totals: Totals, faults: Sequence[str]) -> CensusSummary:
    """Gathers all that the reports need besides the `totals`.

    The census is incomplete if the run has `faults`, or if any work is pending.
    """
    outcomes = totals.whole.outcomes
    progress = store.progress()
    notes = [*(store.fact("notes") or []), *_classifier_notes(store.classifiers())]
    if faults and not progress.pending:
        notes.append(f"Everything is counted, but the run did not complete: {faults[0]}.")
    if not faults and progress.pending:
        faults = store.fact("faults") or [_UNFINISHED_FAULT]
    gaps, notes_on_recordings = ([], []) if progress.pending else _check_recordings(store)
    notes += notes_on_recordings
    orphans = revisits_without_original(store.db)
    if orphans and not progress.pending:
        notes.append(
            f"{counted(orphans, 'revisit record')} could not be counted, as no page in these "
            "sources has the same content. Pages that had not changed are missing from the figures."
        )
    notes += _notes_on_the_figures(store, totals)
    values = CommonestValues(store, totals)
    notes += values.notes()
    correction = None
    try:
        correction = load_correction(store)
    except ChangedLabels as note:
        notes.append(str(note))
    except BadInput as error:
        notes.append(f"The labels that were applied earlier are left out: {error}.")
    notes += correction.notes if correction else []
    rendering = queries.rendering(store)
    problems = queries.problems(store)
    shown = list(itertools.islice(problems, PROBLEMS_IN_REPORTS))
    return CensusSummary(
        totals=totals,
        leads=leads(store, totals),
        page_rule=page_rule(store),
        sections=ReportSections(store, totals, values),
        values=values,
        outcomes={key: outcomes[key] for key in MEANINGS if key != PENDING or outcomes[key]},
        progress=progress,
        problems=shown,
        problem_count=len(shown) + sum(1 for _ in problems),
        arguments=store.arguments(),
        classifier=" and ".join(store.classifiers()),
        runs=store.fact("runs"),
        finished=store.fact("finished"),
        profile=profile_tables(store),
        accessibility=sum_up_accessibility(store),
        truncated_pages=queries.truncated_pages(store),
        revisits_without_original=orphans,
        failed_pages=sum_up_failed_pages(store),
        rendering=rendering if store.fact("render") != "never" or any(rendering.values()) else None,
        correction=correction,
        doubts=doubts_of(store),
        notes=notes,
        faults=list(dict.fromkeys([*faults, *gaps])),
        gaps=gaps,
    )


def _check_recordings(store: CensusStore) -> tuple[list[str], list[str]]:
    """Returns the faults and the notes on what the recordings among the sources lack."""
    parts = store.recording_parts()
    gaps = list(missing_names(parts))
    shard = only_shard(parts)
    replayed = Shard(*store.fact("shard"))
    asks_for_several = not {"*", ","}.isdisjoint(store.fact("arguments").get("source", ""))
    if shard and replayed == WHOLE and not asks_for_several:
        return gaps, [f"This recording is of shard {shard}, and not of the whole census."]
    return [*gaps, *missing_shards(parts, replayed)], []


def _classifier_notes(used: list[str]) -> list[str]:
    """Warns if the tables were labelled by several models, or by an older bundled one."""
    if len(used) > 1:
        return [
            f"The classifier has changed during this census, so its tables were labelled by "
            f"{' and by '.join(used)}. For figures by one classifier, run it again in a new folder."
        ]
    if is_bundled(used[0]) and used[0] != bundled_model().name:
        return [
            f"The classifier has changed since this census. Its tables were labelled by {used[0]}, "
            f"and a new census would use {bundled_model().name}."
        ]
    return []


def _notes_on_the_figures(store: CensusStore, totals: Totals) -> Iterator[str]:
    dominant = totals.whole.tables.dominant_site()
    if dominant:
        site, percent = dominant
        yield (
            f"One site, {site}, holds {percent}% of the tables. The share of data tables depends "
            "much on that site: see the figures for the average site too."
        )
    for measure in totals.whole.measures:
        failed = totals.whole.sums["pages"] - measure.pages
        if failed:
            name = measure.definition.name
            pages = counted(failed, "page")
            yield f"The measure {name} has no value for {pages}, which its figures leave out."
    if store.chosen_by and store.chosen_by != EVERYTHING:
        period = store.chosen_by.key
        yield f"As the figures are by {period}, max_pages holds for each {period} of a site."
    written = {f"by-{each.grouping.key}.csv" for each in totals.requested}
    for name in sorted({path.name for path in store.folder.glob("by-*.csv")} - written):
        yield f"{name} is not a part of this report, as the census has no such key now."
    keys = [each.grouping.key for each in totals.requested if each.grouping in PAGE_FACTS]
    without = queries.pages_without_facts(store) if keys else 0
    if without:
        yield (
            f"An earlier release counted {counted(without, 'page')} and kept no "
            f"{' or '.join(keys)} of them, so they are in the group unknown. "
            "A new census would have those facts."
        )


def summary_json(summary: CensusSummary) -> dict[str, object]:
    """Returns the contents of summary.json."""
    totals = summary.totals
    *groups, total = totals.records(totals.letters)
    asked_for = {
        "corrected": summary.correction and summary.correction.as_json(),
        "by": {each.grouping.key: totals.records(each)[:-1] for each in totals.requested},
        "measures": [
            dict(zip(MEASURE_COLUMNS, row.cells(), strict=True)) for row in totals.measure_rows()
        ],
    }
    facts = {
        "doubts": summary.doubts,
        "groups": groups,
        "total": total,
        **{key: value for key, value in asked_for.items() if value},
        "outcomes": summary.outcomes,
        "truncated_pages": summary.truncated_pages,
        "revisits_without_original": summary.revisits_without_original,
        "pages_failed": summary.failed_pages.count,
        "failed_pages": summary.failed_pages.by_outcome,
        **(summary.rendering or {}),
        **summary.profile.counts,
        "accessibility": summary.accessibility.tables,
        "distinct_data_tables": summary.total.distinct_data_tables,
        "problem_count": summary.problem_count,
        "problems": [problem._asdict() for problem in summary.problems],
        "arguments": summary.arguments,
        "classifier": summary.classifier,
        "times": {"started": summary.runs[0]["started"], "finished": summary.finished},
        "runs": summary.runs,
        "notes": summary.notes,
    }
    # The versions are those that did the counting, even if a later release writes this report.
    versions = summary.runs[-1]["versions"]
    return summary.status.summary(facts, **versions, store=CENSUS_FORMAT.version)

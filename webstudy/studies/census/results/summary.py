"""Gathers what the report, summary.json and the terminal say of a census."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from webstudy.items import Problem
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.studies.census.groupings import PAGE_FACTS
from webstudy.studies.census.labelling.correction import Correction, correction_of
from webstudy.studies.census.live.outcomes import MEANINGS, PENDING
from webstudy.studies.census.results import queries
from webstudy.studies.census.results.accessibility import Accessibility, sum_up_accessibility
from webstudy.studies.census.results.failed_pages import FailedPages, sum_up_failed_pages
from webstudy.studies.census.results.figures import MEASURE_COLUMNS, GroupRow, Totals
from webstudy.studies.census.results.intervals import why_no_interval
from webstudy.studies.census.results.profile import Profile, profile
from webstudy.studies.census.results.sections import Sections
from webstudy.studies.census.revisits import revisits_without_original
from webstudy.studies.census.schema import CENSUS_FORMAT
from webstudy.studies.census.store import CensusStore
from webstudy.tables.model import bundled_model, is_bundled

PROBLEMS_IN_REPORTS = 200
_NOT_AT_ITS_END = "the run was stopped, or had not ended when this report was written"


@dataclass(frozen=True)
class Summary:
    """What the report, summary.json and the terminal say of a census."""

    totals: Totals
    sections: Sections
    outcomes: dict[str, int]
    progress: tuple[str, int, int]
    problems: list[Problem]
    problem_count: int
    arguments: dict[str, str]
    classifier: str
    runs: list[dict[str, Any]]
    finished: str | None
    profile: Profile
    accessibility: Accessibility
    failed_pages: FailedPages
    truncated_pages: int
    revisits_without_original: int
    rendering: dict[str, int] | None
    correction: Correction | None
    notes: list[str]
    """What a reader must know before believing the figures."""
    faults: list[str]
    """Why the census is incomplete: a stop, or a fault such as an export that failed."""

    @property
    def rows(self) -> list[GroupRow]:
        return self.totals.letters.rows

    @property
    def why_no_interval(self) -> str:
        """Says why the share of data tables has no interval, if it has none."""
        return why_no_interval(self.totals.whole.tables.share(), "tables")

    @property
    def has_outcomes(self) -> bool:
        """Whether the names were surveyed, by this run or by one whose recording it has read."""
        is_any_lost = any(count for outcome, count in self.outcomes.items() if outcome != "ok")
        return "source" not in self.arguments or is_any_lost

    @property
    def pending(self) -> int:
        _, done, total = self.progress
        return total - done

    @property
    def total(self) -> GroupRow:
        return self.rows[-1]

    @property
    def status(self) -> str:
        return "incomplete" if self.faults else "complete"

    @property
    def exit_status(self) -> int:
        """It is 3 if incomplete, 2 if sources gave problems and no page, and 1 for any problem."""
        if self.status != "complete":
            return 3
        has_all_sources = "source" in self.arguments and "shard" not in self.arguments
        if self.problem_count and has_all_sources and not self.total.pages:
            return 2
        return 1 if self.problem_count else 0


def summarise(store: CensusStore, totals: Totals, faults: Sequence[str]) -> Summary:
    """Reads the rest from the store. With any of the run's `faults`, the census is incomplete."""
    outcomes = totals.whole.outcomes
    progress = store.progress()
    notes = [*(store.fact("notes") or []), *_classifier_notes(store.classifiers())]
    if faults and progress[1] == progress[2]:
        notes.append(f"Everything is counted, but the run did not complete: {faults[0]}.")
    if not faults and progress[1] != progress[2]:
        faults = store.fact("faults") or [_NOT_AT_ITS_END]
    orphans = revisits_without_original(store.db)
    if orphans and progress[1] == progress[2]:
        notes.append(
            f"{counted(orphans, 'revisit record')} could not be counted, as no page in these "
            "sources has the same content. Pages that had not changed are missing from the figures."
        )
    notes += _notes_on_the_figures(store, totals)
    try:
        correction = correction_of(store)
    except BadInput as error:
        correction = None
        notes.append(f"The labels that were applied earlier are left out: {error}.")
    notes += correction.notes if correction else []
    rendering = queries.rendering(store)
    problems = queries.problems(store)
    shown = list(itertools.islice(problems, PROBLEMS_IN_REPORTS))
    return Summary(
        totals=totals,
        sections=Sections(totals),
        outcomes={key: outcomes[key] for key in MEANINGS if key != PENDING or outcomes[key]},
        progress=progress,
        problems=shown,
        problem_count=len(shown) + sum(1 for _ in problems),
        arguments=store.fact("arguments"),
        classifier=" and ".join(store.classifiers()),
        runs=store.fact("runs"),
        finished=store.fact("finished"),
        profile=profile(store),
        accessibility=sum_up_accessibility(store),
        truncated_pages=queries.truncated_pages(store),
        revisits_without_original=orphans,
        failed_pages=sum_up_failed_pages(store),
        rendering=rendering if store.fact("render") != "never" or any(rendering.values()) else None,
        correction=correction,
        notes=notes,
        faults=list(dict.fromkeys(faults)),
    )


def _classifier_notes(used: list[str]) -> list[str]:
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
    large_site = totals.whole.tables.large_site()
    if large_site:
        yield (
            "One site, {}, holds {}% of the tables. The share of data tables depends much on that "
            "site: see the mean over sites too."
        ).format(*large_site)
    for measure in totals.whole.measures:
        failed = totals.whole.sums["pages"] - measure.pages
        if failed:
            name = measure.definition.name
            pages = counted(failed, "page")
            yield f"The measure {name} has no value for {pages}, which its figures leave out."
    written = {f"by-{each.grouping.key}.csv" for each in totals.asked}
    for name in sorted({path.name for path in store.folder.glob("by-*.csv")} - written):
        yield f"{name} is not a part of this report, as the census has no such key now."
    keys = [each.grouping.key for each in totals.asked if each.grouping in PAGE_FACTS]
    without = queries.pages_without_facts(store) if keys else 0
    if without:
        yield (
            f"An earlier release counted {counted(without, 'page')} and kept no "
            f"{' or '.join(keys)} of them, so they are in the group unknown. "
            "A new census would have those facts."
        )


def as_json(summary: Summary) -> dict[str, object]:
    """Gives the contents of summary.json."""
    totals = summary.totals
    *groups, total = totals.records(totals.letters)
    asked_for = {
        "corrected": summary.correction and summary.correction.as_json(),
        "by": {each.grouping.key: totals.records(each)[:-1] for each in totals.asked},
        "measures": [dict(zip(MEASURE_COLUMNS, x, strict=True)) for x in totals.measure_rows()],
    }
    return {
        "status": summary.status,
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
        "versions": summary.runs[-1]["versions"] | {"store": CENSUS_FORMAT.version},
        "times": {"started": summary.runs[0]["started"], "finished": summary.finished},
        "runs": summary.runs,
        "notes": summary.notes,
        "faults": summary.faults,
    }

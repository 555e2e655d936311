"""Reads what a trend needs of each run from its store, which is then closed again."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, Self

from webstudy.items import SiteCounts
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.folders import summary_in
from webstudy.studies.census.groupings import EVERYTHING, TOTAL
from webstudy.studies.census.measuring.measures import MeasureDefinition
from webstudy.studies.census.results import queries
from webstudy.studies.census.results.doubts import doubts_against, doubts_in_hindsight, doubts_of
from webstudy.studies.census.results.figures import (
    FigureKey,
    GroupRow,
    GroupTally,
    MeasureRow,
    tally,
)
from webstudy.studies.census.results.intervals import SampleSize
from webstudy.studies.census.results.page_rule import page_rule
from webstudy.studies.census.results.reports import open_for_reading
from webstudy.studies.census.store import CensusStore

_counts_of = attrgetter(*(field.name for field in fields(SiteCounts) if field.name != "site"))


class RunFigures(NamedTuple):
    """The figures of some sites in one run: the `total` row, and the total of each measure."""

    row: GroupRow
    measures: dict[str, MeasureRow]
    sizes: dict[FigureKey, SampleSize]

    @classmethod
    def of(cls, sites: GroupTally) -> Self:
        measures = {each.definition.name: each.row(TOTAL, TOTAL) for each in sites.measures}
        return cls(sites.row(TOTAL), measures, sites.sizes())


@dataclass(frozen=True)
class TrendRun:
    """One run in a trend."""

    name: str
    folder: Path
    started_at: str
    why_incomplete: str
    """A sentence, or "" if the run is complete."""
    doubts: list[str]
    figures: RunFigures
    sites: Mapping[str, SiteCounts]
    """The sums of each site that it reached. Sites with equal sums share one, to save memory."""
    measures: list[MeasureDefinition]
    method: dict[str, object]
    """The choices that would change its figures even on the same pages, by their names in words."""
    names: str
    """A digest of the names that it was given."""
    has_match: bool

    @property
    def status(self) -> str:
        return "incomplete" if self.why_incomplete else "complete"

    @property
    def is_good(self) -> bool:
        """True if it is complete and has no doubt."""
        return not (self.why_incomplete or self.doubts)

    @property
    def state(self) -> str:
        """`good`, `doubtful` or `incomplete`."""
        return "good" if self.is_good else "incomplete" if self.why_incomplete else "doubtful"

    @property
    def reasons(self) -> str:
        """Why it is not good, in sentences."""
        return " ".join(filter(None, (self.why_incomplete, *self.doubts)))


def differences(method: Mapping[str, object], other: Mapping[str, object]) -> str:
    """Names the choices in which two runs' methods differ."""
    return " and ".join(key for key in method if method[key] != other[key])


def read_runs(folders: Mapping[str, Path]) -> tuple[list[TrendRun], dict[str, str]]:
    """Reads runs by their names, and checks each against the last good one before it.

    Returns them in order of time, and the error for each one that cannot be read.
    """
    unchecked = []
    errors = {}
    for name, folder in folders.items():
        try:
            unchecked.append(read_run(name, folder))
        except (BadInput, CannotContinue) as error:
            errors[name] = str(error)
    runs: list[TrendRun] = []
    for run in sorted(unchecked, key=attrgetter("started_at", "name")):
        append_checked(runs, run)
    return runs, errors


def last_good(runs: Sequence[TrendRun]) -> TrendRun | None:
    return next((run for run in reversed(runs) if run.is_good), None)


def append_checked(runs: list[TrendRun], run: TrendRun) -> None:
    """Appends a run, and checks it and the last good one against each other, as a comparison does.

    That also finds a spoilt first run, which had nothing to be checked against in its day.
    """
    while run.is_good and (good := last_good(runs)):
        with open_for_reading(good.folder) as earlier, open_for_reading(run.folder) as store:
            run = replace(run, doubts=doubts_against(store, earlier))
            hindsight = doubts_in_hindsight(earlier, store) if run.is_good else []
        if not hindsight:
            break
        runs[runs.index(good)] = replace(good, doubts=hindsight)
    runs.append(run)


def read_run(name: str, folder: Path) -> TrendRun:
    """Reads one run, with the doubts that its own report has."""
    with open_for_reading(folder) as store:
        measures = store.measures()
        reached = list(queries.site_counts(store, EVERYTHING, len(measures)))
        unreached = queries.unreached_names(store, EVERYTHING)
        whole = tally(reached, unreached, measures)[TOTAL]
        whole.distinct_data_tables = queries.distinct_data_tables(store, EVERYTHING).get(TOTAL, 0)
        return TrendRun(
            name=name,
            folder=folder,
            started_at=store.fact("runs")[0]["started"],
            why_incomplete=_why_incomplete(store),
            doubts=doubts_of(store),
            figures=RunFigures.of(whole),
            sites=_by_name(reached),
            measures=measures,
            method=_method_of(store),
            names=store.fact("identity")["the names"],
            has_match="match" in store.fact("arguments"),
        )


def _by_name(sites: Iterable[SiteCounts]) -> dict[str, SiteCounts]:
    distinct: dict[object, SiteCounts] = {}
    return {sys.intern(site.site): distinct.setdefault(_counts_of(site), site) for site in sites}


def _why_incomplete(store: CensusStore) -> str:
    work = store.progress()
    if work.pending:
        return f"{work.pending:,} of {work.total:,} {work.unit} are pending."
    summary = summary_in(store.folder)
    if summary.get("status") == "complete":
        return ""
    faults = summary.get("faults")
    cause = faults[0] if isinstance(faults, list) and faults else "it has no summary.json"
    return f"Everything is counted, but the run did not complete: {cause}."


def _method_of(store: CensusStore) -> dict[str, object]:
    identity = store.fact("identity")
    return {
        "the rule that chooses pages": page_rule(store),
        "the classifier": store.classifiers(),
        "render=": identity.get("render="),
        "shard=": store.fact("shard"),
        "whether the pages were live or archived": bool(identity.get("source=")),
    }

"""Words what the report and the terminal begin with: the headline figures, or how they changed."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from webstudy.studies.census.groupings import UNKNOWN, Grouping
from webstudy.studies.census.presentation.periods import is_date
from webstudy.studies.census.results import queries
from webstudy.studies.census.results.figures import Breakdown, GroupRow, Totals, figure_of
from webstudy.studies.census.results.headlines import HEADLINES, Answer
from webstudy.studies.census.results.intervals import MIN_SITES, why_no_interval
from webstudy.studies.census.results.pairing import PairedSites, site_terms
from webstudy.studies.census.store import CensusStore

_KEYS_OF_TIME = ("year", "month")


class Lead(NamedTuple):
    """The answers to the headline questions, under a sentence that may be empty."""

    introduction: str
    answers: list[Answer]
    of_measures: dict[str, list[Answer]]
    """Over time, how each measure has changed."""
    is_over_time: bool = False


def leads(store: CensusStore, totals: Totals) -> list[Lead]:
    """Returns the figures of the whole census or, if it is grouped by time, their changes.

    A figure that pooled several years would describe none of them.
    """
    by_time = [each for each in totals.requested if each.grouping.key in _KEYS_OF_TIME]
    changes = [lead for breakdown in by_time for lead in _changes(store, breakdown)]
    if changes:
        return changes
    introduction = ""
    if by_time:
        introduction = _why_no_change(by_time[0])
    return [Lead(introduction, list(_pooled_answers(totals)), {})]


def _pooled_answers(totals: Totals) -> Iterator[Answer]:
    reasons_given = {""}
    for headline in HEADLINES:
        sample = totals.whole.sample(headline)
        if not sample.sites:
            yield Answer(headline.question, f"No site has {headline.whole}.")
            continue
        text = f"{figure_of(sample).in_words()}."
        why = why_no_interval(sample, headline.whole)
        if why not in reasons_given:
            reasons_given.add(why)
            text += f" There is no interval, as {why}."
        yield Answer(headline.question, text)


def _periods(breakdown: Breakdown) -> list[GroupRow]:
    """Returns the groups that have pages and a place in time, in order.

    A user's own column may name its periods in any way, but beside dates a word such as `n/a`
    is no period.
    """
    known = [row for row in breakdown.rows[:-1] if row.pages and row.group != UNKNOWN]
    return [row for row in known if is_date(row.group)] or known


def _why_no_change(breakdown: Breakdown) -> str:
    key = breakdown.grouping.key
    periods = _periods(breakdown)
    if not periods:
        return f"No page has a known {key}, so no change can be judged."
    return f"The only known {key} is {periods[0].group}, so no change can be judged."


def _changes(store: CensusStore, breakdown: Breakdown) -> Iterator[Lead]:
    """Compares the first period with the last.

    A stray capture would make that say nothing, so the outermost periods with enough sites are
    compared too, if they are others.
    """
    key = breakdown.grouping.key
    periods = _periods(breakdown)
    large = [row for row in periods if row.sites_reached >= MIN_SITES]
    compared = set()
    for rows, which in ((periods, key), (large, f"{key} with {MIN_SITES} sites or more")):
        if len(rows) < 2:
            continue
        ends = (rows[0].group, rows[-1].group)
        if ends not in compared:
            compared.add(ends)
            paired = _pair_groups(store, breakdown.grouping, *ends)
            of_measures = {x.name: paired.measure_answers(x, ends) for x in store.measures()}
            introduction = f"The first {which} is {ends[0]}, and the last is {ends[1]}."
            yield Lead(introduction, paired.headline_answers(ends), of_measures, is_over_time=True)


def _pair_groups(store: CensusStore, grouping: Grouping, first: str, last: str) -> PairedSites:
    measures = store.measures()
    paired = PairedSites()
    counts = queries.site_counts(store, grouping, len(measures))
    for _, of_one_site in groupby(counts, key=attrgetter("site")):
        terms = {x.group: site_terms(x, measures) for x in of_one_site if x.group in (first, last)}
        paired.add(terms.get(first, {}), terms.get(last, {}))
    return paired

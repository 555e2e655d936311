"""The rules by which a census is doubtful: it ran, but more likely measured a fault than the web.

Each doubt is a sentence. docs/scheduling.md states the rules.
"""

from collections import Counter
from collections.abc import Collection, Mapping

from webstudy.runs.formatting import counted
from webstudy.studies.census.live.outcomes import PENDING
from webstudy.studies.census.results import queries
from webstudy.studies.census.shared_pages import MIN_OWNERS, owner_of
from webstudy.studies.census.store import KEPT_DOUBTS, CensusStore

NEARLY_ALL = 0.8
MIN_FAILURES = 5
"""Fewer failures than this are no pattern, whatever their share."""

_TURNED_AWAY = ("blocked", "robots")
_NO_ANSWER = ("dns_error", "refused", "reset", "tls", "timeout")
_REFUSALS = (*_TURNED_AWAY, *_NO_ANSWER, "http_error")
_NOT_HEARD_FROM = ("dns", "private", *_NO_ANSWER)
_NOT_ASKED = (PENDING, "not_archived")


def doubts_of(store: CensusStore) -> list[str]:
    """Returns all the doubts of a census: its own, and those kept from a check against another."""
    return [*own_doubts(store), *(store.fact(KEPT_DOUBTS) or ())]


def own_doubts(store: CensusStore) -> list[str]:
    """Returns the doubts that a census gives by itself."""
    return list(filter(None, (_doubt_on_names(store), _doubt_on_inner_pages(store))))


def doubts_against(store: CensusStore, earlier: CensusStore) -> list[str]:
    """Returns a doubt if over half of the sites that answered an `earlier` census are lost."""
    outcomes = _outcomes_of(store, queries.answering_sites(earlier))
    lost = {outcome: count for outcome, count in outcomes.items() if outcome != "ok"}
    return _doubt_if_most(lost, outcomes.total(), earlier.started_on())


def doubts_in_hindsight(store: CensusStore, later: CensusStore) -> list[str]:
    """Returns a doubt if over half of the sites that answer a `later` census refused this one.

    Only refusals count, since a name that was dead or parked may well have become a site.
    """
    outcomes = _outcomes_of(store, queries.answering_sites(later))
    refused = {outcome: count for outcome, count in outcomes.items() if outcome in _REFUSALS}
    return _doubt_if_most(refused, outcomes.total(), later.started_on())


def _outcomes_of(store: CensusStore, sites: Collection[str]) -> Counter[str]:
    """Counts the outcomes of those of the sites that this census has asked."""
    named = queries.outcomes_by_name(store)
    return Counter(x for name, x in named if name in sites and x not in _NOT_ASKED)


def _doubt_if_most(lost: Mapping[str, int], sites: int, day: str) -> list[str]:
    count = sum(lost.values())
    if 2 * count <= sites:
        return []
    return [
        f"Of {counted(sites, 'site')} that answered the census of {day}, {count:,} refused this "
        f"one or gave it no site ({_in_words(lost)})."
    ]


def _doubt_on_names(store: CensusStore) -> str:
    outcomes = Counter(outcome for _, outcome in queries.outcomes_by_name(store))
    if not outcomes or outcomes[PENDING]:
        return ""
    if not outcomes["ok"]:
        return f"No name turned out to be a site ({_in_words(outcomes)})."
    if outcomes["ok"] == 1:
        led_away = queries.names_on_unlisted_sites(store)
        if len(set(map(owner_of, led_away))) >= MIN_OWNERS:
            return (
                f"No name turned out to be a site of its own: {len(led_away):,} unrelated names "
                "lead to one other site, which may be a web filter's."
            )
    answered = sum(count for outcome, count in outcomes.items() if outcome not in _NOT_HEARD_FROM)
    turned_away = {outcome: outcomes[outcome] for outcome in _TURNED_AWAY if outcomes[outcome]}
    count = sum(turned_away.values())
    if count < max(MIN_FAILURES, NEARLY_ALL * answered):
        return ""
    return (
        f"Of {counted(answered, 'name')} that answered, {count:,} turned us away "
        f"({_in_words(turned_away)})."
    )


def _doubt_on_inner_pages(store: CensusStore) -> str:
    """Each site weighs the same, as one that fails is asked for more pages than one that works."""
    by_site = Counter[str]()
    by_outcome = Counter[str]()
    for site, _, outcome, detail in queries.failed_pages(store):
        is_server_error = outcome == "http_error" and detail.startswith("5")
        if is_server_error or outcome in ("blocked", *_NO_ANSWER):
            by_site[site] += 1
            by_outcome[outcome] += 1
    if by_site.total() < MIN_FAILURES:
        return ""
    counted_pages = dict(queries.inner_page_counts(store))
    sites = len(counted_pages.keys() | by_site.keys())
    shares = (failed / (failed + counted_pages.get(site, 0)) for site, failed in by_site.items())
    if sum(shares) < NEARLY_ALL * sites:
        return ""
    return (
        f"The figures are of little more than home pages: on {counted(len(by_site), 'site')}, "
        f"{by_site.total():,} inner pages were refused or failed ({_in_words(by_outcome)}), "
        f"and in the whole census {sum(counted_pages.values()):,} could be counted."
    )


def _in_words(outcomes: Mapping[str, int]) -> str:
    """Lists counts by outcome, the largest first, as in `blocked 9, robots 2`."""
    ordered = sorted(outcomes.items(), key=lambda pair: (-pair[1], pair[0]))
    return ", ".join(f"{outcome} {count:,}" for outcome, count in ordered)

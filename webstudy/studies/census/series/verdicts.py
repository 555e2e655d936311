"""Says in words what has changed along a trend. Only good runs of one method are compared."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from webstudy.runs.formatting import counted
from webstudy.studies.census.results.pairing import PairedSites, ShareChange, SiteTerms, site_terms
from webstudy.studies.census.series.runs import TrendRun, differences
from webstudy.studies.census.series.trend import Indicator, Trend

_MAX_NAMED = 5
_ON_THE_PANEL = {
    "rose": "On the panel it rose, by {points} points.",
    "fell": "On the panel it fell, by {points} points.",
    "chance": "On the panel the change may be chance, so it may come from sites that came or went.",
    "unknown": "",
}


class Period(NamedTuple):
    """What has changed between two runs."""

    title: str
    sentences: list[str]


def what_has_changed(trend: Trend) -> list[Period]:
    """Compares the newest good run with the one before it, and with the first of its method."""
    if len(trend.good_runs) < 2:
        runs = "only one good run" if trend.good_runs else "no good run"
        return [Period("No change can be told yet", [f"There is {runs}, and it takes two."])]
    *earlier, newest = trend.good_runs
    first = next((run for run in earlier if run.method == newest.method), earlier[-1])
    olds = [earlier[-1]] if first is earlier[-1] else [earlier[-1], first]
    return [
        Period(f"From {old.name} to {newest.name}", list(_sentences(trend, old, newest)))
        for old in olds
    ]


def _sentences(trend: Trend, old: TrendRun, new: TrendRun) -> Iterator[str]:
    if old.method != new.method:
        yield (
            f"There is no verdict, as the two differ in {differences(old.method, new.method)}, "
            "and that alone can change every figure."
        )
        return
    whole = _paired(old, new, sorted({*old.sites, *new.sites}))
    panel = _paired(old, new, trend.panel)
    by_chance = []
    unknown = defaultdict[str, list[str]](list)
    redefined = []
    for indicator in chain(trend.headlines, *trend.measures.values()):
        if indicator.method(old) != indicator.method(new):
            redefined.append(indicator.title)
            continue
        sample = whole.sample(indicator.key, is_site_mean=indicator.is_site_mean)
        overall = sample.change()
        on_panel = panel.sample(indicator.key, is_site_mean=indicator.is_site_mean).change()
        if overall.verdict in ("rose", "fell"):
            points = on_panel.change_text.lstrip("+-")
            addition = _ON_THE_PANEL[on_panel.verdict].format(points=points)
            yield f"{_significant(indicator, overall, 'it')} {addition}".strip()
        elif on_panel.verdict in ("rose", "fell"):
            sentence = _significant(indicator, on_panel, "on the panel it")
            yield f"{sentence} Over all sites the change may be chance."
        elif overall.verdict == "chance":
            by_chance.append(indicator.title)
        else:
            unknown[sample.why_unjudged(indicator.whole, (old.name, new.name))].append(
                indicator.title
            )
    for titles, words in (
        (by_chance, "Any change may be chance"),
        *((titles, f"A change cannot be judged, as {why}") for why, titles in unknown.items()),
        (redefined, "There is no verdict, as a run lacks the measure or defines it otherwise"),
    ):
        if titles:
            more = len(titles) - _MAX_NAMED
            rest = f"; and {counted(more, 'more figure')}" if more > 0 else ""
            yield f"{words}: {'; '.join(titles[:_MAX_NAMED])}{rest}."
    came = len(new.sites.keys() - old.sites.keys())
    went = len(old.sites.keys() - new.sites.keys())
    edited = " The two runs were given different names." if old.names != new.names else ""
    reached = counted(len(new.sites), "site")
    yield f"The newer run reached {reached}: {came:,} came, and {went:,} went.{edited}"


def _significant(indicator: Indicator, found: ShareChange, subject: str) -> str:
    return (
        f"{indicator.title}: {subject} {found.verdict} from {found.old.text}% to "
        f"{found.new.text}%. The change of {found.change_text} points is more than chance "
        f"(95% interval {found.interval_text})."
    )


def _paired(old: TrendRun, new: TrendRun, sites: Iterable[str]) -> PairedSites:
    paired = PairedSites()
    for site in sites:
        paired.add(_terms(old, site), _terms(new, site))
    return paired


def _terms(run: TrendRun, site: str) -> SiteTerms:
    return site_terms(run.sites[site], run.measures) if site in run.sites else {}

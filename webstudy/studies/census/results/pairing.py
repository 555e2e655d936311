"""Judges whether figures differ by more than chance, between two censuses or two groups."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from webstudy.items import SiteCounts
from webstudy.runs.formatting import Figure, round_nonzero, signed
from webstudy.studies.census.measuring.measures import MeasureDefinition
from webstudy.studies.census.results.figures import (
    figure_of,
    for_a_file,
    in_percent,
    ratio_terms,
    sample_of,
)
from webstudy.studies.census.results.headlines import HEADLINES, Answer, Headline, RatioTerms
from webstudy.studies.census.results.intervals import (
    ClusterSample,
    difference_interval,
    why_no_interval,
)

SiteTerms = Mapping[Headline | str, RatioTerms]
"""What a site adds to each headline figure, and to each measure by its name."""

WEIGHTINGS = {False: "over all pages", True: "on the average site"}
"""The words for a measure's two figures, by whether each site counts once."""

_ABSENT = (0, 0)


class ShareChange(NamedTuple):
    """A share on both sides, in percent, and its change in points. Each has its interval."""

    old: Figure
    new: Figure
    change: Figure

    @property
    def verdict(self) -> str:
        """`rose` or `fell` if the interval excludes 0, `chance` if not, `unknown` without one."""
        _, low, high = self.change
        if low is None or high is None:
            return "unknown"
        if low > 0:
            return "rose"
        return "fell" if high < 0 else "chance"

    @property
    def change_text(self) -> str:
        """The change alone, as in `+1.1`."""
        return signed(self.change.value, self.change.decimals)

    @property
    def interval_text(self) -> str:
        """The interval of the change, as in `-0.2 to +1.4`. A missing one is a dash."""
        if self.change.low is None:
            return "–"
        return " to ".join(signed(limit, self.change.decimals) for limit in self.change[1:])

    def cells(self) -> list[object]:
        """Returns the values for a file: the three figures, and the verdict."""
        change = (None if points is None else round_nonzero(points, 2) for points in self.change)
        return [*map(for_a_file, (*self.old, *self.new)), *change, self.verdict]


class PairedSample(NamedTuple):
    """One ratio on two sides, with each site paired with itself.

    Pairing removes the variance between sites from the change, so that a small real change can be
    seen.
    """

    old: ClusterSample
    new: ClusterSample
    is_comparable: bool = True
    """False if a side is doubtful, or they chose their pages differently. No change is judged."""

    def change(self) -> ShareChange:
        """Returns both shares and their difference, with intervals."""
        old = figure_of(self.old)
        new = figure_of(self.new)
        if old.value is None or new.value is None:
            return ShareChange(old, new, Figure(None))
        interval = difference_interval(self.old, self.new) if self.is_comparable else None
        points = round(new.value - old.value, 10)  # drops the noise of summing fractions
        return ShareChange(old, new, Figure(points, *in_percent(interval)))

    def why_unjudged(self, denominator_name: str, sides: tuple[str, str]) -> str:
        """Says which of the named `sides` has no interval, and why, or gives "" if both have."""
        for side, sample in zip(sides, (self.old, self.new), strict=True):
            why = why_no_interval(sample, denominator_name)
            if why:
                return f"in {side}, {why}"
        return ""

    def in_words(self, denominator_name: str, sides: tuple[str, str]) -> str:
        """Gives the share on both of the named `sides`, and says if they differ significantly."""
        if not self.old.sites and not self.new.sites:
            return f"No site has {denominator_name}, in {sides[0]} or in {sides[1]}."
        found = self.change()
        values = " and ".join(
            f"unknown in {side}" if figure.value is None else f"{figure.in_words('')} in {side}"
            for side, figure in zip(sides, (found.old, found.new), strict=True)
        )
        if not self.is_comparable:
            return f"It is {values}."
        why = self.why_unjudged(denominator_name, sides)
        if why:
            return f"It is {values}. Whether that is chance cannot be told: {why}."
        verdict = "may be chance" if found.verdict == "chance" else "is more than chance"
        return (
            f"It is {values}. The change of {found.change_text} points {verdict} "
            f"(95% interval {found.interval_text})."
        )


class PairedSites:
    """Collects the sites of two sides, for every headline figure and measure."""

    def __init__(self, *, is_comparable: bool = True) -> None:
        self._is_comparable = is_comparable
        self._frequencies = defaultdict[Headline | str, Counter[tuple[RatioTerms, RatioTerms]]](
            Counter
        )

    def add(self, old: SiteTerms, new: SiteTerms) -> None:
        """Adds one site. A side that lacks the site has no terms."""
        for key in {*old, *new}:
            then = old.get(key, _ABSENT)
            now = new.get(key, _ABSENT)
            if any(then) or any(now):
                self._frequencies[key][then, now] += 1

    def has_measure(self, name: str) -> bool:
        """True if any site had something for the measure to count."""
        return bool(self._frequencies.get(name))

    def headline(self, headline: Headline) -> PairedSample:
        """Returns the sample of a headline figure."""
        return self.sample(headline, is_site_mean=headline.is_site_mean)

    def sample(self, key: Headline | str, *, is_site_mean: bool) -> PairedSample:
        """Returns the sample of a measure's pooled share, or of its mean over sites."""
        pairs = self._frequencies[key]
        old = sample_of([then for then, _ in pairs], pairs.values())
        new = sample_of([now for _, now in pairs], pairs.values())
        if is_site_mean:
            old = old.with_equal_sites()
            new = new.with_equal_sites()
        return PairedSample(old, new, self._is_comparable)

    def headline_answers(self, sides: tuple[str, str]) -> list[Answer]:
        """Says how each headline figure differs between the named `sides`."""
        return [Answer(x.question, self.headline(x).in_words(x.whole, sides)) for x in HEADLINES]

    def measure_answers(self, measure: MeasureDefinition, sides: tuple[str, str]) -> list[Answer]:
        """Says how a measure differs between the named `sides`: pooled, and as a mean."""
        answers = []
        for is_site_mean, where in WEIGHTINGS.items():
            sample = self.sample(measure.name, is_site_mean=is_site_mean)
            text = sample.in_words(measure.denominator_name, sides)
            answers.append(Answer(f"What is the measure {measure.name} {where}?", text))
        return answers


def site_terms(site: SiteCounts, measures: Sequence[MeasureDefinition]) -> SiteTerms:
    """Returns what a site adds to each figure."""
    terms: dict[Headline | str, RatioTerms] = {each: each.terms(site) for each in HEADLINES}
    for measure, counts in zip(measures, site.measures, strict=True):
        terms[measure.name] = ratio_terms(measure, counts)
    return terms

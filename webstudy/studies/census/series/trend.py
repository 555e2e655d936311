"""Lines the runs of a census up in time, and works out the panel and the rows of trend.csv."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webstudy.runs.formatting import Figure
from webstudy.studies.census.measuring.measures import MeasureDefinition
from webstudy.studies.census.results.figures import (
    MATCH_COLUMNS,
    FigureKey,
    GroupRow,
    GroupTally,
    for_a_file,
)
from webstudy.studies.census.results.headlines import HEADLINES, Headline
from webstudy.studies.census.results.intervals import SampleSize
from webstudy.studies.census.results.pairing import WEIGHTINGS
from webstudy.studies.census.series.folder import FIRST_COLUMNS
from webstudy.studies.census.series.runs import RunFigures, TrendRun

_SHARES = [column for column in GroupRow._fields if "percent" in column]


class Indicator(NamedTuple):
    """A percentage that is followed over time: a headline figure, or one of a measure's two."""

    name: str
    """For the file of its chart."""
    title: str
    axis: str
    whole: str
    """What it is a percentage of, as in "sites with …"."""
    key: FigureKey
    is_site_mean: bool

    def estimate(self, figures: RunFigures | None) -> tuple[Figure, SampleSize]:
        """Picks its value from a run's figures. A run that lacks it has an empty one."""
        if not figures or self.key not in figures.sizes:
            return Figure(None), SampleSize()
        size = figures.sizes[self.key]
        if self.is_site_mean:
            size = size._replace(is_mostly_one_site=False)
        if isinstance(self.key, Headline):
            return figures.row.headline(self.key), size
        measure = figures.measures[self.key]
        return (measure.site_mean_figure if self.is_site_mean else measure.figure), size

    def method(self, run: TrendRun) -> dict[str, object]:
        """Returns the choices on which two runs must agree for its values to be comparable."""
        definitions = [each.method for each in run.measures if each.name == self.key]
        return run.method | {"this measure's definition": definitions}


class Trend:
    """Some runs in order of time, with their panel: the sites that every good run reached."""

    def __init__(self, runs: Sequence[TrendRun], notes: Sequence[str] = ()) -> None:
        self.runs = runs
        self.notes = list(notes)
        """What was left out, and why."""
        self.good_runs = [run for run in runs if run.is_good]
        first, *others = [run.sites for run in self.good_runs] or [{}]
        self.panel = sorted(set(first).intersection(*others))
        self._panel_figures = {run.name: self._sum_up_panel(run) for run in self.good_runs}
        measures = {measure.name: measure for run in runs for measure in run.measures}
        self.headlines = list(map(_indicator, HEADLINES))
        self.measures = {measure: _indicators(measure) for measure in measures.values()}

    def panel_figures(self, run: TrendRun) -> RunFigures | None:
        """Returns a run's figures for the panel. Only a good run is sure to have all its sites."""
        return self._panel_figures.get(run.name)

    def columns(self) -> list[str]:
        """Returns the header of trend.csv."""
        panel = (f"panel_{column}" for column in _SHARES)
        return [*FIRST_COLUMNS, *self._total_columns(), "panel_sites", *panel]

    def rows(self) -> Iterator[list[object]]:
        """Yields the rows of trend.csv."""
        columns = self._total_columns()
        for run in self.runs:
            total = run.figures.row._asdict()
            if not run.has_match:
                total |= dict.fromkeys(MATCH_COLUMNS)
            panel = self.panel_figures(run)
            shares = [getattr(panel.row, column) if panel else None for column in _SHARES]
            values = [*(total[column] for column in columns), len(self.panel), *shares]
            cells = (f"{for_a_file(x):.2f}" if isinstance(x, float) else x for x in values)
            yield [run.name, run.started_at, run.status, " ".join(run.doubts), *cells]

    def _total_columns(self) -> list[str]:
        has_match = any(run.has_match for run in self.runs)
        return [name for name in GroupRow._fields if has_match or name not in MATCH_COLUMNS]

    def _sum_up_panel(self, run: TrendRun) -> RunFigures:
        tally = GroupTally(run.measures)
        for site in self.panel:
            tally.add(run.sites[site])
        return RunFigures.of(tally)


def _indicator(headline: Headline) -> Indicator:
    axis = f"Percentage of {headline.whole}"
    return Indicator(
        headline.column, headline.heading, axis, headline.whole, headline, headline.is_site_mean
    )


def _indicators(measure: MeasureDefinition) -> list[Indicator]:
    return [
        Indicator(
            name=f"measures-{measure.name}.{'site_mean' if is_site_mean else 'percent'}",
            title=f"{measure.percent_title}, % {where}",
            axis=measure.percent_axis,
            whole=measure.denominator_name,
            key=measure.name,
            is_site_mean=is_site_mean,
        )
        for is_site_mean, where in WEIGHTINGS.items()
    ]

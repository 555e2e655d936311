"""Writes trend.csv and its report, and says the same on the terminal."""

import os
from collections.abc import Iterator
from itertools import chain, pairwise, takewhile
from pathlib import Path

from webstudy.pages.parsing import parse_html
from webstudy.runs.formatting import counted
from webstudy.runs.store import disk_errors
from webstudy.runs.terminal import Terminal
from webstudy.runs.writers import report_template, write_csv, write_html
from webstudy.studies.census.presentation.charts import TimeChart, write_charts
from webstudy.studies.census.series.chart import chart_of_a_count, course_of
from webstudy.studies.census.series.folder import TREND_CSV, TREND_REPORT
from webstudy.studies.census.series.runs import differences
from webstudy.studies.census.series.trend import Trend
from webstudy.studies.census.series.verdicts import what_has_changed


class TrendReport:
    """What is said and drawn of a trend that has at least one run."""

    def __init__(self, trend: Trend) -> None:
        self.trend = trend
        self.warnings = list(_warnings(trend))
        self.periods = what_has_changed(trend)
        self._headlines = [course_of(trend, each) for each in trend.headlines]
        self._measures = {
            measure: [course_of(trend, each) for each in indicators]
            for measure, indicators in trend.measures.items()
        }
        self._reach = [
            chart_of_a_count(trend, "sites_reached", "Sites reached"),
            chart_of_a_count(trend, "pages", "Pages counted"),
        ]

    def charts(self) -> list[TimeChart]:
        courses = chain(self._headlines, *self._measures.values())
        return [*(course.chart for course in courses), *self._reach]

    def write(self, folder: Path) -> None:
        """Writes trend.csv, the charts, and report.html with links to the runs' own reports."""
        reports = {run.name: run.folder / "report.html" for run in self.trend.runs}
        links = {
            name: Path(os.path.relpath(report.resolve(), folder.resolve())).as_posix()
            for name, report in reports.items()
            if report.exists()
        }
        with disk_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
            write_csv(folder / TREND_CSV, self.trend.columns(), self.trend.rows())
            write_charts(folder, self.charts(), replacing=_linked_charts(folder / TREND_REPORT))
            self.write_page(folder / TREND_REPORT, links)

    def write_page(self, path: Path, links: dict[str, str]) -> None:
        """Writes the page alone. `links` has the address of each run's report, by its name."""
        trend = self.trend
        write_html(
            path,
            report_template(__package__, "trend.html"),
            trend=trend,
            links=links,
            warnings=self.warnings,
            periods=self.periods,
            breaks=list(_breaks(trend)),
            headlines=self._headlines,
            measures=self._measures,
            reach=self._reach,
        )

    def show(self, terminal: Terminal, folder: Path) -> None:
        """Prints what has changed, and where the report is."""
        for warning in self.warnings:
            terminal.say(warning)
        for period in self.periods:
            terminal.say(f"{period.title}:")
            for sentence in period.sentences:
                terminal.say(f"- {sentence}")
        for note in self.trend.notes:
            terminal.say(f"Note: {note}")
        terminal.say(f"Trend of {counted(len(self.trend.runs), 'run')}: {folder / TREND_REPORT}")


def _linked_charts(page: Path) -> set[str]:
    """Names the charts of an earlier trend, which may have had other measures."""
    if not page.exists():
        return set()
    links = parse_html(page.read_bytes(), "text/html").select("figcaption a")
    return {link.text for link in links}


def _warnings(trend: Trend) -> Iterator[str]:
    """Says so if the newest runs are not good, since what is said to have changed is then older."""
    newest = trend.runs[-1]
    if not newest.is_good:
        yield f"The newest run, {newest.name}, is {newest.state}. {newest.reasons}"
    since_good = takewhile(lambda run: not run.is_good, reversed(trend.runs))
    doubtful = sum(bool(run.doubts) for run in since_good)
    if doubtful > 1 and trend.good_runs:
        yield (
            f"{doubtful} runs since the last good one, {trend.good_runs[-1].name}, are doubtful, "
            "and time does not cure a doubt. Remove its cause, or if the change is lasting and "
            "you accept it, begin a new series in another folder."
        )


def _breaks(trend: Trend) -> Iterator[str]:
    for old, new in pairwise(trend.good_runs):
        if old.method != new.method:
            yield (
                f"The lines break before {new.name}, which differs from {old.name} in "
                f"{differences(old.method, new.method)}."
            )

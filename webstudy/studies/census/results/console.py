"""Prints the result of a census on the terminal."""

import heapq
from itertools import chain
from operator import attrgetter
from pathlib import Path

from webstudy.runs.formatting import counted, number
from webstudy.runs.launching.resuming import Launch
from webstudy.runs.terminal import Terminal
from webstudy.studies.census.groupings import LETTER
from webstudy.studies.census.results.commonest import ValueRow
from webstudy.studies.census.results.figures import Breakdown, GroupRow, MeasureRow
from webstudy.studies.census.results.headlines import HOW_SITES_WEIGH
from webstudy.studies.census.results.summary import CensusSummary

GROUPS_ON_THE_TERMINAL = 40
PROBLEMS_ON_THE_TERMINAL = 10
VALUES_ON_THE_TERMINAL = 5

_COLUMNS = ("sites", "reached", "pages", "tables", "data", "data %", "95% interval", "2005 rule %")
_MEASURE_COLUMNS = (
    *("measure", "count", "of", "%", "95% interval", "pages with", "sites with"),
    *("site mean %", "95% interval"),
)
_VALUE_COLUMNS = ("count", "pages with", "sites with", "sites %", "95% interval")
_MAX_LABEL_LENGTH = 40


def print_summary(summary: CensusSummary, folder: Path, launch: Launch, terminal: Terminal) -> None:
    """Prints the summary table, the first problems and, if work is pending, how to resume."""
    for doubt in summary.doubts:
        terminal.say(f"Doubt: {doubt}")
    if summary.total.pages:
        _print_figures(summary, terminal)
    elif not summary.faults:
        terminal.say("No page was counted.")
    if summary.has_outcomes:
        counts = (f"{outcome} {count:,}" for outcome, count in summary.outcomes.items() if count)
        terminal.say(f"Outcomes: {', '.join(counts)}")
    if summary.failed_pages.count:
        counts = (f"{outcome} {n:,}" for outcome, n in summary.failed_pages.by_outcome.items())
        terminal.say(f"Pages that failed: {', '.join(counts)} (see failed_pages.csv)")
    if summary.rendering:
        terminal.say(
            "Pages: {rendered:,} rendered, {unrendered:,} unrendered".format(**summary.rendering)
        )
    for where, what in summary.problems[:PROBLEMS_ON_THE_TERMINAL]:
        terminal.say(f"{where}: {what}")
    if summary.problem_count > PROBLEMS_ON_THE_TERMINAL:
        terminal.say(f"{counted(summary.problem_count, 'problem')} in all: see problems.csv")
    for note in summary.notes:
        terminal.say(f"Note: {note}")
    for gap in summary.gaps:
        terminal.say(f"Incomplete: {gap}.")
    work = summary.progress
    if work.pending:
        terminal.say(f"Incomplete: {work.pending:,} of {work.total:,} {work.unit} are pending.")
        terminal.print_text(launch.advice(folder))
    terminal.say(f"Report: {folder / 'report.html'}")


def _print_figures(summary: CensusSummary, terminal: Terminal) -> None:
    totals = summary.totals
    total = summary.total
    for lead in summary.leads:
        if lead.introduction:
            terminal.say(lead.introduction)
        for answer in lead.answers:
            terminal.say(str(answer))
    terminal.say(HOW_SITES_WEIGH)
    terminal.say(f"Pages counted: {summary.page_rule}.")
    other_keys = [each for each in totals.requested if each.grouping != LETTER]
    for breakdown in other_keys or [totals.letters]:
        _print_groups(breakdown, terminal)
    for lead in summary.leads:
        for answer in chain.from_iterable(lead.of_measures.values()):
            terminal.say(str(answer))
    if totals.measures:
        terminal.table(_MEASURE_COLUMNS, map(_measure_row, totals.measures.values()))
    for section in summary.sections.of_measures:
        if section.values and (rows := section.values.rows[:VALUES_ON_THE_TERMINAL]):
            heading = f"values of {section.total.measure}"
            terminal.table((heading, *_VALUE_COLUMNS), map(_value_row, rows))
    if summary.correction:
        terminal.say(
            f"Corrected by {counted(summary.correction.labelled, 'label')}: "
            f"{summary.correction.figure.in_words()} of all tables hold data; "
            f"{summary.correction.accuracy}"
        )
    if "match" in summary.arguments:
        tables = counted(total.matching_tables, "table")
        data = total.matching_data_tables
        terminal.say(
            f"Matching: {tables}, of which {data:,} {'holds' if data == 1 else 'hold'} data"
        )


def _print_groups(breakdown: Breakdown, terminal: Terminal) -> None:
    """Prints the groups with the most sites, in the order of their CSV file."""
    *groups, total = breakdown.rows
    largest = set(heapq.nlargest(GROUPS_ON_THE_TERMINAL, groups, key=attrgetter("sites_reached")))
    shown = [row for row in groups if row in largest]
    key = "group" if breakdown.grouping == LETTER else breakdown.grouping.key
    terminal.table((key, *_COLUMNS), map(_group_row, [*shown, total]))
    if len(groups) > len(shown):
        terminal.say(f"by-{key}.csv has all {len(groups):,} groups.")


def _measure_row(row: MeasureRow) -> list[str]:
    return [
        row.measure,
        *map(number, (row.count_, row.of)),
        *(row.figure.text, row.figure.interval_text),
        *map(number, (row.pages_with, row.sites_with)),
        *(row.site_mean_figure.text, row.site_mean_figure.interval_text),
    ]


def _value_row(row: ValueRow) -> list[str]:
    label = row.label
    if len(label) > _MAX_LABEL_LENGTH:
        label = f"{label[:_MAX_LABEL_LENGTH]}…"
    counts = map(number, (row.count_, row.pages_with, row.sites_with))
    return [label, *counts, row.figure.text, row.figure.interval_text]


def _group_row(row: GroupRow) -> list[str]:
    counts = (row.sites, row.sites_reached, row.pages, row.tables, row.data_tables)
    figure = row.figure
    return [row.group, *map(number, counts), figure.text, figure.interval_text, row.text_2005]

"""Writes every report of a census from its store."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from webstudy.items import Problem
from webstudy.runs.errors import BadInput
from webstudy.runs.folders import summary_in
from webstudy.runs.status import writing_reports
from webstudy.runs.store import disk_errors
from webstudy.runs.writers import (
    report_template,
    write_csv,
    write_html,
    write_json_lines,
    write_unescaped_csv,
)
from webstudy.studies.census.evidence.copies import write_copies
from webstudy.studies.census.groupings import (
    Grouping,
    grouping_key,
    known_groupings,
    read_groupings,
)
from webstudy.studies.census.live.outcomes import MEANINGS
from webstudy.studies.census.presentation.charts import write_charts
from webstudy.studies.census.presentation.sections import possible_chart_files
from webstudy.studies.census.results import figures, intervals, queries, study_2005
from webstudy.studies.census.results.accessibility import PROBLEMS, AccessibilityFinding, findings
from webstudy.studies.census.results.commonest import VALUE_COLUMNS
from webstudy.studies.census.results.figures import MEASURE_COLUMNS, Breakdown, MeasureRow, Totals
from webstudy.studies.census.results.headlines import HEADLINES, HOW_SITES_WEIGH
from webstudy.studies.census.results.summary import CensusSummary, summarise, summary_json
from webstudy.studies.census.store import CensusStore

_DATA_FILES = {
    "summary.csv": "the figures by letter",
    "summary.json": "all figures, and how the census was made",
    "sites.csv": "each name",
    "pages.csv": "each page",
    "tables.csv": "each table",
    "accessibility.csv": "each table with a problem of accessibility",
    "failures.csv": "why names were not reached",
    "failed_pages.csv": "the pages that could not be counted",
    "problems.csv": "what was skipped or damaged",
}


@contextmanager
def open_for_reading(folder: Path) -> Iterator[CensusStore]:
    """Opens a census for reading, in one transaction, so that a running crawl cannot change it."""
    with CensusStore.open(folder, write=False) as store, store.transaction():
        if store.fact("arguments") is None:
            raise BadInput(f"the census in {folder} never began: run the crawl again")
        store.find_shared_homes()
        store.choose_pages(groupings_to_report(store))
        yield store


def named_groupings(store: CensusStore, keys: str) -> list[Grouping]:
    """Returns the groupings that the value of `--by` names, or raises `BadInput`."""
    try:
        return read_groupings(keys, *_user_columns(store))
    except ValueError as error:
        raise BadInput(f"cannot group {store.folder} by {keys}: {error}") from None


def run_groupings(store: CensusStore) -> list[Grouping]:
    """Returns the groupings of the run's `by=`, except for a column that the list has lost."""
    known = known_groupings(*_user_columns(store))
    keys = map(grouping_key, store.fact("arguments").get("by", "").split(","))
    return [known[key] for key in keys if key in known]


def groupings_to_report(store: CensusStore, requested: Sequence[Grouping] = ()) -> list[Grouping]:
    """Returns the groupings to report: those `requested` now, the run's, and any with a file.

    The last are included so that no by-KEY.csv in the folder keeps older figures than the report.
    """
    known = known_groupings(*_user_columns(store)).values()
    written = (each for each in known if (store.folder / f"by-{each.key}.csv").exists())
    return list(dict.fromkeys([*requested, *run_groupings(store), *written]))


def write_all_reports(store: CensusStore, requested: Sequence[Grouping] = ()) -> CensusSummary:
    """Sums a stored census up and writes all its reports, as its pipelines do after a crawl."""
    groupings = groupings_to_report(store, requested)
    store.choose_pages(groupings)
    totals = figures.sum_up(store, groupings)
    write_summary_tables(store.folder, totals)
    return write_reports(store, totals)


def write_summary_tables(folder: Path, totals: Totals) -> None:
    """Writes summary.csv, by-KEY.csv for each requested grouping, and measures.csv."""

    def write(name: str, breakdown: Breakdown) -> None:
        rows = (_with_decimals(record.values()) for record in totals.records(breakdown))
        write_csv(folder / name, totals.columns, rows)

    with disk_errors(folder):
        write("summary.csv", totals.letters)
        for breakdown in totals.requested:
            write(f"by-{breakdown.grouping.key}.csv", breakdown)
        if totals.measures:
            # The first five columns end with `count` and `of`, which keep their own decimals.
            rows = (
                [*x[:5], *_with_decimals(x[5:])]
                for x in map(MeasureRow.cells, totals.measure_rows())
            )
            write_csv(folder / "measures.csv", MEASURE_COLUMNS, rows)


def write_reports(store: CensusStore, totals: Totals, faults: Sequence[str] = ()) -> CensusSummary:
    """Writes all the files that `write_summary_tables` does not, with summary.json last.

    If the run has `faults`, the census is reported as incomplete.
    """
    folder = store.folder
    with disk_errors(folder):
        queries.assign_page_ids(store)
        summary = summarise(store, totals, faults)
    with writing_reports(folder, summary_json(summary)):
        write_unescaped_csv(folder / "sites.csv", queries.SITE_COLUMNS, queries.site_cells(store))
        write_csv(folder / "failures.csv", queries.FAILURE_COLUMNS, queries.failures(store))
        write_unescaped_csv(
            folder / "tables.csv", queries.TABLE_COLUMNS, queries.table_cells(store)
        )
        write_csv(folder / "pages.csv", queries.page_columns(store), queries.page_cells(store))
        failed = queries.failed_pages(store)
        write_csv(folder / "failed_pages.csv", queries.FAILED_PAGE_COLUMNS, failed)
        write_csv(folder / "problems.csv", Problem._fields, queries.problems(store))
        write_csv(folder / "accessibility.csv", AccessibilityFinding._fields, findings(store))
        if store.fact("extract"):
            write_json_lines(folder / "tables.jsonl", queries.extracts(store))
        if summary.values.measures:
            values = map(_with_decimals, summary.values.rows())
            write_csv(folder / "values.csv", VALUE_COLUMNS, values)
        write_charts(folder, summary.sections.charts(), replacing=_earlier_charts(store))
        shown = [*summary.profile.shown_tables(), *summary.accessibility.shown_tables()]
        write_html(
            folder / "report.html",
            report_template(__package__, "census.html"),
            summary=summary,
            evidence=write_copies(store, shown),
            folder=folder,
            headlines=HEADLINES,
            how_sites_weigh=HOW_SITES_WEIGH,
            meanings=MEANINGS,
            problems=PROBLEMS,
            min_sites=intervals.MIN_SITES,
            study=study_2005,
            files=_data_files(store, totals),
        )
    return summary


def _earlier_charts(store: CensusStore) -> set[str]:
    """Names the charts that an earlier report may have left, whose keys or measures are gone.

    A pattern such as `by-*.svg` would also take a copy that the user has edited for a paper.
    """
    earlier = summary_in(store.folder)
    keys = {*known_groupings(*_user_columns(store)), *earlier.get("by", ())}
    measures = {measure.name for measure in store.measures()}
    measures.update(row["measure"] for row in earlier.get("measures", ()))
    return possible_chart_files(keys, measures)


def _user_columns(store: CensusStore) -> tuple[list[str], bool]:
    """Returns the headings of the user's own columns, and whether they are a manifest's."""
    return store.fact("headings") or [], "source" in store.fact("arguments")


def _data_files(store: CensusStore, totals: Totals) -> dict[str, str]:
    """Returns the files that report.html links to, each with its description."""
    keys = [breakdown.grouping.key for breakdown in totals.requested]
    files = {f"by-{key}.csv": f"the figures by {key}" for key in keys}
    if totals.measures:
        files["measures.csv"] = "the figures of each measure"
    if any(measure.values for measure in store.measures()):
        files["values.csv"] = "the commonest values"
    if store.fact("extract"):
        files["tables.jsonl"] = "the cells of each data table"
    return files | _DATA_FILES


def _with_decimals(values: Iterable[object]) -> list[object]:
    return [f"{value:.2f}" if isinstance(value, float) else value for value in values]

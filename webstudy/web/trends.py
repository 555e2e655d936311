"""What the list of runs shows of a series, which it reads from trend.csv."""

import csv
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from webstudy.runs.formatting import Figure
from webstudy.studies.census.results.figures import figure_columns
from webstudy.studies.census.results.headlines import DATA_SHARE


class TrendPoint(NamedTuple):
    """One run of a series, with its share of data tables."""

    started: datetime
    state: str
    """`good`, `doubtful` or `incomplete`."""
    figure: Figure


def read_trend(path: Path) -> list[TrendPoint]:
    """Returns the runs in order of time, or none if the file is missing or is no trend."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            return list(map(_point, csv.DictReader(file, restval="")))
    except (OSError, ValueError, KeyError, csv.Error):
        return []


def _point(row: dict[str, str]) -> TrendPoint:
    state = "incomplete" if row["status"] != "complete" else "doubtful" if row["doubts"] else "good"
    cells = (row[column] for column in figure_columns(DATA_SHARE.column))
    figure = Figure(*(float(cell) if cell else None for cell in cells))
    return TrendPoint(datetime.fromisoformat(row["started_at"]).astimezone(UTC), state, figure)

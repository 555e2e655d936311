"""`scrapy report --trend`: the trend of any runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from webstudy.runs.errors import BadInput
from webstudy.runs.status import ExitStatus
from webstudy.runs.terminal import Terminal
from webstudy.studies.census.series.folder import (
    TREND_FILES,
    contents,
    is_series,
    notes_on_what_is_left_out,
    why_no_trend_in,
)
from webstudy.studies.census.series.report import TrendReport
from webstudy.studies.census.series.runs import read_runs
from webstudy.studies.census.series.trend import Trend


def report_trend(given: Sequence[Path], out: Path) -> ExitStatus:
    """Writes the trend of the given runs and series. A doubtful newest run is a finding.

    A run that cannot be read is an error if it was named, and is left out if its series was.
    """
    objection = why_no_trend_in(out)
    if objection:
        raise BadInput(f"cannot write to {out}, as {objection}: choose another --out")
    folders = _by_name(list(_runs_among(given)))
    runs, errors = read_runs(folders)
    for name, error in errors.items():
        if folders[name] in given or not runs:
            raise BadInput(error)
    if not runs:
        raise BadInput(f"{given[0]} holds no run yet")
    report = TrendReport(Trend(runs, notes_on_what_is_left_out(errors)))
    report.write(out)
    report.show(Terminal(), out)
    return ExitStatus.FINDINGS if runs[-1].doubts else ExitStatus.DONE


def _runs_among(given: Sequence[Path]) -> Iterator[Path]:
    for path in given:
        if is_series(path):
            runs, _ = contents(path)
            yield from runs
        elif not (is_series(path.parent) and path.name in TREND_FILES):  # SERIES/*
            yield path


def _by_name(folders: Sequence[Path]) -> dict[str, Path]:
    """Names each run once: by its folder's name, or by its path if another has that name too."""
    distinct = {folder.resolve(): folder for folder in folders}.values()
    names = Counter(folder.name for folder in distinct)
    return {x.name if x.name and names[x.name] == 1 else str(x): x for x in distinct}

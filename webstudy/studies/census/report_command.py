"""What `scrapy report` does with a census. `commands/report.py` parses the command line."""

import threading
from pathlib import Path

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.runs.launching.program import command
from webstudy.runs.status import ExitStatus
from webstudy.runs.terminal import Terminal
from webstudy.studies.census.labelling.applied import is_outdated
from webstudy.studies.census.labelling.copies import FOLDER
from webstudy.studies.census.labelling.correction import apply_labels
from webstudy.studies.census.labelling.sample_file import SAMPLE
from webstudy.studies.census.labelling.sampling import MAX_SAMPLE, draw_sample
from webstudy.studies.census.results import console, reports
from webstudy.studies.census.results.merging import merged
from webstudy.studies.census.store import CensusStore

_WRITING = threading.Lock()  # `serve` calls from threads, which share the names of draft files
_WHY_NO_COPY = (
    "no file on this machine has their pages as they were counted. A live census keeps its pages "
    "only with record=1, and an archive on the web is not downloaded again"
)


def report_again(folder: Path, keys: str, sample: str | None, labels: str | None) -> ExitStatus:
    """Writes the reports of a stored census again, grouped by the comma-separated `keys` too.

    Before that, it draws a sample of the size `sample`, or applies the file `labels`.
    """
    terminal = Terminal()
    with reports.open_for_reading(folder) as store:
        groupings = reports.named_groupings(store, keys)
        store.choose_pages(reports.groupings_to_report(store, groupings))
        next_steps = []
        if sample is not None:
            next_steps = _write_sample(store, sample)
        if labels is not None:
            next_steps = _apply_labels(store, Path(labels).expanduser())
        summary = reports.write_all_reports(store, groupings)
        console.print_summary(summary, folder, store.launch(), terminal)
    for line in next_steps:
        terminal.say(line)
    return ExitStatus.FINDINGS if summary.doubts else ExitStatus.DONE


def apply_sample(folder: Path) -> None:
    """Corrects a census by the labels in its sample.csv, and writes its reports again."""
    with _WRITING, reports.open_for_reading(folder) as store:
        apply_labels(store, folder / SAMPLE)
        reports.write_all_reports(store)


def withdraw_outdated_correction(folder: Path) -> None:
    """Writes a census's reports again if they rest on labels that have changed since."""
    if is_outdated(folder):
        with _WRITING, reports.open_for_reading(folder) as store:
            if is_outdated(folder):  # another thread may have been first
                reports.write_all_reports(store)


def merge_and_report(folders: list[Path], out: Path, keys: str) -> ExitStatus:
    """Merges the shards in `folders` into `out`, and writes the reports of the whole census."""
    with reports.open_for_reading(folders[0]) as first_shard:
        groupings = reports.named_groupings(first_shard, keys)
    with merged(folders, out) as store, store.transaction():
        summary = reports.write_all_reports(store, groupings)
        launch = store.launch()
    console.print_summary(summary, out, launch, Terminal())
    return summary.status.exit_status


def _write_sample(store: CensusStore, size: str) -> list[str]:
    """Writes sample.csv, and returns the lines that tell the user what to do next."""
    if not (size.isdecimal() and len(size) < 10 and 0 < int(size) <= MAX_SAMPLE):
        raise BadInput(f"--sample takes a number from 1 to {MAX_SAMPLE:,}, as in --sample 400")
    tables, labelled, without_copy = draw_sample(store, int(size))
    folder = store.folder
    path = folder / SAMPLE
    lines = [f"{path} has {counted(tables, 'table')}, of which {labelled:,} have a label."]
    if without_copy:
        lines.append(f"The labelling page cannot show {without_copy:,} of them, as {_WHY_NO_COPY}.")
    serve = command("serve", "-s", f"WEBSTUDY_REPORTS_DIR={folder.resolve().parent}")
    return [
        *lines,
        f"Label them as data or layout, in a spreadsheet or with: {serve}",
        f"Then run: {command('report', folder, '--labels', path)}",
    ]


def _apply_labels(store: CensusStore, labels: Path) -> list[str]:
    """Applies a file of labels, and returns the lines that tell the user how to train on it."""
    labelled, with_copy = apply_labels(store, labels)
    lines = []
    if with_copy:
        train = command("train", store.folder / FOLDER)
        lines.append(f"To train a classifier on {counted(with_copy, 'label')}, run: {train}")
    if with_copy < labelled:
        missing = counted(labelled - with_copy, "labelled table")
        lines.append(f"Training would lack {missing}, as {_WHY_NO_COPY}.")
    return lines

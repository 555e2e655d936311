"""Applies a file of labels to a census: `scrapy report --labels`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import Figure, counted, percentage
from webstudy.runs.launching.program import command
from webstudy.runs.writers import write_csv
from webstudy.studies.census.labelling.applied import APPLIED_LABELS, changed_file, keep_labels
from webstudy.studies.census.labelling.copies import FOLDER, ascii_part, copy_pages, copy_path
from webstudy.studies.census.labelling.estimator import SampleLabel, ShareEstimate, estimate_share
from webstudy.studies.census.labelling.sample_file import (
    SAMPLE,
    SampleRow,
    read_sample,
)
from webstudy.studies.census.labelling.sampling import (
    StratifiedTable,
    Stratum,
    sampled_tables,
    stratified_tables,
)
from webstudy.studies.census.results.figures import for_a_file, in_percent
from webstudy.studies.census.store import CensusStore

_CORPUS_COLUMNS = ("page", "table_index", "label", "site")


class ChangedLabels(Exception):
    """The applied labels no longer stand. The message is a note, and ends with a command."""


@dataclass(frozen=True)
class Correction:
    """A census corrected by its labels."""

    estimate: ShareEstimate
    labelled: int
    notes: list[str]

    @property
    def figure(self) -> Figure:
        """The corrected share, with its interval for sites at large."""
        return Figure(100 * self.estimate.share, *in_percent(self.estimate.interval))

    @property
    def conditional_figure(self) -> Figure:
        """The corrected share, with its interval for the sites of this census."""
        return Figure(100 * self.estimate.share, *in_percent(self.estimate.conditional_interval))

    @property
    def accuracy(self) -> str:
        """The classifier's precision and recall for data, in words."""
        rates = {"precision": self.estimate.precision, "recall": self.estimate.recall}
        return ", ".join(
            f"{name} unknown" if rate is None else f"{name} {percentage(100 * rate)}%"
            for name, rate in rates.items()
        )

    def as_json(self) -> dict[str, float | None]:
        """Returns the value of `corrected` in summary.json."""
        precision = self.estimate.precision
        recall = self.estimate.recall
        share, low, high = map(for_a_file, self.figure)
        return {
            "data_percent": share,
            "low": low,
            "high": high,
            "labelled": self.labelled,
            "precision": precision and round(precision, 4),
            "recall": recall and round(recall, 4),
        }


class _MatchedLabels:
    """A file of labels, each matched with its table in the census.

    A label that matches no table raises `BadInput`. `tables` counts all of the census's tables by
    site and stratum.
    """

    def __init__(self, store: CensusStore, path: Path) -> None:
        self.rows = read_sample(path)
        unmatched = {row.key: row for row in self.rows if row.label}
        if not unmatched:
            raise BadInput(f"{path} has no label yet: write data or layout in its column label")
        self.labelled: list[tuple[StratifiedTable, str]] = []
        self.tables = Counter[tuple[str, Stratum]]()
        for table in stratified_tables(store):
            self.tables[table.site, table.stratum] += 1
            row = unmatched.pop(table.key, None)
            if row:
                if row.url and ascii_part(row.url) != ascii_part(table.url):
                    raise _wrong_census_error(row, f"{row.page_id} is {table.url} here")
                self.labelled.append((table, row.label))
        if unmatched:
            row = next(iter(unmatched.values()))
            raise _wrong_census_error(row, f"there is no table {row.table_index} of {row.page_id}")


def apply_labels(store: CensusStore, path: Path) -> tuple[int, int]:
    """Keeps the labels for later reports, and writes them out as a corpus for `scrapy train`.

    Returns the number of labels, and the number in the corpus, which lacks those whose page could
    not be copied.
    """
    folder = store.folder
    for_training = folder / FOLDER / "labels.csv"
    if path.resolve() == for_training.resolve():
        raise BadInput(f"{path} is where the labels for training go: give your file another name")
    labels = _MatchedLabels(store, path)
    copies = {
        table.page: copy_path(folder, table.page_id, table.url) for table, _ in labels.labelled
    }
    copy_pages(store, copies)
    corpus = [
        (copies[table.page].name, table.table_index, label, table.site)
        for table, label in labels.labelled
        if copies[table.page].exists()
    ]
    (folder / FOLDER).mkdir(exist_ok=True)
    write_csv(for_training, _CORPUS_COLUMNS, corpus)
    keep_labels(folder, labels.rows, path)
    return len(labels.labelled), len(corpus)


def load_correction(store: CensusStore) -> Correction | None:
    """Corrects a census by the labels that were last applied, or returns None if there are none.

    It raises `ChangedLabels` if they have changed since, and `BadInput` if they no longer fit.
    """
    if not (store.folder / APPLIED_LABELS).exists():
        return None
    changed = changed_file(store.folder)
    if changed:
        again = command("report", store.folder, "--labels", changed)
        raise ChangedLabels(
            f"The labels are left out, as {changed.name} has changed since they were applied. "
            f"To apply it, run: {again}"
        )
    labels = _MatchedLabels(store, store.folder / APPLIED_LABELS)
    given = [
        SampleLabel(table.site, table.stratum, label == "data") for table, label in labels.labelled
    ]
    estimate = estimate_share(labels.tables, given)
    return Correction(estimate, len(labels.labelled), list(_warnings(store, labels, estimate)))


def _warnings(store: CensusStore, labels: _MatchedLabels, estimate: ShareEstimate) -> Iterator[str]:
    """Yields a note for each way in which the labels fall short of a random sample."""
    size = len(labels.rows)
    with suppress(BadInput):  # the user may have deleted the rows without a label
        size = max(size, len(read_sample(store.folder / SAMPLE)))
    sampled = {table.key for table in sampled_tables(store, size)}
    labelled = {table.key for table, _ in labels.labelled}
    not_sampled = len(labelled - sampled)
    not_labelled = len(sampled - labelled)
    if not_sampled:
        yield (
            f"Of the labelled tables, {not_sampled:,} are not from this census's sample. "
            "The corrected figure holds only if they were picked at random."
        )
    elif not_labelled:
        yield (
            f"Of the {len(sampled):,} tables in the sample, {not_labelled:,} have no label. "
            "The corrected figure holds if those were left by chance, and not for being hard."
        )
    if estimate.unlabelled_tables:
        yield (
            f"The census has {counted(estimate.unlabelled_tables, 'table')} of a verdict and a "
            "certainty that no labelled table has. They are not corrected, and the interval "
            "allows for all of them being wrong."
        )


def _wrong_census_error(row: SampleRow, why: str) -> BadInput:
    return BadInput(f"{row.where}: {why}, so the labels seem to be of another census")

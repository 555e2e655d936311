"""Applies a file of labels to a census: `scrapy report --labels`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted
from webstudy.runs.writers import write_csv
from webstudy.studies.census.labelling.copies import FOLDER, copy_of, copy_pages, plain_url
from webstudy.studies.census.labelling.estimator import Estimate, Label, estimate
from webstudy.studies.census.labelling.sampling import drawn_tables
from webstudy.studies.census.labelling.sheets import SAMPLE, SampleRow, read_sample, write_sample
from webstudy.studies.census.labelling.strata import Stratum, Verdict, verdicts
from webstudy.studies.census.results.figures import in_percent, percent
from webstudy.studies.census.store import CensusStore

APPLIED = Path(FOLDER, "applied.csv")
"""The copy of the labels, in the run's folder, with which every later report is corrected."""

_CORPUS_COLUMNS = ("page", "table_index", "label", "site")


@dataclass(frozen=True)
class Correction:
    """A census corrected by its labels."""

    estimate: Estimate
    labelled: int
    notes: list[str]

    def as_json(self) -> dict[str, float | None]:
        share, interval, _, precision, recall, _ = self.estimate
        low, high = in_percent(interval)
        return {
            "data_percent": percent(share, 1),
            "low": low,
            "high": high,
            "labelled": self.labelled,
            "precision": precision and round(precision, 4),
            "recall": recall and round(recall, 4),
        }


class _Labels:
    """A file of labels, each with its table in the census. Any other label raises `BadInput`."""

    def __init__(self, store: CensusStore, path: Path) -> None:
        self.rows = read_sample(path)
        unmatched = {row.key: row for row in self.rows if row.label}
        if not unmatched:
            raise BadInput(f"{path} has no label yet: write data or layout in its column label")
        self.labelled: list[tuple[Verdict, str]] = []
        self.tables = Counter[tuple[str, Stratum]]()
        for verdict in verdicts(store):
            self.tables[verdict.site, verdict.stratum] += 1
            row = unmatched.pop(verdict.key, None)
            if row:
                if row.url and plain_url(row.url) != plain_url(verdict.url):
                    raise _of_another_census(row, f"{row.page_id} is {verdict.url} here")
                self.labelled.append((verdict, row.label))
        for row in unmatched.values():
            raise _of_another_census(row, f"there is no table {row.table_index} of {row.page_id}")


def apply_labels(store: CensusStore, path: Path) -> tuple[int, int]:
    """Keeps the labels for the reports, and writes those whose page is at hand out for training.

    It gives the number of both.
    """
    folder = store.folder
    for_training = store.folder / FOLDER / "labels.csv"
    if path.resolve() == for_training.resolve():
        raise BadInput(f"{path} is where the labels for training go: give your file another name")
    labels = _Labels(store, path)
    copies = {table.page: copy_of(folder, table.page_id, table.url) for table, _ in labels.labelled}
    copy_pages(store, copies)
    corpus = [
        (copies[table.page].name, table.table_index, label, table.site)
        for table, label in labels.labelled
        if copies[table.page].exists()
    ]
    (folder / FOLDER).mkdir(exist_ok=True)
    write_csv(for_training, _CORPUS_COLUMNS, corpus)
    write_sample(folder / APPLIED, labels.rows)
    return len(labels.labelled), len(corpus)


def correction_of(store: CensusStore) -> Correction | None:
    """Corrects a census by the labels that were last applied, or gives None if there are none."""
    if not (store.folder / APPLIED).exists():
        return None
    labels = _Labels(store, store.folder / APPLIED)
    given = (Label(table.site, table.stratum, label == "data") for table, label in labels.labelled)
    found = estimate(labels.tables, given)
    return Correction(found, len(labels.labelled), list(_cautions(store, labels, found)))


def _cautions(store: CensusStore, labels: _Labels, found: Estimate) -> Iterator[str]:
    size = len(labels.rows)
    with suppress(BadInput):  # the rows without a label may have been left out
        size = max(size, len(read_sample(store.folder / SAMPLE)))
    drawn = {table.key for table in drawn_tables(store, size)}
    labelled = {table.key for table, _ in labels.labelled}
    if labelled - drawn:
        yield (
            f"Of the labelled tables, {len(labelled - drawn):,} are not from this census's sample. "
            "The corrected figure holds only if they were picked at random."
        )
    elif drawn - labelled:
        yield (
            f"Of the {len(drawn):,} tables in the sample, {len(drawn - labelled):,} have no label. "
            "The corrected figure holds if those were left by chance, and not for being hard."
        )
    if found.unlabelled_tables:
        yield (
            f"The census has {counted(found.unlabelled_tables, 'table')} of a verdict and a "
            "certainty that no labelled table has. They are not corrected, and the interval "
            "allows for all of them being wrong."
        )


def _of_another_census(row: SampleRow, why: str) -> BadInput:
    return BadInput(f"{row.where}: {why}, so the labels seem to be of another census")

"""Keeps the labels that were applied to a census, and notices if they have changed since.

They can change in the file that they came from, in sample.csv, and in the kept copy. A spreadsheet
tells us nothing, so a digest of the labels of each is compared whenever a report is needed.
"""

import json
from hashlib import sha256
from pathlib import Path

from webstudy.runs.errors import BadInput
from webstudy.runs.folders import SUMMARY, summary_in
from webstudy.runs.writers import write_json
from webstudy.studies.census.labelling.copies import FOLDER
from webstudy.studies.census.labelling.sample_file import (
    SAMPLE,
    SampleRow,
    read_sample,
    write_sample,
)
from webstudy.studies.census.schema import CENSUS_FORMAT

APPLIED_LABELS = Path(FOLDER, "applied.csv")
"""The copy of the labels, in the run's folder, with which later reports are corrected."""

_DIGESTS = Path(FOLDER, "applied.json")


def keep_labels(folder: Path, rows: list[SampleRow], source: Path) -> None:
    """Keeps the rows that were read from `source` as the applied labels."""
    source = source.resolve()
    if source.is_relative_to(folder.resolve()):  # so that the folder can be moved
        source = source.relative_to(folder.resolve())
    digests = {SAMPLE: _digest_of_file(folder / SAMPLE)}
    digests |= {path.as_posix(): _digest(rows) for path in (source, APPLIED_LABELS)}
    write_sample(folder / APPLIED_LABELS, rows)
    write_json(folder / _DIGESTS, digests)


def changed_file(folder: Path) -> Path | None:
    """Returns a file whose labels have changed since they were applied, if there is one.

    Notes, the order of rows and rows without a label do not count, nor does a file that is gone.
    """
    try:
        digests = dict(json.loads((folder / _DIGESTS).read_bytes()))
    except (OSError, TypeError, ValueError):  # an earlier release kept none
        digests = {SAMPLE: _digest([])}
    applied = digests.get(APPLIED_LABELS.as_posix()) or _digest_of_file(folder / APPLIED_LABELS)
    for name, digest in digests.items():
        path: Path = folder / name
        if path.is_file() and _digest_of_file(path) not in (digest, applied):
            return path
    return None


def is_outdated(folder: Path) -> bool:
    """True if a census's written reports have a correction by labels that no longer stand."""
    if not (folder / CENSUS_FORMAT.file_name).exists() or "corrected" not in summary_in(folder):
        return False
    applied = folder / APPLIED_LABELS
    if not applied.exists() or applied.stat().st_mtime > (folder / SUMMARY).stat().st_mtime:
        return True
    return changed_file(folder) is not None


def _digest_of_file(path: Path) -> str:
    try:
        return _digest(read_sample(path) if path.exists() else [])
    except BadInput:
        return "unreadable"


def _digest(rows: list[SampleRow]) -> str:
    labels = sorted((*row.key, row.label) for row in rows if row.label)
    return sha256(json.dumps(labels).encode()).hexdigest()

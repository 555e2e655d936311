"""Table 1 of Joshi and Daruwalla, "Information Integration", NJIT, 2005."""

from typing import NamedTuple

from webstudy.studies.census.groupings import TOTAL
from webstudy.studies.census.results.figures import percent


class StudyRow(NamedTuple):
    """What the 2005 study counted for one letter."""

    pages: int
    tables: int
    data_tables: int


TABLE_1 = {
    "a": StudyRow(5129, 52091, 4998),
    "b": StudyRow(6751, 57485, 5412),
    "c": StudyRow(7281, 69423, 4389),
    "d": StudyRow(6126, 46400, 3897),
    "e": StudyRow(5957, 56321, 4315),
    "f": StudyRow(5128, 62343, 6189),
    "g": StudyRow(3904, 56512, 5123),
    "h": StudyRow(4858, 43525, 4393),
    "i": StudyRow(7132, 65775, 5219),
    "j": StudyRow(7264, 84951, 4388),
    "k": StudyRow(4467, 44186, 5897),
    "l": StudyRow(5919, 63423, 4188),
    "m": StudyRow(8914, 54565, 6249),
    "n": StudyRow(13782, 35792, 6713),
    "o": StudyRow(7561, 60137, 6718),
    "p": StudyRow(8291, 68038, 5931),
    "q": StudyRow(7445, 53528, 4807),
    "r": StudyRow(9124, 54962, 3926),
    "s": StudyRow(6786, 71092, 7894),
    "t": StudyRow(5640, 51791, 6641),
    "u": StudyRow(8128, 63541, 3528),
    "v": StudyRow(5903, 42775, 3423),
    "w": StudyRow(4981, 52289, 4112),
    "x": StudyRow(13457, 74193, 6174),
    "y": StudyRow(9852, 70108, 5927),
    "z": StudyRow(4983, 43857, 3729),
}
STUDY_TOTAL = StudyRow(*map(sum, zip(*TABLE_1.values(), strict=True)))


def study_percent(group: str) -> float | None:
    """Returns a group's share of data tables in the 2005 study, or None if it had no such group."""
    row = STUDY_TOTAL if group == TOTAL else TABLE_1.get(group)
    return percent(row.data_tables, row.tables) if row else None

"""The records that travel from the spiders to the stores, and the rows that `-O` exports."""

from dataclasses import dataclass
from typing import NamedTuple


class Problem(NamedTuple):
    """Something that was skipped or only partly read."""

    where: str
    what: str


class CountedTable(NamedTuple):
    is_data: bool
    probability: float
    is_data_2005: bool
    rows: int
    columns: int
    depth: int


@dataclass(frozen=True, slots=True)
class CountedPage:
    url: str
    title: str
    tables: tuple[CountedTable, ...]


@dataclass(frozen=True, slots=True)
class SurveyedName:
    """All that was learnt about one name. It is stored whole or not at all."""

    name: str
    outcome: str
    detail: str = ""
    final_url: str = ""
    title: str = ""
    landing_site: str = ""
    pages: tuple[CountedPage, ...] = ()
    problems: tuple[Problem, ...] = ()


class Capture(NamedTuple):
    site: str
    position: int
    page: CountedPage


@dataclass(frozen=True, slots=True)
class SourceBatch:
    """The pages of a source from one checkpoint to the next, stored whole or not at all."""

    source: int
    captures: tuple[Capture, ...]
    problems: tuple[Problem, ...]
    checkpoint: int
    finished: bool


@dataclass(frozen=True, slots=True)
class PageRow:
    site: str
    group: str
    url: str
    tables: int
    data_tables: int
    data_tables_2005: int

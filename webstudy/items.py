"""The records that travel from the spiders to the stores, and the rows that `-O` exports."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from webstudy.runs.columns import Column


class Problem(NamedTuple):
    """Something that was skipped or only partly read."""

    where: str
    what: str


class CountedTable(NamedTuple):
    """One table of a page. Each field is a column of the store and of tables.csv.

    To add a column, add a field at the end, as `Annotated[int | None, Column(since=N)]` with the
    next format version as N. The migration, the store, merging and tables.csv follow from that.
    """

    is_data: Annotated[bool, Column(heading="label", is_label=True)]
    probability: float
    is_data_2005: Annotated[bool, Column(heading="label_2005", is_label=True)]
    rows: int
    columns: int
    depth: int
    line: int = 0
    has_pictures: bool = False
    has_forms: bool = False
    has_numbers: bool = False
    has_prices: bool = False
    has_header_cells: bool = False
    is_announced: Annotated[bool, Column(heading="announced_as_data")] = False
    matches: bool | None = None
    preview: Annotated[str | None, Column(is_reported=False)] = None
    """JSON: a few cells, for the report's examples."""
    extract: Annotated[str | None, Column(is_reported=False)] = None
    """JSON: the caption, header and rows."""


@dataclass(frozen=True, slots=True)
class CountedPage:
    """One page of a census. Its plain fields are stored, as those of `CountedTable` are."""

    url: str
    title: str
    tables: tuple[CountedTable, ...]
    rendered: bool | None = None
    """False if a browser was to render it and could not; None if none was to."""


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
    problems: tuple[tuple[int, Problem], ...]
    """Each with its position."""
    start: int
    """The checkpoint that it goes on from."""
    checkpoint: int
    finished: bool


@dataclass(slots=True)
class SiteRow:
    """One name of a census, with the sums over its pages. The group totals are made from these."""

    site: str
    group: str
    outcome: str
    final_url: str
    title: str
    pages: int
    tables: int
    data_tables: int
    data_tables_2005: int
    pages_with_data_table: Annotated[int, Column(is_reported=False)]


@dataclass(frozen=True, slots=True)
class PageRow:
    """The record that a census exports for each page."""

    site: str
    group: str
    url: str
    tables: int
    data_tables: int
    data_tables_2005: int


class Link(NamedTuple):
    target: str
    """Absolute and without its fragment; as written, if it is no URL."""
    fragment: str
    line: int
    text: str
    is_needed: bool = False
    """The page needs it to display."""
    flaw: str = ""
    """A kind of problem that lies in the reference itself."""


@dataclass(slots=True)
class Resource:
    """What came of one URL. Where it redirects to is a resource of its own."""

    url: str
    status: int | None = None
    kind: str = ""
    """Of problem, if there is one."""
    detail: str = ""
    location: str = ""
    media_type: str = ""
    role: str = ""
    """`file` for a part of the site, `sitemap`, or nothing."""
    anchors: frozenset[str] | None = None
    links: tuple[Link, ...] = ()
    rendered: bool | None = None
    """As in `CountedPage`."""
    why_unrendered: str = ""


@dataclass(frozen=True, slots=True)
class Resources:
    resources: tuple[Resource, ...]
    known: int
    """How many URLs there are to check, so far."""


@dataclass(frozen=True, slots=True)
class ProblemRow:
    severity: str
    kind: str
    target: str
    source: str
    line: int
    link_text: str
    status: int | None
    detail: str


@dataclass(frozen=True, slots=True)
class FileRow:
    url: str
    path: str
    media_type: str
    bytes: int


class Hit(NamedTuple):
    url: str
    title: str
    snippet: str = ""
    doi: str = ""


class EngineAnswer(NamedTuple):
    name: str
    status: str
    """`ok`, or the reason why its hits are none or not all."""
    hits: tuple[Hit, ...]
    seconds: float


@dataclass(frozen=True, slots=True)
class ResultRow:
    query: str
    rank: int
    url: str
    title: str
    snippet: str
    engines: list[str]
    score: float


@dataclass(frozen=True, slots=True)
class QueryResult:
    query: str
    answers: list[EngineAnswer]
    rows: list[ResultRow]


@dataclass(frozen=True, slots=True)
class FeedRow:
    feed: str
    result: str
    stories: int
    corrected: int
    waiting: int
    bytes: int
    format: str
    archive: str
    destination: str
    detail: str
    feedpump_seconds: float
    buildtrees_seconds: float
    markup_seconds: float
    index_seconds: float
    checkfeed_seconds: float
    aggregate_seconds: float
    sendfeed_seconds: float

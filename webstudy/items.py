"""The records that travel from the spiders to the stores, and the rows that `-O` exports."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from webstudy.runs.columns import Column


class Problem(NamedTuple):
    """Something that was skipped or only partly read, for the report to list."""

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
    """A few of its cells as JSON, if the report may show the table as an example."""
    extract: Annotated[str | None, Column(is_reported=False)] = None
    """Its caption, header and rows as JSON, if `extract=1` asks for them."""
    digest: Annotated[str | None, Column(since=4)] = None
    """Of the cells of a data table."""
    audit: Annotated[int | None, Column(since=4, is_reported=False)] = None
    """The flags of `tables.accessibility.AuditFlags`, or None if the table was not checked."""
    start_column: Annotated[int | None, Column(since=5, is_reported=False)] = None
    """Where in its `line` it begins, from 1."""


@dataclass(frozen=True, slots=True)
class CountedPage:
    """One page of a census. Its plain fields are stored, as those of `CountedTable` are."""

    url: str
    title: str
    tables: tuple[CountedTable, ...]
    rendered: bool | None = None
    """Whether the browser managed to render it, or None if it was not sent to the browser."""
    captured_at: Annotated[str | None, Column(since=3)] = None
    lang: Annotated[str | None, Column(since=3)] = None
    generator: Annotated[str | None, Column(since=3)] = None
    truncated: Annotated[bool | None, Column(since=3)] = None
    archive: Annotated[str | None, Column(since=3, heading="source")] = None
    """The file that holds it, if that is not simply the source that was read."""
    start: Annotated[int | None, Column(since=3, heading="offset")] = None
    digest: Annotated[str | None, Column(since=3, is_reported=False)] = None
    measures: Annotated[str | None, Column(since=4, is_reported=False)] = None
    """With `measures=`, the counts and any values of each as JSON."""
    body_hash: Annotated[str | None, Column(since=5, is_reported=False)] = None
    """Of its bytes, if it is a file of its own, or `max_pages` is to choose among saved pages."""


class FailedPage(NamedTuple):
    """A page of a surveyed site that a link led to, and that could not be counted."""

    url: str
    outcome: str
    detail: str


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
    failed_pages: tuple[FailedPage, ...] = ()
    pages_failed: Annotated[int | None, Column(since=2)] = 0
    """How many `failed_pages` there are. A census from before they were kept has None."""
    recorded_rule: Annotated[str | None, Column(since=5)] = None
    """For a name that is read from a recording, its `pick` and `max_pages`, as in `spread 10`."""
    recording: tuple[bytes, ...] = ()
    """With `record=1`, the WARC records of the survey, each compressed by itself."""
    home_hash: Annotated[str | None, Column(since=5)] = None
    """Of its home page, if that has no data table and no link into the site."""
    recorded_file: Annotated[str | None, Column(since=5)] = None
    """With `record=1`, the name of the file that has its records."""
    recorded_offset: Annotated[int | None, Column(since=5)] = None
    """Where its records begin, in that file or in the recording that it is read from."""


class Capture(NamedTuple):
    """A counted page from a source, with its site and its position in that source."""

    site: str
    position: int
    page: CountedPage


class RevisitedPage(NamedTuple):
    """A capture whose body is that of another. Its fields are the columns of `revisits`."""

    name: str
    position: int
    url: str
    captured_at: str
    archive: str | None
    start: int | None
    digest: str
    original_url: str
    original_captured_at: str


class RecordingPart(NamedTuple):
    """What one file of a recording says of the whole, and how much of that was found in it."""

    recording: str
    """The id that all files of the recording have."""
    census: str = ""
    """The digest of the names, which the recordings of all shards have."""
    shard: str = "1/1"
    names: int = 0
    """How many names the whole recording should hold."""
    file: str = ""
    found: int = 0
    """How many names have all their records in this file."""


@dataclass(frozen=True, slots=True)
class SourceBatch:
    """The pages of a source between two checkpoints. They are stored together or not at all."""

    source: int
    captures: tuple[Capture, ...]
    problems: tuple[tuple[int, Problem], ...]
    """Each problem comes after its position in the source."""
    start: int
    """The checkpoint at which the batch begins. `checkpoint` is where it ends."""
    checkpoint: int
    finished: bool
    names: tuple[SurveyedName, ...] = ()
    """In the recording of a live census, what became of each name. Their pages are captures."""
    revisits: tuple[RevisitedPage, ...] = ()
    parts: tuple[RecordingPart, ...] = ()


@dataclass(slots=True)
class SiteRow:
    """One row of sites.csv: a name of a census, with the sums over its pages."""

    site: str
    group: str
    outcome: str
    final_url: str
    title: str
    pages: int
    tables: int
    data_tables: int
    data_tables_2005: int
    pages_failed: int | None


class MeasureCounts(NamedTuple):
    """The sums of one measure over some pages. `pages` leaves out those on which it failed."""

    count_: float
    of: float
    pages: int
    pages_with: int


@dataclass(slots=True)
class SiteCounts:
    """The sums over those pages of a site that lie in one group. Each group's row adds these up."""

    site: str
    group: str
    pages: int
    tables: int
    data_tables: int
    data_tables_2005: int = 0
    pages_with_data_table: int = 0
    matching_tables: int = 0
    matching_data_tables: int = 0
    pages_with_table: int = 0
    pages_with_layout_table: int = 0
    measures: tuple[MeasureCounts, ...] = ()


class Author(NamedTuple):
    """Who wrote a work. An organisation has its whole name as `family`, and no given name."""

    family: str
    given: str = ""
    suffix: str = ""


class Hit(NamedTuple):
    """One search result, as an engine gave it, or as merged from several of the same work."""

    url: str
    title: str
    snippet: str = ""
    doi: str = ""
    authors: tuple[Author, ...] = ()
    year: int | None = None
    venue: str = ""
    type: str = ""
    """The kind of work, in Crossref's words, such as `journal-article`."""
    volume: str = ""
    issue: str = ""
    pages: str = ""
    publisher: str = ""
    aliases: tuple[str, ...] = ()
    """The keys of the hits that were merged into this one."""


class EngineAnswer(NamedTuple):
    """The hits that one engine gave for one query, and how long it took."""

    name: str
    status: str
    """It is `ok`, or the reason why some or all of the hits are missing."""
    hits: tuple[Hit, ...]
    seconds: float


@dataclass(frozen=True, slots=True)
class ResultRow:
    """The record that meta-search exports for each merged result."""

    query: str
    rank: int
    url: str
    title: str
    snippet: str
    engines: list[str]
    score: float
    authors: list[str]
    year: int | None
    venue: str
    doi: str


@dataclass(frozen=True, slots=True)
class QueryResult:
    """The item of meta-search: each engine's answer to a query, and the merged results."""

    query: str
    answers: list[EngineAnswer]
    rows: list[ResultRow]


@dataclass(frozen=True, slots=True)
class FeedRow:
    """The record that MakeFeed exports for each feed, with the time that each stage took."""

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
    withdrawn: int
    expired: int
    dropped: int

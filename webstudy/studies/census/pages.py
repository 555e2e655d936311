"""Analyses the tables of one page, live or saved, and makes the record that is stored for it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

from turbohtml import Document

from webstudy.items import CountedPage, CountedTable, Problem
from webstudy.pages.headers import XHTML, media_type
from webstudy.pages.parsing import parse_html
from webstudy.pages.patterns import RunawayPattern, TimedPattern
from webstudy.pages.refreshes import refresh_target, scripted_redirect
from webstudy.pages.scripts import RENDERED_TYPE, Rendering
from webstudy.pages.urls import web_url
from webstudy.runs.formatting import printable
from webstudy.studies.census.extracts import Extractor
from webstudy.studies.census.measuring.measures import Measure
from webstudy.studies.census.page_facts import read_page_facts
from webstudy.studies.census.previews import PreviewSampler, site_rank
from webstudy.tables.accessibility import audit_headers, has_header_cells, is_announced_as_data
from webstudy.tables.classifier.decision import data_probability, is_data, is_data_by_2005_rule
from webstudy.tables.classifier.model import Model
from webstudy.tables.contents import find_contents, own_text
from webstudy.tables.grid import table_digest
from webstudy.tables.structure import TableNode, TableTooLarge, column_count
from webstudy.tables.table import PageTables, Table

MAX_ELEMENT_DEPTH = 512  # the limit of our parser, and of Chromium's


class Origin(NamedTuple):
    """When a page was captured, and where the capture is kept."""

    captured_at: str = ""
    """It is written as 2024-02-29T13:05:00Z, and is empty if it is unknown."""
    truncated: bool = False
    source: str = ""
    """The archive's path or URL. If it is empty, that is the source being read."""
    offset: int | None = None
    """Where the record, or the compressed member that holds it, begins in that file."""
    digest: str = ""
    """Its WARC-Payload-Digest, normalised so that equal digests compare equal, or empty."""


class FetchedPage(NamedTuple):
    """An HTML page, live or saved, with any chunking and compression of its body undone."""

    url: str
    content_type: str
    body: bytes
    rendering: Rendering | None = None
    """What a browser made of it, if it was sent to one."""
    origin: Origin = Origin()
    head: bytes = b""
    """The lines of its HTTP headers, in which signs are looked for."""

    @property
    def as_counted(self) -> tuple[bytes, str]:
        """The body and content type to analyse: the browser's, if it rendered the page."""
        if self.rendering and not self.rendering.failure:
            return self.rendering.body, RENDERED_TYPE
        return self.body, self.content_type

    def body_hash(self) -> str:
        return sha256(self.as_counted[0]).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class AnalysedPage:
    """A page's record together with its parsed document, in which a survey looks for links."""

    page: CountedPage
    document: Document
    problems: tuple[Problem, ...]
    scripted_target: str | None
    """The redirect's target as written, if the page is nothing but a script that redirects."""

    def references(self) -> list[str]:
        """Returns the page's links as they are written, in document order. `base` resolves them."""
        written = (
            element.attr("src" if element.tag == "frame" else "href")
            for element in self.document.iter_elements(("a", "area", "frame"))
        )
        return list(dict.fromkeys(filter(None, written)))

    def refresh_target(self, refresh_header: str) -> str | None:
        """Returns the URL to which the page redirects at once, by a refresh or a script."""
        if self.scripted_target is not None:
            return web_url(self.scripted_target, self.base())
        return refresh_target(self.document, self.page.url, self.base(), refresh_header)

    def base(self) -> str:
        """Returns the URL against which the page's links are resolved."""
        element = self.document.select_one("base[href]")
        if not element:
            return self.page.url
        return web_url(element.attr("href") or "", self.page.url) or self.page.url


@dataclass(frozen=True)
class Analysis:
    """What the user asked to be done with each page and each table."""

    model: Model
    extract: bool = False
    match: re.Pattern[str] | None = None
    measures: tuple[Measure, ...] = ()


class PageReader:
    """Classifies and measures the tables of pages.

    Use one reader for many pages: it remembers which previews it has made, so that few are stored.
    """

    def __init__(self, analysis: Analysis, *, finds_redirects: bool = True) -> None:
        self.analysis = analysis
        self._previews = PreviewSampler()
        self._finds_redirects = finds_redirects

    def read(self, site: str, url: str, body: bytes, content_type: str) -> AnalysedPage:
        """Parses one page of `site` and counts its tables. Each limit hit gives a `Problem`."""
        url = printable(url)
        document = parse_html(body, content_type)
        # This comes first, as finding the tables removes the scripts.
        scripted = scripted_redirect(document) if self._finds_redirects else None
        tables = PageTables(document, url, self.analysis.model)
        title, lang, generator = read_page_facts(document)
        problems = list(_nesting_problems(url, tables.nodes))
        counted = tuple(self._count_tables(tables, site, Extractor(len(body)), problems))
        if counted and media_type(content_type) == XHTML:  # the parser got end tags added to it
            counted = tuple(table._replace(start_column=None) for table in counted)
        page = CountedPage(url, title, counted, lang=lang, generator=generator)
        return AnalysedPage(page, document, tuple(problems), scripted[0] if scripted else None)

    def _count_tables(
        self, page: PageTables, site: str, extractor: Extractor, problems: list[Problem]
    ) -> Iterator[CountedTable]:
        """Yields the record of each table, and appends to `problems` for each limit hit."""
        match = TimedPattern(self.analysis.match) if self.analysis.match else None
        rank = site_rank(site)
        table_contents = find_contents(page.document, page.nodes)
        for index, node in enumerate(page.nodes):
            probability = data_probability(node, page.context, page.model)
            holds_data = is_data(probability)
            holds_data_2005 = is_data_by_2005_rule(node)
            line = node.element.source_line or 0
            matches = None
            try:
                matches = bool(match.search(own_text(node))) if match else None
            except RunawayPattern as error:
                match = None
                what = f"match= has no answer for this table and the page's later ones: {error}"
                problems.append(Problem(f"{page.url}, line {line}", printable(what)))
            columns = node.longest_row  # stands if the grid is too large to lay out
            audit_flags = extract = None
            try:
                columns = column_count(node)
                audit_flags = int(audit_headers(node))
                if self.analysis.extract and holds_data and (matches or not self.analysis.match):
                    extract = extractor.extract(Table(page, index))
            except TableTooLarge as error:
                what = f"the table is counted, but not laid out: {error}"
                problems.append(Problem(f"{page.url}, line {line}", what))
            yield CountedTable(
                is_data=holds_data,
                probability=probability,
                is_data_2005=holds_data_2005,
                rows=len(node.rows),
                columns=columns,
                depth=node.depth,
                line=line,
                has_pictures=table_contents[index].pictures,
                has_forms=table_contents[index].forms,
                has_numbers=table_contents[index].numbers,
                has_prices=table_contents[index].prices,
                has_header_cells=has_header_cells(node),
                is_announced=is_announced_as_data(node),
                matches=matches,
                preview=self._previews.make(node, rank, (holds_data, holds_data_2005)),
                extract=extract,
                digest=table_digest(node) if holds_data else None,
                audit=audit_flags,
                start_column=start_column(node),
            )


def start_column(table: TableNode) -> int:
    """Returns the column of the table's start tag in the source, counting characters from 1."""
    return (table.element.source_col or 0) + 1


def analysis_problem(url: str, error: Exception) -> Problem:
    """Makes the problem that is reported for a page whose analysis raised an error."""
    return Problem(printable(url), printable(f"not analysed: {type(error).__name__}: {error}"))


def _nesting_problems(url: str, tables: list[TableNode]) -> Iterator[Problem]:
    """Yields one problem if the page nests more deeply than the parser follows."""
    # A table at the limit has no room for its cells, so it is among those without any.
    for table in tables:
        if not table.cells and sum(1 for _ in table.element.ancestors) > MAX_ELEMENT_DEPTH - 4:
            yield Problem(
                url,
                f"elements nest over {MAX_ELEMENT_DEPTH} deep: "
                "the tables below that are counted, but without their rows",
            )
            return

"""Analyses the tables of one page, live or saved, and makes the record that is stored for it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from turbohtml import Document

from webstudy.items import CountedPage, CountedTable, Problem
from webstudy.pages.parsing import parse_html
from webstudy.pages.refreshes import refresh_target, scripted_redirect
from webstudy.pages.scripts import RENDERED_TYPE, Rendering
from webstudy.pages.urls import web_url
from webstudy.runs.formatting import printable
from webstudy.studies.census.extracts import Extractor
from webstudy.studies.census.measuring.measures import Measure
from webstudy.studies.census.page_facts import facts_of
from webstudy.studies.census.previews import Previews, site_rank
from webstudy.tables.accessibility import has_header_cells, is_announced_as_data
from webstudy.tables.audit import audit
from webstudy.tables.classifier import data_probability, is_data
from webstudy.tables.contents import contents, own_text
from webstudy.tables.digest import digest_of
from webstudy.tables.model import Model
from webstudy.tables.rules import is_data_by_2005_rule
from webstudy.tables.structure import TableNode, TableTooLarge, column_count
from webstudy.tables.table import PageTables, Table

MAX_ELEMENT_DEPTH = 512  # the parser's, and Chromium's


class Origin(NamedTuple):
    """When a page was captured, and where the capture is kept."""

    captured_at: str = ""
    """It is written as 2024-02-29T13:05:00Z, and is empty if it is unknown."""
    truncated: bool = False
    source: str = ""
    """The archive's path or URL, or else the source that is being read is assumed."""
    offset: int | None = None
    """Where the record, or the compressed member that holds it, begins in that file."""
    digest: str = ""
    """Its WARC-Payload-Digest, in one spelling for each algorithm, if it has one."""


class FetchedPage(NamedTuple):
    """An HTML page, live or saved, with any chunking and compression of its body undone."""

    url: str
    content_type: str
    body: bytes
    rendering: Rendering | None = None
    """What a browser made of it, if it was sent to one."""
    origin: Origin = Origin()

    @property
    def as_counted(self) -> tuple[bytes, str]:
        """The body and the content type that count, which are the browser's if it made any."""
        if self.rendering and not self.rendering.failure:
            return self.rendering.body, RENDERED_TYPE
        return self.body, self.content_type


@dataclass(frozen=True, slots=True)
class AnalysedPage:
    """A page's record together with its parsed document, in which a survey looks for links."""

    page: CountedPage
    document: Document
    problems: tuple[Problem, ...]
    scripted_target: str | None
    """Where the page leads, as it is written, if it is nothing but a script that redirects."""

    def references(self) -> list[str]:
        """Gives the page's links as they are written, in document order. `base` resolves them."""
        written = (
            element.attr("src" if element.tag == "frame" else "href")
            for element in self.document.iter_elements(("a", "area", "frame"))
        )
        return list(dict.fromkeys(filter(None, written)))

    def refresh_target(self, refresh_header: str) -> str | None:
        """Gives the URL to which the page sends its visitors at once, if it does."""
        if self.scripted_target is not None:
            return web_url(self.scripted_target, self.base())
        return refresh_target(self.document, self.page.url, self.base(), refresh_header)

    def base(self) -> str:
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

    It remembers which previews it has made, so that few tables are stored with one.
    """

    def __init__(self, analysis: Analysis, *, finds_redirects: bool = True) -> None:
        self.analysis = analysis
        self._previews = Previews()
        self._finds_redirects = finds_redirects

    def read(self, site: str, url: str, body: bytes, content_type: str) -> AnalysedPage:
        """Parses one page of `site` and counts its tables. A limit that is hit is a problem."""
        url = printable(url)
        document = parse_html(body, content_type)
        # This comes first, as finding the tables removes the scripts.
        scripted = scripted_redirect(document) if self._finds_redirects else None
        tables = PageTables(document, url, self.analysis.model)
        title, lang, generator = facts_of(document)
        problems = list(_limits_hit(url, tables.nodes))
        counted = tuple(self._count(tables, site, Extractor(len(body)), problems))
        page = CountedPage(url, title, counted, lang=lang, generator=generator)
        return AnalysedPage(page, document, tuple(problems), scripted[0] if scripted else None)

    def _count(
        self, page: PageTables, site: str, extractor: Extractor, problems: list[Problem]
    ) -> Iterator[CountedTable]:
        match = self.analysis.match
        rank = site_rank(site)
        held = contents(page.document, page.nodes)
        for index, node in enumerate(page.nodes):
            probability = data_probability(node, page.surroundings, page.model)
            corner = (is_data(probability), is_data_by_2005_rule(node))
            matches = bool(match.search(own_text(node))) if match else None
            line = node.element.source_line or 0
            columns = node.longest_row
            audited = extract = None
            try:
                columns = column_count(node)
                audited = int(audit(node))
                if self.analysis.extract and corner[0] and matches is not False:
                    extract = extractor.extract(Table(page, index))
            except TableTooLarge as error:
                what = f"the table is counted, but not laid out: {error}"
                problems.append(Problem(f"{page.url}, line {line}", what))
            yield CountedTable(
                is_data=corner[0],
                probability=probability,
                is_data_2005=corner[1],
                rows=len(node.rows),
                columns=columns,
                depth=node.depth,
                line=line,
                has_pictures=held[index].pictures,
                has_forms=held[index].forms,
                has_numbers=held[index].numbers,
                has_prices=held[index].prices,
                has_header_cells=has_header_cells(node),
                is_announced=is_announced_as_data(node),
                matches=matches,
                preview=self._previews.of(node, rank, corner),
                extract=extract,
                digest=digest_of(node) if corner[0] else None,
                audit=audited,
            )


def unreadable(url: str, error: Exception) -> Problem:
    """Makes the problem that is reported for a page whose analysis raised an error."""
    return Problem(printable(url), printable(f"not analysed: {type(error).__name__}: {error}"))


def _limits_hit(url: str, tables: list[TableNode]) -> Iterator[Problem]:
    # A table at the limit has no room for its cells, so it is among those without any.
    for table in tables:
        if not table.cells and sum(1 for _ in table.element.ancestors) > MAX_ELEMENT_DEPTH - 4:
            yield Problem(
                url,
                f"elements nest over {MAX_ELEMENT_DEPTH} deep: "
                "the tables below that are counted, but without their rows",
            )
            return

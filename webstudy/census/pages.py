"""One page becomes one record."""

from collections.abc import Iterator
from dataclasses import dataclass

from turbohtml import Document

from webstudy.items import CountedPage, CountedTable, Problem
from webstudy.media import parse_html
from webstudy.reporting.text import printable
from webstudy.tables.rules import data_probability, is_data_by_2005_rule
from webstudy.tables.structure import TableNode, column_count, find_tables
from webstudy.urls import web_url

MAX_TITLE = 300
MAX_ELEMENT_DEPTH = 512  # the parser's, and Chromium's
MAX_REFRESH_DELAY = 10


@dataclass(frozen=True, slots=True)
class Reading:
    page: CountedPage
    document: Document
    problems: tuple[Problem, ...]

    def links(self) -> Iterator[str]:
        """Absolute, in document order. The iterator does not keep the document alive."""
        base = self._base()
        references = [
            element.attr("src" if element.tag == "frame" else "href")
            for element in self.document.iter_elements(("a", "area", "frame"))
        ]
        return filter(None, (web_url(reference, base) for reference in references if reference))

    def refresh_target(self) -> str | None:
        """Where a prompt `<meta http-equiv=refresh>` sends the visitor."""
        self.document.remove("noscript meta")
        try:
            refresh = self.document.meta_refresh(self._base())
        except ValueError:  # its URL cannot be read
            return None
        if refresh is None or refresh[0] > MAX_REFRESH_DELAY:
            return None
        return web_url(refresh[1])

    def _base(self) -> str:
        element = self.document.select_one("base[href]")
        return (element and web_url(element.attr("href") or "", self.page.url)) or self.page.url


def read_page(url: str, body: bytes, content_type: str) -> Reading:
    document = parse_html(body, content_type)
    tables = find_tables(document)
    heading = document.select_one("title:not(svg title)")
    title = printable(heading.text)[:MAX_TITLE] if heading else ""
    page = CountedPage(printable(url), title, tuple(map(_count, tables)))
    return Reading(page, document, tuple(_limits_hit(page.url, tables)))


def unreadable(url: str, error: Exception) -> Problem:
    return Problem(printable(url), printable(f"not analysed: {type(error).__name__}: {error}"))


def _count(table: TableNode) -> CountedTable:
    probability = data_probability(table)
    return CountedTable(
        is_data=probability >= 0.5,
        probability=probability,
        is_data_2005=is_data_by_2005_rule(table),
        rows=sum(map(len, table.row_groups)),
        columns=column_count(table),
        depth=table.depth,
    )


def _limits_hit(url: str, tables: list[TableNode]) -> Iterator[Problem]:
    # A table at the limit has no room for its cells, so it is among those without any.
    for table in tables:
        if not any(table.rows) and sum(1 for _ in table.element.ancestors) > MAX_ELEMENT_DEPTH - 4:
            yield Problem(
                url,
                f"elements nest over {MAX_ELEMENT_DEPTH} deep: "
                "the tables below that are counted, but without their rows",
            )
            return

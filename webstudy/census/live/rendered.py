"""Records, on a page that was sent to the browser, what came of rendering it."""

from dataclasses import replace
from html import escape

from scrapy.http import Response

from webstudy.census.pages import AnalysedPage
from webstudy.items import Problem
from webstudy.pages.parsing import parse_html, parse_response
from webstudy.pages.scripts import RENDERED_TYPE, Rendering, needs_scripts
from webstudy.reporting.text import printable
from webstudy.tables.structure import find_tables


def unrendered(served: AnalysedPage, why: str) -> AnalysedPage:
    """Marks a page that the browser failed on. It is counted as served, with a problem."""
    problem = Problem(served.page.url, printable(f"counted as served, unrendered: {why}"))
    page = replace(served.page, rendered=False)
    return replace(served, page=page, problems=(*served.problems, problem))


def rendered(made: AnalysedPage, source: Response, rendering: Rendering) -> AnalysedPage:
    """Marks the page that the browser made as rendered, and gives its tables line numbers.

    If the source has the same number of tables, each gets its line there. Otherwise they cannot be
    matched up, and every line is 0.
    """
    served = parse_response(source)
    lines = [table.element.source_line or 0 for table in find_tables(served)]
    if len(lines) != len(made.page.tables):
        lines = [0] * len(made.page.tables)
    tables = (table._replace(line=n) for table, n in zip(made.page.tables, lines, strict=True))
    if rendering.leads_to:
        is_empty = needs_scripts(parse_html(rendering.body, RENDERED_TYPE))
        _add_redirect(made, rendering.leads_to, is_empty)
    return replace(made, page=replace(made.page, tables=tuple(tables), rendered=True))


def _add_redirect(made: AnalysedPage, url: str, is_empty: bool) -> None:
    """Adds a script's redirect as a link and, if the page is empty, as a `<meta>` refresh too."""
    body = made.document.find("body")
    if body:
        refresh = f'<meta http-equiv=refresh content="0;url={escape(url)}">'
        link = f'<a href="{escape(url)}"></a>'
        body.insert_adjacent_html("beforeend", refresh + link if is_empty else link)

"""Counts a page, as the browser made it if it was sent to one."""

from dataclasses import replace
from html import escape

from webstudy.items import Problem
from webstudy.pages.parsing import parse_html
from webstudy.pages.scripts import RENDERED_TYPE, needs_scripts
from webstudy.runs.formatting import printable
from webstudy.studies.census.measuring.counting import take_measures
from webstudy.studies.census.page_facts import abridged
from webstudy.studies.census.pages import AnalysedPage, FetchedPage, PageReader
from webstudy.tables.structure import find_tables


def analyse(
    reader: PageReader, site: str, fetched: FetchedPage, *, needs_links: bool = True
) -> AnalysedPage:
    """Counts a page's tables and takes its measures, as it was served if the browser failed on it.

    Unless the caller `needs_links`, a page without tables is counted without parsing all of it.
    """
    read = fetched
    origin = fetched.origin
    if not needs_links and fetched.rendering is None:
        read = fetched._replace(body=abridged(fetched.body, fetched.content_type))
    analysed = _analyse(reader, site, read)
    measures = reader.analysis.measures
    counts, failures = take_measures(measures, fetched.url, *fetched.as_counted)
    page = replace(
        analysed.page,
        captured_at=origin.captured_at,
        truncated=origin.truncated,
        archive=printable(origin.source) or None,
        start=origin.offset,
        digest=origin.digest or None,
        measures=counts,
    )
    problems = (*analysed.problems, *failures)
    return AnalysedPage(page, analysed.document, problems, analysed.scripted_target)


def _analyse(reader: PageReader, site: str, fetched: FetchedPage) -> AnalysedPage:
    url, content_type, body, rendering, _ = fetched
    if rendering is None:
        return reader.read(site, url, body, content_type)
    if rendering.failure:
        return _unrendered(reader.read(site, url, body, content_type), rendering.failure)
    made = reader.read(site, url, rendering.body, RENDERED_TYPE)
    if rendering.leads_to:
        is_empty = needs_scripts(parse_html(rendering.body, RENDERED_TYPE))
        _add_redirect(made, rendering.leads_to, is_empty)
    return _with_lines_of_the_source(made, fetched)


def _unrendered(served: AnalysedPage, why: str) -> AnalysedPage:
    problem = Problem(served.page.url, printable(f"counted as served, unrendered: {why}"))
    page = replace(served.page, rendered=False)
    return replace(served, page=page, problems=(*served.problems, problem))


def _with_lines_of_the_source(made: AnalysedPage, fetched: FetchedPage) -> AnalysedPage:
    """If the source has the same number of tables, each gets its line there, and otherwise 0."""
    served = parse_html(fetched.body, fetched.content_type)
    lines = [table.element.source_line or 0 for table in find_tables(served)]
    if len(lines) != len(made.page.tables):
        lines = [0] * len(made.page.tables)
    tables = (table._replace(line=n) for table, n in zip(made.page.tables, lines, strict=True))
    return replace(made, page=replace(made.page, tables=tuple(tables), rendered=True))


def _add_redirect(made: AnalysedPage, url: str, is_empty: bool) -> None:
    """Adds a script's redirect as a link and, if the page is empty, as a `<meta>` refresh too."""
    body = made.document.find("body")
    if body:
        refresh = f'<meta http-equiv=refresh content="0;url={escape(url)}">'
        link = f'<a href="{escape(url)}"></a>'
        body.insert_adjacent_html("beforeend", refresh + link if is_empty else link)

"""Analyses one fetched page in full: its tables, its measures, and what a browser made of it."""

from dataclasses import replace
from html import escape

from webstudy.items import Problem
from webstudy.pages.parsing import parse_html
from webstudy.pages.scripts import RENDERED_TYPE, needs_scripts
from webstudy.runs.formatting import printable
from webstudy.studies.census.measuring.measures import take_measures
from webstudy.studies.census.pages import AnalysedPage, FetchedPage, PageReader, start_column
from webstudy.tables.structure import find_tables


def analyse_page(
    reader: PageReader, site: str, fetched: FetchedPage, abridged: bytes | None = None
) -> AnalysedPage:
    """Counts a page's tables and takes its measures.

    The browser's version counts if there is one, and otherwise the page as it was served. If a
    part of the body is known to have all its tables and facts, only that, `abridged`, is parsed.
    """
    to_parse = fetched if abridged is None else fetched._replace(body=abridged)
    analysed = _count_tables(reader, site, to_parse)
    measures = reader.analysis.measures
    counts, failures = take_measures(measures, fetched.url, *fetched.as_counted)
    origin = fetched.origin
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


def _count_tables(reader: PageReader, site: str, fetched: FetchedPage) -> AnalysedPage:
    url, content_type, body, rendering, *_ = fetched
    if rendering is None:
        return reader.read(site, url, body, content_type)
    if rendering.failure:
        return _marked_unrendered(reader.read(site, url, body, content_type), rendering.failure)
    rendered = reader.read(site, url, rendering.body, RENDERED_TYPE)
    if rendering.redirect_target:
        is_empty = needs_scripts(parse_html(rendering.body, RENDERED_TYPE))
        _add_redirect(rendered, rendering.redirect_target, is_empty)
    return _with_source_lines(rendered, fetched)


def _marked_unrendered(served: AnalysedPage, why: str) -> AnalysedPage:
    problem = Problem(served.page.url, printable(f"counted as served, unrendered: {why}"))
    page = replace(served.page, rendered=False)
    return replace(served, page=page, problems=(*served.problems, problem))


def _with_source_lines(rendered: AnalysedPage, fetched: FetchedPage) -> AnalysedPage:
    """Replaces each table's line in the rendered DOM with its line in the served source.

    If scripts have changed the number of tables, they cannot be matched up, and all lines are 0.
    """
    served = parse_html(fetched.body, fetched.content_type)
    places = [
        (table.element.source_line or 0, start_column(table)) for table in find_tables(served)
    ]
    if len(places) != len(rendered.page.tables):
        places = [(0, 0)] * len(rendered.page.tables)
    tables = (
        table._replace(line=line, start_column=column or None)
        for table, (line, column) in zip(rendered.page.tables, places, strict=True)
    )
    return replace(rendered, page=replace(rendered.page, tables=tuple(tables), rendered=True))


def _add_redirect(rendered: AnalysedPage, url: str, is_empty: bool) -> None:
    """Adds a script's redirect as a link and, if the page is empty, as a `<meta>` refresh too."""
    body = rendered.document.find("body")
    if body:
        refresh = f'<meta http-equiv=refresh content="0;url={escape(url)}">'
        link = f'<a href="{escape(url)}"></a>'
        body.insert_adjacent_html("beforeend", refresh + link if is_empty else link)

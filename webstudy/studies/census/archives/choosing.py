"""Applies `max_pages` to saved pages, by the rule of a live census in `picking.py`.

Any record may be the one with the lowest hash, and a revisit may need any page as its original. So
the store keeps every page, and the choice is made when it is read. That is why it depends on no
order of records, no worker, no shard and no resume.
"""

import posixpath
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple, Protocol, TypeVar
from urllib.parse import quote, unquote_to_bytes, urlsplit

from webstudy.pages.urls import web_url
from webstudy.studies.census.groupings import EVERYTHING, Grouping
from webstudy.studies.census.picking import Draw, Lot, lot_of

_PERIODS = ("month", "year")
_LITERAL_IN_A_URL = "/?=&,:;@+$!*'()[]"


class Candidate(Protocol):
    """A capture that may be chosen. Its `digest` is of its bytes, and empty if that is unknown."""

    @property
    def url(self) -> str: ...
    @property
    def digest(self) -> str: ...


C = TypeVar("C", bound=Candidate)


class _StoredPage(NamedTuple):
    site: str
    period: str
    id: int
    url: str
    digest: str
    is_landing_page: bool
    """True for the page on which a recorded census found the site, after any redirects."""


def in_order_of_choice(site: str, captures: Sequence[C]) -> Iterator[C]:
    """Yields a site's pages, so that any first few stand for it. A URL's first capture is taken.

    Views of one page that have the same bytes, such as `/` and `/index.html`, are one page.
    """
    home, lots = _home_and_lots(site, [capture.url for capture in captures])
    draw = Draw(home)
    by_url: dict[str, C] = {}
    keys = set()
    for capture in captures:
        lot = lots[capture.url]
        if lot.key not in keys:
            keys.add(lot.key)
            by_url[capture.url] = capture
            draw.add(capture.url, lot)
    seen = set()
    while url := draw.next_url():
        capture = by_url[url]
        content = (lots[url].chance, capture.digest)
        if not capture.digest or content not in seen:
            yield capture
        seen.add(content)


def _home_and_lots(site: str, urls: list[str]) -> tuple[str, dict[str, Lot]]:
    """Gives the host of the home page, and each URL's lot.

    If the site's own home page is absent, that of its largest host stands in.
    """
    home = lot_of(site, f"http://{_as_host(site)}/").page
    lots = {url: lot_of(home, url) for url in urls}
    pages = {lot.page for lot in lots.values()}
    if home in pages:
        return home, lots
    sizes = Counter(page.partition("/")[0] for page in pages if "/" in page)
    hosts = sorted(page for page in pages if "/" not in page and "?" not in page)
    if not hosts:
        return home, lots
    home = max(hosts, key=lambda host: sizes[host])
    return home, {url: lot_of(home, url) for url in lots}


def period_of(groupings: Sequence[Grouping]) -> Grouping:
    """Gives the grouping in each of whose groups a site has `max_pages` pages of its own.

    In a trend, a page of one year must not take the place of that page in the next.
    """
    by_key = {grouping.key: grouping for grouping in groupings}
    return next((by_key[key] for key in _PERIODS if key in by_key), EVERYTHING)


def hide_unchosen_pages(db: sqlite3.Connection, max_pages: int, period: Grouping) -> None:
    """Makes `pages` and `problems` show only what is chosen, to this connection alone.

    Temporary views take those names, so that no query can miss the choice. The file is unchanged,
    and `main.pages` still has every page. In the view, `position` is the order of the choice, so
    that within a file the home page is listed first, as in a live census.
    """
    db.execute("DROP VIEW IF EXISTS temp.pages")
    db.execute("DROP VIEW IF EXISTS temp.problems")
    db.execute("CREATE TEMP TABLE IF NOT EXISTS chosen (page INTEGER PRIMARY KEY, turn INTEGER)")
    db.execute("DELETE FROM chosen")
    chosen = enumerate(_chosen_ids(db, max_pages, period))
    db.executemany("INSERT INTO chosen (turn, page) VALUES (?, ?)", chosen)
    others = [row[1] for row in db.execute("PRAGMA main.table_info(pages)") if row[1] != "position"]
    # The plus keeps SQLite from going through all the chosen pages for each site.
    db.execute(f"""
        CREATE TEMP VIEW pages AS
        SELECT {", ".join(others)}, (SELECT turn FROM chosen WHERE page = id) AS position
        FROM main.pages WHERE +id IN (SELECT page FROM chosen)
    """)
    db.execute("""
        CREATE TEMP VIEW problems AS SELECT rowid AS rowid, * FROM main.problems
        WHERE name IS NOT NULL OR source || ' ' || position IS NULL OR source || ' ' || position
            NOT IN (
                SELECT source || ' ' || position FROM main.pages
                WHERE id NOT IN (SELECT page FROM chosen)
            )
    """)


def _chosen_ids(db: sqlite3.Connection, max_pages: int, period: Grouping) -> Iterator[int]:
    # A saved file may have moved between two runs, and only its source has the latest place.
    url = "iif(url GLOB 'file:*', (SELECT location FROM sources WHERE id = pages.source), url)"
    # Of a URL's captures, the earliest whole one comes first. Their bytes break a tie.
    rows = db.execute(f"""
        SELECT names.name, {period.group_sql}, pages.id, {url}, body_hash, url = final_url
        FROM names CROSS JOIN pages ON pages.name = names.name {period.join}
        ORDER BY names.name, truncated, captured_at = '', captured_at, url, body_hash,
            source, position
    """)
    for site, pages in groupby(map(_StoredPage._make, rows), key=lambda page: page.site):
        by_period = defaultdict[str, list[_StoredPage]](list)
        for page in _with_web_urls(site, list(pages)):
            by_period[page.period].append(page)
        for captures in by_period.values():
            ordered = in_order_of_choice(site, captures)
            if any(page.is_landing_page for page in captures):
                ordered = iter(sorted(ordered, key=lambda page: not page.is_landing_page))
            yield from (page.id for page in islice(ordered, max_pages))


def _with_web_urls(site: str, pages: list[_StoredPage]) -> Iterator[_StoredPage]:
    """Spells each URL as a crawl would. A saved file gets the one that it has in a mirror."""
    files = [urlsplit(page.url).path for page in pages if page.url.startswith("file:")]
    top = posixpath.commonpath(map(posixpath.dirname, files)) if files else ""
    for page in pages:
        if page.url.startswith("file:"):
            path = posixpath.relpath(urlsplit(page.url).path, top)
            url = f"http://{_as_host(site)}/{quote(unquote_to_bytes(path), _LITERAL_IN_A_URL)}"
        else:  # old archives hold URLs that today's standard rejects
            url = web_url(page.url) or f"http://{_as_host(site)}/{quote(page.url)}"
        yield page._replace(url=url)


def _as_host(site: str) -> str:
    """Escapes a site's name, which for a folder may be any text."""
    return quote(site.lower(), ":[]")

"""Chooses the pages that stand for a site: its home page, then those with the lowest hash.

A calendar or a faceted search offers endless views of one page. So the views of a page share one
chance, and a second of them is taken only when every other chance has had its turn.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from webstudy.pages.urls import page_key, without_port
from webstudy.studies.census.shards import stable_hash

T = TypeVar("T")

SPREAD = "spread"
FIRST = "first"
PICK_RULES = (SPREAD, FIRST)

HOME_CHANCE = 0

_SESSION_ID = re.compile(
    r";jsessionid=[^?#/]*|/\(S\(\w+\)\)"
    r"|(?<=[?&])(?:\w*sess(?:ion)?_?id\w*|cfid|cftoken|(?:s|sid|oscsid|zenid)(?==\w{20}))=[^&#]*",
    re.IGNORECASE,
)
_NAMES_A_PAGE = re.compile(
    r"(?:\w*id|p|t|title|article|story|post|item|product|(?:show)?topic|thread)=|page=\D",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"-?\d+")
_MONTH = r"(?:0?[1-9]|1[0-2]|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})"
_VIEW_IN_A_PATH = re.compile(
    rf"/(?:(?:index|default)|\d{{4}}[-/]{_MONTH}(?:[-/](?:[0-2]?\d|3[01]))?)(?:\.[a-z]{{3,5}})?$",
    re.IGNORECASE,
)


class Lot(NamedTuple):
    """A URL's place in the draw. Two spellings of one URL have equal lots."""

    chance: int
    """The hash that all views of a page share. It is `HOME_CHANCE` for those of the home page."""
    view: int
    """The hash that orders the views of a page. It is 0 for the plain URL, which comes first."""
    key: str
    """The URL without what may differ between two visits, such as its scheme or a session id."""
    page: str
    """What `chance` is the hash of: the host, the path and the parameters that name a page."""


def lot_of(site: str, url: str) -> Lot:
    """Returns the lot of an absolute URL on a site.

    The hash is of the host and the path, so sites that are built alike choose different pages. A
    resumed census depends on the result, so it must not change.
    """
    key = page_key(_SESSION_ID.sub("", url) if "=" in url or "(" in url else url)
    address, _, query = key.partition("#")[0].partition("?")
    host, slash, path = address.partition("/")
    hostname = without_port(host)
    path = slash + path if path else ""
    page = plain = hostname + path
    view_in_path = _VIEW_IN_A_PATH.search(path)
    if view_in_path:
        page = hostname + path[: view_in_path.start()]
    if query:
        parameters = sorted(query.split("&"))
        plain = f"{plain}?{'&'.join(parameters)}"
        names = "&".join(filter(_NAMES_A_PAGE.match, parameters))
        page = f"{page}?{names}" if names else page
    chance = HOME_CHANCE if page == without_port(site) else _hash(page)
    return Lot(chance, 0 if plain == page else _hash(plain), key, page)


def in_spread_order(items: Iterable[T], lot: Callable[[T], Lot]) -> list[T]:
    """Sorts a site's pages so that any first few of them stand for the site.

    Of several items with one lot, the first is kept. Otherwise their order has no effect.
    """
    by_lot: dict[Lot, T] = {}
    for item in items:
        by_lot.setdefault(lot(item), item)
    turns = Counter[int]()
    places = []
    for each in sorted(by_lot):
        places.append((turns[each.chance], each))
        turns[each.chance] += 1
    return [by_lot[each] for _, each in sorted(places)]


def sharing_by_shape(page: Lot) -> Callable[[Lot], Lot]:
    """Returns a function that gives one chance to the pages that differ from this in numbers."""
    shape = _NUMBER.sub("0", page.page)
    if not _NUMBER.search(page.page):
        return lambda lot: lot
    chance = _hash(f"{shape}#")

    def shared(lot: Lot) -> Lot:
        is_alike = lot.page != page.page and _NUMBER.sub("0", lot.page) == shape
        return lot._replace(chance=chance, view=lot.chance) if is_alike else lot

    return shared


def _hash(text: str) -> int:
    """Returns a hash above 0 that fits an integer of SQLite."""
    return stable_hash(text.encode(errors="replace").decode()) >> 1 | 1

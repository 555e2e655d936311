"""Chooses the pages that stand for a site: its home page, then those with the lowest hash.

A calendar or a faceted search offers endless views of one page. So the views of a page share one
chance, and a second of them is taken only when every other chance has had its turn.
"""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

from webstudy.pages.urls import page_key, without_port
from webstudy.studies.census.shards import stable_hash

SPREAD = "spread"
FIRST = "first"
PICK_RULES = (SPREAD, FIRST)

HOME_CHANCE = 0
_MAX_FOLDERS = 12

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
_DATE = rf"\d{{4}}[-/]{_MONTH}(?:[-/](?:[0-2]?\d|3[01]))?|(?:19|20)\d\d[01]\d[0-3]\d"
_VIEW_IN_A_PATH = re.compile(rf"/(?:index|default|{_DATE})(?:\.[a-z]{{3,5}})?$", re.IGNORECASE)
_CALENDAR_OR_SEARCH = re.compile(
    r"/(?:[ck]alend[a-z]{2,4}|cal|(?:day|week|month|date|filter)s?|search)(?:\.[a-z]{3,5})?(?=/|$)",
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
    """What `chance` is the hash of: the host, the path and the parameter that names a page."""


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
    parameters = query.split("&") if query else []
    if parameters:
        plain = f"{plain}?{'&'.join(sorted(parameters))}"
    if endless := _CALENDAR_OR_SEARCH.search(path):
        page = hostname + path[: endless.end()]
    else:
        if view_in_path := _VIEW_IN_A_PATH.search(path):
            page = hostname + path[: view_in_path.start()]
        # Only the first counts, since facets such as `colour_id` and `size_id` combine without end.
        if name := next(filter(_NAMES_A_PAGE.match, parameters), None):
            page = f"{page}?{name}"
    chance = HOME_CHANCE if page == without_port(site) else _hash(page)
    return Lot(chance, 0 if plain == page else _hash(plain), key, page)


class Draw:
    """Gives out a site's URLs so that any first few stand for it. More may be added at any time.

    The order in which URLs are added between two draws has no effect.
    """

    def __init__(self, site: str, is_wanted: Callable[[str], bool] = lambda url: True) -> None:
        self._site = site
        self._is_wanted = is_wanted
        self._waiting: list[tuple[int, int, int, str]] = []
        """A heap of the turn, chance, view and URL. Turn 0 holds all that are not yet put back."""
        self._turns = Counter[int]()
        """For each known chance, how many turns have been given to its URLs."""
        self._taken: set[str] = set()

    def add(self, url: str, lot: Lot) -> None:
        """Enters a URL. Of several spellings of it, only one is drawn."""
        self._turns.setdefault(lot.chance, 0)
        heapq.heappush(self._waiting, (0, lot.chance, lot.view, url))

    def mark_taken(self, lot: Lot) -> None:
        """Notes a page that was reached without a draw, as the home page or after a redirect."""
        self._taken.add(lot.key)
        self._turns[lot.chance] = self._turns[lot.chance] or 1

    def next_url(self) -> str | None:
        """Draws the URL of the lowest hash in the earliest turn, or None if none is left."""
        while self._waiting:
            turn, chance, view, url = heapq.heappop(self._waiting)
            lot = lot_of(self._site, url)
            if lot.key in self._taken or not self._is_wanted(url):
                continue
            if turn == 0:
                turn = self._turns[chance] or int(self._is_a_combination(lot))
                self._turns[chance] = turn + 1
                if turn:
                    heapq.heappush(self._waiting, (turn, chance, view, url))
                    continue
            self._taken.add(lot.key)
            return url
        return None

    def _is_a_combination(self, lot: Lot) -> bool:
        """True for /shop/red/large if /shop/large is known, as facets in a path are views too."""
        return any(_hash(page) in self._turns for page in _without_inner_folders(lot.page))


def _without_inner_folders(page: str) -> Iterator[str]:
    """Yields the page without each run of folders that lies between its first and last part."""
    parts = page.split("/", _MAX_FOLDERS)
    for start, end in combinations(range(2, len(parts)), 2):
        yield "/".join(parts[:start] + parts[end:])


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

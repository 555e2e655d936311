"""The links of a site that are known but not yet followed, in the order of each `pick=` rule."""

import heapq
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Protocol

from webstudy.pages.urls import origin_of, web_url
from webstudy.studies.census.picking import Draw, Lot, lot_of, sharing_by_shape
from webstudy.studies.census.shards import stable_hash

MAX_LINKS_PER_PAGE = 10_000
"""Of a page with more links, an even sample of this many is drawn from."""

_PLAIN_PATH = re.compile(r"(https?://[\w.:-]+|)/((?:[\w-][\w.-]*(?:/|\Z))*)", re.ASCII)
_FROM_THE_ROOT = re.compile(r"/|https?://")
_NEEDS_THE_WHOLE_BASE = re.compile(r"^[\0- ]*(?:\?|$)|:")

_cached_web_url = lru_cache(maxsize=256)(web_url)


class KnownLinks(Protocol):
    """Is given each page that is found, the home page first, and says where to go next."""

    def add_page(self, url: str, base: str, references: Sequence[str]) -> None:
        """Takes a page's links as they are written, and the URL that resolves them."""

    def next_link(self) -> str | None:
        """Returns the next URL to fetch, or None if there is none."""


class FirstLinks:
    """Goes breadth first, and through each page's links in document order."""

    def __init__(self, is_wanted: Callable[[str], bool]) -> None:
        self._is_wanted = is_wanted
        self._pages: deque[Iterator[str | None]] = deque()

    def add_page(self, url: str, base: str, references: Sequence[str]) -> None:
        self._pages.append(web_url(reference, base) for reference in references)

    def next_link(self) -> str | None:
        while self._pages:
            for url in self._pages[0]:
                if url and self._is_wanted(url):
                    return url
            self._pages.popleft()
        return None


class SpreadLinks:
    """Takes the known link that comes first in a `picking.Draw`.

    A crawl also sees who offers a link. The links by which a page leads to more of its own shape,
    as /day/7 does to /day/8, may be endless, so they share one chance too. Articles with numbers
    keep theirs, since pages of other shapes list them.
    """

    def __init__(self, site: str, is_wanted: Callable[[str], bool]) -> None:
        self._site = site
        self._is_wanted = is_wanted
        self._unread: list[tuple[Lot, str, Sequence[str]]] = []
        """The pages whose links are yet to be drawn. Those of the last page never are."""
        self._entered = defaultdict[str, set[str]](set)
        """The references already in the draw, by what they are relative to. Most are repeated."""
        self._draw = Draw(site, is_wanted)
        self._pages = 0

    def add_page(self, url: str, base: str, references: Sequence[str]) -> None:
        lot = lot_of(self._site, url)
        self._draw.mark_taken(lot)
        self._unread.append((lot, base, references))
        self._pages += 1

    def next_link(self) -> str | None:
        while self._unread:
            self._read_links(*self._unread.pop(0))
        return self._draw.next_url()

    def _read_links(self, page: Lot, base: str, references: Sequence[str]) -> None:
        is_home = self._pages == 1
        shared = sharing_by_shape(page)
        in_origin = self._entered[origin_of(base)]
        in_folder = self._entered[base.partition("?")[0].rpartition("/")[0] + "/"]
        for written in _distinct(references, page):
            if written in in_origin or written in in_folder:
                continue
            url = _resolve(written, base)
            if url and self._is_wanted(url):
                lot = lot_of(self._site, url)
                entered = lot if is_home else shared(lot)
                self._draw.add(url, entered)
                if entered != lot:
                    continue  # a page of another shape may yet give it a chance of its own
            if _FROM_THE_ROOT.match(written):
                in_origin.add(written)
            elif not _NEEDS_THE_WHOLE_BASE.search(written):
                in_folder.add(written)


def _resolve(reference: str, base: str) -> str | None:
    """Does what `web_url` does, but parses only the host of a link whose path needs no change."""
    plain = _PLAIN_PATH.fullmatch(reference)
    if not plain:
        return web_url(reference, base)
    root = _cached_web_url(f"{plain[1]}/", base)
    return root and root + plain[2]


def _distinct(references: Sequence[str], page: Lot) -> Iterable[str]:
    """Returns each of a page's references once, without its fragment."""
    distinct = dict.fromkeys(each.partition("#")[0] for each in references)
    if len(distinct) <= MAX_LINKS_PER_PAGE:
        return distinct
    return heapq.nsmallest(
        MAX_LINKS_PER_PAGE, distinct, lambda x: stable_hash(f"{page.chance}{x!a}")
    )

"""The links of a site that are known but not yet followed, in the order of each `pick=` rule."""

import heapq
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from webstudy.pages.urls import origin_of, web_url
from webstudy.studies.census.picking import Lot, lot_of, sharing_by_shape
from webstudy.studies.census.shards import stable_hash

MAX_LINKS_PER_PAGE = 10_000
"""Of a page with more links, an even sample of this many is drawn from."""

_Link = tuple[int, str, str]  # a lot's `view` and `key`, and the URL as it was linked

_FROM_THE_ROOT = re.compile(r"/|https?://")
_NEEDS_THE_WHOLE_BASE = re.compile(r"^[\0- ]*(?:\?|$)|:")


class KnownLinks(Protocol):
    """Is given each page that is counted, the home page first, and says where to go next."""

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
    """Takes the known link that comes first in the order of `picking.in_spread_order`.

    A crawl also sees who offers a link. The links by which a page leads to more of its own shape,
    as /day/7 does to /day/8, may be endless, so they share one chance too. Articles with numbers
    keep theirs, since pages of other shapes list them.
    """

    def __init__(self, site: str, is_wanted: Callable[[str], bool]) -> None:
        self._site = site
        self._is_wanted = is_wanted
        self._unread: list[tuple[Lot, str, Sequence[str]]] = []
        """The pages whose links are yet to be drawn. Those of the last page never are."""
        self._lots: dict[tuple[str, str], tuple[str, Lot] | None] = {}
        """What each reference leads to. A site's pages repeat most of their links."""
        self._taken: set[str] = set()
        self._offered: set[tuple[int, str]] = set()
        self._turns = Counter[int]()
        self._links: dict[int, list[_Link]] = {}
        """For each chance that has any, a heap of the links that share it."""
        self._chances: list[tuple[int, int]] = []
        """A heap of those chances, each behind the number of turns that it has had."""

    def add_page(self, url: str, base: str, references: Sequence[str]) -> None:
        lot = lot_of(self._site, url)
        if not self._taken:
            self._turns[lot.chance] += 1
        self._taken.add(lot.key)
        self._unread.append((lot, base, references))

    def next_link(self) -> str | None:
        while self._unread:
            self._read_links(*self._unread.pop(0))
        while self._chances:
            _, chance = heapq.heappop(self._chances)
            links = self._links[chance]
            _, key, url = heapq.heappop(links)
            is_new = key not in self._taken and self._is_wanted(url)
            self._taken.add(key)
            self._turns[chance] += is_new
            if links:
                heapq.heappush(self._chances, (self._turns[chance], chance))
            else:
                del self._links[chance]
            if is_new:
                return url
        return None

    def _read_links(self, page: Lot, base: str, references: Sequence[str]) -> None:
        is_home = len(self._taken) == 1
        shared = sharing_by_shape(page)
        origin = origin_of(base)
        folder = base.partition("?")[0].rpartition("/")[0]
        for written in _distinct(references, page):
            if _FROM_THE_ROOT.match(written):
                context = origin
            else:
                context = base if _NEEDS_THE_WHOLE_BASE.search(written) else folder
            if (context, written) not in self._lots:
                self._lots[context, written] = self._draw(written, base)
            if found := self._lots[context, written]:
                url, lot = found
                self._offer(url, lot if is_home else shared(lot))

    def _draw(self, reference: str, base: str) -> tuple[str, Lot] | None:
        url = web_url(reference, base)
        return (url, lot_of(self._site, url)) if url and self._is_wanted(url) else None

    def _offer(self, url: str, lot: Lot) -> None:
        if (lot.chance, lot.key) in self._offered:
            return
        self._offered.add((lot.chance, lot.key))
        if lot.chance not in self._links:
            self._links[lot.chance] = []
            heapq.heappush(self._chances, (self._turns[lot.chance], lot.chance))
        heapq.heappush(self._links[lot.chance], (lot.view, lot.key, url))


def _distinct(references: Sequence[str], page: Lot) -> Iterable[str]:
    """Returns each of a page's references once, without its fragment."""
    distinct = dict.fromkeys(each.partition("#")[0] for each in references)
    if len(distinct) <= MAX_LINKS_PER_PAGE:
        return distinct
    return heapq.nsmallest(
        MAX_LINKS_PER_PAGE, distinct, lambda x: stable_hash(f"{page.chance}{x!a}")
    )

"""Goes through an engine's pages of results, and says why it has stopped."""

from webstudy.items import Hit
from webstudy.studies.search.engine import Engine
from webstudy.studies.search.replies import OK, Reading
from webstudy.studies.search.works import grouped

_SMALL_PAGE = 20


class Paging:
    """Collects one engine's hits for one query."""

    def __init__(self, engine: Engine, limit: int) -> None:
        self._engine = engine
        self._limit = limit
        self.hits: dict[Hit, None] = {}
        """The hits so far, in order. Several may be of one work."""
        self._urls: set[str] = set()
        self._count = min(limit, engine.page_size, engine.max_results)
        self._pages = self._entries = 0

    def slots(self) -> dict[str, int]:
        """Gives the values that ask for the next page."""
        return {
            "count": self._count,
            "offset": self._engine.first_offset + self._entries,
            "page": self._engine.first_page + self._pages,
        }

    def add(self, reading: Reading) -> str:
        """Takes in a page, and returns the final status, or "" if the next page is needed."""
        engine = self._engine
        known = len(self._urls)
        self.hits |= dict.fromkeys(reading.hits)
        self._urls.update(hit.url for hit in reading.hits)
        self._pages = self._pages + 1
        self._entries = self._entries + reading.entries
        missing = self._limit - len(grouped(list(self.hits)))
        if reading.is_incomplete:
            return "truncated: it says that its results are incomplete"
        if missing <= 0:
            return OK
        if reading.unread:
            return f"truncated: the last {reading.unread:,} entries of its reply were not read"
        if not self._has_more(reading):
            return OK
        if not reading.entries:
            return "truncated: it gave an empty page, but says that it has more"
        if not (engine.uses("offset") or engine.uses("page")):
            is_cut = reading.has_more or reading.total or self._is_a_largest_page(reading)
            return "truncated: it cannot be asked for a further page" if is_cut else OK
        if len(self._urls) == known:
            is_cut = self._is_a_largest_page(reading)
            return "truncated: its next page repeated earlier results" if is_cut else OK
        by_page = engine.uses("page")
        passed = max(self._entries, self._pages * self._count * (by_page and engine.uses("count")))
        if passed >= engine.max_results:
            return f"truncated: it gives at most {engine.max_results:,} results for a query"
        if not by_page:  # numbered pages must all be of one size
            self._count = min(self._count, max(missing, _SMALL_PAGE), engine.max_results - passed)
        return ""

    def _has_more(self, reading: Reading) -> bool:
        if reading.total is not None and self._entries >= reading.total:
            return False
        if not reading.entries:
            return reading.total is not None
        if reading.has_more is not None:
            return reading.has_more
        # An engine may cut a large page short, and then only its total shows that more follow.
        may_be_cut = reading.total is not None and self._count > _SMALL_PAGE
        return may_be_cut or reading.entries >= self._count or not self._engine.uses("count")

    def _is_a_largest_page(self, reading: Reading) -> bool:
        return self._engine.uses("count") and reading.entries >= self._count < self._limit

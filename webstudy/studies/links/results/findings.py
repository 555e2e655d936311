"""Reads a check back from links.sqlite, follows the redirects, and judges each reference."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from webstudy.pages.urls import host_of, origin_of
from webstudy.runs.formatting import printable
from webstudy.studies.links.checking.verdicts import (
    BROKEN,
    NO_CONNECTION_KINDS,
    SEVERITY,
    UNVERIFIED,
    WARNING,
    has_anchor,
)
from webstudy.studies.links.items import ProblemRow
from webstudy.studies.links.plan import FOLDER_URL, OTHER_HOSTS
from webstudy.studies.links.store import LinkStore

UNKNOWN_HOSTS_IN_AN_OUTAGE = 10

_PERMANENT_REDIRECTS = (301, 308)
_FLAWS = {
    "invalid": "it is not a valid URL",
    "local_file": "a visitor cannot follow a link to a file on the author's machine",
    "content_base": "the Content-Base header changes where this leads, and browsers ignore it",
}


class StoredResult(NamedTuple):
    """The result for one URL, as stored. `location` is the id of its redirect's target."""

    status: int | None
    kind: str
    detail: str
    location: int | None
    location_fragment: str
    media_type: str
    role: str
    rendered: bool | None
    why_unrendered: str


class Resolution(NamedTuple):
    """Where a URL's redirects end, and the problem that every reference to it has, if any."""

    final: int
    fragment: str = ""
    """The fragment that a redirect has added, which replaces that of the reference."""
    kind: str = ""
    status: int | None = None
    detail: str = ""


class ProblemReference(NamedTuple):
    """A reference that has a problem, with the URL ids of its page and its target."""

    source: int
    position: int
    """Its index among the references of its page."""
    target: int
    anchor: str
    """The fragment that is looked for where the target's redirects end."""
    row: ProblemRow


class LinkFindings:
    """A stored check, read back for the reports.

    A URL is known by its id, which is its index in `urls` and `resolutions` and its key in
    `results`. A URL that was never visited has no result.
    """

    def __init__(self, store: LinkStore) -> None:
        self.store = store
        rows = store.db.execute("SELECT url FROM urls ORDER BY id")
        self.urls: list[str] = [url for (url,) in rows]
        rows = store.db.execute(f"SELECT url, {', '.join(StoredResult._fields)} FROM resources")
        self.results = {row[0]: StoredResult._make(row[1:]) for row in rows}
        self._root: str | None = store.fact("root")
        self._own_host = host_of(store.fact("start") or store.fact("url"))
        self._mark_host_outages()
        self._mark_network_outage()
        self.resolutions = [self._resolve(url_id) for url_id in range(len(self.urls))]
        self.anchors = lru_cache(maxsize=2048)(self._read_anchors)

    def display_url(self, url_id: int) -> str:
        """Returns a URL as the reports show it: `file:` for a folder that has no `base_url`."""
        url = self.urls[url_id]
        if self._root and url.startswith(FOLDER_URL):
            return self._root + url.removeprefix(FOLDER_URL)
        return url

    def sources(self) -> list[int]:
        """Returns the ids of the site's own files and sitemaps, sorted by URL."""
        ids = (url_id for url_id, result in self.results.items() if result.role)
        return sorted(ids, key=self.urls.__getitem__)

    def problems(self) -> Iterator[ProblemRow]:
        """Yields the rows of problems.csv, by page and line."""
        return (reference.row for reference in self.references_with_problems())

    def references_with_problems(self) -> Iterator[ProblemReference]:
        """Yields each reference that has a problem, by page and line."""
        db = self.store.db
        # Many references lead to the same place, so each place is judged once.
        places = db.execute("SELECT DISTINCT target, fragment, flaw FROM links")
        problems = {place: found for place in places if (found := self._worst_problem(*place))}
        targets = json.dumps([target for target, _, _ in problems])
        query = """
            SELECT source, position, target, fragment, line, text, flaw
            FROM links JOIN urls ON id = source JOIN resources ON resources.url = source
            WHERE role != '' AND target IN (SELECT value FROM json_each(?))
            ORDER BY urls.url, position
        """
        for source, position, target, fragment, line, text, flaw in db.execute(query, [targets]):
            problem = problems.get((target, fragment, flaw))
            if problem:
                severity, kind, url, status, detail = problem
                page = self.display_url(source)
                row = ProblemRow(severity, kind, url, page, line, printable(text), status, detail)
                anchor = self.resolutions[target].fragment or fragment
                yield ProblemReference(source, position, target, anchor, row)

    def _worst_problem(
        self, target: int, fragment: str, flaw: str
    ) -> tuple[str, str, str, int | None, str] | None:
        """Returns the severity, kind, URL, status and detail of a reference's worst problem."""
        final, redirect_fragment, kind, status, detail = self.resolutions[target]
        if kind and SEVERITY[kind] != WARNING:
            return SEVERITY[kind], kind, self.display_url(target), status, detail
        anchor = redirect_fragment or fragment
        if anchor and self._lacks_anchor(final, anchor):
            url = self.display_url(target) + (f"#{fragment}" if fragment else "")
            page = "the page" if final == target else self.display_url(final)
            why = f"{page} has no anchor {anchor}"
            # Another site's anchors are often made by its scripts.
            severity = BROKEN if self._is_own_page(final) else WARNING
            if self.results[final].why_unrendered:
                severity = UNVERIFIED
                why = f"{why} in its source, and could not be rendered"
            return severity, "fragment", url, self.results[final].status, why
        if flaw:
            return SEVERITY[flaw], flaw, printable(self.display_url(target)), status, _FLAWS[flaw]
        if kind:
            return WARNING, kind, self.display_url(target), status, detail
        return None

    def _is_own_page(self, url_id: int) -> bool:
        url = self.urls[url_id]
        is_mirrored_from_elsewhere = url.startswith(f"{FOLDER_URL}{OTHER_HOSTS}/")
        return host_of(url) == self._own_host and not is_mirrored_from_elsewhere

    def _resolve(self, first: int) -> Resolution:
        """Follows the stored redirects from the URL with this id."""
        chain = [first]
        fragment = ""
        result = self.results.get(first)
        while result and result.location is not None:
            if result.location in chain:
                detail = "its redirects go in a circle"
                return Resolution(first, "", "redirect_loop", result.status, detail)
            chain.append(result.location)
            fragment = result.location_fragment or fragment
            result = self.results.get(result.location)
        final = chain[-1]
        if result and result.kind:
            detail = printable(result.detail)
            if final != first:
                detail += f" (redirected to {self.display_url(final)})"
            return Resolution(final, fragment, result.kind, result.status, detail)
        # The new address to recommend is where the leading permanent redirects end.
        moved_to = first
        for url_id in chain[1:]:
            if self.results[moved_to].status not in _PERMANENT_REDIRECTS:
                break
            moved_to = url_id
        if moved_to != first:
            detail = f"moved for good to {self.display_url(moved_to)}"
            return Resolution(final, fragment, "redirect", self.results[first].status, detail)
        return Resolution(final, fragment, "", result.status if result else None)

    def _lacks_anchor(self, url_id: int, fragment: str) -> bool:
        anchors = self.anchors(url_id)
        return anchors is not None and not has_anchor(fragment, anchors)

    def _read_anchors(self, url_id: int) -> frozenset[str] | None:
        query = "SELECT anchors FROM resources WHERE url = ?"
        row = self.store.db.execute(query, [url_id]).fetchone()
        return frozenset(json.loads(row[0])) if row and row[0] else None

    def _mark_host_outages(self) -> None:
        """A host that has answered is not dead, so its failures to connect become `outage`."""
        failed = [url_id for url_id, x in self.results.items() if x.kind in NO_CONNECTION_KINDS]
        if not failed:
            return
        origins = set(map(origin_of, self._answered_urls()))
        hosts = set(map(host_of, origins))
        for url_id in failed:
            url = self.urls[url_id]
            result = self.results[url_id]
            # A host that answers for https may well refuse http.
            if origin_of(url) in origins or (result.kind == "dns" and host_of(url) in hosts):
                why = f"{result.detail}, although the host has answered for other URLs"
                self.results[url_id] = result._replace(kind="outage", detail=why)

    def _mark_network_outage(self) -> None:
        """Blames our own network if many hosts are unknown and no other host has answered."""
        unknown = [url_id for url_id, result in self.results.items() if result.kind == "dns"]
        unknown_hosts = {host_of(self.urls[url_id]) for url_id in unknown}
        if len(unknown_hosts) < UNKNOWN_HOSTS_IN_AN_OUTAGE:
            return
        if all(host_of(url) == self._own_host for url in self._answered_urls()):
            why = "no other host could be found at all, so our own network seems to be down"
            for url_id in unknown:
                self.results[url_id] = self.results[url_id]._replace(kind="network", detail=why)

    def _answered_urls(self) -> Iterator[str]:
        return (self.urls[url_id] for url_id, result in self.results.items() if result.status)

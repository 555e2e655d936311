"""Reads links.sqlite, follows the redirects, and judges each reference."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from webstudy.items import ProblemRow
from webstudy.pages.urls import host_of, origin_of
from webstudy.runs.formatting import printable
from webstudy.studies.links.checking.verdicts import (
    BROKEN,
    NO_CONNECTION,
    SEVERITY,
    UNVERIFIED,
    WARNING,
    has_anchor,
)
from webstudy.studies.links.mirror.file_names import OTHER_HOSTS
from webstudy.studies.links.plan import FOLDER_URL
from webstudy.studies.links.store import LinkStore

UNKNOWN_HOSTS_IN_AN_OUTAGE = 10

_FLAWS = {
    "invalid": "it is not a valid URL",
    "local_file": "a visitor cannot follow a link to a file on the author's machine",
    "content_base": "the Content-Base header changes where this leads, and browsers ignore it",
}


class Answer(NamedTuple):
    """What came of one URL, as stored. `location` is the number of its redirect's target."""

    status: int | None
    kind: str
    detail: str
    location: int | None
    location_fragment: str
    media_type: str
    role: str
    rendered: bool | None
    why_unrendered: str


class Ending(NamedTuple):
    """Where a URL's redirects lead, and the problem that every reference to it has, if any."""

    final: int
    fragment: str = ""
    kind: str = ""
    status: int | None = None
    detail: str = ""


class Reference(NamedTuple):
    """A reference that has a problem, with the numbers of its page and its target."""

    source: int
    position: int
    """Its place among the references of its page."""
    target: int
    anchor: str
    """The fragment that is looked for where the target's redirects end."""
    row: ProblemRow


class Findings:
    """A stored check, read back for the reports.

    A URL is known by its number, which is its index in `urls` and `endings` and its key in
    `answers`. A URL that was never visited has no answer.
    """

    def __init__(self, store: LinkStore) -> None:
        self.store = store
        self.urls: list[str] = [
            url for (url,) in store.db.execute("SELECT url FROM urls ORDER BY id")
        ]
        rows = store.db.execute(f"SELECT url, {', '.join(Answer._fields)} FROM resources")
        self.answers = {row[0]: Answer._make(row[1:]) for row in rows}
        self._root: str | None = store.fact("root")
        self._own_host = host_of(store.fact("start") or store.fact("url"))
        self._doubt_hosts_that_have_answered()
        self._doubt_unknown_hosts()
        self.endings = [self._ending(number) for number in range(len(self.urls))]
        self.anchors = lru_cache(maxsize=2048)(self._read_anchors)
        self._lacks = lru_cache(maxsize=500_000)(self._lacks_anchor)

    def shown(self, number: int) -> str:
        """Returns a URL as the reports show it: `file:` for a folder that has no `base_url`."""
        url = self.urls[number]
        if self._root and url.startswith(FOLDER_URL):
            return self._root + url.removeprefix(FOLDER_URL)
        return url

    def sources(self) -> list[int]:
        """Returns the numbers of the site's own files and sitemaps, sorted by URL."""
        found = (number for number, answer in self.answers.items() if answer.role)
        return sorted(found, key=self.urls.__getitem__)

    def problems(self) -> Iterator[ProblemRow]:
        """Yields a row for each reference that has a problem, by page and line."""
        return (reference.row for reference in self.references_with_problems())

    def references_with_problems(self) -> Iterator[Reference]:
        query = """
            SELECT position, target, fragment, line, text, flaw
            FROM links WHERE source = ? ORDER BY position
        """
        endings = self.endings
        for source in self.sources():
            page = self.shown(source)
            rows = self.store.db.execute(query, [source])
            for position, target, fragment, line, text, flaw in rows:
                ending = endings[target]
                is_suspect = ending.kind or flaw or fragment or ending.fragment
                found = self._problem(target, fragment, flaw) if is_suspect else None
                if found:
                    severity, kind, url, status, detail = found
                    row = ProblemRow(
                        severity, kind, url, page, line, printable(text), status, detail
                    )
                    yield Reference(source, position, target, ending.fragment or fragment, row)

    def _problem(
        self, target: int, fragment: str, flaw: str
    ) -> tuple[str, str, str, int | None, str] | None:
        """Returns the severity, kind, URL, status and detail of a reference's gravest problem."""
        final, own_fragment, kind, status, detail = self.endings[target]
        if kind and SEVERITY[kind] != WARNING:
            return SEVERITY[kind], kind, self.shown(target), status, detail
        wanted = own_fragment or fragment
        if wanted and self._lacks(final, wanted):
            # Another site's anchors are often made by its scripts.
            is_copied = self.urls[final].startswith(f"{FOLDER_URL}{OTHER_HOSTS}/")
            is_own = host_of(self.urls[final]) == self._own_host and not is_copied
            url = self.shown(target) + (f"#{fragment}" if fragment else "")
            where = "the page" if final == target else self.shown(final)
            why = f"{where} has no anchor {wanted}"
            severity = BROKEN if is_own else WARNING
            if self.answers[final].why_unrendered:
                severity = UNVERIFIED
                why = f"{why} in its source, and could not be rendered"
            return severity, "fragment", url, self.answers[final].status, why
        if flaw:
            return SEVERITY[flaw], flaw, printable(self.shown(target)), status, _FLAWS[flaw]
        return (WARNING, kind, self.shown(target), status, detail) if kind else None

    def _ending(self, first: int) -> Ending:
        chain = [first]
        fragment = ""
        answer = self.answers.get(first)
        while answer and answer.location is not None:
            if answer.location in chain:
                return Ending(
                    first, "", "redirect_loop", answer.status, "its redirects go in a circle"
                )
            chain.append(answer.location)
            fragment = answer.location_fragment or fragment
            answer = self.answers.get(answer.location)
        final = chain[-1]
        if answer and answer.kind:
            route = f" (redirected to {self.shown(final)})" if final != first else ""
            return Ending(
                final, fragment, answer.kind, answer.status, printable(answer.detail) + route
            )
        moves = 0
        while moves < len(chain) - 1 and self.answers[chain[moves]].status in (301, 308):
            moves += 1
        if moves:
            detail = f"moved for good to {self.shown(chain[moves])}"
            return Ending(final, fragment, "redirect", self.answers[first].status, detail)
        return Ending(final, fragment, "", answer.status if answer else None)

    def _lacks_anchor(self, number: int, fragment: str) -> bool:
        anchors = self.anchors(number)
        return anchors is not None and not has_anchor(fragment, anchors)

    def _read_anchors(self, number: int) -> frozenset[str] | None:
        row = self.store.db.execute(
            "SELECT anchors FROM resources WHERE url = ?", [number]
        ).fetchone()
        return frozenset(json.loads(row[0])) if row and row[0] else None

    def _doubt_hosts_that_have_answered(self) -> None:
        """Blames an outage where a host that has answered was later not found, or refused us."""
        failed = {n: answer for n, answer in self.answers.items() if answer.kind in NO_CONNECTION}
        if not failed:
            return
        origins = {origin_of(self.urls[n]) for n, answer in self.answers.items() if answer.status}
        hosts = set(map(host_of, origins))
        for number, answer in failed.items():
            url = self.urls[number]
            # A host that answers for https may well refuse http.
            if origin_of(url) in origins or (answer.kind == "dns" and host_of(url) in hosts):
                why = f"{answer.detail}, although the host has answered for other URLs"
                self.answers[number] = answer._replace(kind="outage", detail=why)

    def _doubt_unknown_hosts(self) -> None:
        """Blames our own network if many hosts are unknown and no outside host has answered."""
        unknown = [number for number, answer in self.answers.items() if answer.kind == "dns"]
        if len({host_of(self.urls[number]) for number in unknown}) < UNKNOWN_HOSTS_IN_AN_OUTAGE:
            return
        answering = {host_of(self.urls[n]) for n, answer in self.answers.items() if answer.status}
        if answering <= {self._own_host}:
            why = "no other host could be found at all, so our own network seems to be down"
            for number in unknown:
                self.answers[number] = self.answers[number]._replace(kind="network", detail=why)

"""Turns the problems of a stored check into failures that name a file, a line and a remedy."""

import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from webstudy.items import Link
from webstudy.studies.links.checking.folder import Folder
from webstudy.studies.links.checking.verdicts import WARNING
from webstudy.studies.links.linting.ignoring import Rule
from webstudy.studies.links.linting.loose_files import is_markdown
from webstudy.studies.links.linting.options import Options
from webstudy.studies.links.linting.suggestions import FileFinder, nearest_anchor
from webstudy.studies.links.results.findings import Findings, Reference

Place = Path | str
"""A file, or the URL of something on the web."""


def shown(place: Place, start: Path) -> str:
    """Gives a URL as it is, and a file's path from the folder `start`."""
    return place if isinstance(place, str) else Path(os.path.relpath(place, start)).as_posix()


@dataclass(frozen=True)
class Failure:
    """One link that has a problem."""

    source: Place
    line: int
    severity: str
    kind: str
    written: str
    """The link as its file has it, or the whole URL for a page on the web."""
    target: Place
    fragment: str
    """It is empty unless the fragment is the problem."""
    text: str
    status: int | None
    detail: str
    suggestion: str

    @property
    def message(self) -> str:
        advice = f"; did you mean {self.suggestion}?" if self.suggestion else ""
        return f"{self.written}: {self.detail}{advice}"

    def key(self, start: Path) -> tuple[str, str]:
        """Gives the source and the target, which stay the same when lines move."""
        fragment = f"#{self.fragment}" if self.fragment else ""
        return shown(self.source, start), shown(self.target, start) + fragment


class FailureReader:
    """Reads the failures of one check, under the names that the user has for its files."""

    def __init__(self, site: Folder | None, options: Options) -> None:
        self._site = site
        self._options = options
        self._finder = FileFinder(site) if site else None
        # The store does not hold links as they were written, so a failing file is read again.
        self._links_of = lru_cache(maxsize=1)(lambda name: site.file(name).links if site else ())
        self.ignored = 0

    def place(self, url: str) -> Place:
        path = self._site.path_of(url) if self._site else None
        if self._site is None or path is None:
            return url
        return Path(os.path.normpath(self._site.tree.root / path))

    def spares(self, source: str, link: Link) -> bool:
        """Says whether the rules make it needless to ask for a link's target."""
        # A page on the web may be the only way to others, which a rule for its links does not mean.
        rules = [rule for rule in self._options.rules if self._site or rule.target]
        return self._is_covered(rules, source, link.target, link.written, None)

    def failures(self, findings: Findings) -> Iterator[Failure]:
        """Yields each failure that no rule ignores."""
        for reference in findings.references_with_problems():
            failure = self._failure(reference, findings)
            source = findings.urls[reference.source]
            target = findings.urls[reference.target]
            fragment = reference.anchor if failure.kind == "fragment" else None
            if self._is_covered(self._options.rules, source, target, failure.written, fragment):
                self.ignored += 1
            else:
                yield failure

    def _is_covered(
        self, rules: list[Rule], source: str, target: str, written: str, fragment: str | None
    ) -> bool:
        if not rules:
            return False
        page, path = (shown(self.place(url), self._options.folder) for url in (source, target))
        targets = (path, target, written.partition("#")[0])
        return any(rule.covers(page, targets, fragment) for rule in rules)

    def _failure(self, reference: Reference, findings: Findings) -> Failure:
        row = reference.row
        source = findings.urls[reference.source]
        url = findings.urls[reference.target]
        written = self._as_written(source, reference.position, url) or row.target
        severity = row.severity
        detail = row.detail
        suggestion = ""
        if row.kind == "fragment":
            final = findings.endings[reference.target].final
            wanted = unquote(reference.anchor)
            anchor = nearest_anchor(wanted, findings.anchors(final) or frozenset())
            suggestion = f"{written.partition('#')[0]}#{anchor}" if anchor else ""
            page = self.place(findings.urls[final])
            if isinstance(page, Path):
                detail = f"the page has no anchor {wanted}"
            if isinstance(page, Path) and is_markdown(page.name) and anchor == wanted.lower():
                severity = WARNING
                detail = "the letter case differs, which only GitHub overlooks"
        elif row.kind == "missing" and row.status is None:
            suggestion = self._file_meant(source, url, written)
        return Failure(
            source=self.place(source),
            line=row.line,
            severity=severity,
            kind=row.kind,
            written=written,
            target=url if row.kind in ("invalid", "local_file") else self.place(url),
            fragment=unquote(reference.anchor) if row.kind == "fragment" else "",
            text=row.link_text,
            status=row.status,
            detail=detail,
            suggestion=suggestion,
        )

    def _as_written(self, source: str, position: int, target: str) -> str:
        name = self._site.path_of(source) if self._site else None
        links = self._links_of(name)[position:] if name else ()
        return links[0].written.strip() if links and links[0].target == target else ""

    def _file_meant(self, source: str, target: str, written: str) -> str:
        """Suggests another link, and writes it from the root or the page, as the wrong one is."""
        site = self._site
        if site is None or self._finder is None:
            return ""
        path = site.path_of(target)
        page = site.path_of(source) or ""
        meant = site.lacking_the_prefix(target) if path is None else self._finder.meant_by(path)
        if not meant or meant == (path or "").rstrip("/"):
            return ""
        fragment = "".join(written.partition("#")[1:])
        if written.startswith("/") and not written.startswith("//"):
            link = site.from_the_root(meant, page)
        elif "://" in written or written.startswith("//"):
            link = site.url_of(meant)
        else:
            root = site.tree.root
            link = shown(root / meant, root / posixpath.dirname(page))
        return link.replace(" ", "%20") + fragment

"""Turns the problems of a stored check into failures that name a file, a line and a likely fix."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from webstudy.runs.secrets import without_logins
from webstudy.studies.links.checking.folder import Folder
from webstudy.studies.links.checking.verdicts import BROKEN, WARNING
from webstudy.studies.links.items import Link, Resource
from webstudy.studies.links.linting.ignoring import IgnoreRule
from webstudy.studies.links.linting.loose_files import BUILT, is_markdown
from webstudy.studies.links.linting.options import LinterOptions
from webstudy.studies.links.linting.suggestions import FileFinder, nearest_anchor
from webstudy.studies.links.results.findings import LinkFindings, ProblemReference

PathOrUrl = Path | str
"""A file, or the URL of something on the web."""


def display_path(place: PathOrUrl, start: Path) -> str:
    """Returns a file's path from the folder `start`, and a URL as it is."""
    return place if isinstance(place, str) else Path(os.path.relpath(place, start)).as_posix()


@dataclass(frozen=True)
class LinkFailure:
    """One link that has a problem."""

    source: PathOrUrl
    line: int
    severity: str
    kind: str
    written: str
    """The link as its file has it, or the whole URL for a page on the web."""
    target: PathOrUrl
    text: str
    status: int | None
    detail: str
    fragment: str = ""
    """It is empty unless the fragment is the problem."""
    suggestion: str = ""

    @property
    def is_broken(self) -> bool:
        return self.severity == BROKEN

    @property
    def message(self) -> str:
        advice = f"; did you mean {self.suggestion}?" if self.suggestion else ""
        return f"{self.written}: {self.detail}{advice}"

    def key(self, start: Path) -> tuple[str, str]:
        """Returns the source and the target, which identify a failure even when lines move."""
        fragment = f"#{self.fragment}" if self.fragment else ""
        return display_path(self.source, start), display_path(self.target, start) + fragment


class FailureReader:
    """Reads the failures of one check, with paths in place of URLs, and applies ignore rules."""

    def __init__(self, site: Folder | None, options: LinterOptions) -> None:
        self._site = site
        self._options = options
        self._finder = FileFinder(site.tree) if site else None
        self._written: dict[str, str] = {}
        self._written_in = lru_cache(maxsize=1)(lambda url: self._written[url].split("\0"))
        self.ignored = 0
        """How many failures the rules have ignored."""

    def remember(self, files: Iterable[Resource]) -> None:
        """Keeps the links of files as they are written, which the store does not hold."""
        for file in files:
            if file.links:  # one string a file saves memory on a large site
                written = (link.written.replace("\0", "") for link in file.links)
                self._written[file.url] = "\0".join(written)

    def path_or_url(self, url: str) -> PathOrUrl:
        """Returns the path on disk for a URL of the checked folder, and any other URL as it is."""
        path = self._site.path_of(url) if self._site else None
        if self._site is None or path is None:
            return url
        return Path(os.path.normpath(self._site.tree.root / path))

    def ignores(self, source: str, link: Link) -> bool:
        """True if the rules ignore any failure of a link, so that it need not be fetched."""
        # On the web, a page's links lead to more pages. A rule for a source must not cut those off.
        rules = [rule for rule in self._options.rules if self._site or rule.target]
        return self._any_matches(rules, source, link.target, link.written, None)

    def failures(self, findings: LinkFindings) -> Iterator[LinkFailure]:
        """Yields each failure that no rule ignores."""
        for reference in findings.references_with_problems():
            failure = self._failure(reference, findings)
            if failure.written.startswith("{"):  # we cannot write a suggestion as a template's tag
                failure = replace(failure, suggestion="")
            source = findings.urls[reference.source]
            target = findings.urls[reference.target]
            fragment = reference.anchor if failure.kind == "fragment" else None
            if self._any_matches(self._options.rules, source, target, failure.written, fragment):
                self.ignored += 1
            else:
                yield failure

    def _any_matches(
        self, rules: list[IgnoreRule], source: str, target: str, written: str, fragment: str | None
    ) -> bool:
        if not rules:
            return False
        folder = self._options.settings_folder
        source_path = display_path(self.path_or_url(source), folder)
        target_path = display_path(self.path_or_url(target), folder)
        targets = (target_path, target, written.partition("#")[0])
        return any(rule.matches(source_path, targets, fragment) for rule in rules)

    def _failure(self, reference: ProblemReference, findings: LinkFindings) -> LinkFailure:
        row = reference.row
        source = findings.urls[reference.source]
        url = findings.urls[reference.target]
        failure = LinkFailure(
            source=self.path_or_url(source),
            line=row.line,
            severity=row.severity,
            kind=row.kind,
            written=self._as_written(source, reference.position) or row.target,
            target=url if row.kind in ("invalid", "local_file") else self.path_or_url(url),
            text=row.link_text,
            status=row.status,
            detail=row.detail,
        )
        if row.kind == "fragment":
            return self._with_anchor_details(failure, reference, findings)
        if row.kind == "missing" and row.status is None:
            return replace(failure, suggestion=self._suggest_link(source, url, failure.written))
        return failure

    def _with_anchor_details(
        self, failure: LinkFailure, reference: ProblemReference, findings: LinkFindings
    ) -> LinkFailure:
        """Adds the missing fragment to a failure, and the nearest anchor as its suggestion."""
        final = findings.resolutions[reference.target].final
        fragment = unquote(reference.anchor)
        nearest = nearest_anchor(fragment, findings.anchors(final) or frozenset())
        suggestion = f"{failure.written.partition('#')[0]}#{nearest}" if nearest else ""
        failure = replace(failure, fragment=fragment, suggestion=suggestion)
        page = self.path_or_url(findings.urls[final])
        if not isinstance(page, Path):
            return failure
        is_on_github = is_markdown(page.name) and not findings.urls[final].endswith(BUILT)
        if is_on_github and nearest == fragment.lower():
            detail = "the letter case differs, which only GitHub overlooks"
            return replace(failure, severity=WARNING, detail=detail)
        return replace(failure, detail=f"the page has no anchor {fragment}")

    def _as_written(self, source: str, position: int) -> str:
        """Returns a link as its file has it, or "" if it is on the web."""
        if source not in self._written:
            return ""
        return without_logins(self._written_in(source)[position].strip())

    def _suggest_link(self, source: str, target: str, written: str) -> str:
        """Suggests a link to an existing file, in the same style as the broken one, or ""."""
        site = self._site
        if site is None or self._finder is None:
            return ""
        path = site.path_of(target)
        name = site.file_without_base_prefix(target) if path is None else self._finder.find(path)
        if not name or name == (path or "").rstrip("/"):
            return ""
        page = site.path_of(source) or ""
        if written.startswith("/") and not written.startswith("//"):
            link = site.root_relative_link(name, page)
        elif "://" in written or written.startswith("//"):
            link = site.url_of(name)
        else:
            root = site.tree.root
            link = display_path(root / name, root / posixpath.dirname(page))
        _, hash_sign, fragment = written.partition("#")
        return link.replace(" ", "%20") + hash_sign + fragment

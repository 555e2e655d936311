"""Turns the problems of a stored check into failures that name a file, a line and a likely fix."""

import difflib
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import unquote

from webstudy.items import Link, Resource
from webstudy.runs.secrets import without_logins
from webstudy.studies.links.checking.folder import Folder
from webstudy.studies.links.checking.tree import FileTree
from webstudy.studies.links.checking.verdicts import BROKEN, WARNING
from webstudy.studies.links.linting.ignoring import IgnoreRule
from webstudy.studies.links.linting.inputs import is_third_party_or_hidden
from webstudy.studies.links.linting.loose_files import is_markdown
from webstudy.studies.links.linting.markdown import github_slug
from webstudy.studies.links.linting.options import LinterOptions
from webstudy.studies.links.results.findings import LinkFindings, ProblemReference

_MIN_SIMILARITY = 0.75
_MAX_COMPARED = 2000
_MIN_PREFIX = 4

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
        self._finder = FileFinder(site) if site else None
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
        if is_markdown(page.name) and nearest == fragment.lower():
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


class FileFinder:
    """Finds the file of a folder that a missing path most likely means."""

    def __init__(self, site: Folder) -> None:
        self._tree = site.tree
        self.find = lru_cache(maxsize=None)(self._find)

    def _find(self, path: str) -> str | None:
        """Prefers the same name written in another way, then a file that has moved, then a typo."""
        path = path.replace("\\", "/")
        same_name = self._tree.correct_path(path, _same_stem)
        if same_name:
            return same_name
        moved = self._paths_by_name.get(posixpath.basename(path).lower(), [])
        if len(moved) == 1 and not path.endswith("index.html"):
            return moved[0]
        return self._tree.correct_path(path, _nearest_file) or None

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in FileTree(self._tree.root).walk(skips=is_third_party_or_hidden):
            paths[posixpath.basename(path).lower()].append(path)
        return paths


def nearest_anchor(fragment: str, anchors: frozenset[str]) -> str | None:
    """Returns the anchor that a fragment most likely means, or None if none is close."""
    slug = github_slug(fragment)
    if slug in anchors:
        return slug
    similar = _most_similar(fragment, sorted(anchors))
    if similar or len(slug) < _MIN_PREFIX:
        return similar
    # The heading may have grown longer.
    longer = [anchor for anchor in anchors if anchor.startswith(slug)]
    return longer[0] if len(longer) == 1 else None


def _same_stem(name: str, names: list[str]) -> str | None:
    """Finds a name that differs only in letter case, or else only in its extension too."""
    wanted = name.lower()
    alike = [other for other in names if _stem(other.lower()) in (wanted, _stem(wanted))]
    identical = [other for other in alike if other.lower() == wanted]
    return next(iter(identical or alike), None)


def _nearest_file(name: str, names: list[str]) -> str | None:
    """Compares names without their extensions, which would make all short names look alike."""
    same_stem = _same_stem(name, names)
    if same_stem:
        return same_stem
    extension = posixpath.splitext(name)[1].lower()
    by_stem = {_stem(other): other for other in names if other.lower().endswith(extension)}
    return by_stem.get(_most_similar(_stem(name), by_stem) or "")


def _most_similar(wanted: str, names: Iterable[str]) -> str | None:
    by_lower_case = {name.lower(): name for name in names}
    wanted = wanted.lower()
    if wanted in by_lower_case or len(by_lower_case) > _MAX_COMPARED:
        return by_lower_case.get(wanted)
    close = difflib.get_close_matches(wanted, by_lower_case, n=1, cutoff=_MIN_SIMILARITY)
    return by_lower_case[close[0]] if close else None


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]

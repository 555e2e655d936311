"""Guesses what a link was meant to be, where a file or an anchor is nearly right."""

import difflib
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from webstudy.studies.links.checking.folder import Folder
from webstudy.studies.links.checking.tree import Tree
from webstudy.studies.links.linting.given import is_not_the_projects_own
from webstudy.studies.links.linting.markdown import slugs

_SIMILAR = 0.75
_MOST_COMPARED = 2000


def nearest_anchor(wanted: str, anchors: frozenset[str]) -> str | None:
    (as_a_slug,) = slugs([wanted])
    if as_a_slug in anchors:
        return as_a_slug
    # A heading may have grown longer.
    longer = [anchor for anchor in anchors if anchor.startswith(as_a_slug)] if as_a_slug[3:] else []
    return _nearest(wanted, sorted(anchors)) or (longer[0] if len(longer) == 1 else None)


class FileFinder:
    """Finds the file of a folder that a missing path most likely means."""

    def __init__(self, site: Folder) -> None:
        self._site = site
        self._found: dict[str, str | None] = {}

    def meant_by(self, path: str) -> str | None:
        if path not in self._found:
            self._found[path] = self._search(path)
        return self._found[path]

    def _search(self, path: str) -> str | None:
        """Prefers the same name written in another way, then a file that has moved, then a typo."""
        path = path.replace("\\", "/")
        tree = self._site.tree
        elsewhere = self._by_name.get(posixpath.basename(path).lower(), [])
        candidates = (
            tree.respelled(path, _written_otherwise),
            elsewhere[0] if len(elsewhere) == 1 and not path.endswith("index.html") else None,
            tree.respelled(path, _nearest_file),
        )
        return next(filter(None, candidates), None)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for name in Tree(self._site.tree.root).walk(passes_over=is_not_the_projects_own):
            by_name[posixpath.basename(name).lower()].append(name)
        return by_name


def _written_otherwise(name: str, names: list[str]) -> str | None:
    """Finds a name that differs only in letter case, or else only in its extension too."""
    wanted = name.lower()
    alike = [other for other in names if _stem(other.lower()) in (wanted, _stem(wanted))]
    return next((other for other in alike if other.lower() == wanted), alike[0] if alike else None)


def _nearest_file(name: str, names: list[str]) -> str | None:
    """Compares names without their extensions, which would make all short names look alike."""
    ending = posixpath.splitext(name)[1].lower()
    stems = {_stem(other): other for other in names if other.lower().endswith(ending)}
    return _written_otherwise(name, names) or stems.get(_nearest(_stem(name), stems) or "")


def _nearest(wanted: str, names: Iterable[str]) -> str | None:
    by_lower_case = {name.lower(): name for name in names}
    wanted = wanted.lower()
    if wanted in by_lower_case or len(by_lower_case) > _MOST_COMPARED:
        return by_lower_case.get(wanted)
    close = difflib.get_close_matches(wanted, by_lower_case, n=1, cutoff=_SIMILAR)
    return by_lower_case[close[0]] if close else None


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]

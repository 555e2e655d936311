"""Finds the file or the anchor that a broken link most likely means."""

import difflib
import posixpath
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache

from webstudy.studies.links.checking.tree import FileTree
from webstudy.studies.links.linting.inputs import is_third_party_or_hidden
from webstudy.studies.links.linting.markdown import github_slug

_MIN_SIMILARITY = 0.75
_MIN_PREFIX = 4
_MAX_LENGTH = 200
_FEW_NAMES = 30
_NEIGHBOURS = 3


class _SortedNames:
    """Names to search for a misspelt one, in any letter case.

    Comparing each broken link with each name would take quadratic time. A typo leaves one end of a
    name as it was, so its neighbours in the alphabet, read from either end, will do.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._by_lower_case = {name.lower(): name for name in sorted(names)}
        self._forwards = sorted(self._by_lower_case)
        self._backwards = sorted(name[::-1] for name in self._by_lower_case)

    def most_similar(self, wanted: str) -> str | None:
        wanted = wanted.lower()
        if wanted in self._by_lower_case or len(wanted) > _MAX_LENGTH:
            return self._by_lower_case.get(wanted)
        candidates = self._forwards
        if len(candidates) > _FEW_NAMES:
            same_end = (name[::-1] for name in _neighbours(self._backwards, wanted[::-1]))
            candidates = list({*_neighbours(self._forwards, wanted), *same_end})
        close = difflib.get_close_matches(wanted, candidates, n=1, cutoff=_MIN_SIMILARITY)
        return self._by_lower_case[close[0]] if close else None

    def only_one_beginning_with(self, prefix: str) -> str | None:
        longer = [name for name in _neighbours(self._forwards, prefix) if name.startswith(prefix)]
        return self._by_lower_case[longer[0]] if len(longer) == 1 else None


def _neighbours(names: list[str], wanted: str) -> list[str]:
    place = bisect_left(names, wanted)
    return names[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]


_sorted_anchors = lru_cache(maxsize=256)(_SortedNames)


@lru_cache(maxsize=1024)  # a broken link in a menu is on every page
def nearest_anchor(fragment: str, anchors: frozenset[str]) -> str | None:
    """Returns the anchor that a fragment most likely means, or None if none is close."""
    slug = github_slug(fragment)
    if slug in anchors:
        return slug
    names = _sorted_anchors(anchors)
    similar = names.most_similar(fragment)
    if similar or len(slug) < _MIN_PREFIX:
        return similar
    return names.only_one_beginning_with(slug)  # the heading may have grown longer


class _DirectoryIndex:
    """The names in one directory. They are compared without their extensions, which are alike."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._by_lower_case = {name.lower(): name for name in reversed(names)}
        self._by_stem = {_stem(name.lower()): name for name in reversed(names)}
        self._names = names
        self._with_extension = lru_cache(maxsize=None)(self._index_extension)

    def same_stem(self, name: str) -> str | None:
        """Finds a name that differs only in letter case, or else only in its extension too."""
        wanted = name.lower()
        by_stem = self._by_stem
        return self._by_lower_case.get(wanted) or by_stem.get(wanted) or by_stem.get(_stem(wanted))

    def nearest(self, name: str) -> str | None:
        same_stem = self.same_stem(name)
        if same_stem:
            return same_stem
        by_stem, stems = self._with_extension(posixpath.splitext(name)[1].lower())
        return by_stem.get(stems.most_similar(_stem(name)) or "")

    def _index_extension(self, extension: str) -> tuple[dict[str, str], _SortedNames]:
        by_stem = {_stem(name): name for name in self._names if name.lower().endswith(extension)}
        return by_stem, _SortedNames(by_stem)


class FileFinder:
    """Finds the file of a folder that a missing path most likely means."""

    def __init__(self, tree: FileTree) -> None:
        self._tree = tree
        self._index = lru_cache(maxsize=None)(self._index_directory)
        self.find = lru_cache(maxsize=None)(self._find)

    def _find(self, path: str) -> str | None:
        """Prefers the same name written in another way, then a file that has moved, then a typo."""
        path = path.replace("\\", "/")
        same_name = self._tree.correct_path(path, self._same_stem)
        if same_name:
            return same_name
        moved = self._paths_by_name.get(posixpath.basename(path).lower(), [])
        if len(moved) == 1 and not path.endswith("index.html"):
            return moved[0]
        return self._tree.correct_path(path, self._nearest) or None

    def _index_directory(self, directory: str) -> _DirectoryIndex:
        return _DirectoryIndex(tuple(self._tree.listing(directory)))

    def _same_stem(self, name: str, directory: str) -> str | None:
        return self._index(directory).same_stem(name)

    def _nearest(self, name: str, directory: str) -> str | None:
        return self._index(directory).nearest(name)

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in FileTree(self._tree.root).walk(skips=is_third_party_or_hidden):
            paths[posixpath.basename(path).lower()].append(path)
        return paths


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]

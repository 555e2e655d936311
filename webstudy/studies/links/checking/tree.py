"""Finds files on disk with letter case mattering, as on a Linux server, whatever the system."""

import os
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path

from webstudy.runs.folders import holds_a_run

MAX_FILES_PER_DIRECTORY = 10_000

_NOT_SERVED = frozenset({".git", ".hg", ".svn"})


class EntryKind(Enum):
    """What a name in a directory is, after following any symbolic link."""

    FILE = auto()
    DIRECTORY = auto()


class FileTree:
    """The files under a root. A path is relative to it, with `/` between its parts."""

    def __init__(self, root: Path, *, allows_parents: bool = False) -> None:
        """With `allows_parents`, a path may lead above the root with `..`."""
        self.root = root
        self._allows_parents = allows_parents
        self.notices: list[str] = []
        """Messages on what `walk` has left out, and on very large directories."""
        self.listing_errors: list[str] = []
        """A message for each directory that `walk` could not list."""
        self._listings: dict[str, dict[str, EntryKind]] = {}
        self._by_lower_case: dict[str, dict[str, str]] = {}
        self._unlistable: dict[str, str] = {}

    def kind(self, path: str) -> EntryKind | None:
        """Returns what is at a path, or None if there is nothing."""
        directory = ""
        kind: EntryKind | None = EntryKind.DIRECTORY
        for name in filter(None, path.split("/")):
            is_refused = name == "." or (name == ".." and not self._allows_parents)
            if kind is not EntryKind.DIRECTORY or is_refused:
                return None
            kind = self.listing(directory).get(name)
            # A directory may have execute permission without read permission.
            if name == ".." or directory in self._unlistable:
                kind = _kind_of(self.root / directory / name)
            directory = join_path(directory, name)
        return None if kind is EntryKind.FILE and path.endswith("/") else kind

    def listing(self, directory: str) -> dict[str, EntryKind]:
        """Returns the names in a directory, in order. One that cannot be listed has none."""
        if directory not in self._listings:
            try:
                with os.scandir(self.root / directory) as entries:
                    kinds = {entry.name: _kind_of(entry) for entry in entries}
            except OSError as error:
                kinds = {}
                self._unlistable[directory] = str(error.strerror)
            served = sorted(kinds.keys() - _NOT_SERVED)
            self._listings[directory] = {name: kind for name in served if (kind := kinds[name])}
        return self._listings[directory]

    def correct_path(self, path: str, choose: Callable[[str, str], str | None]) -> str | None:
        """Finds an existing path that is like `path`, or returns None.

        `choose` takes a part that does not exist and its directory, and picks a name there.
        """
        found = ""
        for part in filter(None, path.split("/")):
            if self.kind(found) is not EntryKind.DIRECTORY:
                return None
            is_there = self.kind(join_path(found, part)) is not None
            name = part if is_there else choose(part, found)
            if name is None:
                return None
            found = join_path(found, name)
        return found

    def in_another_case(self, name: str, directory: str) -> str | None:
        """Finds the name in a directory that differs at most in letter case."""
        if directory not in self._by_lower_case:
            names = reversed(self.listing(directory))
            self._by_lower_case[directory] = {each.lower(): each for each in names}
        return self._by_lower_case[directory].get(name.lower())

    def walk(
        self, directory: str = "", skips: Callable[[Path], bool] = lambda _: False
    ) -> Iterator[str]:
        """Yields every file under a directory, except in the folders of our own runs.

        Symbolic links are followed. A subdirectory for which `skips` is true is left out too.
        """
        runs: list[str] = []
        stack: list[tuple[str, tuple[Path, ...]]] = [(directory, ())]
        while stack:
            directory, ancestors = stack.pop()
            path = self.root / directory
            real = path.resolve()
            if ancestors and (real in ancestors or skips(path)):
                continue
            if ancestors and holds_a_run(path):
                runs.append(f"{directory}/")
                continue
            listing = self.listing(directory)
            files = [name for name, kind in listing.items() if kind is EntryKind.FILE]
            self._add_notices(directory, len(files))
            yield from (join_path(directory, name) for name in files)
            below = (name for name in reversed(listing) if listing[name] is EntryKind.DIRECTORY)
            stack += ((join_path(directory, name), (*ancestors, real)) for name in below)
        if runs:
            more = f" and {len(runs) - 1:,} more" if len(runs) > 1 else ""
            self.notices.append(f"webstudy's own reports were left out: {runs[0]}{more}")

    def _add_notices(self, directory: str, files: int) -> None:
        shown = f"{directory or '.'}/"
        if directory in self._unlistable:
            self.listing_errors.append(f"{shown} was not read: {self._unlistable[directory]}")
        if files > MAX_FILES_PER_DIRECTORY:
            limit = MAX_FILES_PER_DIRECTORY
            self.notices.append(f"the directory {shown} has {files:,} files, over {limit:,}")


def join_path(directory: str, name: str) -> str:
    """Joins two parts of a path in a `FileTree`, where the root is ""."""
    return f"{directory}/{name}" if directory else name


def _kind_of(entry: os.DirEntry[str] | Path) -> EntryKind | None:
    """Returns None for a device, and for a symbolic link that is dangling or circular."""
    try:
        if entry.is_file():
            return EntryKind.FILE
        return EntryKind.DIRECTORY if entry.is_dir() else None
    except OSError:
        return None

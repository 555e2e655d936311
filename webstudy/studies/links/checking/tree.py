"""Finds files on disk with letter case mattering, as on a Linux server, whatever the system."""

import os
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path

from webstudy.runs.folders import holds_a_run

CROWDED = 10_000

_NOT_SERVED = frozenset({".git", ".hg", ".svn"})


class Kind(Enum):
    FILE = auto()
    DIRECTORY = auto()


class Tree:
    """The files under a root. A path is relative to it, with `/` between its parts."""

    def __init__(self, root: Path, *, may_climb: bool = False) -> None:
        """With `may_climb`, a path may lead above the root."""
        self.root = root
        self._may_climb = may_climb
        self.notices: list[str] = []
        """What `walk` has left out or found odd."""
        self.unlisted: list[str] = []
        """Says for each directory that `walk` could not list why not."""
        self._listings: dict[str, dict[str, Kind]] = {}
        self._why_unlisted: dict[str, str] = {}

    def kind(self, path: str) -> Kind | None:
        """Says what is at a path, or None if there is nothing."""
        directory = ""
        kind: Kind | None = Kind.DIRECTORY
        for name in filter(None, path.split("/")):
            if kind is not Kind.DIRECTORY or name == "." or (name == ".." and not self._may_climb):
                return None
            kind = self.listing(directory).get(name)
            # A directory may let us pass, though it does not let us look around.
            if name == ".." or directory in self._why_unlisted:
                kind = _kind_of(self.root / directory / name)
            directory = joined(directory, name)
        return None if kind is Kind.FILE and path.endswith("/") else kind

    def listing(self, directory: str) -> dict[str, Kind]:
        """Gives the names in a directory, in order. One that cannot be listed has none."""
        if directory not in self._listings:
            try:
                with os.scandir(self.root / directory) as entries:
                    kinds = {entry.name: _kind_of(entry) for entry in entries}
            except OSError as error:
                kinds = {}
                self._why_unlisted[directory] = str(error.strerror)
            served = sorted(kinds.keys() - _NOT_SERVED)
            self._listings[directory] = {name: kind for name in served if (kind := kinds[name])}
        return self._listings[directory]

    def respelled(self, path: str, choose: Callable[[str, list[str]], str | None]) -> str | None:
        """Finds a path that exists, letting `choose` replace each part that is not in its place."""
        found = ""
        for part in filter(None, path.split("/")):
            if self.kind(found) is not Kind.DIRECTORY:
                return None
            is_there = self.kind(joined(found, part)) is not None
            name = part if is_there else choose(part, list(self.listing(found)))
            if name is None:
                return None
            found = joined(found, name)
        return found

    def walk(
        self, directory: str = "", passes_over: Callable[[Path], bool] = lambda _: False
    ) -> Iterator[str]:
        """Yields every file under a directory, except in the folders of our own runs.

        Symbolic links are followed. `passes_over` names more subdirectories to leave out.
        """
        runs: list[str] = []
        waiting: list[tuple[str, tuple[Path, ...]]] = [(directory, ())]
        while waiting:
            directory, above = waiting.pop()
            path = self.root / directory
            real = path.resolve()
            if above and (real in above or passes_over(path)):
                continue
            if above and holds_a_run(path):
                runs.append(f"{directory}/")
                continue
            listing = self.listing(directory)
            files = [name for name, kind in listing.items() if kind is Kind.FILE]
            self._note_oddities(directory, len(files))
            yield from (joined(directory, name) for name in files)
            below = (name for name in reversed(listing) if listing[name] is Kind.DIRECTORY)
            waiting += ((joined(directory, name), (*above, real)) for name in below)
        if runs:
            more = f" and {len(runs) - 1:,} more" if len(runs) > 1 else ""
            self.notices.append(f"webstudy's own reports were left out: {runs[0]}{more}")

    def _note_oddities(self, directory: str, files: int) -> None:
        shown = f"{directory or '.'}/"
        if directory in self._why_unlisted:
            self.unlisted.append(f"{shown} was not read: {self._why_unlisted[directory]}")
        if files > CROWDED:
            self.notices.append(f"the directory {shown} has {files:,} files, over {CROWDED:,}")


def joined(directory: str, name: str) -> str:
    return f"{directory}/{name}" if directory else name


def _kind_of(entry: os.DirEntry[str] | Path) -> Kind | None:
    """A symbolic link that leads nowhere or in a circle is nothing, and so is a device."""
    try:
        return Kind.FILE if entry.is_file() else Kind.DIRECTORY if entry.is_dir() else None
    except OSError:
        return None

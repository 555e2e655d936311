"""Puts a new `site/` in place of the old, so that neither a kill nor a rerun loses a file."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from webstudy.runs.folders import new_folder
from webstudy.studies.links.mirror.store import MirrorStore

SITE = "site"
EDITED = "edited"
REPLACED = "replaced"
WORK = ".unfinished"


def digest(body: bytes) -> str:
    """Returns the hash by which a file that we wrote is told from one that the user edited."""
    return hashlib.sha256(body).hexdigest()


class SetAside(NamedTuple):
    """Where the files are now that a new copy has taken the place of."""

    edited: list[Path]
    """Those that the user had changed or added."""
    replaced: list[Path]
    """Those of the earlier copy."""


class SiteFolder:
    """Builds the copy in a hidden folder, and then swaps that with `site/`."""

    def __init__(self, store: MirrorStore) -> None:
        self._store = store
        self.path = store.folder / SITE
        self._work = store.folder / WORK
        self._draft = self._work / SITE
        self._earlier = self._work / "earlier"
        self._written: set[tuple[str, str]] = set()

    def roll_back_swap(self) -> None:
        """Puts the earlier copy back, if a swap was stopped between its two steps."""
        if self._earlier.exists() and not self.path.exists():
            self._earlier.rename(self.path)

    def clean_up(self) -> None:
        """Removes the hidden folder, with whatever a stopped run has left in it."""
        self.roll_back_swap()
        shutil.rmtree(self._work, ignore_errors=True)

    def add(self, name: str, body: bytes) -> None:
        """Writes a file of the new copy."""
        (self._draft / name).parent.mkdir(parents=True, exist_ok=True)
        (self._draft / name).write_bytes(body)
        self._written.add((name, digest(body)))

    def has(self, name: str) -> bool:
        """True if the new copy has this file."""
        return (self._draft / name).exists()

    def swap(self) -> SetAside:
        """Puts the new copy in place, after saving every file that it would change or remove."""
        # Whichever of the two copies a kill leaves in place, the store knows its files as ours.
        ours = self._store.written() | self._written
        self._store.set_written(ours)
        present = {(name, self._digest_of(name)) for name in self.names()}
        saved = SetAside(
            edited=self._back_up(present - ours, EDITED),
            replaced=self._back_up((present & ours) - self._written, REPLACED),
        )
        if self.path.exists():
            self.path.rename(self._earlier)
        self._draft.rename(self.path)
        self._store.set_written(self._written)
        return saved

    def names(self) -> Iterator[str]:
        """Yields the path of each file and symbolic link that is in `site/` now."""
        for parent, folders, files in os.walk(self.path):
            links = [name for name in folders if Path(parent, name).is_symlink()]
            for name in (*files, *links):
                yield Path(parent, name).relative_to(self.path).as_posix()

    def _digest_of(self, name: str) -> str:
        path = self.path / name
        return digest(path.read_bytes()) if path.is_file() else ""

    def _back_up(self, files: set[tuple[str, str]], subfolder: str) -> list[Path]:
        if not files:
            return []
        names = sorted(name for name, _ in files)
        folder = new_folder(self._store.folder / subfolder)
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.path / name, folder / name, follow_symlinks=False)
        return [folder / name for name in names]

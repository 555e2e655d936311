"""Puts a new `site/` in place of the old, so that neither a kill nor a rerun loses a file."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from webstudy.runs.folders import new_folder
from webstudy.studies.links.mirror.store import MirrorStore

SITE = "site"
EDITED = "edited"
WORK = ".unfinished"


def digest(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()


class SiteFolder:
    """Builds the copy in a hidden folder, and then swaps the two."""

    def __init__(self, store: MirrorStore) -> None:
        self._store = store
        self.path = store.folder / SITE
        self._work = store.folder / WORK
        self._draft = self._work / SITE
        self._earlier = self._work / "earlier"
        self._written: set[tuple[str, str]] = set()

    def put_back(self) -> None:
        """Puts the earlier copy back, if a swap was stopped between its two steps."""
        if self._earlier.exists() and not self.path.exists():
            self._earlier.rename(self.path)

    def clear_up(self) -> None:
        self.put_back()
        shutil.rmtree(self._work, ignore_errors=True)

    def add(self, name: str, body: bytes) -> None:
        (self._draft / name).parent.mkdir(parents=True, exist_ok=True)
        (self._draft / name).write_bytes(body)
        self._written.add((name, digest(body)))

    def has(self, name: str) -> bool:
        return (self._draft / name).exists()

    def swap(self) -> list[Path]:
        """Puts the new copy in place, and lists where the user's own files have been saved."""
        # Whichever of the two copies a kill leaves in place, the store knows its files as ours.
        ours = self._store.written() | self._written
        self._store.note_written(ours)
        saved = self._save([name for name in self.names() if not self._is_among(name, ours)])
        if self.path.exists():
            self.path.rename(self._earlier)
        self._draft.rename(self.path)
        self._store.note_written(self._written)
        return saved

    def names(self) -> Iterator[str]:
        """Yields the path of each file and symbolic link that is in `site/` now."""
        for parent, folders, files in os.walk(self.path):
            links = [name for name in folders if Path(parent, name).is_symlink()]
            for name in (*files, *links):
                yield Path(parent, name).relative_to(self.path).as_posix()

    def _is_among(self, name: str, files: set[tuple[str, str]]) -> bool:
        path = self.path / name
        return path.is_file() and (name, digest(path.read_bytes())) in files

    def _save(self, names: list[str]) -> list[Path]:
        if not names:
            return []
        folder = new_folder(self._store.folder / EDITED)
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.path / name, folder / name, follow_symlinks=False)
        return [folder / name for name in names]

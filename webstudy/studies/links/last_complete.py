"""Keeps a folder's complete check safe while a new check runs in the same folder."""

import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from webstudy.runs.errors import BadInput
from webstudy.runs.store import disk_errors
from webstudy.studies.links.store import LINKS_FORMAT, LinkStore

LAST_COMPLETE = "last-complete"


def is_kept(folder: Path) -> bool:
    return (folder / LAST_COMPLETE / LINKS_FORMAT.file_name).exists()


def put_aside(store: LinkStore, reports: Iterable[str]) -> None:
    """Copies the store and its reports to a subfolder, which appears whole or not at all."""
    folder = store.folder
    kept = folder / LAST_COMPLETE
    draft = folder / f".{LAST_COMPLETE}"
    if kept.exists() and not is_kept(folder):
        raise BadInput(f"{kept} is in the way of the earlier check: move it, or give another out=")
    with disk_errors(folder):
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        with closing(sqlite3.connect(draft / LINKS_FORMAT.file_name)) as copy:
            store.db.backup(copy)
        for name in reports:
            if (folder / name).exists():
                shutil.copy2(folder / name, draft / name)
        discard(folder)
        draft.rename(kept)


def discard(folder: Path) -> None:
    """Removes the check that was put aside, if there is one."""
    if is_kept(folder):
        doomed = folder / f".{LAST_COMPLETE}-outdated"
        with disk_errors(folder):
            shutil.rmtree(doomed, ignore_errors=True)
            (folder / LAST_COMPLETE).rename(doomed)  # so that a kill leaves no half of it
            shutil.rmtree(doomed)

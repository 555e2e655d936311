"""Keeps the pages of sampled tables as they were counted, for labelling and for training."""

import re
from hashlib import sha256
from pathlib import Path

from webstudy.runs.writers import atomic_write
from webstudy.studies.census.evidence.originals import read_originals
from webstudy.studies.census.store import CensusStore

FOLDER = "labelled"


def copy_path(folder: Path, page_id: str, url: str) -> Path:
    """Returns the path for the copy of a page, within a run's folder.

    The name includes a hash of the URL, since a `page_id` may pass to another page until the run
    ends.
    """
    digest = sha256(f"{page_id} {ascii_part(url)}".encode(errors="replace")).hexdigest()[:8]
    stem = re.sub(r"[^a-zA-Z0-9]+", "-", page_id)[-80:]
    return folder / FOLDER / "pages" / f"{stem}-{digest}.html"


def ascii_part(url: str) -> str:
    """Drops from a URL what a spreadsheet may have mangled: all that is not ASCII, and `?`."""
    return re.sub(r"[^!->@-~]", "", url)


def copy_pages(store: CensusStore, pages: dict[int, Path]) -> None:
    """Copies each page, by its id in the store, if a file on this machine still has it."""
    missing = (page for page, path in pages.items() if not path.exists())
    for page, html in read_originals(store, missing):
        pages[page].parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(pages[page]) as file:
            file.write(f"\ufeff{html}")  # a byte-order mark overrides any <meta charset> in it

"""Copies the pages of sampled tables out of the archives, for labelling and for training."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, NoReturn

from webstudy.pages.parsing import as_text, parse_html
from webstudy.runs.formatting import printable
from webstudy.runs.writers import atomic_write
from webstudy.studies.census.archives.contents import contents_of
from webstudy.studies.census.archives.records import read_archive
from webstudy.studies.census.archives.sources import ArchiveSource
from webstudy.studies.census.pages import FetchedPage
from webstudy.studies.census.recording import files as recording
from webstudy.studies.census.recording.replay import NamedPage
from webstudy.studies.census.store import CensusStore
from webstudy.tables.structure import find_tables

FOLDER = "labelled"

_MAX_BYTES = 512 * 1024 * 1024


class _WantedPage(NamedTuple):
    """A page that is to be copied to `path`, as the store knows it."""

    path: Path
    site: str
    source: int
    position: int
    url: str
    captured_at: str | None
    offset: int | None
    tables: int

    def is_same_capture(self, page: FetchedPage) -> bool:
        is_same_time = self.captured_at in (None, page.origin.captured_at)
        return is_same_time and printable(page.url) == self.url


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
    by_source = defaultdict[int, list[_WantedPage]](list)
    for page, path in pages.items():
        if not path.exists():
            wanted = _WantedPage(path, *_original_capture(store, page))
            by_source[wanted.source].append(wanted)
    if store.progress().unit == "names":
        _copy_from_recording(store.folder, by_source[0])
        return
    for number, of_this_source in by_source.items():
        query = "SELECT location, site, facts FROM sources WHERE id = ?"
        source = ArchiveSource(*store.db.execute(query, [number]).fetchone())
        with suppress(OSError):  # the caller counts the pages that are missing
            left = [each for each in of_this_source if not _copy_by_offset(source, each)]
            _copy_by_position(source, left)


def _original_capture(store: CensusStore, page: int) -> tuple[str, int, int, str, str, int, int]:
    """Returns the stored fields of a page, in the order of `_WantedPage`.

    A revisit has no body, so for one this returns the first capture with the same digest. That
    need not be among the chosen pages.
    """
    columns = "name, source, position, url, captured_at, iif(archive IS NULL, start, NULL), tables"
    query = f"SELECT {columns} FROM main.pages WHERE id = ?"
    if store.db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'pages_by_digest'").fetchone():
        # Revisits are stored after all other pages.
        digest = "SELECT digest FROM main.pages WHERE id = ?1"
        same = f"SELECT min(id) FROM main.pages WHERE digest = ({digest})"
        query = f"SELECT {columns} FROM main.pages WHERE id = coalesce(({same}), ?1)"
    return store.db.execute(query, [page]).fetchone()  # type: ignore[no-any-return]


def _copy_by_offset(source: ArchiveSource, wanted: _WantedPage) -> bool:
    """Seeks straight to the page's record. True if it was copied.

    That works if each record is compressed separately, or not at all.
    """
    if not source.path or not wanted.offset:
        return False
    with source.path.open("rb") as file:
        file.seek(wanted.offset)
        page = next(read_archive(file, _MAX_BYTES), None)
    return isinstance(page, FetchedPage) and _copy(page, wanted)


def _copy_by_position(source: ArchiveSource, pages: list[_WantedPage]) -> None:
    """Reads the source from its start, as far as the last of the pages."""
    if not pages or source.is_remote:
        return
    by_position = defaultdict[int, list[_WantedPage]](list)
    for wanted in pages:
        by_position[wanted.position].append(wanted)
    contents = contents_of(source, _no_download, _MAX_BYTES)
    for position, content in zip(range(max(by_position) + 1), contents, strict=False):
        page = content.fetched if isinstance(content, NamedPage) else content
        if isinstance(page, FetchedPage):
            for wanted in by_position.get(position, ()):
                _copy(page, wanted)


def _copy_from_recording(folder: Path, pages: list[_WantedPage]) -> None:
    missing = {(wanted.site, wanted.url): wanted._replace(captured_at=None) for wanted in pages}
    for name, page in _recorded_pages(sorted((folder / recording.FOLDER).glob("*.warc.gz"))):
        if not missing:
            return
        wanted = missing.pop((name, printable(page.url)), None)
        if wanted:
            _copy(page, wanted)


def _recorded_pages(files: Iterable[Path]) -> Iterator[NamedPage]:
    for file in files:
        contents = contents_of(ArchiveSource(file.resolve().as_uri()), _no_download, _MAX_BYTES)
        yield from (content for content in contents if isinstance(content, NamedPage))


def _copy(page: FetchedPage, wanted: _WantedPage) -> bool:
    """Writes the page, unless its source has changed since it was counted. True if written."""
    if not wanted.is_same_capture(page):
        return False
    text = as_text(*page.as_counted)
    if len(find_tables(parse_html(text))) != wanted.tables:
        return False
    wanted.path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(wanted.path) as file:
        file.write(f"\ufeff{text}")  # a byte-order mark overrides any <meta charset> in the page
    return True


def _no_download(url: str) -> NoReturn:
    raise FileNotFoundError(url)

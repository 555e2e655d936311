"""Reads counted pages again, from the archives, files and recordings on this machine."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, NoReturn, TypeVar

from webstudy.items import SurveyedName
from webstudy.pages.parsing import as_text, parse_html
from webstudy.runs.formatting import printable
from webstudy.studies.census.archives.contents import contents_from, contents_of
from webstudy.studies.census.archives.records import Content
from webstudy.studies.census.archives.sources import SAMPLE, ArchiveSource
from webstudy.studies.census.pages import FetchedPage
from webstudy.studies.census.recording import files as recording
from webstudy.studies.census.recording.replay import NamedPage
from webstudy.studies.census.shards import stable_hash
from webstudy.studies.census.store import CensusStore

_MAX_BYTES = 512 * 1024 * 1024

_Item = TypeVar("_Item")


class Original(NamedTuple):
    """A page as it was counted. It is from the web, and so not safe to show."""

    page: int
    """Its id in the store."""
    html: str


class _WantedPage(NamedTuple):
    """A page that is to be read, as the store knows it."""

    id: int
    site: str
    source: int
    position: int
    url: str
    captured_at: str | None
    member: str | None
    """The WARC file within a WACZ."""
    offset: int | None
    recorded_file: str | None
    tables: int
    body_hash: str | None

    def original_in(self, page: FetchedPage) -> Original | None:
        """Returns None if this is another page, or has changed since it was counted."""
        is_same_time = self.captured_at in (None, page.origin.captured_at)
        is_same_url = printable(page.url) == self.url or self.url.startswith("file:")  # if moved
        if not (is_same_time and is_same_url and self.body_hash in (None, page.body_hash())):
            return None
        html = as_text(*page.as_counted)
        tables = parse_html(html).remove("template").select("table")
        return Original(self.id, html) if len(tables) == self.tables else None


def read_originals(
    store: CensusStore, pages: Iterable[int], deadline: float = math.inf
) -> Iterator[Original]:
    """Yields each of the pages, by their ids in the store, that a file on this machine still has.

    It seeks straight to those that it can, and then reads through a file once for the others. It
    ends at the `deadline`, which is a time of `time.monotonic`.
    """
    is_live = store.progress().unit == "names"
    left = defaultdict[ArchiveSource, list[_WantedPage]](list)
    for page in _until(deadline, pages):
        wanted = _stored_page(store, page, is_live)
        for source in _recordings_of(store, wanted) if is_live else _source_of(store, wanted):
            original = _seek(source, wanted)
            if original:
                yield original
            else:
                left[source].append(wanted)
    for source in _until(deadline, left):
        with suppress(OSError):  # the caller says which pages are missing
            contents = _until(deadline, contents_of(source, _no_download, _MAX_BYTES))
            yield from _read_through(contents, left[source], is_live)


def _stored_page(store: CensusStore, page: int, is_live: bool) -> _WantedPage:
    """Looks a page up. A revisit has no body, so the first capture of its digest stands in."""
    capture = page
    if store.db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'pages_by_digest'").fetchone():
        # Revisits are stored after all other pages. Their originals need not be chosen pages.
        digest = "SELECT digest FROM main.pages WHERE id = ?1"
        query = f"SELECT coalesce(min(id), ?1) FROM main.pages WHERE digest = ({digest})"
        (capture,) = store.db.execute(query, [page]).fetchone()
    # A recorded page is known only from the first record of its name.
    query = """
        SELECT name, source, position, url, captured_at, archive, coalesce(recorded_offset, start),
            recorded_file, tables, body_hash
        FROM main.pages JOIN names USING (name) WHERE pages.id = ?
    """
    wanted = _WantedPage(page, *store.db.execute(query, [capture]).fetchone())
    # A live page is recorded and counted at two moments.
    return wanted._replace(captured_at=None) if is_live else wanted


def _source_of(store: CensusStore, wanted: _WantedPage) -> list[ArchiveSource]:
    """Returns the page's source, unless it is on the web, is gone, or is a pipe."""
    query = "SELECT location, site, facts FROM sources WHERE id = ?"
    source = ArchiveSource(*store.db.execute(query, [wanted.source]).fetchone())
    with suppress(OSError):
        if source.location == SAMPLE or (source.path and source.path.is_file()):
            return [source]
    return []


def _recordings_of(store: CensusStore, wanted: _WantedPage) -> list[ArchiveSource]:
    """Returns the recorded files that may have a live page. An earlier release noted none."""
    folders = list(map(Path, store.fact("shard_folders") or [store.folder]))
    folder = folders[stable_hash(wanted.site) % len(folders)] / recording.FOLDER
    files = sorted(folder.glob(wanted.recorded_file or "*.warc.gz"))
    return [ArchiveSource(file.resolve().as_uri()) for file in files]


def _seek(source: ArchiveSource, wanted: _WantedPage) -> Original | None:
    """Reads from the page's own record. That needs records compressed separately, or not at all."""
    if not source.path or wanted.offset is None:
        return None
    names = 0
    with suppress(OSError):
        for content in contents_from(source.path, wanted.member, wanted.offset, _MAX_BYTES):
            if isinstance(content, FetchedPage):
                return wanted.original_in(content)
            names += isinstance(content, SurveyedName)
            if names != 1:
                break
            if isinstance(content, NamedPage) and (found := wanted.original_in(content.fetched)):
                return found
    return None


def _read_through(
    contents: Iterable[Content], pages: list[_WantedPage], is_live: bool
) -> Iterator[Original]:
    """Reads as far as the last of the pages. A live page has no position in its recording."""
    missing = defaultdict[object, list[_WantedPage]](list)
    for wanted in pages:
        missing[(wanted.site, wanted.url) if is_live else wanted.position].append(wanted)
    for position, content in enumerate(contents):
        name, page = content if isinstance(content, NamedPage) else ("", content)
        if isinstance(page, FetchedPage):
            here = missing.pop((name, printable(page.url)) if is_live else position, ())
            yield from filter(None, (wanted.original_in(page) for wanted in here))
        if not missing:
            return


def _until(deadline: float, items: Iterable[_Item]) -> Iterator[_Item]:
    return takewhile(lambda _: time.monotonic() < deadline, items)


def _no_download(url: str) -> NoReturn:
    raise FileNotFoundError(url)

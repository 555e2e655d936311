"""Counts the pages of archives and HTML files. This is what a worker runs, wherever it is."""

import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import resources
from itertools import islice
from typing import IO, TYPE_CHECKING, NamedTuple

from webstudy import __version__
from webstudy.census.archives.records import ArchivedPage, Damage, read_archive
from webstudy.census.archives.sources import SAMPLE, PendingSource, Source, Unreachable
from webstudy.census.pages import Analysis, PageReader, unreadable
from webstudy.census.shards import Shard
from webstudy.items import Capture, Problem, SourceBatch
from webstudy.pages.urls import host_of, site_of, web_url
from webstudy.reporting.text import printable
from webstudy.runs.errors import CannotContinue
from webstudy.runs.limits import read_past

if TYPE_CHECKING:
    from webstudy.census.archives.remote import Remote

LOAD_PAGES = 128
LOAD_BYTES = 4 * 1024 * 1024
LOAD_SECONDS = 1.0


class Segment(NamedTuple):
    """A source from one checkpoint to the next: read, but not yet counted."""

    source: int
    pages: list[tuple[int, str, ArchivedPage]]
    """Each with its position and its site."""
    problems: list[tuple[int, Problem]]
    start: int
    checkpoint: int
    finished: bool


class Load:
    """Segments that are together worth sending to a worker."""

    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self.pages = self.size = 0
        self.unreachable = ""
        """Why the last segment's source is left pending."""
        self._due = time.monotonic() + LOAD_SECONDS

    @property
    def is_full(self) -> bool:
        return self.pages >= LOAD_PAGES or self.size >= LOAD_BYTES

    @property
    def is_ready(self) -> bool:
        return self.is_full or bool(self.unreachable) or time.monotonic() > self._due


class Counted(NamedTuple):
    batches: list[SourceBatch]
    unreachable: str


@dataclass(frozen=True)
class ArchiveCounter:
    analysis: Analysis
    shard: Shard
    max_bytes: int
    user_agent: str
    timeout: float
    version: str

    def count(self, load: Load) -> Counted:
        if self.version != __version__:
            raise CannotContinue(f"a worker has webstudy {__version__}, not {self.version}")
        # A new one, so that what a load gives does not depend on which worker has had it.
        reader, batches = PageReader(self.analysis), []
        for source, pages, problems, start, checkpoint, finished in load.segments:
            captures, problems = [], list(problems)
            for position, site, page in pages:
                try:
                    analysed = reader.read(site, page.url, page.body, page.content_type)
                except Exception as error:
                    problems.append((position, unreadable(page.url, error)))
                else:
                    captures.append(Capture(site, position, analysed.page))
                    problems += ((position, problem) for problem in analysed.problems)
            batches.append(
                SourceBatch(source, (*captures,), (*problems,), start, checkpoint, finished)
            )
        return Counted(batches, load.unreachable)

    def read_and_count(self, pending: PendingSource) -> Counted:
        counted = list(map(self.count, self.loads([pending])))
        return Counted([x for each in counted for x in each.batches], counted[-1].unreachable)

    def loads(self, sources: Iterable[PendingSource]) -> Iterator[Load]:
        load = Load()
        for pending in sources:
            segment = Segment(pending.id, [], [], pending.checkpoint, pending.checkpoint, False)
            where = printable(str(pending.source.path or pending.source.location))
            position = pending.checkpoint
            try:
                for content in islice(self._contents(pending.source), position, None):
                    if isinstance(content, Damage):
                        segment.problems.append((position, Problem(where, printable(content.what))))
                    elif self.shard.has(site := pending.source.site or _site_of(content.url)):
                        segment.pages.append((position, site, content))
                        load.pages, load.size = load.pages + 1, load.size + len(content.body)
                    position += 1
                    if load.is_ready:
                        load.segments.append(segment._replace(checkpoint=position))
                        yield load
                        load, segment = (
                            Load(),
                            segment._replace(pages=[], problems=[], start=position),
                        )
            except Unreachable as error:
                load.unreachable = f"cannot read {pending.source.location} to its end: {error}"
            except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
                why = f"cannot be read: {error.strerror or error}"
                segment.problems.append((position, Problem(where, why)))
            load.segments.append(
                segment._replace(checkpoint=position, finished=not load.unreachable)
            )
            if load.is_ready:
                yield load
                load = Load()
        if load.segments:
            yield load

    def remote(self) -> "Remote":
        from webstudy.census.archives.remote import (
            Remote,  # a worker starts sooner without requests
        )

        return Remote(self.user_agent, self.timeout)

    def _contents(self, source: Source) -> Iterator[ArchivedPage | Damage]:
        with self._open(source) as file:
            if not source.site:
                yield from read_archive(file, self.max_bytes)
            elif len(body := read_past(file, self.max_bytes)) > self.max_bytes:
                yield Damage("not counted: it is larger than DOWNLOAD_MAXSIZE")
            else:
                yield ArchivedPage(source.location, source.media_type, body)

    def _open(self, source: Source) -> AbstractContextManager[IO[bytes]]:
        if source.location == SAMPLE:
            return (resources.files("webstudy.census") / "sample.warc.gz").open("rb")
        return source.path.open("rb") if source.path else self.remote().open(source.location)


def _site_of(url: str) -> str:
    # Old archives hold URLs that today's standard rejects; they are captures all the same.
    return printable(site_of(host_of(web_url(url) or f"{url.lower()}///")))

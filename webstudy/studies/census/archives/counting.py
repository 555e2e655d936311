"""Counts the pages of archives and HTML files. This is what a worker runs, wherever it is."""

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from webstudy import __version__
from webstudy.items import (
    Capture,
    CountedPage,
    Problem,
    RecordingPart,
    RevisitedPage,
    SourceBatch,
    SurveyedName,
)
from webstudy.pages.urls import host_of, site_of, web_url
from webstudy.runs.errors import CannotContinue, Unreachable
from webstudy.runs.formatting import printable
from webstudy.studies.census.analysis import analyse_page
from webstudy.studies.census.archives.abridging import abridge_if_tableless
from webstudy.studies.census.archives.contents import OpenUrl, contents_of
from webstudy.studies.census.archives.heavy_pages import BoundedWorker, TooHeavy, is_heavy
from webstudy.studies.census.archives.records import Damage, Revisit
from webstudy.studies.census.archives.sources import ArchiveSource, PendingSource
from webstudy.studies.census.pages import (
    Analysis,
    FetchedPage,
    PageReader,
    analysis_problem,
)
from webstudy.studies.census.recording.replay import NamedPage
from webstudy.studies.census.shards import Shard

WORKLOAD_PAGES = 128
WORKLOAD_BYTES = 8 * 1024 * 1024
WORKLOAD_SECONDS = 1.0

_PLAIN_ORIGIN = re.compile(r"https?://[\w.:-]+/")

_PageCount = tuple[CountedPage, tuple[Problem, ...]]


class UncountedPage(NamedTuple):
    """A page that has been read from a source."""

    position: int
    site: str
    fetched: FetchedPage
    abridged: bytes
    """As much of its body as has to be parsed."""


class Segment(NamedTuple):
    """The part of a source between two checkpoints, which has been read but not yet counted."""

    source: int
    pages: list[UncountedPage]
    problems: list[tuple[int, Problem]]
    names: list[SurveyedName]
    revisits: list[RevisitedPage]
    parts: list[RecordingPart]
    start: int
    checkpoint: int
    finished: bool

    @classmethod
    def empty(cls, source: int, position: int) -> "Segment":
        return cls(source, [], [], [], [], [], position, position, False)


class Workload:
    """The segments that go to a worker as one task: enough to be worth the sending."""

    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self.pages = 0
        self.size = 0
        self.unreachable = ""
        """If the last segment's source could not be read to its end, this says why."""
        self._due = time.monotonic() + WORKLOAD_SECONDS

    @property
    def is_full(self) -> bool:
        return self.pages >= WORKLOAD_PAGES or self.size >= WORKLOAD_BYTES

    @property
    def is_ready(self) -> bool:
        """True if it is full, its source has failed, or it has waited too long."""
        return self.is_full or bool(self.unreachable) or time.monotonic() > self._due


class CountResult(NamedTuple):
    """What a worker sends back: the batches to store, and why a source broke off, if one did."""

    batches: list[SourceBatch]
    unreachable: str


@dataclass(frozen=True)
class ArchiveCounter:
    """Reads sources and counts their tables. It is pickled, to give each worker a copy."""

    analysis: Analysis
    shard: Shard
    max_bytes: int
    open_url: OpenUrl
    bounded: BoundedWorker
    """Counts the heavy pages."""
    version: str
    will_choose: bool = False
    """True if `max_pages` is to choose among the pages later."""

    def count(self, workload: Workload) -> CountResult:
        """Counts the pages of a workload. A page that cannot be analysed becomes a problem."""
        if self.version != __version__:
            raise CannotContinue(f"a worker has webstudy {__version__}, not {self.version}")
        # Each workload gets a new reader, so that its result does not depend on the worker.
        reader = PageReader(self.analysis, finds_redirects=False)
        batches = [self._count_segment(segment, reader) for segment in workload.segments]
        return CountResult(batches, workload.unreachable)

    def read_and_count(self, pending: PendingSource) -> CountResult:
        """Counts the rest of one source, for a worker that reads the source itself."""
        results = [self.count(workload) for workload in self.workloads([pending])]
        batches = [batch for result in results for batch in result.batches]
        return CountResult(batches, results[-1].unreachable)

    def workloads(self, sources: Iterable[PendingSource]) -> Iterator[Workload]:
        """Reads each source from its checkpoint on, and packs this shard's pages into workloads."""
        workload = Workload()
        for pending in sources:
            segment = Segment.empty(pending.id, pending.checkpoint)
            where = pending.source.name
            position = pending.checkpoint
            contents = contents_of(pending.source, self.open_url, self.max_bytes)
            try:
                for content in islice(contents, position, None):
                    if isinstance(content, Damage):
                        segment.problems.append((position, Problem(where, printable(content.what))))
                    else:
                        self._add(content, pending.source, position, segment, workload)
                    position += 1
                    if workload.is_ready:
                        workload.segments.append(segment._replace(checkpoint=position))
                        yield workload
                        workload = Workload()
                        segment = Segment.empty(pending.id, position)
            except Unreachable as error:
                workload.unreachable = f"cannot read {pending.source.name} to its end: {error}"
            except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
                why = f"cannot be read: {error.strerror or error}"
                segment.problems.append((position, Problem(where, why)))
            workload.segments.append(
                segment._replace(checkpoint=position, finished=not workload.unreachable)
            )
            if workload.is_ready:
                yield workload
                workload = Workload()
        if workload.segments:
            yield workload

    def _add(
        self,
        content: FetchedPage | Revisit | NamedPage | SurveyedName | RecordingPart,
        source: ArchiveSource,
        position: int,
        segment: Segment,
        workload: Workload,
    ) -> None:
        if isinstance(content, RecordingPart):
            segment.parts.append(content)
            return
        if isinstance(content, SurveyedName):
            if self.shard.has(content.name):
                segment.names.append(content)
            return
        if isinstance(content, Revisit):
            revisit = _revisited(content, position)
            if self.shard.has(revisit.name):
                segment.revisits.append(revisit)
            return
        if isinstance(content, FetchedPage):
            content = NamedPage(source.site or _site_of(content.url), content)
        site, page = content
        if not self.shard.has(site):
            return
        body = page.body if page.rendering else abridge_if_tableless(page.body, page.content_type)
        if not (self.analysis.measures or self.will_choose):  # nothing else reads the whole body
            page = page._replace(body=body)
        segment.pages.append(UncountedPage(position, site, page, body))
        workload.pages += 1
        workload.size += len(page.body) + (len(page.rendering.body) if page.rendering else 0)

    def _count_segment(self, segment: Segment, reader: PageReader) -> SourceBatch:
        captures = []
        problems = list(segment.problems)
        for uncounted in segment.pages:
            position, site, page, _ = uncounted
            try:
                counted, of_the_page = self._count_page(reader, uncounted)
            except CannotContinue:
                raise
            except TooHeavy as error:
                problems.append((position, Problem(printable(page.url), f"not counted: {error}")))
            except Exception as error:
                problems.append((position, analysis_problem(page.url, error)))
            else:
                captures.append(Capture(site, position, counted))
                problems += ((position, problem) for problem in of_the_page)
        return SourceBatch(
            segment.source,
            tuple(captures),
            tuple(problems),
            segment.start,
            segment.checkpoint,
            segment.finished,
            tuple(segment.names),
            tuple(segment.revisits),
            tuple(segment.parts),
        )

    def _count_page(self, reader: PageReader, page: UncountedPage) -> _PageCount:
        if is_heavy(page.fetched):
            counted, problems = self.bounded.run(_analyse_afresh, self.analysis, page)
        elif self.will_choose:  # it needs previews, as the pages that have them may not be chosen
            counted, problems = _analyse_afresh(self.analysis, page)
        else:
            counted, problems = _analyse(reader, page)
        is_a_file = page.fetched.origin.offset is None  # which, unlike a record, may be edited
        if self.will_choose or (is_a_file and counted.tables):
            counted = replace(counted, body_hash=page.fetched.body_hash())
        return counted, problems


def _analyse(reader: PageReader, page: UncountedPage) -> _PageCount:
    analysed = analyse_page(reader, page.site, page.fetched, page.abridged)
    return analysed.page, analysed.problems


def _analyse_afresh(analysis: Analysis, page: UncountedPage) -> _PageCount:
    return _analyse(PageReader(analysis, finds_redirects=False), page)


def _revisited(revisit: Revisit, position: int) -> RevisitedPage:
    origin = revisit.origin
    original_url, original_time = revisit.refers_to
    return RevisitedPage(
        _site_of(revisit.url),
        position,
        printable(revisit.url),
        origin.captured_at,
        printable(origin.source) or None,
        origin.offset,
        origin.digest,
        printable(original_url),
        original_time,
    )


def _site_of(url: str) -> str:
    origin = _PLAIN_ORIGIN.match(url)  # so that the URLs of a host share one entry of the cache
    return _cached_site_of(origin[0] if origin else url)


@lru_cache(maxsize=1024)
def _cached_site_of(url: str) -> str:
    # Old archives hold URLs that today's standard rejects; they are captures all the same.
    return printable(site_of(host_of(web_url(url) or f"{url.lower()}///")))

"""One run of MakeFeed: its arguments, its state, and the stories that it takes in."""

import asyncio
import logging
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path

from webstudy.items import FeedRow, Problem
from webstudy.pages.headers import content_type_of, header, http_time
from webstudy.runs.arguments import Arguments
from webstudy.runs.folders import RunFiles
from webstudy.runs.formatting import printable
from webstudy.runs.run import Record, Run
from webstudy.runs.secrets import Secrets
from webstudy.runs.store import disk_errors
from webstudy.studies.feeds.config import Feed, FeedsConfig, load_config
from webstudy.studies.feeds.desk.editors import check_not_cut_off
from webstudy.studies.feeds.desk.intake import store_documents
from webstudy.studies.feeds.desk.worded_kills import aim_kills, kills_without_a_story
from webstudy.studies.feeds.editions.edition import Edition, EditionQueue
from webstudy.studies.feeds.editions.pictures import FetchPicture, PictureCopier
from webstudy.studies.feeds.editions.selection import StorySelector
from webstudy.studies.feeds.readers.documents import Document, read_document, unreadable_document
from webstudy.studies.feeds.readers.polling import FetchSource, Poller, PollResults
from webstudy.studies.feeds.readers.sources import read_local_sources, without_media_files
from webstudy.studies.feeds.reports import PREVIEW_FILE
from webstudy.studies.feeds.state import DAY, FeedState
from webstudy.studies.feeds.story import iso_timestamp

logger = logging.getLogger(__name__)

_TIME_SLICE = 0.02
_CLOSING_CHECK_INTERVAL = 0.1


class FeedRun(Run):
    """Holds the configuration, the state, and an edition for each feed."""

    files = RunFiles(("feeds.csv", "problems.csv", PREVIEW_FILE), summary_keys=("feeds", "results"))
    record = FeedRow

    def prepare(self) -> None:
        config = _load_config(self.arguments)
        self.config = config
        self.started = iso_timestamp(datetime.now(UTC))
        feeds = _chosen_feeds(self.arguments, config)
        self.editions = [Edition(feed, self.started) for feed in feeds]
        addresses = (*config.sources, *(feed.deliver for feed in config.feeds))
        self.secrets = Secrets(secret for address in addresses for secret in address.secrets())
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        """What kills and the editors' rules have done, and what was left out of stories."""
        self.is_dry = self.arguments.flag("dry_run")
        """Whether the run only shows what each feed would get, and changes nothing."""
        self._open_state()
        keep_seconds = self.settings.getfloat("WEBSTUDY_KEEP_DAYS") * DAY
        self.selector = StorySelector(config, self.state, keep_seconds)
        self.ended_editions: list[Edition] = []
        """Those that have left the last stage, in that order."""
        self._exported: set[Edition] = set()
        self.editions_done = asyncio.Event()
        """It is set when the last edition has left the last stage."""

    def _open_state(self) -> None:
        given = self.arguments.get("state") or self.config.path.with_suffix(".state")
        self._state_folder = Path(given).expanduser()
        if self._state_folder.is_file():
            raise self.arguments.bad("state", f"{self._state_folder} is a file, not a folder")
        if self.is_dry:
            opened = FeedState.temporary_copy(self._state_folder)
        else:
            opened = FeedState.open(self._state_folder, write=True)
        self.state = self.resources.enter_context(opened)
        config = self.config
        if config.editors_file:
            check_not_cut_off(
                config.editors_file, config.editor_rules, config.editors_text, self.state
            )
        self.staging_folder = self.state.folder / ".packed"
        """Where archives and copied pictures wait for their delivery."""
        for folder in (self.folder, self.staging_folder):
            with disk_errors(folder):
                folder.mkdir(exist_ok=True)
        self.resources.callback(shutil.rmtree, self.staging_folder, ignore_errors=True)
        self.state.begin_run([feed.name for feed in self.config.feeds])

    def new_records(self) -> list[Record]:
        """Keeps the order of the feeds, so a record may wait for the delivery of an earlier one."""
        return self._records_of(takewhile(self.ended_editions.__contains__, self.editions))

    def last_records(self) -> list[Record]:
        return self._records_of(self.editions)

    def _records_of(self, editions: Iterable[Edition]) -> list[Record]:
        new = [edition for edition in editions if edition not in self._exported]
        self._exported.update(new)
        return [asdict(edition.row()) for edition in new]

    def report_problem(self, where: str, what: str) -> None:
        """Logs a problem and adds it to problems.csv, without any secrets."""
        problem = Problem(printable(where), printable(self.secrets.hidden(what)))
        self.problems.append(problem)
        logger.warning("Problem: %s: %s", *problem)

    async def read_sources(self, fetch_source: FetchSource, fetch_picture: FetchPicture) -> bool:
        """Reads every source into the state, and gets ready for the editions.

        It returns False if the run is stopped meanwhile.
        """
        self.secrets.guard_the_log()
        sources = dict.fromkeys(self.config.sources)
        poller = Poller(self.state, fetch_source)
        polled = await poller.poll([source for source in sources if source.is_remote])
        if all(isinstance(polled.get(source), str) for source in sources):
            self.report_fault("no source could be fetched")
        self.picture_copier = PictureCopier(
            self.config,
            self.settings,
            self.staging_folder,
            fetch_picture,
            self.report_problem,
            poller.private_sources,
        )
        return await self.run_in_slices(self._take_in(polled))

    async def wait_for_editions(self) -> None:
        """Waits until every edition has left the last stage."""
        await self.editions_done.wait()
        self.stopping.cancel()

    @cached_property
    def stopping(self) -> asyncio.Future[None]:
        """A future that is done when the run is being stopped."""

        async def watch() -> None:
            while not self.is_closing():
                await asyncio.sleep(_CLOSING_CHECK_INTERVAL)

        return asyncio.ensure_future(watch())

    async def run_in_slices(
        self, steps: Iterator[None], should_back_off: Callable[[], bool] = lambda: False
    ) -> bool:
        """Runs a generator of CPU-bound steps without blocking the event loop for long.

        After each time slice the loop gets a turn, or a whole slice while `should_back_off()`.
        It returns False if the run is stopped before the last step.
        """
        began = time.perf_counter()
        for _ in steps:
            if time.perf_counter() - began > _TIME_SLICE:
                await asyncio.sleep(_TIME_SLICE if should_back_off() else 0)
                if self.is_closing():
                    return False
                began = time.perf_counter()
        return True

    def _take_in(self, polled: PollResults) -> Iterator[None]:
        """Reads and stores all documents, and queues the editions. It yields after each step."""
        documents = []
        for document in chain(self._polled_documents(polled), self._local_documents()):
            documents.append(document)
            yield
        documents = without_media_files(documents, self.config)
        documents = list(aim_kills(self.state, documents, self.config.source_of))
        for document in documents:
            self.notes += (f"{where}: {what}" for where, what in document.remarks)
            for where, what in document.problems:
                self.report_problem(where, what)
        notes_on_kills = store_documents(self.state, documents, self.config.source_of)
        for where, what in kills_without_a_story(self.state, documents):
            self.report_problem(where, what)
        del documents  # the pool is about to load the same stories
        pool = self.selector.pool
        yield from pool.load()
        # These go first, as the terminal shows only the first notes.
        self.notes[:0] = [*notes_on_kills, *pool.decisions.notes]
        self.problems += pool.decisions.problems
        sizes = {edition: self.selector.estimate_size(edition.feed) for edition in self.editions}
        self.queue = EditionQueue(sizes)

    def _polled_documents(self, polled: PollResults) -> Iterator[Document]:
        for source, response in polled.items():
            if isinstance(response, str):
                yield unreadable_document(source.name, response)
                continue
            # Relative links must not carry a secret in the address to the customers.
            url = self.secrets.hidden_in_result(response.url)
            content_type = content_type_of(response)
            name = source.name
            zone = self.config.zone_of(name)
            document = read_document(
                response.body, name, name, content_type, url, zone, self.config.is_released
            )
            modified = http_time(header(response, "Last-Modified"))
            yield document._replace(file_time=modified) if modified else document

    def _local_documents(self) -> Iterator[Document]:
        reports = Path(self.settings["WEBSTUDY_REPORTS_DIR"]).expanduser()
        own = [path.absolute() for path in (self._state_folder, self.folder, reports)]
        return read_local_sources(self.config, own, self.max_bytes)


def _load_config(arguments: Arguments) -> FeedsConfig:
    path = arguments.get("config")
    if not path:
        raise arguments.bad("config", "it is missing")
    try:
        return load_config(Path(path).expanduser())
    except OSError as error:
        raise arguments.bad("config", error.strerror or str(error)) from None


def _chosen_feeds(arguments: Arguments, config: FeedsConfig) -> list[Feed]:
    names = {name.strip() for name in arguments.get("feeds").split(",")} - {""}
    unknown = names - {feed.name for feed in config.feeds}
    if unknown:
        raise arguments.bad("feeds", f"there is no [feeds.{min(unknown)}]")
    return [feed for feed in config.feeds if feed.name in names or not names]

"""One run of MakeFeed: its arguments, its state, and the stories that it takes in."""

import asyncio
import logging
import shutil
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from pathlib import Path

from webstudy.items import FeedRow, Problem
from webstudy.pages.headers import content_type_of, header, http_time
from webstudy.runs.arguments import Arguments
from webstudy.runs.folders import RunFiles
from webstudy.runs.run import Run
from webstudy.runs.secrets import Secrets
from webstudy.runs.store import disk_errors
from webstudy.studies.feeds.addresses import Address
from webstudy.studies.feeds.config import Config, Feed, load_config
from webstudy.studies.feeds.desk.intake import take
from webstudy.studies.feeds.editions.edition import Edition
from webstudy.studies.feeds.editions.pictures import Download, PictureDesk
from webstudy.studies.feeds.editions.preview import PREVIEW
from webstudy.studies.feeds.editions.pump import Pump
from webstudy.studies.feeds.editions.trees import Newsroom
from webstudy.studies.feeds.polling import Answers, Fetch, Poller
from webstudy.studies.feeds.reading import Document, files_in, read_document, read_file, set_aside
from webstudy.studies.feeds.state import DAY, State
from webstudy.studies.feeds.story import stamp

logger = logging.getLogger(__name__)

_SLICE = 0.02
_CLOSING_CHECK_INTERVAL = 0.1


class FeedRun(Run):
    """Holds the configuration, the memory of earlier runs, and an edition for each feed."""

    files = RunFiles(("feeds.csv", "problems.csv", PREVIEW), summary_keys=("feeds", "results"))

    def prepare(self) -> None:
        arguments = self.arguments
        settings = self.settings
        resources = self.resources
        self.config = config = _config(arguments)
        self.started = stamp(datetime.now(UTC))
        self.editions = [Edition(feed, self.started) for feed in _chosen_feeds(arguments, config)]
        addresses = (*config.sources, *(feed.deliver for feed in config.feeds))
        self.secrets = Secrets(secret for address in addresses for secret in address.secrets())
        self.problems: list[Problem] = []
        state = Path(arguments.get("state") or config.path.with_suffix(".state")).expanduser()
        if state.is_file():
            raise arguments.bad("state", f"{state} is a file, not a folder")
        self.is_dry = arguments.flag("dry_run")
        """Whether the run only shows what each feed would get, and changes nothing."""
        self.notes: list[str] = []
        """What kills and the editors' orders have done, and what was left out of stories."""
        self._real_state = state
        opened = State.to_throw_away(state) if self.is_dry else State.open(state, write=True)
        self.state = resources.enter_context(opened)
        self.packed = self.state.folder / ".packed"
        for folder in (self.folder, self.packed):
            with disk_errors(folder):
                folder.mkdir(exist_ok=True)
        resources.callback(shutil.rmtree, self.packed, ignore_errors=True)
        self.state.begin([feed.name for feed in config.feeds])
        patience = settings.getfloat("WEBSTUDY_KEEP_DAYS") * DAY
        self.newsroom = Newsroom(config, self.state, patience)
        self.line_is_empty = asyncio.Event()
        """It is set when the last edition has left the last stage."""

    def open_picture_desk(self, download: Download) -> None:
        """Gets ready to copy pictures, which the spider fetches for us with `download`."""
        self.picture_desk = PictureDesk(self, download)

    def records(self) -> list[FeedRow]:
        return [edition.row() for edition in self.editions]

    @cached_property
    def stopping(self) -> asyncio.Future[None]:
        """A future that is done when the run is being stopped."""

        async def watch() -> None:
            while not self.is_closing():
                await asyncio.sleep(_CLOSING_CHECK_INTERVAL)

        return asyncio.ensure_future(watch())

    async def in_slices(self, steps: Iterator[None], is_in_the_way: Callable[[], bool]) -> bool:
        """Does the steps, and lets other work in between. Gives False if the run is stopped."""
        began = time.perf_counter()
        for _ in steps:
            if time.perf_counter() - began > _SLICE:
                await asyncio.sleep(_SLICE if is_in_the_way() else 0)
                if self.is_closing():
                    return False
                began = time.perf_counter()
        return True

    async def poll(self, sources: list[Address], fetch: Fetch) -> Answers:
        """Fetches the sources on the web, all at once."""
        return await Poller(self.state, fetch).poll(sources)

    def take_in(self, answers: Answers) -> Iterator[None]:
        """Reads every source into the state, and pauses after each document."""
        documents = []
        for document in chain(self._fetched(answers), self._on_disk()):
            documents.append(document)
            yield
        documents = self.picture_desk.without_media_files(documents)
        for document in documents:
            self.notes += (f"{where}: {what}" for where, what in document.remarks)
            for where, what in document.problems:
                self.problems.append(Problem(where, self.secrets.hidden(what)))
                logger.warning("Set aside: %s: %s", *self.problems[-1])
        kills = take(self.state, documents, self.config.source_of)
        del documents
        yield from self.newsroom.fill()
        decisions = self.newsroom.stock.decisions
        self.notes[:0] = [*kills, *decisions.notes]  # the terminal shows only the first notes
        self.problems += decisions.problems
        self.pump = Pump({x: self.newsroom.most_for(x.feed) for x in self.editions})

    def _fetched(self, answers: Answers) -> Iterator[Document]:
        for source, answer in answers.items():
            if isinstance(answer, str):
                yield set_aside(source.name, answer)
            else:
                kind = content_type_of(answer)
                # Relative links must not carry a secret in the address to the customers.
                url = self.secrets.hidden_in_result(answer.url)
                document = read_document(answer.body, source.name, source.name, kind, url)
                written = http_time(header(answer, "Last-Modified"))
                yield document._replace(written=written) if written else document

    def _on_disk(self) -> Iterator[Document]:
        reports = Path(self.settings["WEBSTUDY_REPORTS_DIR"]).expanduser()
        own = {feed.deliver.path for feed in self.config.feeds} | {self.config.path}
        own |= {self.config.editors} if self.config.editors else set()
        own |= {path.absolute() for path in (self._real_state, self.folder, reports)}
        seen: set[Path] = set()
        named = chain(self.config.sources, *(feed.sources for feed in self.config.feeds))
        chosen = {source.path: source for source in named if not source.is_remote}
        for source in (source for source in self.config.sources if not source.is_remote):
            unlisted: list[OSError] = []
            for path in files_in(source.path, own, unlisted.append):
                if path not in seen:
                    seen.add(path)
                    # A file or folder that a feed names as a source counts as a source of its own.
                    scope = next(chosen[x].name for x in (path, *path.parents) if x in chosen)
                    yield read_file(path, source.name_of(path), scope, self.max_bytes)
            yield from (set_aside(str(error.filename), str(error.strerror)) for error in unlisted)


def _config(arguments: Arguments) -> Config:
    path = arguments.get("config")
    if not path:
        raise arguments.bad("config", "it is missing")
    try:
        return load_config(Path(path).expanduser())
    except OSError as error:
        raise arguments.bad("config", error.strerror or str(error)) from None


def _chosen_feeds(arguments: Arguments, config: Config) -> list[Feed]:
    names = {name.strip() for name in arguments.get("feeds").split(",")} - {""}
    unknown = names - {feed.name for feed in config.feeds}
    if unknown:
        raise arguments.bad("feeds", f"there is no [feeds.{min(unknown)}]")
    return [feed for feed in config.feeds if feed.name in names or not names]

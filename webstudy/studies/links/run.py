"""One run of the link checker."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import ClassVar

from webstudy.runs.errors import CannotContinue
from webstudy.runs.folders import holds_a_run
from webstudy.runs.launching.program import command
from webstudy.runs.run import Record, Run
from webstudy.studies.links.checking.cache import LinkCache
from webstudy.studies.links.checking.folder import NOTHING_READ, Folder, media_type_of
from webstudy.studies.links.checking.masking import EarlierSite
from webstudy.studies.links.checking.resolving import PARSED_TYPES
from webstudy.studies.links.checking.tree import FileTree
from webstudy.studies.links.items import Link, ProblemRow, Resources
from webstudy.studies.links.plan import read_plan
from webstudy.studies.links.results.earlier import last_complete_site
from webstudy.studies.links.results.findings import LinkFindings
from webstudy.studies.links.results.reports import begin_check
from webstudy.studies.links.store import ALL_REPORTS, BACKUP, CHECK_FILES, LinkStore

_WORKING_FILE = re.compile(r"links\.sqlite(-\w+)?|\.(links|unfinished)\.\w+")


class LinkRun(Run):
    """Holds a check's plan, cache and store, and how far its spider has got."""

    files = CHECK_FILES
    record: ClassVar[type] = ProblemRow
    is_mirror = False
    site: Folder | None = None
    """The files to check, unless a site on the web is checked."""
    earlier = EarlierSite()

    def prepare(self) -> None:
        self.plan = self.site.plan if self.site else read_plan(self.arguments)
        self.start_url: str | None = None
        """Where the start page's redirects end."""
        self.notices: list[str] = []
        self.left_out: dict[str, str] = {}
        """The URLs that were found but not visited, each with the reason."""
        self.is_finished = False
        """Whether the spider has visited every URL."""
        if self.plan.root and not self.site:
            self.site = self._whole_site(self.plan.root)
        cache = self.arguments.folder("cache")
        self.cache = LinkCache(cache) if cache else None
        self.open_folder()

    def open_folder(self) -> None:
        """Locks the run's folder and begins its store, once the arguments are known to be good."""
        self.store = self.begin_store()
        if self.compares_with_last_run():
            self.earlier = last_complete_site(self.store.folder / BACKUP)

    def begin_store(self) -> LinkStore:
        store = self.resources.enter_context(LinkStore.open(self.folder, write=True))
        begin_check(store, self.plan, self.name)
        return store

    def read_files(self, on_external: Callable[[str, Link], None]) -> Iterator[Resources]:
        """Checks the links between the files of `site`, as `Folder.read` describes."""
        assert self.site
        yield from self.site.read(on_external)
        if self.site.has_read_nothing():
            raise CannotContinue(NOTHING_READ)

    def compares_with_last_run(self) -> bool:
        """True if pages that have all become one since the last complete run are not believed."""
        return not self.site

    def ignores(self, source: str, link: Link) -> bool:
        """True if a link on the page `source` is to stay unchecked. The linter overrides this."""
        return False

    def store_ending(self) -> None:
        """Stores what the reports need to know beside the results: notices, faults and so on."""
        notices = self.notices + (self.site.notices() if self.site else [])
        self.store.end(self.start_url, notices, self.left_out, self.faults)

    def mark_if_finished(self) -> None:
        """Marks the store as complete, unless the run was stopped or had a fault."""
        if self.is_finished and not self.faults:
            self.store.mark_finished()

    def save(self) -> None:
        """Writes what the run keeps outside its store."""
        if self.cache:
            self.cache.save()

    def last_records(self) -> Iterable[Record]:
        """Gives every problem. None is final earlier, as a failed URL is retried at the end."""
        return map(ProblemRow._asdict, LinkFindings(self.store).problems())

    def _whole_site(self, root: Path) -> Folder:
        """Returns the site of `root=` and finds its start page, or raises `BadInput`."""
        tree = FileTree(root)
        our_files = filter(_is_our_file, tree.listing("")) if holds_a_run(root) else ()
        site = Folder.whole(self.plan, tree, self.max_bytes, without=our_files)
        if not site.files_to_read():
            raise self.arguments.bad("root", _why_nothing_is_read(site))
        start = self.arguments.get("start")
        name = site.served_file(Path(start or "/").as_posix())
        if name:
            self.start_url = site.url_of(name)
        elif start:
            raise self.arguments.bad("start", "there is no such file in the folder")
        else:
            self.notices.append("with no index file, orphans are unknown: give start=FILE")
        return site


def _is_our_file(name: str) -> bool:
    return name in ALL_REPORTS or _WORKING_FILE.fullmatch(name) is not None


def _why_nothing_is_read(site: Folder) -> str:
    if not site.names:
        return "the folder holds no file to check"
    if any(media_type_of(name) in PARSED_TYPES for name in site.names):
        return "exclude= leaves out every page and style sheet in the folder"
    return f"the folder holds no HTML or CSS file (`{command('links')}` also reads Markdown)"

"""One run of the link checker."""

from collections.abc import Iterable
from pathlib import Path

from webstudy.links.cache import Cache
from webstudy.links.findings import Findings
from webstudy.links.plan import read_plan
from webstudy.links.store import LINKS_FORMAT, LinkStore
from webstudy.runs.folders import RunFiles
from webstudy.runs.run import Run

_REPORTS = ("problems.csv", "pages.csv", "found.csv", "junit.xml")


class LinkRun(Run):
    """Holds a check's plan, cache and store, and how far its spider has got."""

    files = RunFiles(_REPORTS, store=LINKS_FORMAT.file_name)
    makes_copies = False

    def prepare(self) -> None:
        self.plan = read_plan(self.arguments)
        start = self.arguments.get("start")
        if self.plan.root and start and not (self.plan.root / start).exists():
            raise self.arguments.bad("start", "there is no such file in the folder")
        cache = self.arguments.get("cache")
        self.cache = Cache(Path(cache).expanduser()) if cache else None
        self.start_url: str | None = None
        """Where the start page's redirects end."""
        self.notices: list[str] = []
        self.is_finished = False
        """Whether the spider has visited every URL."""
        self.open_folder()

    def open_folder(self) -> None:
        """Locks the run's folder and begins its store, once the arguments are known to be good."""
        self.store = self.resources.enter_context(LinkStore.open(self.folder, write=True))
        self.store.begin(self.plan, self.name)

    def save(self) -> None:
        """Writes what the run keeps outside its store."""
        if self.cache:
            self.cache.save()

    def records(self) -> Iterable[object]:
        return Findings(self.store).problems()

"""One run of the link checker, or of the mirror that is built on it."""

from collections.abc import Iterable
from dataclasses import astuple, fields
from pathlib import Path

from webstudy.items import FileRow
from webstudy.links.cache import Cache
from webstudy.links.findings import Findings
from webstudy.links.mirror import SITE, Mirror, refuse_to_replace_others
from webstudy.links.plan import read_plan
from webstudy.links.store import LINKS_FORMAT, LinkStore
from webstudy.reporting.files import write_csv
from webstudy.reporting.text import counted
from webstudy.runs.folders import RunFiles
from webstudy.runs.run import Run
from webstudy.runs.store import disk_errors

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
        if self.makes_copies:
            refuse_to_replace_others(self.folder)
        self.store = self.resources.enter_context(LinkStore.open(self.folder, write=True))
        self.store.begin(self.plan, self.name)
        self.start_url: str | None = None
        """Where the start page's redirects end."""
        self.notices: list[str] = []
        self.is_finished = False
        """Whether the spider has visited every URL."""

    def save(self) -> None:
        """Writes what the run keeps outside its store."""
        if self.cache:
            self.cache.save()

    def records(self) -> Iterable[object]:
        return Findings(self.store).problems()


class MirrorRun(LinkRun):
    """Also holds the downloads, and writes them as a site that works from disk."""

    files = RunFiles((*_REPORTS, "files.csv"), store=LINKS_FORMAT.file_name)
    makes_copies = True

    def prepare(self) -> None:
        super().prepare()
        self.mirror = Mirror(self.folder)
        self.resources.callback(self.mirror.clear_up)
        self._copied: list[FileRow] = []

    def save(self) -> None:
        site = self.folder / SITE
        if self.start_url is None or (not self.is_finished and site.exists()):
            return  # an unfinished copy does not replace an earlier one
        rows = self._copied = self.mirror.write(Findings(self.store), self.start_url)
        with disk_errors(self.folder):
            columns = [field.name for field in fields(FileRow)]
            write_csv(self.folder / "files.csv", columns, map(astuple, rows))
        self.terminal.say(f"Copied {counted(len(rows), 'file')}: {site / 'index.html'}")

    def records(self) -> list[FileRow]:
        return self._copied

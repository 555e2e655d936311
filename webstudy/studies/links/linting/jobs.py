"""One check of the linter. Its files are judged here, and its links to the web by the crawler."""

from contextlib import ExitStack
from pathlib import Path

from webstudy.runs.errors import BadInput
from webstudy.runs.store import disk_errors
from webstudy.runs.terminal import print_error
from webstudy.studies.links.checking.folder import NOTHING_READ
from webstudy.studies.links.items import Link
from webstudy.studies.links.linting.failures import FailureReader
from webstudy.studies.links.linting.inputs import LintCheck
from webstudy.studies.links.plan import FOLDER_URL, Plan
from webstudy.studies.links.store import CHECK_FILES, LinkStore, TemporaryLinkStore


class LintJob:
    """A check with its store, which is in the folder `out`, or else temporary."""

    def __init__(
        self, check: LintCheck, reader: FailureReader, out: Path | None, resources: ExitStack
    ) -> None:
        """The store stays open until `resources` is closed."""
        self.check = check
        self.reader = reader
        self.out = out
        self.store: LinkStore | None = None
        """It is None until the check has begun."""
        self.web_links: list[tuple[str, Link]] = []
        """The links in files that the crawler is to check, each with the URL of its file."""
        self.left_out: dict[str, str] = {}
        """The URLs that are not to be checked, each with the reason."""
        self.faults: list[str] = []
        """Why the check is incomplete. Each has been printed."""
        self.is_finished = False
        self._resources = resources

    @property
    def needs_crawler(self) -> bool:
        return self.check.site is None or bool(self.web_links)

    def begin(self, plan: Plan) -> LinkStore:
        """Opens the store, unless it is open. Raises `BadInput` if `out` is not ours to write."""
        if self.store:
            return self.store
        if self.out:
            from webstudy.studies.links.results.reports import begin_check

            with disk_errors(self.out):
                objection = CHECK_FILES.conflict_reason(self.out)
            if objection:
                raise BadInput(f"bad argument out={self.out}: {objection}")
            store = self._resources.enter_context(LinkStore.open(self.out, write=True))
            begin_check(store, plan, "charliespider")
        else:
            store = self._resources.enter_context(TemporaryLinkStore.create())
            store.begin(plan, "charliespider")
        self.store = store
        return store

    def check_files(self) -> None:
        """Reads the files, if the check has any, and judges the links between them."""
        site = self.check.site
        if site is None:
            return
        plan = site.plan

        def sort_external(source: str, link: Link) -> None:
            why = plan.why_left_out(link.target, is_ignored=self.reader.ignores(source, link))
            if why:
                self.left_out[link.target] = why
            elif not link.target.startswith(FOLDER_URL):
                self.web_links.append((source, link))

        store = self.begin(plan)
        try:
            for batch in site.read(sort_external):
                self.reader.remember(batch.resources)
                store.add(batch.resources)
            if site.has_read_nothing():
                self.faults.append(NOTHING_READ)
                print_error(NOTHING_READ)
        finally:
            # A URL may be ignored in one file, and wanted in another.
            for _, link in self.web_links:
                self.left_out.pop(link.target, None)
            store.end(None, site.notices(), self.left_out, self.faults)
        self.is_finished = not self.web_links and not self.faults
        if self.is_finished:
            store.mark_finished()

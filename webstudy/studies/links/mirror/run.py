"""One run of the mirror, which is built on the link checker."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, astuple, fields
from html import escape
from urllib.parse import quote

from webstudy.pages.urls import web_url
from webstudy.runs.errors import BadInput
from webstudy.runs.folders import RunFiles
from webstudy.runs.formatting import counted, printable
from webstudy.runs.run import Record
from webstudy.runs.status import ExitStatus
from webstudy.runs.store import disk_errors
from webstudy.runs.writers import write_csv
from webstudy.studies.links.checking.crawling import is_same_site
from webstudy.studies.links.checking.frontier import MAX_REDIRECTS
from webstudy.studies.links.items import FileRow
from webstudy.studies.links.mirror import adoption
from webstudy.studies.links.mirror.downloads import Downloads
from webstudy.studies.links.mirror.layout import MirrorLayout
from webstudy.studies.links.mirror.rewriting import rewrite
from webstudy.studies.links.mirror.site_folder import SITE, SiteFolder
from webstudy.studies.links.mirror.store import MIRROR_FORMAT, MirrorStore
from webstudy.studies.links.run import LinkRun
from webstudy.studies.links.store import LINKS_FORMAT

logger = logging.getLogger(__name__)

_MAX_NAMED = 5


class MirrorRun(LinkRun):
    """A link check that also keeps the downloads, and writes them as a site that works on disk."""

    files = RunFiles((*LinkRun.files.names, "files.csv"), store=LINKS_FORMAT.file_name)
    record = FileRow
    is_mirror = True

    def open_folder(self) -> None:
        folder = self.folder
        has_store = (folder / MIRROR_FORMAT.file_name).exists()
        if not has_store and not adoption.is_an_earlier_copy(folder):
            self._refuse_foreign_site()
        self._mirror_store = self.resources.enter_context(MirrorStore.open(folder, write=True))
        self._site = SiteFolder(self._mirror_store)
        with disk_errors(folder):
            if not self._mirror_store.fact("has_site"):
                self._adopt_existing_site()
            self._site.clean_up()
            for draft in folder.glob(".files.csv.*"):  # of a run that was killed
                draft.unlink()
        self.resources.callback(self._site.clean_up)
        self._refuse_another_site()
        super().open_folder()
        self.downloads = Downloads(self._mirror_store, self.plan, has_copy=self._site.path.exists())
        self._copied: list[FileRow] = []
        self._has_imperfect_files = False
        self.has_tried_every_url = False
        """Unlike `is_finished`, this is also true if the site went down on the way."""

    @property
    def exit_status(self) -> ExitStatus:
        status = ExitStatus(super().exit_status)
        if status is ExitStatus.DONE and self._has_imperfect_files:
            return ExitStatus.FINDINGS
        return status

    def compares_with_last_run(self) -> bool:
        return self._site.path.exists()  # so a user who moves it away gets the site as it is

    def save(self) -> None:
        """Writes the copy, unless the run is incomplete and there is an earlier one to keep."""
        has_copy = self._site.path.exists()
        is_complete = self.is_finished and not self.faults
        if has_copy and not is_complete:
            files = counted(sum(1 for _ in self._site.names()), "file")
            self.notices.append(f"the earlier copy is kept as it was, all {files} of it")
        elif self.start_url:
            with disk_errors(self.folder):
                self._write_copy(self.start_url)
        if is_complete:
            self._mirror_store.keep_only(self.downloads.responses)
        if self.has_tried_every_url:
            self._mirror_store.end_resumption()
        elif self.start_url:
            why = f"the copy is unfinished: to go on, run again with out={self.folder}"
            self.notices.append(why)
        self.store_ending()

    def last_records(self) -> Iterable[Record]:
        """Gives every file of the copy, which is written only at the end."""
        return map(asdict, self._copied)

    def _refuse_foreign_site(self) -> None:
        site = self.folder / SITE
        if site.exists():
            raise BadInput(f"{site} is not a copy that websnarf made: give another out=")

    def _adopt_existing_site(self) -> None:
        if not adoption.is_an_earlier_copy(self.folder):
            self._refuse_foreign_site()
            return
        self._site.roll_back_swap()
        adoption.adopt(self._mirror_store, self._site)
        self._mark_site_as_ours(adoption.copied_url(self.folder))

    def _mark_site_as_ours(self, url: str | None) -> None:
        """Records that websnarf has made `site/`, and from which address if that is known."""
        with self._mirror_store.transaction():
            self._mirror_store.note(has_site=True, choice={"url": url} if url else {})

    def _refuse_another_site(self) -> None:
        """The copy is of the host that was given for it, and of those that this redirected to."""
        copied = (self._mirror_store.fact("choice") or {}).get("url")
        if not copied or not self._site.path.exists():
            return
        url = copied
        for _ in range(MAX_REDIRECTS):
            if is_same_site(url, self.plan.url):
                return
            stored = self._mirror_store.response(url)
            url = (stored and web_url(stored.location)) or url
        raise BadInput(
            f"{self.folder} holds a copy of {copied}: give another out= for {self.plan.url}. "
            f"If the site has moved there, move {self._site.path} away first"
        )

    def _write_copy(self, start_url: str) -> None:
        layout = MirrorLayout(self._mirror_store, self.downloads.responses, start_url)
        earlier = adoption.listed_files(self.folder)
        rows = [self._write_file(layout, url) for url in sorted(layout.names)]
        if not self._site.has("index.html"):
            self._site.add("index.html", _redirect_page(layout.names[start_url]))
        self._mark_site_as_ours(self.plan.url)
        edited, replaced = self._site.swap()
        columns = [field.name for field in fields(FileRow)]
        write_csv(self.folder / "files.csv", columns, map(astuple, rows))
        self._copied = rows
        self._describe_copy()
        gone = [row["url"] for row in earlier if not layout.has(row["url"])]
        self._add_notice(gone, "of the earlier copy left out, as gone, moved or no longer reached")
        self._add_notice(list(map(str, edited)), "that you had changed or added in site/ moved")
        self._add_notice(list(map(str, replaced)), "replaced or left out, and set aside")

    def _write_file(self, layout: MirrorLayout, url: str) -> FileRow:
        """Adds a URL's file to the new copy, and returns its row of files.csv."""
        file = layout.files[url]
        name = layout.names[url]
        body = layout.body(file)
        blocked = set[str]()
        try:
            body, blocked = rewrite(file, body, layout)
        except Exception as error:  # one odd file must not cost the whole copy
            logger.debug("Cannot rewrite %s", url, exc_info=True)
            self.notices.append(f"{url} is copied with its links as they were: {error!r}")
            self._has_imperfect_files = True
        self._site.add(name, body)
        why_kept = printable(self.downloads.kept.get(url, ""))
        return FileRow(url, name, file.media_type, len(body), why_kept, "; ".join(sorted(blocked)))

    def _describe_copy(self) -> None:
        """Prints the totals, and adds notices of the files that are old or will not fully load."""
        downloads = self.downloads
        rows = self._copied
        self.terminal.say(f"Copied {counted(len(rows), 'file')}: {self._site.path / 'index.html'}")
        urls = {row.url for row in rows}
        unchanged = len(downloads.unchanged & urls)
        if unchanged:
            self.terminal.say(f"Unchanged, and not downloaded again: {counted(unchanged, 'file')}")
        resumed = len(downloads.resumed & urls)
        if resumed:
            files = counted(resumed, "file")
            self.notices.append(f"{files} taken from the stopped run, and not fetched again")
        if downloads.kept:
            self._has_imperfect_files = True
        kept = [f"{row.url} ({row.kept_because})" for row in rows if row.kept_because]
        self._add_notice(kept, "kept from an earlier run (see kept_because in files.csv)")
        redirects = sorted(downloads.kept.keys() - urls)
        self._add_notice(redirects, "failed, and the redirect of an earlier run was used", "URL")
        blocked = [f"{row.path} ({row.blocked_on_disk})" for row in rows if row.blocked_on_disk]
        self._add_notice(
            blocked,
            "with parts that a browser will not load from disk (see blocked_on_disk in files.csv)",
        )

    def _add_notice(self, files: list[str], what: str, noun: str = "file") -> None:
        """Adds a notice that counts the files and names the first few, if there are any."""
        if files:
            more = f", and {len(files) - _MAX_NAMED:,} more" if len(files) > _MAX_NAMED else ""
            named = printable(", ".join(files[:_MAX_NAMED]))
            self.notices.append(f"{counted(len(files), noun)} {what}: {named}{more}")


def _redirect_page(name: str) -> bytes:
    """Returns an index.html that sends the browser on to the start page."""
    target = escape(quote(name))
    rest = f'{target}">\n<title>Mirror</title>\n<a href="{target}">The start page</a>\n'
    return adoption.REDIRECT_PAGE_START + rest.encode()

"""One run of the mirror, which is built on the link checker."""

import logging
from collections.abc import Mapping
from dataclasses import astuple, fields
from html import escape
from urllib.parse import quote

from webstudy.items import FileRow
from webstudy.runs.errors import BadInput
from webstudy.runs.folders import RunFiles
from webstudy.runs.formatting import counted, printable
from webstudy.runs.store import disk_errors
from webstudy.runs.writers import write_csv
from webstudy.studies.links.mirror import adoption, doubts
from webstudy.studies.links.mirror.downloads import Downloads
from webstudy.studies.links.mirror.layout import Layout
from webstudy.studies.links.mirror.rewriting import rewritten
from webstudy.studies.links.mirror.site_folder import SITE, SiteFolder
from webstudy.studies.links.mirror.store import MIRROR_FORMAT, MirrorStore
from webstudy.studies.links.run import LinkRun
from webstudy.studies.links.store import LINKS_FORMAT

logger = logging.getLogger(__name__)

_NAMED = 5


class MirrorRun(LinkRun):
    """Also holds the downloads, and writes them as a site that works from disk."""

    files = RunFiles((*LinkRun.files.names, "files.csv"), store=LINKS_FORMAT.file_name)
    makes_copies = True

    def open_folder(self) -> None:
        folder = self.folder
        has_store = (folder / MIRROR_FORMAT.file_name).exists()
        if not has_store and not adoption.is_an_earlier_copy(folder):
            self._refuse_any_site()
        self._originals = self.resources.enter_context(MirrorStore.open(folder, write=True))
        self._site = SiteFolder(self._originals)
        with disk_errors(folder):
            if not self._originals.fact("has_site"):
                self._take_over_any_site()
            self._site.clear_up()
            for draft in folder.glob(".files.csv.*"):  # of a run that was killed
                draft.unlink()
        self.resources.callback(self._site.clear_up)
        super().open_folder()
        self.downloads = Downloads(self._originals, self.plan, has_copy=self._site.path.exists())
        self._copied: list[FileRow] = []
        self._is_lacking = False
        self.has_tried_every_url = False
        """Unlike `is_finished`, this is also true if the site went down on the way."""

    @property
    def exit_status(self) -> int:
        return super().exit_status or int(self._is_lacking)

    def save(self) -> None:
        if self.is_finished and self._site.path.exists():
            self._doubt_a_shrunken_site()
        is_complete = self.is_finished and not self.faults
        if not is_complete and self._site.path.exists():
            files = counted(sum(1 for _ in self._site.names()), "file")
            self.notices.append(f"the earlier copy is kept as it was, all {files} of it")
        elif self.start_url:
            with disk_errors(self.folder):
                self._write(self.start_url)
        if is_complete:
            self._originals.keep_only(self.downloads.found)
        if self.has_tried_every_url:
            self._originals.note_the_end()
        elif self.start_url:
            why = f"the copy is unfinished: to go on, run again with out={self.folder}"
            self.notices.append(why)
        self.note_how_it_ended()

    def records(self) -> list[FileRow]:
        return self._copied

    def _refuse_any_site(self) -> None:
        site = self.folder / SITE
        if site.exists():
            raise BadInput(f"{site} is not a copy that websnarf made: give another out=")

    def _take_over_any_site(self) -> None:
        if not adoption.is_an_earlier_copy(self.folder):
            self._refuse_any_site()
            return
        self._site.put_back()
        adoption.adopt(self._originals, self._site)
        self._claim_the_site(adoption.arguments_of(self.folder))

    def _claim_the_site(self, arguments: Mapping[str, str]) -> None:
        """Notes that `site/` is ours, and with which arguments it was made."""
        with self._originals.transaction():
            self._originals.note(has_site=True, choice=doubts.choice_of_files(arguments))

    def _doubt_a_shrunken_site(self) -> None:
        """Reports a fault if the site seems to show only a login or a notice of maintenance."""
        earlier = {row["url"] for row in adoption.listed_files(self.folder)}
        is_same = self._originals.fact("choice") == doubts.choice_of_files(self.plan.arguments)
        found = self.downloads.found
        why = doubts.about_the_copy(self.plan.url, found, earlier, is_same_choice=is_same)
        if why:
            self.report_fault(why)
            self.downloads.forget_the_new()

    def _write(self, start: str) -> None:
        layout = Layout(self._originals, self.downloads.found, start)
        earlier = adoption.listed_files(self.folder)
        rows = [self._add(layout, url) for url in sorted(layout.names)]
        if not self._site.has("index.html"):
            self._site.add("index.html", _signpost(layout.names[start]))
        self._claim_the_site(self.plan.arguments)
        saved = self._site.swap()
        columns = [field.name for field in fields(FileRow)]
        write_csv(self.folder / "files.csv", columns, map(astuple, rows))
        self._copied = rows
        self._tell_of_the_copy()
        gone = [row["url"] for row in earlier if not layout.has(row["url"])]
        self._notice(gone, "of the earlier copy left out, as gone, moved or no longer reached")
        self._notice(list(map(str, saved)), "that you had changed or added in site/ moved")

    def _add(self, layout: Layout, url: str) -> FileRow:
        """Adds a URL's file to the new copy, and gives its row."""
        file = layout.files[url]
        name = layout.names[url]
        body = layout.body(file)
        blocked = set[str]()
        try:
            body, blocked = rewritten(file, body, layout)
        except Exception as error:  # one odd file must not cost the whole copy
            logger.debug("Cannot rewrite %s", url, exc_info=True)
            self.notices.append(f"{url} is copied with its links as they were: {error!r}")
            self._is_lacking = True
        self._site.add(name, body)
        kept = printable(self.downloads.kept.get(url, ""))
        return FileRow(url, name, file.media_type, len(body), kept, "; ".join(sorted(blocked)))

    def _tell_of_the_copy(self) -> None:
        downloads = self.downloads
        rows = self._copied
        self.terminal.say(f"Copied {counted(len(rows), 'file')}: {self._site.path / 'index.html'}")
        urls = {row.url for row in rows}
        if downloads.unchanged & urls:
            files = counted(len(downloads.unchanged & urls), "file")
            self.terminal.say(f"Unchanged, and not downloaded again: {files}")
        if downloads.resumed & urls:
            files = counted(len(downloads.resumed & urls), "file")
            self.notices.append(f"{files} taken from the stopped run, and not asked for again")
        self._is_lacking |= bool(downloads.kept)
        kept = [f"{row.url} ({row.kept_because})" for row in rows if row.kept_because]
        self._notice(kept, "kept from an earlier run (see kept_because in files.csv)")
        others = sorted(downloads.kept.keys() - urls)
        self._notice(others, "failed, and the redirect of an earlier run was used", "URL")
        blocked = [f"{row.path} ({row.blocked_on_disk})" for row in rows if row.blocked_on_disk]
        self._notice(
            blocked,
            "with parts that a browser will not load from disk (see blocked_on_disk in files.csv)",
        )

    def _notice(self, files: list[str], what: str, noun: str = "file") -> None:
        if files:
            more = f", and {len(files) - _NAMED:,} more" if len(files) > _NAMED else ""
            named = printable(", ".join(files[:_NAMED]))
            self.notices.append(f"{counted(len(files), noun)} {what}: {named}{more}")


def _signpost(name: str) -> bytes:
    """Returns an index.html that sends the browser on to the start page."""
    target = escape(quote(name))
    rest = f'{target}">\n<title>Mirror</title>\n<a href="{target}">The start page</a>\n'
    return adoption.SIGNPOST_START + rest.encode()

"""One run of the mirror, which is built on the link checker."""

from dataclasses import astuple, fields

from webstudy.items import FileRow
from webstudy.links.findings import Findings
from webstudy.links.mirror import SITE, Mirror, refuse_to_replace_others
from webstudy.links.run import LinkRun
from webstudy.links.store import LINKS_FORMAT
from webstudy.reporting.files import write_csv
from webstudy.reporting.text import counted
from webstudy.runs.folders import RunFiles
from webstudy.runs.store import disk_errors


class MirrorRun(LinkRun):
    """Also holds the downloads, and writes them as a site that works from disk."""

    files = RunFiles((*LinkRun.files.names, "files.csv"), store=LINKS_FORMAT.file_name)
    makes_copies = True

    def open_folder(self) -> None:
        refuse_to_replace_others(self.folder)
        super().open_folder()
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

"""`scrapy crawl websnarf`. See docs/mirroring.md."""

from dataclasses import astuple, fields
from pathlib import Path

from webstudy.items import FileRow
from webstudy.links.findings import Findings
from webstudy.links.mirror import SITE, Mirror, refuse_to_replace_others
from webstudy.links.plan import CRAWL_EXAMPLES
from webstudy.links.visiting import Need, Visit
from webstudy.reporting.files import write_csv
from webstudy.reporting.text import counted
from webstudy.runs.errors import BadInput
from webstudy.runs.store import disk_errors
from webstudy.spiders import charliespider


class Websnarf(charliespider.CharlieSpider):
    name = "websnarf"
    examples = CRAWL_EXAMPLES
    export_row = FileRow
    makes_copies = True
    custom_settings = charliespider.CharlieSpider.custom_settings | {
        "CONCURRENT_REQUESTS": 16,
        "DOWNLOAD_MAXSIZE": 200 * 1024 * 1024,
        "DOWNLOAD_TIMEOUT": 180,
    }

    def __init__(self, /, **given: object) -> None:
        if given.pop("render", "never") != "never":
            raise BadInput("websnarf copies pages as served, scripts included: leave render= out")
        super().__init__(**given)

    def prepare(self) -> None:
        super().prepare()
        self.mirror = Mirror(self.store.folder)
        self.resources.callback(self.mirror.clear_up)

    def run_folder(self, own_file: str) -> Path:
        folder = super().run_folder(own_file)
        refuse_to_replace_others(folder)
        return folder

    async def visit(self, url: str, need: Need, from_private: bool) -> Visit:
        result = await super().visit(url, need, from_private)
        self.mirror.keep(result)
        return result

    def conclude(self) -> list[FileRow]:
        folder = self.store.folder
        if self.start_url is None or (not self.crawl.is_finished and (folder / SITE).exists()):
            return []  # an unfinished copy does not replace an earlier one
        rows = self.mirror.write(Findings(self.store), self.start_url)
        with disk_errors(folder):
            write_csv(folder / "files.csv", [x.name for x in fields(FileRow)], map(astuple, rows))
        self.terminal().say(f"Copied {counted(len(rows), 'file')}: {folder / SITE / 'index.html'}")
        return rows

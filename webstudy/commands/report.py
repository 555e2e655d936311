"""`scrapy report DIR`: the reports of a run, written again from its store."""

import argparse
from pathlib import Path

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from webstudy.census import reports as census_reports
from webstudy.census.store import CensusStore
from webstudy.errors import BadInput, CannotContinue
from webstudy.links import reports as link_reports
from webstudy.links.store import LinkStore
from webstudy.reporting.terminal import Terminal, refuse


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "<folder of a run>"

    def short_desc(self) -> str:
        return "Write the reports of a run again, also of an unfinished one"

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) != 1:
            raise UsageError("name one folder, as in: scrapy report reports/my-census")
        try:
            _report(Path(args[0]).expanduser())
        except (BadInput, CannotContinue) as error:
            self.exitcode = refuse(error)


def _report(folder: Path) -> None:
    if (folder / LinkStore.format.file_name).exists():
        with LinkStore.open(folder, write=False) as links:
            link_reports.show(link_reports.write_reports(links), folder, Terminal())
    else:
        with CensusStore.open(folder, write=False) as census:
            census_reports.show(census_reports.write_reports(census), folder, Terminal())

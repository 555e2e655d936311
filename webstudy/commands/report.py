"""`scrapy report DIR`: the reports of a run, written again from its store."""

import argparse
from pathlib import Path

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from webstudy.census.reports import show, write_reports
from webstudy.census.store import CensusStore
from webstudy.errors import BadInput, CannotContinue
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
        folder = Path(args[0]).expanduser()
        try:
            with CensusStore.open(folder, write=False) as store:
                summary = write_reports(store)
        except (BadInput, CannotContinue) as error:
            self.exitcode = refuse(error)
        else:
            show(summary, folder, Terminal())

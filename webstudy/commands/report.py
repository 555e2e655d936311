"""`scrapy report`: the reports of a run again, of its shards together, or of two runs compared."""

import argparse
from pathlib import Path

from scrapy.commands import ScrapyCommand

from webstudy.census.results import changes as census_changes
from webstudy.census.results import reports as census_reports
from webstudy.census.results.merging import merged
from webstudy.census.store import CensusStore
from webstudy.links import changes as link_changes
from webstudy.links import reports as link_reports
from webstudy.links.store import LinkStore
from webstudy.reporting.terminal import Terminal, refuse
from webstudy.runs.errors import BadInput, CannotContinue


class Command(ScrapyCommand):
    """Makes reports from the stores of earlier runs, without fetching anything."""

    requires_crawler_process = False

    def syntax(self) -> str:
        return "DIR | --merge DIR... --out DIR | --compare OLD NEW [--out DIR]"

    def short_desc(self) -> str:
        return "Write the reports of a run again, merge shards, or compare two runs"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        mode = parser.add_mutually_exclusive_group()
        mode.add_argument("--merge", nargs="*", metavar="DIR", help="join the shards of a census")
        mode.add_argument("--compare", nargs="*", metavar="DIR", help="two censuses or link checks")
        parser.add_argument("--out", metavar="DIR", help="where --merge or --compare writes")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        folders = [Path(name).expanduser() for name in (*(opts.merge or opts.compare or ()), *args)]
        out = Path(opts.out).expanduser() if opts.out else None
        try:
            if opts.merge is not None and folders and out:
                self.exitcode = _merge(folders, out)
            elif opts.compare is not None and len(folders) == 2:
                self.exitcode = _compare(folders[0], folders[1], out)
            elif opts.merge is None and opts.compare is None and out is None and len(folders) == 1:
                _report(folders[0])
            else:
                raise BadInput(f"give it as: scrapy report {self.syntax()}")
        except (BadInput, CannotContinue) as error:
            self.exitcode = refuse(error)


def _report(folder: Path) -> None:
    if _holds_links(folder):
        with LinkStore.open(folder, write=False) as links:
            link_reports.show(link_reports.write_reports(links), folder, Terminal())
    else:
        with CensusStore.open(folder, write=False) as census:
            census_reports.show(census_reports.report(census), folder, Terminal())


def _merge(folders: list[Path], out: Path) -> int:
    with merged(folders, out) as census:
        summary = census_reports.report(census)
    census_reports.show(summary, out, Terminal())
    return summary.exit_status


def _compare(old: Path, new: Path, out: Path | None) -> int:
    for folder in (old, new):
        if not (_holds_links(folder) or (folder / CensusStore.format.file_name).exists()):
            raise BadInput(f"{folder} holds no census and no link check: name the folder of a run")
    if _holds_links(old) != _holds_links(new):
        raise BadInput(f"of {old} and {new} only one holds a link check: compare two of a kind")
    compare = link_changes.compare if _holds_links(old) else census_changes.compare
    changes = compare(old, new)
    if out:
        changes.write(out, old, new)
    changes.show(Terminal(), out)
    return int(changes.has_findings)


def _holds_links(folder: Path) -> bool:
    return (folder / LinkStore.format.file_name).exists()

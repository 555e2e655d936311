"""`scrapy report`: the reports of a run again, of shards together, of two runs, or of a trend.

Scrapy imports every command at every start. So each study is imported only in the function that
needs it, and the report of a link check loads nothing of the census.
"""

import argparse
from pathlib import Path

from scrapy.commands import ScrapyCommand

from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.folders import CENSUS_STORE, local_path
from webstudy.runs.launching.program import command, correct_usage
from webstudy.runs.status import ExitStatus
from webstudy.runs.terminal import Terminal, report_fatal

# The name of its store tells which study a folder holds. Old stores must open, so these are fixed.
_LINKS_STORE = "links.sqlite"


class Command(ScrapyCommand):
    """Makes reports from the stores of earlier runs, without fetching anything."""

    requires_crawler_process = False

    def syntax(self) -> str:
        return (
            "DIR [--sample N | --labels FILE] | --merge DIR... --out DIR"
            " | --compare OLD NEW [--out DIR] | --trend RUN... --out DIR"
        )

    def short_desc(self) -> str:
        return "Write the reports of a run again, merge shards, compare runs, or draw a trend"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        correct_usage(parser)
        mode = parser.add_mutually_exclusive_group()
        mode.add_argument("--merge", nargs="*", metavar="DIR", help="join the shards of a census")
        mode.add_argument("--compare", nargs="*", metavar="DIR", help="two censuses or link checks")
        mode.add_argument("--trend", nargs="*", metavar="RUN", help="follow censuses over time")
        mode.add_argument("--sample", metavar="N", help="draw N tables to label, into sample.csv")
        mode.add_argument("--labels", metavar="FILE", help="correct a census by a labelled sample")
        parser.add_argument("--out", metavar="DIR", help="for --merge, --compare or --trend")
        parser.add_argument(
            "--by",
            action="append",
            default=[],
            metavar="KEYS",
            help="group a census by tld, year, month, lang, generator, source or a column of yours",
        )

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        names = [*(opts.merge or opts.compare or opts.trend or ()), *args]
        keys = ",".join(key or "," for key in opts.by)  # a lone comma makes --by "" an error
        is_merge = opts.merge is not None
        is_comparison = opts.compare is not None
        is_trend = opts.trend is not None
        try:
            folders = list(map(local_path, names))
            out = local_path(opts.out, "--out ") if opts.out else None
            if is_merge and folders and out:
                self.exitcode = _merge(folders, out, keys)
            elif is_comparison and len(folders) == 2:
                self.exitcode = _compare(folders[0], folders[1], out, keys)
            elif is_trend and folders and out and not keys:
                self.exitcode = _trend(folders, out)
            elif not (is_merge or is_comparison or is_trend or out) and len(folders) == 1:
                self.exitcode = _report(folders[0], keys, opts.sample, opts.labels)
            else:
                raise BadInput(f"give it as: {command('report')} {self.syntax()}")
        except (BadInput, CannotContinue) as error:
            self.exitcode = report_fatal(error)


def _report(folder: Path, keys: str, sample: str | None, labels: str | None) -> ExitStatus:
    if not _holds_links(folder):
        from webstudy.studies.census.report_command import report_again

        return report_again(folder, keys, sample, labels)
    if keys or sample is not None or labels is not None:
        raise _only_for_a_census(folder)
    _report_links(folder)
    return ExitStatus.DONE


def _report_links(folder: Path) -> None:
    from webstudy.studies.links.results import reports
    from webstudy.studies.links.store import LinkStore

    with LinkStore.open(folder, write=False) as store:
        reports.show(reports.write_reports(store), folder, Terminal())


def _merge(folders: list[Path], out: Path, keys: str) -> ExitStatus:
    from webstudy.studies.census.report_command import merge_and_report

    return merge_and_report(folders, out, keys)


def _trend(folders: list[Path], out: Path) -> ExitStatus:
    from webstudy.studies.census.series.command import report_trend

    return report_trend(folders, out)


def _compare(old: Path, new: Path, out: Path | None, keys: str) -> ExitStatus:
    for folder in (old, new):
        if not (_holds_links(folder) or (folder / CENSUS_STORE).exists()):
            raise BadInput(f"{folder} holds no census and no link check: name the folder of a run")
    if _holds_links(old) != _holds_links(new):
        raise BadInput(f"of {old} and {new} only one holds a link check: compare two of a kind")
    if not _holds_links(old):
        from webstudy.studies.census.results.changes import compare as compare_censuses

        changes = compare_censuses(old, new, keys)
    elif keys:
        raise _only_for_a_census(old)
    else:
        from webstudy.studies.links.results.changes import compare as compare_link_checks

        changes = compare_link_checks(old, new)
    if out:
        changes.write(out, old, new)
    changes.show(Terminal(), out)
    return ExitStatus.FINDINGS if changes.has_findings else ExitStatus.DONE


def _only_for_a_census(folder: Path) -> BadInput:
    return BadInput(f"{folder} holds a link check: --by, --sample and --labels are for a census")


def _holds_links(folder: Path) -> bool:
    return (folder / _LINKS_STORE).exists()

"""`scrapy report`: the reports of a run again, of its shards together, or of two runs compared."""

import argparse
import shlex
from pathlib import Path

from scrapy.commands import ScrapyCommand

from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.formatting import counted
from webstudy.runs.terminal import Terminal, refuse
from webstudy.studies.census.labelling.copies import FOLDER
from webstudy.studies.census.labelling.correction import apply_labels
from webstudy.studies.census.labelling.sampling import MAX_SAMPLE, write_draw
from webstudy.studies.census.labelling.sheets import SAMPLE
from webstudy.studies.census.results import changes as census_changes
from webstudy.studies.census.results import reports as census_reports
from webstudy.studies.census.results import showing
from webstudy.studies.census.results.merging import merged
from webstudy.studies.census.store import CensusStore
from webstudy.studies.links.results import changes as link_changes
from webstudy.studies.links.results import reports as link_reports
from webstudy.studies.links.store import LinkStore

_NO_COPY = (
    "no file on this machine has their pages as they were counted. A live census keeps its pages "
    "only with record=1, and an archive on the web is not downloaded again"
)


class Command(ScrapyCommand):
    """Makes reports from the stores of earlier runs, without fetching anything."""

    requires_crawler_process = False

    def syntax(self) -> str:
        return (
            "DIR [--sample N | --labels FILE] | --merge DIR... --out DIR"
            " | --compare OLD NEW [--out DIR]"
        )

    def short_desc(self) -> str:
        return "Write the reports of a run again, merge shards, or compare two runs"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        mode = parser.add_mutually_exclusive_group()
        mode.add_argument("--merge", nargs="*", metavar="DIR", help="join the shards of a census")
        mode.add_argument("--compare", nargs="*", metavar="DIR", help="two censuses or link checks")
        mode.add_argument("--sample", metavar="N", help="draw N tables to label, into sample.csv")
        mode.add_argument("--labels", metavar="FILE", help="correct a census by a labelled sample")
        parser.add_argument("--out", metavar="DIR", help="where --merge or --compare writes")
        parser.add_argument(
            "--by",
            action="append",
            default=[],
            metavar="KEYS",
            help="group a census by tld, year, month, lang, generator, source or a column of yours",
        )

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        folders = [Path(name).expanduser() for name in (*(opts.merge or opts.compare or ()), *args)]
        out = Path(opts.out).expanduser() if opts.out else None
        keys = ",".join(key or "," for key in opts.by)
        try:
            if opts.merge is not None and folders and out:
                self.exitcode = _merge(folders, out, keys)
            elif opts.compare is not None and len(folders) == 2:
                self.exitcode = _compare(folders[0], folders[1], out, keys)
            elif opts.merge is None and opts.compare is None and out is None and len(folders) == 1:
                _report(folders[0], keys, opts.sample, opts.labels)
            else:
                raise BadInput(f"give it as: scrapy report {self.syntax()}")
        except (BadInput, CannotContinue) as error:
            self.exitcode = refuse(error)


def _report(folder: Path, keys: str, sample: str | None, labels: str | None) -> None:
    terminal = Terminal()
    if _holds_links(folder):
        _refuse_for_links(folder, bool(keys) or sample is not None or labels is not None)
        with LinkStore.open(folder, write=False) as links:
            link_reports.show(link_reports.write_reports(links), folder, terminal)
        return
    with census_reports.begun(folder) as census:
        asked = census_reports.named_groupings(census, keys)
        said = []
        if sample is not None:
            said = _draw(census, sample)
        if labels is not None:
            said = _apply(census, Path(labels).expanduser())
        showing.show(census_reports.report(census, asked), folder, terminal)
    for line in said:
        terminal.say(line)


def _draw(census: CensusStore, size: str) -> list[str]:
    if not (size.isdecimal() and len(size) < 10 and 0 < int(size) <= MAX_SAMPLE):
        raise BadInput(f"--sample takes a number from 1 to {MAX_SAMPLE:,}, as in --sample 400")
    tables, labelled, without_copy = write_draw(census, int(size))
    folder = census.folder
    path = census.folder / SAMPLE
    lines = [f"{path} has {counted(tables, 'table')}, of which {labelled:,} have a label."]
    if without_copy:
        lines.append(f"The labelling page cannot show {without_copy:,} of them, as {_NO_COPY}.")
    parent = shlex.quote(f"WEBSTUDY_REPORTS_DIR={folder.resolve().parent}")
    return [
        *lines,
        f"Label them as data or layout, in a spreadsheet or with: scrapy serve -s {parent}",
        f"Then run: {shlex.join(['scrapy', 'report', str(folder), '--labels', str(path)])}",
    ]


def _apply(census: CensusStore, labels: Path) -> list[str]:
    labelled, with_copy = apply_labels(census, labels)
    lines = []
    if with_copy:
        command = shlex.join(["scrapy", "train", str(census.folder / FOLDER)])
        lines.append(f"To train a classifier on {counted(with_copy, 'label')}, run: {command}")
    if with_copy < labelled:
        missing = counted(labelled - with_copy, "labelled table")
        lines.append(f"Training would lack {missing}, as {_NO_COPY}.")
    return lines


def _merge(folders: list[Path], out: Path, keys: str) -> int:
    with census_reports.begun(folders[0]) as first:
        asked = census_reports.named_groupings(first, keys)
    with merged(folders, out) as census, census.transaction():
        summary = census_reports.report(census, asked)
    showing.show(summary, out, Terminal())
    return summary.exit_status


def _compare(old: Path, new: Path, out: Path | None, keys: str) -> int:
    for folder in (old, new):
        if not (_holds_links(folder) or (folder / CensusStore.format.file_name).exists()):
            raise BadInput(f"{folder} holds no census and no link check: name the folder of a run")
    if _holds_links(old) != _holds_links(new):
        raise BadInput(f"of {old} and {new} only one holds a link check: compare two of a kind")
    if _holds_links(old):
        _refuse_for_links(old, bool(keys))
        changes = link_changes.compare(old, new)
    else:
        changes = census_changes.compare(old, new, keys)
    if out:
        changes.write(out, old, new)
    changes.show(Terminal(), out)
    return int(changes.has_findings)


def _refuse_for_links(folder: Path, is_asked: bool) -> None:
    if is_asked:
        raise BadInput(f"{folder} holds a link check: --by, --sample and --labels are for a census")


def _holds_links(folder: Path) -> bool:
    return (folder / LinkStore.format.file_name).exists()

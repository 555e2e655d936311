"""`scrapy train FOLDER... --out FILE`: a table model from labelled pages."""

import argparse
import os
import tarfile
from collections import Counter
from pathlib import Path

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.folders import local_path
from webstudy.runs.launching.program import command, correct_usage
from webstudy.runs.store import disk_errors
from webstudy.runs.terminal import Terminal, report_fatal
from webstudy.runs.writers import atomic_write

_DEFAULT_MODEL = "model.json"


class Command(ScrapyCommand):
    """Fits a table classifier, writes it to a file for `model=`, and prints its scores."""

    requires_crawler_process = False

    def syntax(self) -> str:
        return "<folder with labels.csv and pages/>... [--out FILE]"

    def short_desc(self) -> str:
        return "Train the table classifier on labelled pages, and measure it"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        correct_usage(parser)
        parser.add_argument("--out", metavar="FILE", help=f"the default is a new {_DEFAULT_MODEL}")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if not args:
            example = command("train", "my-labels", "--out", _DEFAULT_MODEL)
            raise UsageError(f"name a folder, as in: {example}")
        try:
            _train(list(map(local_path, args)), _model_path(opts.out))
        except (BadInput, CannotContinue) as error:
            self.exitcode = report_fatal(error)


def _model_path(named: str | None) -> Path:
    """Only a file that the user has named may be replaced."""
    if named is not None:
        return local_path(named, "--out ")
    if os.path.lexists(_DEFAULT_MODEL):
        raise BadInput(
            f"{_DEFAULT_MODEL} exists: give --out {_DEFAULT_MODEL} to replace it, or another name"
        )
    return Path(_DEFAULT_MODEL)


def _train(folders: list[Path], out: Path) -> None:
    """Trains on all the corpora, writes the model, and prints its cross-validated scores."""
    # Scrapy imports every command at every start, so the classifier and NumPy are loaded here.
    from webstudy.tables.training.corpus import read_corpora
    from webstudy.tables.training.evaluation import evaluate
    from webstudy.tables.training.fitting import fit

    try:
        examples = [example for folder in folders for example in read_corpora(folder)]
    except (OSError, EOFError, tarfile.TarError) as error:
        raise BadInput(f"cannot read the labelled pages: {error}") from None
    sizes = Counter(example.corpus for example in examples)
    model = fit(examples)
    with disk_errors(out.parent), atomic_write(out) as file:
        file.write(model.as_json(sizes))
    terminal = Terminal()
    terminal.say(f"Wrote {out}. Precision, recall and F1 on leaf tables that a model has not seen:")
    scores = evaluate(examples)
    for corpus, size in sizes.items():
        rows = [
            [
                score.method,
                *(f"{value:.3f}" for value in score.data),
                "{:.3f}–{:.3f}".format(*score.interval) if score.interval else "",
                *(f"{value:.3f}" for value in score.layout),
            ]
            for score in scores
            if score.corpus == corpus
        ]
        terminal.say(f"{corpus}: {size:,} labelled tables")
        terminal.table(("", "data P", "R", "F1", "95% of F1", "layout P", "R", "F1"), rows)

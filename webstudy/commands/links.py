"""`webstudy links`: the link checker with the habits of a linter."""

import argparse
import logging
from pathlib import Path

from scrapy.commands import ScrapyCommand

from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.terminal import refuse
from webstudy.studies.links.linting.options import OPTIONS, OWN_FILE, read_options

logger = logging.getLogger(__name__)

_FLAGS = ("format", "baseline", "root", "base_url", "extensions", "exclude", "out")


class Command(ScrapyCommand):
    """Checks the links of files, folders and URLs, and prints each failure with its line."""

    def syntax(self) -> str:
        return "[options] PATH|URL..."

    def short_desc(self) -> str:
        return "Check the links of Markdown and HTML files, folders or sites, as a linter"

    def long_desc(self) -> str:
        return (
            f"{self.short_desc()}. Options can also stand in [tool.webstudy.links] of "
            f"pyproject.toml, or in {OWN_FILE}. Exit status: 0 no broken link, 1 broken links, "
            "2 bad arguments or nothing to check, 3 not completed."
        )

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        parser.set_defaults(typed=[])
        parser.add_argument(
            "--offline", action=argparse.BooleanOptionalAction, help=OPTIONS["offline"].meaning
        )
        for key in _FLAGS:
            parser.add_argument(
                f"--{key.replace('_', '-')}",
                dest="typed",
                action="append",
                type=f"{key}={{}}".format,
                metavar=key.upper(),
                help=OPTIONS[key].meaning,
            )
        parser.add_argument(
            "--update-baseline",
            action="store_true",
            help="Writes the broken links to the baseline.",
        )
        parser.add_argument(
            "--config", metavar="FILE", help="A TOML file of settings and ignore rules."
        )
        others = ", ".join(key for key in OPTIONS if key not in (*_FLAGS, "offline"))
        parser.add_argument(
            "-a",
            dest="typed",
            action="append",
            metavar="NAME=VALUE",
            help=f"Gives any option, and these of charliespider: {others}.",
        )
        super().add_options(parser)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        # Every command is imported at every start, and only this one needs to read Markdown.
        from webstudy.commands.linter import lint

        assert self.crawler_process is not None
        try:
            words = _inputs(args)
            options = read_options(Path(opts.config) if opts.config else None, _typed(opts), words)
            self.exitcode = lint(
                self.crawler_process, words, options, updates_baseline=opts.update_baseline
            )
        except (BadInput, CannotContinue) as error:
            self.exitcode = refuse(error)
        except Exception:  # Python's own status would be 1, which stands for broken links
            logger.exception("The check could not be completed")
            self.exitcode = 3


def _typed(opts: argparse.Namespace) -> list[tuple[str, str]]:
    pairs = [(key, value) for key, _, value in (word.partition("=") for word in opts.typed)]
    return pairs if opts.offline is None else [*pairs, ("offline", str(opts.offline))]


def _inputs(args: list[str]) -> list[str]:
    """Scrapy passes on the options that it does not know, and the `--` that ends them."""
    end = args.index("--") if "--" in args else len(args)
    for word in args[:end]:
        if word.startswith("-"):
            raise BadInput(f"there is no option {word}: `webstudy links -h` lists them")
    words = args[:end] + args[end + 1 :]
    if not words:
        raise BadInput(
            "name the files, folders or URLs to check, as in: webstudy links README.md docs"
        )
    return words

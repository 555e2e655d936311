"""The `webstudy` command: `scrapy` with this project's settings, from any folder.

Scrapy is imported late, since `webstudy links` can check files in less time than that takes.
"""

import gc
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from webstudy import __version__

if TYPE_CHECKING:
    from webstudy.studies.links.linting.jobs import LintJob

_OVERVIEW = """\
webstudy {version}: studies of the web, on Scrapy

Usage: {program} crawl NAME [-a NAME=VALUE]... [options]

{spiders}
Other commands (`COMMAND -h` explains one, and Scrapy's own work too):
  links           Checks the links of Markdown and HTML files or sites, as a linter.
  report          Writes a run's reports again, merges shards or compares runs.
  serve           Puts the link checker, search and all reports in a browser.
  train           Trains the table classifier on pages that you have labelled.

To try it offline: {program} crawl tablecensus -a source=sample
"""


def main() -> None:
    os.environ["SCRAPY_SETTINGS_MODULE"] = "webstudy.settings"
    if sys.argv[1:2] == ["links"]:
        _lint_if_scrapy_has_no_say(sys.argv[2:])
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        _print_overview()
    elif sys.argv[1].isidentifier() and not _is_command(sys.argv[1]):
        # Scrapy's answer would send the user to `scrapy`, which lacks our commands here.
        print(f"webstudy: there is no command {sys.argv[1]}", file=sys.stderr)
        _print_overview()
        sys.exit(2)
    else:
        from scrapy.cmdline import execute

        execute()


def _lint_if_scrapy_has_no_say(words: list[str]) -> None:
    """Runs the linter and exits, unless the command line is for Scrapy to read."""
    gc.set_threshold(100_000)  # imports and parsers make many objects, and almost no garbage
    from webstudy.settings import DOWNLOAD_MAXSIZE
    from webstudy.studies.links.linting.command_line import parse_without_scrapy, run_linter

    parsed = parse_without_scrapy(words)
    if parsed:
        status = run_linter(*parsed, DOWNLOAD_MAXSIZE, _check_web)
        gc.freeze()  # or Python searches all objects for garbage as it exits
        sys.exit(int(status))


def _check_web(jobs: "Sequence[LintJob]") -> None:
    from scrapy.crawler import AsyncCrawlerProcess
    from scrapy.utils.project import get_project_settings

    from webstudy.commands.links import crawl_in_turn

    crawl_in_turn(AsyncCrawlerProcess(get_project_settings()), jobs)


def _is_command(name: str) -> bool:
    from importlib.util import find_spec

    return any(find_spec(f"{package}.commands.{name}") for package in ("webstudy", "scrapy"))


def _print_overview() -> None:
    # A crawl must import `webstudy.commands` before these, as that tunes the interpreter.
    from scrapy.utils.project import get_project_settings

    from webstudy.commands.help import list_spiders
    from webstudy.runs.launching.program import command
    from webstudy.runs.terminal import Terminal

    spiders = list_spiders(get_project_settings())
    Terminal().print_text(_OVERVIEW.format(version=__version__, spiders=spiders, program=command()))


if __name__ == "__main__":
    main()

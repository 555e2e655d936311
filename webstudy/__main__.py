"""The `webstudy` command: `scrapy` with this project's settings, from any folder."""

import os
import sys

from scrapy.cmdline import execute
from scrapy.utils.project import get_project_settings

from webstudy import __version__

_OVERVIEW = """\
webstudy {version}: studies of the web, on Scrapy

Usage: webstudy crawl NAME [-a NAME=VALUE]... [options]

{spiders}
Other commands (`COMMAND -h` explains one, and Scrapy's own work too):
  links           Checks the links of Markdown and HTML files or sites, as a linter.
  report          Writes a run's reports again, merges shards or compares runs.
  serve           Puts the link checker, search and all reports in a browser.
  train           Trains the table classifier on pages that you have labelled.

To try it offline: webstudy crawl tablecensus -a source=sample
"""


def main() -> None:
    os.environ["SCRAPY_SETTINGS_MODULE"] = "webstudy.settings"
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        _print_overview()
    else:
        execute()


def _print_overview() -> None:
    # A crawl must import `webstudy.commands` before these, as that tunes the interpreter.
    from webstudy.commands.help import list_spiders
    from webstudy.runs.terminal import Terminal

    spiders = list_spiders(get_project_settings())
    Terminal().print_text(_OVERVIEW.format(version=__version__, spiders=spiders))


if __name__ == "__main__":
    main()

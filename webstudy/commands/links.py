"""`webstudy links`: the link checker with the habits of a linter.

Scrapy imports every command at every start, so the study is imported only inside the functions
that run once this command has been chosen.
"""

import argparse
import logging
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from scrapy import Spider, signals
from scrapy.commands import ScrapyCommand
from scrapy.crawler import Crawler, CrawlerProcessBase

from webstudy.commands.crawl import reduce_overhead, reraise_crawl_error
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.launching.program import command, correct_usage
from webstudy.runs.limits import max_bytes
from webstudy.runs.status import ExitStatus
from webstudy.runs.terminal import report_fatal

if TYPE_CHECKING:
    from webstudy.studies.links.linting.linter import LintJob
    from webstudy.studies.links.run import LinkRun

logger = logging.getLogger(__name__)

_FLAGS = ("format", "baseline", "root", "base_url", "extensions", "exclude", "out")


class Command(ScrapyCommand):
    """Checks the links of files, folders and URLs, and prints each failure with its line."""

    def syntax(self) -> str:
        return "[options] PATH|URL..."

    def short_desc(self) -> str:
        return "Check the links of Markdown and HTML files, folders or sites, as a linter"

    def long_desc(self) -> str:
        from webstudy.studies.links.linting.options import OWN_FILE

        return (
            f"{self.short_desc()}. Options can also stand in [tool.webstudy.links] of "
            f"pyproject.toml, or in {OWN_FILE}. Exit status: 0 no broken link, 1 broken links, "
            "2 bad arguments or nothing to check, 3 not completed."
        )

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        from webstudy.studies.links.linting.options import OPTIONS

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
        correct_usage(parser)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.crawler_process is not None
        try:
            self.exitcode = int(_lint(self.crawler_process, _targets(args), opts))
        except (BadInput, CannotContinue) as error:
            self.exitcode = report_fatal(error)
        except Exception:  # Python's own status would be 1, which stands for broken links
            logger.exception("The check could not be completed")
            self.exitcode = int(ExitStatus.INCOMPLETE)


def _targets(args: list[str]) -> list[str]:
    """Returns the paths and URLs to check. Scrapy leaves unknown options and `--` among them."""
    end = args.index("--") if "--" in args else len(args)
    for word in args[:end]:
        if word.startswith("-"):
            raise BadInput(f"there is no option {word}: `{command('links', '-h')}` lists them")
    targets = args[:end] + args[end + 1 :]
    if not targets:
        example = command("links", "README.md", "docs")
        raise BadInput(f"name the files, folders or URLs to check, as in: {example}")
    return targets


def _typed_options(opts: argparse.Namespace) -> list[tuple[str, str]]:
    """Returns the name and value of each option on the command line, in order."""
    pairs = []
    for option in opts.typed:
        name, _, value = option.partition("=")
        pairs.append((name, value))
    if opts.offline is not None:
        pairs.append(("offline", str(opts.offline)))
    return pairs


def _lint(process: CrawlerProcessBase, targets: list[str], opts: argparse.Namespace) -> ExitStatus:
    from webstudy.spiders import check_settings
    from webstudy.studies.links.linting.linter import Linter
    from webstudy.studies.links.linting.options import read_options

    config = Path(opts.config) if opts.config else None
    options = read_options(config, _typed_options(opts), targets)
    check_settings(process.settings)
    size_limit = max_bytes(process.settings)
    linter = Linter(targets, options, size_limit, updates_baseline=opts.update_baseline)
    with tempfile.TemporaryDirectory(prefix="webstudy-links-") as scratch:
        runs = _crawl_in_turn(process, linter.jobs(Path(scratch)))
    return linter.report(runs)


def _crawl_in_turn(process: CrawlerProcessBase, jobs: "list[LintJob]") -> "list[LinkRun]":
    """Runs one job after the other, as two at once would not share a host's rate limit."""
    from webstudy.spiders.charliespider import CharlieSpider

    crawlers: list[Crawler] = []
    crawls = []

    def start_next() -> None:
        was_stopped = crawlers and crawlers[-1].stats.get_value("finish_reason") == "shutdown"
        if was_stopped or len(crawlers) == len(jobs):
            return
        job = jobs[len(crawlers)]
        crawler = process.create_crawler(_spider_for(job))
        crawlers.append(crawler)
        reduce_overhead(crawler.settings)
        crawler.signals.connect(start_next, signals.engine_stopped)
        crawls.append(process.crawl(crawler, out=job.folder, **job.check.arguments))

    start_next()
    if crawls:
        process.start()
    for crawl in crawls:
        reraise_crawl_error(crawl)
    spiders = [crawler.spider for crawler in crawlers]
    return [spider.run for spider in spiders if isinstance(spider, CharlieSpider)]


def _spider_for(job: "LintJob") -> type[Spider]:
    """Returns the link checker's spider, set up to do one job of the linter."""
    from webstudy.spiders.charliespider import CharlieSpider
    from webstudy.studies.links.linting.linter import PIPELINES, LinterRun

    class LinterSpider(CharlieSpider):
        run_class = LinterRun
        pipelines = PIPELINES
        run: LinterRun

        def prepare(self) -> None:
            self.run.job = job
            super().prepare()

    return LinterSpider

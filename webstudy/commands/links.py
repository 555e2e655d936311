"""`webstudy links`: the link checker with the habits of a linter.

Scrapy imports every command at every start, so the study is imported only inside the functions
that run once this command has been chosen.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from scrapy import Spider, signals
from scrapy.commands import ScrapyCommand
from scrapy.crawler import Crawler, CrawlerProcessBase

from webstudy.commands.crawl import reduce_overhead, reraise_crawl_error
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.launching.program import correct_usage
from webstudy.runs.limits import max_bytes
from webstudy.runs.terminal import report_fatal

if TYPE_CHECKING:
    from webstudy.studies.links.linting.jobs import LintJob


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
        from webstudy.studies.links.linting.command_line import add_linter_options

        add_linter_options(parser)
        super().add_options(parser)
        correct_usage(parser)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from webstudy.spiders import check_settings
        from webstudy.studies.links.linting.command_line import run_linter

        process = self.crawler_process
        assert process is not None
        try:
            check_settings(process.settings)
        except (BadInput, CannotContinue) as error:
            self.exitcode = report_fatal(error)
            return
        check_web = partial(crawl_in_turn, process)
        self.exitcode = int(run_linter(opts, args, max_bytes(process.settings), check_web))


def crawl_in_turn(process: CrawlerProcessBase, jobs: "Sequence[LintJob]") -> None:
    """Runs one job after the other, as two at once would not share a host's rate limit."""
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
        crawls.append(process.crawl(crawler, **job.check.arguments))

    start_next()
    process.start()
    for crawl in crawls:
        reraise_crawl_error(crawl)


def _spider_for(job: "LintJob") -> type[Spider]:
    """Returns the link checker's spider, set up to do one job of the linter."""
    from webstudy.spiders.charliespider import CharlieSpider
    from webstudy.studies.links.linting.web_run import PIPELINES, LinterRun

    class LinterSpider(CharlieSpider):
        run_class = LinterRun
        pipelines = PIPELINES
        run: LinterRun

        def prepare(self) -> None:
            self.run.job = job
            super().prepare()

    return LinterSpider

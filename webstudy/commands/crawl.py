"""`scrapy crawl`, with an exit status that can be trusted and errors of one line."""

import argparse
import asyncio
import gc
import logging
import sys
from pathlib import Path

from scrapy.commands import crawl
from scrapy.crawler import Crawler
from scrapy.exceptions import UsageError
from scrapy.settings import Settings

from webstudy.commands.help import explain_spider, list_spiders, load_spider
from webstudy.runs.arguments import joined
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.launching.program import correct_usage
from webstudy.runs.launching.resuming import OPTIONS, Option
from webstudy.runs.status import ExitStatus
from webstudy.runs.terminal import Terminal, print_error, report_fatal
from webstudy.spiders import Study

logger = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[1]
_HEAVY_EXTENSIONS = {
    "REMOTE_CONTROL_ENABLED": "scrapy.extensions.remote_control.RemoteControl",
    "TELNETCONSOLE_ENABLED": "scrapy.extensions.telnet.TelnetConsole",
}


class Command(crawl.Command):
    """Replaces Scrapy's `crawl`, to give the study's exit status and help on its arguments."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        correct_usage(parser)
        # Scrapy's own -h would answer before the spider's name has been read.
        parser.add_argument(
            "-h", "--help", action="store_true", help="explain a spider's arguments"
        )
        self._parser = parser

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        # Scrapy keeps only the last value of an argument that is repeated.
        self._pairs = [(key, value) for key, _, value in (x.partition("=") for x in opts.spargs)]
        super().process_options(args, opts)
        assert self.settings is not None
        if opts.help:
            Terminal().print_text(self._help(self.settings, args))
            sys.exit(0)
        self.settings.set(OPTIONS, _typed_options(opts), priority="cmdline")
        if self.settings["LOG_FILE"]:
            # Whoever names a log file, as Scrapyd does, is asking for a log.
            self.settings.set("LOG_LEVEL", "INFO", priority="project")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) != 1:
            raise UsageError("name one spider, and give its arguments as -a NAME=VALUE")
        try:
            self.exitcode = _exit_status(self._crawl(args[0]))
        except (BadInput, CannotContinue) as error:
            self.exitcode = report_fatal(error)
        except Exception:
            logger.exception("The run could not be started")
            self.exitcode = ExitStatus.INCOMPLETE

    def _help(self, settings: Settings, args: list[str]) -> str:
        if not args:
            return f"{self._parser.format_help()}\n{list_spiders(settings)}"
        try:
            return explain_spider(settings, args[0])
        except BadInput as error:
            sys.exit(report_fatal(error))

    def _crawl(self, name: str) -> Crawler:
        assert self.crawler_process is not None
        spider = load_spider(self.crawler_process.spider_loader, name)
        arguments = joined(self._pairs, spider.arguments if issubclass(spider, Study) else {})
        if "_job" in arguments and _shadows_an_egg():
            logger.error("The webstudy in %s shadows the deployed egg: uninstall it", _PACKAGE)
        crawler = self.crawler_process.create_crawler(name)
        reduce_overhead(crawler.settings)
        run = self.crawler_process.crawl(crawler, **arguments)
        self.crawler_process.start()
        reraise_crawl_error(run)
        return crawler


def _typed_options(opts: argparse.Namespace) -> list[Option]:
    """Gives the options that a resume must have too. The spider knows its own arguments."""
    values = {
        "-s": opts.set,
        "-o": opts.output,
        "-O": opts.overwrite_output,
        "-L": [opts.loglevel],
        "--logfile": [opts.logfile],
        "--pidfile": [opts.pidfile],
    }
    options = [(flag, value) for flag in values for value in values[flag] or () if value]
    return [*options, ("--nolog", "")] if opts.nolog else options


def reraise_crawl_error(run: object) -> None:
    """Raises the error, if any, that ended what `crawler_process.crawl` returned."""
    if isinstance(run, asyncio.Task) and run.done() and not run.cancelled():
        run.result()


def _shadows_an_egg() -> bool:
    """Says whether Scrapyd has deployed an egg, but an installed webstudy is running instead."""
    eggs = [path for path in map(Path, sys.path) if path.suffix == ".egg" and path.is_file()]
    return bool(eggs) and _PACKAGE.parent.suffix != ".egg"


def reduce_overhead(settings: Settings) -> None:
    """Saves work that a crawl has no use for. Call it just before the crawl starts."""
    # Scrapy imports an extension, and all that it needs, only to find it switched off.
    off = {path: None for switch, path in _HEAVY_EXTENSIONS.items() if not settings.getbool(switch)}
    settings.set("EXTENSIONS_BASE", settings.getdict("EXTENSIONS_BASE") | off, priority="spider")
    # Otherwise every debug record is built, only to be dropped.
    if settings["LOG_LEVEL"] not in ("DEBUG", logging.DEBUG):
        logging.disable(logging.DEBUG)
    gc.freeze()  # or the collector keeps re-reading the imported modules


def _exit_status(crawler: Crawler) -> int:
    if crawler.spider is None:
        return ExitStatus.INCOMPLETE
    stats = crawler.stats.get_stats()
    if any(key.startswith("feedexport/failed_count") for key in stats):
        print_error("the export (-o or -O) could not be stored")
        return ExitStatus.INCOMPLETE
    if isinstance(crawler.spider, Study):
        return int(crawler.spider.run.exit_status)
    crashed = stats.get("spider_exceptions/count")
    is_complete = stats.get("finish_reason") == "finished" and not crashed
    return ExitStatus.DONE if is_complete else ExitStatus.INCOMPLETE

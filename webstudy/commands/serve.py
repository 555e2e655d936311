"""`scrapy serve`. See docs/serve.md."""

import argparse
import os
import signal
import socket
from pathlib import Path

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.runs.launching.program import command, correct_usage
from webstudy.runs.status import ExitStatus
from webstudy.runs.terminal import report_fatal
from webstudy.spiders import check_settings


class Command(ScrapyCommand):
    """Runs the web front end until it is interrupted, by default for this machine only."""

    def syntax(self) -> str:
        return "[options]"

    def short_desc(self) -> str:
        return "Serve the forms for a census, a check and a search, the highlighter and the reports"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        correct_usage(parser)
        parser.add_argument("--port", type=int, default=8000, help="0 takes any free port")
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
        parser.add_argument(
            "--allow-private", action="store_true", help="fetch from private addresses too"
        )
        parser.add_argument(
            "--engines", metavar="FILE", help="a file that describes search engines of your own"
        )

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        # Scrapy imports every command at every start, so only this one must pay for these.
        from webstudy.web.engines import EngineCatalogue
        from webstudy.web.server import ServerSpider

        if args or not 0 <= opts.port <= 65535:
            raise UsageError(f"give only options, as in: {command('serve', '--port', 8000)}")
        assert self.crawler_process is not None
        assert self.settings is not None
        safety_settings = {
            "HTTPPROXY_ENABLED": False,
            "WEBSTUDY_PUBLIC_ONLY": not opts.allow_private,
        }
        self.settings.setdict(safety_settings, priority="cmdline")
        job_settings = [*opts.set, *(f"{name}={value}" for name, value in safety_settings.items())]
        config = Path(opts.engines).expanduser().absolute() if opts.engines else None
        environment = {**os.environ, "WEBSTUDY_CONTACT": self.settings["WEBSTUDY_CONTACT"]}
        engines = EngineCatalogue(config, environment, opts.allow_private)
        _stop_on_hangup()
        try:
            check_settings(self.settings)
            engines.options()  # a wrong file is refused now
            with _listen(opts.host, opts.port) as listener:
                crawler = self.crawler_process.create_crawler(ServerSpider)
                self.crawler_process.crawl(crawler, listener, opts.host, job_settings, engines)
                self.crawler_process.start()
            self.exitcode = ExitStatus.DONE if crawler.spider else ExitStatus.INCOMPLETE
        except (BadInput, CannotContinue) as error:
            self.exitcode = report_fatal(error)


def _stop_on_hangup() -> None:
    """Makes closing the terminal the same as Ctrl-C, unless `nohup` has asked for it not to be."""

    def stop(*_: object) -> None:
        # Both the shell and the system send one, and Scrapy takes a second signal as "at once".
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.raise_signal(signal.SIGTERM)

    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, stop)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise CannotContinue(f"cannot listen on {host}, port {port}: {error.strerror}") from None

"""`scrapy serve`. See docs/serve.md."""

import argparse
import socket

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from webstudy.reporting.terminal import refuse
from webstudy.runs.errors import BadInput, CannotContinue
from webstudy.spiders import check_settings


class Command(ScrapyCommand):
    """Runs the web front end until it is interrupted, by default for this machine only."""

    def syntax(self) -> str:
        return "[options]"

    def short_desc(self) -> str:
        return "Serve the highlighter, the link-check and search forms, and the reports"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--port", type=int, default=8000, help="0 takes any free port")
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
        parser.add_argument(
            "--allow-private", action="store_true", help="fetch from private addresses too"
        )

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from webstudy.web.front import Front  # here, so that other commands start sooner

        if args or not 0 <= opts.port <= 65535:
            raise UsageError("give only options, as in: scrapy serve --port 8000")
        assert self.crawler_process is not None
        assert self.settings is not None
        guards = {"HTTPPROXY_ENABLED": False, "WEBSTUDY_PUBLIC_ONLY": not opts.allow_private}
        self.settings.setdict(guards, priority="cmdline")
        for_jobs = [*opts.set, *(f"{name}={value}" for name, value in guards.items())]
        try:
            check_settings(self.settings)
            with _listen(opts.host, opts.port) as listener:
                crawler = self.crawler_process.create_crawler(Front)
                self.crawler_process.crawl(crawler, listener, opts.host, for_jobs)
                self.crawler_process.start()
            self.exitcode = 0 if crawler.spider else 3
        except (BadInput, CannotContinue) as error:
            self.exitcode = refuse(error)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise CannotContinue(f"cannot listen on {host}, port {port}: {error.strerror}") from None

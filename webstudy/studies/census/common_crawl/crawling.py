"""Gives a census by `crawl=` the crawler's network and settings. It has no spider of its own."""

from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from scrapy.http import Response
from scrapy.settings import BaseSettings

from webstudy.fetching.client.client import Client
from webstudy.fetching.client.messages import Fault, Listener, Outgoing, Reply
from webstudy.fetching.client.pulling import Puller
from webstudy.fetching.transport import client_options
from webstudy.items import SurveyedName
from webstudy.pages.urls import web_url
from webstudy.runs.errors import BadInput
from webstudy.services import Service
from webstudy.studies.census.common_crawl.crawls import index_path
from webstudy.studies.census.common_crawl.scheduler import survey_in_crawls
from webstudy.studies.census.common_crawl.server import Manners, Server, url_of
from webstudy.studies.census.job import checked_crawls
from webstudy.studies.census.live.heavy_pages import HeavyPages
from webstudy.studies.census.run import CensusRun

_SERVER = "WEBSTUDY_COMMON_CRAWL_URL"
_NAMES_PER_REQUEST = 2
_PATIENCE_AT_THE_START = 5.0
_ABOVE_THE_COMMAND_LINE = 50


def prepare_for_crawls(run: CensusRun) -> None:
    """Raises `BadInput` for a crawl that the server does not have, before a folder is made."""
    settings = run.settings
    crawls = checked_crawls(run.arguments)
    base = _server_url(settings)
    # A range is of the file as it is stored, even if the server calls that an encoding.
    settings.set("COMPRESSION_ENABLED", False, priority=_ABOVE_THE_COMMAND_LINE)
    with ThreadPoolExecutor(1) as thread:  # this thread's event loop is busy starting the crawl
        for crawl in crawls:
            url = url_of(base, index_path(crawl))
            if thread.submit(_is_missing, url, settings).result():
                raise run.arguments.bad("crawl", f"there is no crawl {crawl}, as {url} is missing")


def names_in_crawls(
    run: CensusRun, download: Callable[[Service], Awaitable[Response]], heavy_pages: HeavyPages
) -> AsyncIterator[SurveyedName]:
    settings = run.settings
    manners = Manners(
        at_once=max(1, settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")),
        delay=settings.getfloat("DOWNLOAD_DELAY"),
        tries=settings.getint("WEBSTUDY_ARCHIVE_TRIES"),
        pause=settings.getfloat("WEBSTUDY_ARCHIVE_PAUSE"),
    )
    witness = index_path(run.job.crawls[0])
    server = Server(_server_url(settings), witness, download, manners, run.waiting_for)
    return survey_in_crawls(run, server, heavy_pages, _NAMES_PER_REQUEST * manners.at_once)


def _server_url(settings: BaseSettings) -> str:
    url = web_url(str(settings[_SERVER]))
    if url is None or "?" in url or "@" in url:
        raise BadInput(
            f"bad setting {_SERVER}: crawl= needs an http(s) URL with no login or query; "
            f"a good value is {_SERVER}=https://data.commoncrawl.org/"
        )
    return url


class _ClientThatStays(Client):
    """Follows no redirect, since only the server that the user named is to be asked."""

    async def follow(
        self,
        outgoing: Outgoing,
        listener: Listener | None = None,
        proxy_for: Callable[[str], str] | None = None,
    ) -> Reply:
        proxy = proxy_for(outgoing.url) if proxy_for else ""
        outgoing = replace(outgoing, proxy=proxy, may_be_private=not self.options.is_public_only)
        return await self.fetch(outgoing, await self.route(outgoing), listener or Listener())


def _is_missing(url: str, settings: BaseSettings) -> bool:
    """Asks once. Other failures are left to the census, which has patience and a progress line."""
    headers = [(b"User-Agent", settings["USER_AGENT"].encode()), (b"Range", b"bytes=0-0")]
    seconds = min(_PATIENCE_AT_THE_START, settings.getfloat("DOWNLOAD_TIMEOUT"))
    with closing(Puller(_ClientThatStays(client_options(settings)), seconds)) as puller:
        try:
            reply = puller.ask(Outgoing(url, headers=headers))
        except Fault:
            return False
    return reply.status in (404, 410)

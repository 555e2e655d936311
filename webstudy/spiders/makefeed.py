"""The news feed maker, which is run as `scrapy crawl makefeed`. See docs/makefeed.md."""

from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING

from scrapy.http import Response

from webstudy.fetching.retrying import is_transient_failure
from webstudy.runs.arguments import Argument
from webstudy.services import Service, get, retry, timeout
from webstudy.spiders import Study

if TYPE_CHECKING:
    from webstudy.studies.feeds.run import FeedRun  # noqa: F401

_ACCEPT = {"Accept": "application/rss+xml, application/atom+xml, application/xml;q=0.9, */*;q=0.5"}


class MakeFeed(Study["FeedRun"]):
    """Sorts news into topics, and delivers to each customer what is new, in their format."""

    name = "makefeed"
    arguments = {
        "config": Argument("feeds.toml", "The file that names the sources, topics and feeds."),
        "state": Argument(
            "feeds.state", "Where it remembers what was sent. The default is beside the config."
        ),
        "feeds": Argument("acme,intranet", "Makes only these feeds.", ","),
        "dry_run": Argument(
            "1", "Shows what each feed would get, and sends and remembers nothing."
        ),
    }
    run_class = "webstudy.studies.feeds.run.FeedRun"
    pipelines = (
        "webstudy.studies.feeds.stages.FeedPump",
        "webstudy.studies.feeds.stages.BuildTrees",
        "webstudy.studies.feeds.stages.MarkUp",
        "webstudy.studies.feeds.stages.Index",
        "webstudy.studies.feeds.stages.CheckFeed",
        "webstudy.studies.feeds.stages.Aggregate",
        "webstudy.studies.feeds.stages.SendFeed",
        "webstudy.studies.feeds.stages.CountEditions",
        "webstudy.studies.feeds.stages.ReportFeeds",
    )
    custom_settings = {
        "DOWNLOAD_MAXSIZE": 64 * 1024 * 1024,
        "DOWNLOAD_TIMEOUT": 20,
        "WEBSTUDY_DELIVERY_TIMEOUT": 600,
        "WEBSTUDY_EDITION_MEGABYTES": 200,
        "WEBSTUDY_KEEP_DAYS": 14,
        "WEBSTUDY_PICTURE_MEGABYTES": 25,
        "WEBSTUDY_PICTURES_TIMEOUT": 300,
        "WEBSTUDY_STORY_PICTURES": 50,
    }

    def policy(self, url: str, conditions: Mapping[str, str]) -> Service:
        """Returns the service that fetches a source. `conditions` make the GET conditional."""
        return self._with_retries(get(url, headers={**_ACCEPT, **conditions}))

    async def work(self) -> AsyncIterator[object]:
        if await self.run.read_sources(self._fetch_source, self._fetch_picture):
            for edition in self.run.editions:
                yield edition
            await self.run.wait_for_editions()

    async def _fetch_source(self, url: str, conditions: Mapping[str, str]) -> Response:
        return await self.download(self.policy(url, conditions), {})

    async def _fetch_picture(self, url: str, meta: dict[str, object]) -> Response:
        # Not the usual Accept, for which a host of pictures may answer with a page about it.
        return await self.download(self._with_retries(get(url, headers={"Accept": "*/*"})), meta)

    def _with_retries(self, service: Service) -> Service:
        seconds = self.settings.getfloat("DOWNLOAD_TIMEOUT")
        return retry(timeout(seconds, service), attempts=3, when=is_transient_failure)

"""The news feed maker, which is run as `scrapy crawl makefeed`. See docs/makefeed.md."""

from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING

from scrapy.http import Response

from webstudy.runs.arguments import Argument
from webstudy.services import Service, ServiceFailure, get, retry, timeout
from webstudy.spiders import Study

if TYPE_CHECKING:
    from webstudy.studies.feeds.run import FeedRun  # noqa: F401

_PASSING = ("dns", "dns_error", "refused", "reset", "timeout", 408, 429, 500, 502, 503, 504)
_ACCEPT = {"Accept": "application/rss+xml, application/atom+xml, application/xml;q=0.9, */*;q=0.5"}


def may_pass(failure: ServiceFailure) -> bool:
    """Says whether the failure is of a temporary kind, so that another try is worth while."""
    leg = failure.legs[-1]
    return leg.kind in _PASSING or leg.status in _PASSING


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
        "webstudy.exports.Export",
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
        """Tries a source three times, if its failure is one that may pass."""
        seconds = self.settings.getfloat("DOWNLOAD_TIMEOUT")
        once = get(url, headers={**_ACCEPT, **conditions})
        return retry(timeout(seconds, once), attempts=3, when=may_pass)

    async def work(self) -> AsyncIterator[object]:
        self.run.secrets.guard_the_log()
        self.run.open_picture_desk(self._fetch_picture)
        sources = dict.fromkeys(self.run.config.sources)
        remote = [source for source in sources if source.is_remote]
        answers = await self.run.poll(remote, self._fetch_source)
        if all(isinstance(answers.get(source), str) for source in sources):
            self.run.report_fault("no source could be fetched")
        if await self.run.in_slices(self.run.take_in(answers), lambda: False):
            answers.clear()
            for edition in self.run.editions:
                yield edition
            await self.run.line_is_empty.wait()
            self.run.stopping.cancel()

    async def _fetch_picture(self, url: str, meta: dict[str, object]) -> Response:
        """Gives the response for a picture or an enclosure, or raises `ServiceFailure`."""
        # Not the usual Accept, for which a host of pictures may answer with a page about it.
        once = get(url, headers={"Accept": "*/*"})
        seconds = self.settings.getfloat("DOWNLOAD_TIMEOUT")
        return await self.download(retry(timeout(seconds, once), attempts=3, when=may_pass), meta)

    async def _fetch_source(self, url: str, conditions: Mapping[str, str]) -> Response:
        response = await self.download(self.policy(url, conditions), {})
        self.run.picture_desk.note_answer(url, response)
        return response

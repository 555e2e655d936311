"""The site copier, which is run as `scrapy crawl websnarf`. See docs/mirroring.md."""

from webstudy.links.mirror_run import MirrorRun
from webstudy.links.plan import CRAWL_ARGUMENTS
from webstudy.links.visiting import Asked, Visit
from webstudy.runs.errors import BadInput
from webstudy.spiders import charliespider


class Websnarf(charliespider.CharlieSpider):
    """Copies a site so that it works from disk."""

    name = "websnarf"
    arguments = CRAWL_ARGUMENTS
    run_class = MirrorRun
    run: MirrorRun
    custom_settings = charliespider.CharlieSpider.custom_settings | {
        "CONCURRENT_REQUESTS": 16,
        "DOWNLOAD_MAXSIZE": 200 * 1024 * 1024,
        "DOWNLOAD_TIMEOUT": 180,
    }

    def __init__(self, /, **given: object) -> None:
        if given.pop("render", "never") != "never":
            raise BadInput("websnarf copies pages as served, scripts included: leave render= out")
        super().__init__(**given)

    async def visit(self, asked: Asked) -> Visit:
        """Visits a URL as the link checker does, and hands the result to the mirror."""
        result = await super().visit(asked)
        self.run.mirror.keep(result)
        return result

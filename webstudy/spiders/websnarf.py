"""The site copier, which is run as `scrapy crawl websnarf`. See docs/mirroring.md."""

from collections.abc import AsyncIterator
from dataclasses import replace

from scrapy.http import Response

from webstudy.items import Resource, Resources
from webstudy.links import visiting
from webstudy.links.frontier import MAX_REDIRECTS
from webstudy.links.mirror.downloads import may_pass
from webstudy.links.mirror.run import MirrorRun
from webstudy.links.plan import CRAWL_ARGUMENTS
from webstudy.links.visiting import Asked, Need, Visit
from webstudy.pages.headers import status_text
from webstudy.runs.errors import BadInput
from webstudy.services.scope import Scope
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

    async def work(self) -> AsyncIterator[Resources]:
        try:
            async for batch in super().work():
                yield batch
        finally:
            self.run.has_tried_every_url = self.crawl.is_finished

    def headers_for(self, asked: Asked) -> dict[str, str]:
        """Adds the headers that ask for a stored file only if it has changed."""
        conditions = self.run.downloads.conditions(asked.url) if asked.need is Need.COPY else {}
        return conditions | super().headers_for(asked)

    async def fetch(self, asked: Asked, scope: Scope) -> Response:
        """Fetches a URL, unless a stopped run has just done so. A 304 gives the stored file."""
        downloads = self.run.downloads
        # The start page is always asked for: it shows that the site is up, and may set a cookie.
        stored = downloads.of_the_stopped_run(asked.url) if self.run.start_url else None
        response = stored or await super().fetch(asked, scope)
        return downloads.confirmed(asked.url, response) if response.status == 304 else response

    async def visit(self, asked: Asked) -> Visit:
        """Visits a URL as the link checker does, and stores the answer for the copy.

        After a fault that may pass, the earlier answer stands in, and its links are followed.
        """
        downloads, result = self.run.downloads, await super().visit(asked)
        resource = result.resource
        if resource.location and downloads.has_file(asked.url):
            resource = await self._fault_beyond(asked, result) or resource
        elif not (resource.kind or resource.location) and (resource.status or 0) >= 300:
            resource.kind, resource.detail = "http_error", status_text(resource.status or 0)
        if not may_pass(resource):
            downloads.take(result)
            return result
        earlier = downloads.fall_back(resource) if self.run.start_url else None
        if earlier is None:
            return Visit(resource, result.response)

        async def stored(asked: Asked, scope: Scope) -> Response:
            return earlier

        kept = (await visiting.visit(asked, self.plan, stored)).resource
        return Visit(replace(resource, links=kept.links, location=kept.location), earlier)

    async def _fault_beyond(self, asked: Asked, redirect: Visit) -> Resource | None:
        """Sees if a file's new redirect ends in a passing fault, such as a page of maintenance."""
        step, seen = redirect, {asked.url}
        while step.resource.location and len(seen) <= MAX_REDIRECTS:
            url = step.resource.location.partition("#")[0]
            is_allowed = self.plan.external or self._is_own(url)
            if self.plan.excludes(url) or not is_allowed:
                return None
            if url in seen:
                return Resource(asked.url, None, "redirect_loop", "its redirects go in a circle")
            seen.add(url)
            onward = Asked(url, Need.ANCHORS, step.was_private, asked.referrer)
            step = await visiting.visit(onward, self.plan, super().fetch)
        end = step.resource
        if not may_pass(end):
            return None
        return Resource(asked.url, end.status, end.kind, f"{end.detail} (redirected to {end.url})")

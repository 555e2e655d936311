"""The site copier, which is run as `scrapy crawl websnarf`. See docs/mirroring.md."""

from collections.abc import AsyncIterator
from dataclasses import replace

from scrapy.http import Response

from webstudy.items import Resource, Resources
from webstudy.pages.headers import content_type_of, status_text
from webstudy.runs.errors import BadInput
from webstudy.services.scope import Scope
from webstudy.spiders import charliespider
from webstudy.studies.links.checking import visiting
from webstudy.studies.links.checking.frontier import MAX_REDIRECTS
from webstudy.studies.links.checking.visiting import Asked, Need, Visit
from webstudy.studies.links.mirror.content_types import true_type
from webstudy.studies.links.mirror.downloads import may_pass
from webstudy.studies.links.mirror.run import MirrorRun
from webstudy.studies.links.plan import CRAWL_ARGUMENTS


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
        if response.status == 304:
            response = downloads.confirmed(asked.url, response)
        content_type = true_type(asked.url, content_type_of(response), response.body)
        if content_type:
            response.headers["Content-Type"] = content_type
        return response

    async def visit(self, asked: Asked) -> Visit:
        """Visits a URL as the link checker does, and stores the answer for the copy.

        After a fault that may pass, the earlier answer stands in, and its links are followed.
        """
        downloads = self.run.downloads
        result = await super().visit(asked)
        resource = await self._hidden_fault(asked, result) or result.resource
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

    async def _hidden_fault(self, asked: Asked, result: Visit) -> Resource | None:
        """Finds a fault in an answer that a link checker would accept, but a copy cannot use."""
        downloads = self.run.downloads
        answer = result.resource
        if answer.location:
            has_file = downloads.has_file(asked.url)
            return await self._fault_beyond(asked, result) if has_file else None
        status = answer.status or 0
        has_no_file = status >= 300 and not answer.kind
        why = status_text(status) if has_no_file else downloads.doubt(asked.url, result)
        return Resource(asked.url, status, "http_error", why) if why else None

    async def _fault_beyond(self, asked: Asked, redirect: Visit) -> Resource | None:
        """Sees if a file's new redirect ends in a passing fault, such as a page of maintenance."""
        step = redirect
        seen = {asked.url}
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
        why = end.detail if may_pass(end) else self.run.downloads.doubt(asked.url, step)
        if not why:
            return None
        kind = end.kind or "http_error"
        return Resource(asked.url, end.status, kind, f"{why} (redirected to {end.url})")

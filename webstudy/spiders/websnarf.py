"""The site copier, which is run as `scrapy crawl websnarf`. See docs/mirroring.md."""

from collections.abc import AsyncIterator
from dataclasses import replace

from scrapy.http import Response

from webstudy.pages.headers import content_type_of
from webstudy.runs.errors import BadInput
from webstudy.services.scope import Scope
from webstudy.spiders import charliespider
from webstudy.studies.links.checking import visiting
from webstudy.studies.links.checking.frontier import MAX_REDIRECTS
from webstudy.studies.links.checking.visiting import ReadLevel, VisitRequest, VisitResult
from webstudy.studies.links.items import Resource, Resources
from webstudy.studies.links.mirror.downloads import effective_content_type, is_inconclusive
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

    def headers_for(self, request: VisitRequest) -> dict[str, str]:
        """Makes the GET of a stored file conditional."""
        headers = super().headers_for(request)
        if request.level is ReadLevel.COPY:
            return self.run.downloads.conditions(request.url) | headers
        return headers

    async def fetch(self, request: VisitRequest, scope: Scope) -> Response:
        """Fetches a URL, unless a stopped run has just done so. A 304 gives the stored file."""
        downloads = self.run.downloads
        url = request.url
        # The start page is always fetched: it shows that the site is up, and may set a cookie.
        resumed = None if request.is_start else downloads.resume(url)
        response = resumed or await super().fetch(request, scope)
        if response.status == 304:
            response = downloads.reuse_unchanged(url, response)
        content_type = effective_content_type(url, content_type_of(response), response.body)
        if content_type:
            response.headers["Content-Type"] = content_type
        return response

    async def visit(self, request: VisitRequest) -> VisitResult:
        """Visits a URL as the link checker does, and stores the response for the copy.

        If it fails without being gone, the earlier run's file is kept and its links are followed.
        """
        downloads = self.run.downloads
        result = await super().visit(request)
        if result.resource.location:
            soft_failure = await self._failure_behind_redirect(request, result)
        else:
            soft_failure = downloads.soft_failure(result)
        if soft_failure:  # it is taken for a sign of an outage, and so is retried
            result = VisitResult(soft_failure, result.response, is_transient=True)
        if not is_inconclusive(result.resource):
            downloads.store(result)
            return result
        earlier = None if request.is_start else downloads.keep_earlier(result.resource)
        if earlier is None:
            return result

        async def fetch_earlier(request: VisitRequest, scope: Scope) -> Response:
            return earlier

        kept = (await visiting.visit(request, self.plan, fetch_earlier)).resource
        failure = replace(result.resource, links=kept.links, location=kept.location)
        failure.fingerprint = kept.fingerprint
        return VisitResult(failure, earlier, result.is_transient)

    async def _failure_behind_redirect(
        self, request: VisitRequest, redirect: VisitResult
    ) -> Resource | None:
        """Follows a stored file's new redirect, which may end at an error or a maintenance page."""
        downloads = self.run.downloads
        if not downloads.has_file(request.url):
            return None
        hop = redirect
        seen = {request.url}
        while hop.resource.location and len(seen) <= MAX_REDIRECTS:
            url = hop.resource.location.partition("#")[0]
            is_allowed = self.plan.external or self.is_own_host(url)
            if self.plan.excludes(url) or not is_allowed:
                return None
            if url in seen:
                return Resource(request.url, None, "redirect_loop", "its redirects go in a circle")
            seen.add(url)
            hop_request = VisitRequest(url, ReadLevel.ANCHORS, hop.was_private, request.referrer)
            hop = await self.visit_uncached(hop_request._replace(login=hop.resource.location_login))
        end = hop.resource
        why = end.detail if is_inconclusive(end) else downloads.why_suspect(request.url, hop)
        if not why:
            return None
        kind = end.kind or "http_error"
        return Resource(request.url, end.status, kind, f"{why} (redirected to {end.url})")

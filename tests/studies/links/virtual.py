"""Runs a link check in this process and on a virtual clock, against pages that are only data."""

import asyncio
from dataclasses import dataclass

from scrapy import Request
from scrapy.http import Response

from tests.fetching.virtual import VirtualLoop, now
from tests.madeup.processes import Run
from tests.madeup.replies import Reply, as_reply
from webstudy.runs.arguments import Arguments
from webstudy.runs.errors import CannotContinue
from webstudy.services import FailedLeg, ServiceFailure
from webstudy.studies.links.checking import visiting
from webstudy.studies.links.checking.crawling import Crawl
from webstudy.studies.links.checking.frontier import Frontier
from webstudy.studies.links.checking.masking import EarlierSite
from webstudy.studies.links.plan import CHECK_ARGUMENTS, read_plan
from webstudy.studies.links.results.earlier import stored_site
from webstudy.studies.links.results.reports import write_reports
from webstudy.studies.links.store import LinkStore

SITE = "http://site.test/"


@dataclass
class NoAnswer:
    """A fetch that fails with this kind of `FailedLeg`."""

    kind: str


class VirtualSite:
    """`pages` are by path, or by URL for other hosts, and "*" answers any other path.

    A page that is a list gives each reply once, and the last from then on.
    """

    def __init__(self, folder):
        self.folder = folder
        self._earlier = EarlierSite()
        self.fetches = []
        """The path or URL of each fetch, with its time."""

    def times(self, path):
        return [round(time, 6) for fetched, time in self.fetches if fetched == path]

    def check(self, pages, **arguments):
        """Checks the site, writes the reports, and gives the faults in place of stderr."""
        self._pages = pages
        self._plan = read_plan(Arguments({"url": SITE} | arguments, CHECK_ARGUMENTS))
        with (
            LinkStore.open(self.folder, write=True) as store,
            asyncio.Runner(loop_factory=VirtualLoop) as runner,
        ):
            if store.fact("finished"):
                self._earlier = stored_site(store)
            store.begin(self._plan, "charliespider")
            runner.run(self._crawl(store))
            outcome = write_reports(store)
        return Run(outcome.exit_status, "", "\n".join(outcome.status.faults), self.folder)

    async def _crawl(self, store):
        frontier = Frontier(self._plan, lambda source, link: False, is_mirror=False)
        crawl = Crawl(self._plan, frontier, self._visit, 64, self._earlier)
        self._masked = crawl.masked
        try:
            await crawl.visit_start_page()
            async for batch in crawl.run():
                store.add(batch.resources)
            await crawl.check_for_outage(self._visit)
            await crawl.check_for_masking(self._visit)
            ending = {"finished": "2020-01-01"}
        except CannotContinue as error:
            ending = {"faults": [str(error)]}
        left_out = {}
        for url, why in frontier.left_out.items():
            left_out.setdefault(why, []).append(url)
        with store.transaction():
            store.note(start=crawl.start_url, left_out=left_out, **ending)

    async def _visit(self, request):
        if request.url in self._masked:
            return visiting.VisitResult(self._masked[request.url])
        return await visiting.visit(request, self._plan, self._fetch)

    async def _fetch(self, request, scope):
        url = request.url
        path = url.replace(SITE, "/")
        self.fetches.append((path, now()))
        reply = self._pages.get(path, self._pages.get("*", Reply("", 404)))
        if isinstance(reply, list):
            reply = reply[min(len(self.times(path)), len(reply)) - 1]
        if isinstance(reply, NoAnswer):
            raise ServiceFailure([FailedLeg(reply.kind, "made up", url)])
        reply = as_reply(reply)
        await asyncio.sleep(reply.delay)
        headers = {"Content-Type": "text/html; charset=utf-8"} | reply.headers
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        response = Response(url, reply.status, headers, body, request=Request(url))
        if reply.status >= 400:
            raise ServiceFailure([FailedLeg("status", str(reply.status), url, response=response)])
        return response

"""A live census on the virtual clock, in which only the network and the pages are made up.

The spider's service, the rate limiter, the retries, the outage watch and the scheduler are real.
"""

import asyncio
import math
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple

from scrapy import Request
from scrapy.http import Response
from scrapy.settings import Settings

from tests.fetching.virtual import VirtualLoop, now
from tests.madeup.replies import RateLimit
from webstudy.fetching.client.messages import LocalFault
from webstudy.fetching.interpreter import Interpreter
from webstudy.fetching.pacing import ServerPacer
from webstudy.items import CountedPage
from webstudy.pages.urls import host_of, origin_of
from webstudy.runs.errors import CannotContinue
from webstudy.services import ServiceFailure
from webstudy.services.scope import ANSWERED_PRIVATELY, SCOPE, Scope
from webstudy.spiders.tablecensus import TableCensus
from webstudy.studies.census.live.crawl import LiveCensus, read_backoff
from webstudy.studies.census.live.inspection import PageSummary
from webstudy.studies.census.names import Target


@dataclass
class SimulatedSite:
    """A site whose home page links to `/1`, `/2` and so on."""

    pages: int = 3
    latency: float = 0.02
    replies: dict = field(default_factory=dict)
    """For a path or a whole URL, its replies in turn, of which the last repeats.

    A reply is a status, a status with the seconds of its Retry-After, or a kind of failure.
    """
    address: str | None = ""
    """Names with the same address share a server. By default each has its own, and None is none."""
    dns_seconds: float = 0
    refuses: bool = False
    links: dict | None = None
    """For each path, the links of its page, in place of those to `/1`, `/2` and so on."""

    def reply_to(self, url, path):
        if self.refuses:
            return "refused"
        replies = self.replies.get(url) or self.replies.get(path) or [200]
        return replies.pop(0) if len(replies) > 1 else replies[0]


class SentRequest(NamedTuple):
    at: float
    name: str
    url: str


def down_between(start, end=math.inf):
    return lambda time: start <= time < end


def flapping(start=2, end=math.inf):
    """An outage of one second in every three."""
    return lambda time: start <= time < end and (time - start) % 3 < 1


class SimulatedCensus:
    """Call `run`, and then look at `results`, `fault`, `requests`, `dns_cache` and `seconds`."""

    pick = "spread"

    def __init__(self, sites, is_down=lambda time: False, rate_limits=None, **settings):
        self.sites = sites
        self.elsewhere = {}
        """Sites that exist, but are not among the names to survey."""
        self.is_down = is_down
        self.rate_limits = rate_limits or {}
        """For an address, the requests a second that it allows, and its reply to any more."""
        self.settings = Settings()
        self.settings.setmodule("webstudy.settings")
        self.settings.setdict(settings, "cmdline")
        self.results = {}
        self.finished_at = {}
        self.fault = None
        self.requests = []
        self.dns_cache = Counter()
        self._resolved = set()
        self._has_robots_txt = set()
        self._next_turn = defaultdict(float)
        self._held_until = defaultdict(float)
        self._limiters = {}

    def run(self, seed=0, answered_earlier=()):
        random.seed(seed)
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            runner.run(self._run(list(answered_earlier)))
        return self

    @property
    def outcomes(self):
        return {name: result.outcome for name, result in self.results.items()}

    @property
    def figures(self):
        """How many names have each outcome with each number of counted and of failed pages."""
        return Counter((x.outcome, len(x.pages), x.pages_failed) for x in self.results.values())

    def times_of(self, url):
        return [request.at for request in self.requests if request.url == url]

    async def _run(self, answered_earlier):
        self._servers = ServerPacer(10, self.settings.getfloat("DOWNLOAD_DELAY"))
        spider = TableCensus()
        spider.settings = self.settings
        job = SimpleNamespace(has_domain_list=True, records=False, analysis=None, max_pages=10)
        job.pick = self.pick
        job.subdomains = ()
        store = SimpleNamespace(
            pending_targets=lambda: map(Target, self.sites),
            answering_urls=lambda count: answered_earlier,
            is_outranked=lambda name, site: False,
            predates_pick=lambda: False,
            is_listed=self.sites.__contains__,
        )
        run = SimpleNamespace(settings=self.settings, job=job, store=store)
        backoff = read_backoff(self.settings)
        census = LiveCensus(run, spider.policy, self._download, self, backoff, self)
        try:
            async for result in census.results():
                assert result.name not in self.results
                self.results[result.name] = result
                self.finished_at[result.name] = now()
        except CannotContinue as error:
            self.fault = str(error)
        self.seconds = now()

    # What the census asks of `FetchControl` and `PageInspector`.

    def held_for(self, url):
        return max(0, self._held_until[host_of(url)] - now())

    def waiting_for_servers(self):
        return self._servers.waiting

    def forget_address(self, url):
        self._resolved.discard(host_of(url))

    def forget_cookies(self, cookiejar):
        pass

    async def inspect(self, reader, site_page):
        url = site_page.fetched.url
        site = self.sites[site_page.name]
        links = site.links or {"/": [f"/{number}" for number in range(1, site.pages)]}
        references = links.get(url.removeprefix(origin_of(url)), [])
        return PageSummary(CountedPage(url, "", ()), (), url, references, False)

    # The network.

    async def _download(self, service, meta):
        async def fetch(leg):
            scope = meta.get(SCOPE, Scope())
            origin = origin_of(leg.url)
            if origin not in self._has_robots_txt and not meta.get("dont_obey_robotstxt"):
                robots_txt = await self._request(leg, scope, f"{origin}/robots.txt")
                if robots_txt.status in (408, 429) or robots_txt.status >= 500:
                    raise ServiceFailure([leg.failed("robots", "robots.txt failed", robots_txt)])
                self._has_robots_txt.add(origin)
            response = await self._request(leg, scope, leg.url)
            if response.status >= 400:
                raise ServiceFailure([leg.failed("status", str(response.status), response)])
            return response

        return await Interpreter(fetch, lambda key: None).run(service)

    async def _request(self, leg, scope, url):
        host = host_of(url)
        name = host.removeprefix("www.")
        site = self.sites.get(name) or self.elsewhere[name]
        await self._wait_for_host(leg, host)
        await self._look_up(leg, host, site)
        address = site.address or name
        server = self._servers.limiter_for(host, address)
        permit = server.try_acquire() or await self._wait_for_server(leg, scope, server)
        server.mark_sent(permit)
        is_cut_off = self.is_down(now()) and not site.refuses
        reply = "reset" if is_cut_off else self._reply(site, address, url)
        self.requests.append(SentRequest(now(), name, url))
        if reply == "timeout":
            leg.connected = True
            await asyncio.Future()
        if isinstance(reply, str):
            await asyncio.sleep(0.005)
            if reply == "local":
                raise LocalFault("made up")
            raise ServiceFailure([leg.failed(reply, "made up")])
        await asyncio.sleep(site.latency)
        status, retry_after = reply if isinstance(reply, tuple) else (reply, 0)
        self._held_until[host] = now() + min(retry_after, 60)
        self._servers.record(server, permit, host, status)
        leg.connected = True
        leg.answered = True
        headers = {"Content-Type": "text/html", "Retry-After": str(retry_after)}
        request = Request(url, meta={ANSWERED_PRIVATELY: False})
        return Response(url, status, headers, url.encode(), request=request)

    async def _wait_for_host(self, leg, host):
        turn = max(now(), self._next_turn[host], self._held_until[host])
        self._next_turn[host] = turn + self.settings["DOWNLOAD_DELAY"] * random.uniform(0.5, 1.5)
        leg.clock.pause()
        await asyncio.sleep(turn - now())
        leg.clock.resume()

    async def _look_up(self, leg, host, site):
        if host in self._resolved:
            return
        self.dns_cache[host] += 1
        is_down = self.is_down(now())
        await asyncio.sleep(0.005 + (0 if is_down else site.dns_seconds))
        if is_down or site.address is None:
            raise ServiceFailure([leg.failed("dns", f"{host} has no address")])
        self._resolved.add(host)

    async def _wait_for_server(self, leg, scope, server):
        if scope.defer_if and not leg.answered and scope.defer_if(server):
            raise ServiceFailure([leg.failed("crowded", "made up")])
        leg.clock.pause()
        permit = await self._servers.acquire(server)
        leg.clock.resume()
        return permit

    def _reply(self, site, address, url):
        if address in self.rate_limits:
            if address not in self._limiters:
                self._limiters[address] = RateLimit(*self.rate_limits[address])
                self._limiters[address].checked_at = now()
            if not self._limiters[address].admits(now()):
                return self._limiters[address].refusal
        return site.reply_to(url, url.removeprefix(origin_of(url)))


def broad_web(count, seed):
    """Sites as in benchmarks/broad_crawl.py, and the outcome and pages that each must get."""
    dice = random.Random(seed)
    sites = {}
    expected = {}
    for number in range(count):
        pages = dice.randint(1, 14)
        shared = dice.choice(list(BROAD_RATE_LIMITS))
        fails_once = {f"/{page or ''}": [500, 200] for page in range(pages)}
        kinds = [
            (100, "ok", {"address": shared, "pages": 1}),
            (50, "ok", {"address": shared, "pages": dice.randint(1, 4)}),
            (190, "ok", {}),
            (10, "ok", {"replies": fails_once | {"/robots.txt": [500, 200]}}),
            (20, "ok", {"latency": 1}),
            (10, "ok", {"dns_seconds": 3}),
            (25, "dns", {"address": None}),
            (25, "dns", {"address": None, "dns_seconds": 5}),
            (10, "refused", {"refuses": True}),
            (5, "reset", {"replies": {"/robots.txt": ["reset"]}}),
            (5, "timeout", {"replies": {"/robots.txt": ["timeout"]}}),
        ]
        ((_, outcome, options),) = dice.choices(kinds, [kind[0] for kind in kinds])
        name = f"site{number}.com"
        sites[name] = SimulatedSite(**{"pages": pages} | options)
        expected[name] = outcome, min(sites[name].pages, 10) if outcome == "ok" else 0
    return sites, expected


BROAD_RATE_LIMITS = {"roomy": (20, 503), "tight": (8, 503), "strict": (8, (429, 1))}

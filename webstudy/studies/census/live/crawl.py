"""Assembles a live census from a run's settings and the spider's means of fetching."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from scrapy.http import Response
from scrapy.settings import BaseSettings

from webstudy.fetching.control import FetchControl
from webstudy.fetching.rendering.renderer import Renderer
from webstudy.fetching.rendering.traffic import RenderAccess
from webstudy.fetching.resolver import has_custom_resolver
from webstudy.fetching.retrying import Backoff
from webstudy.items import SurveyedName
from webstudy.pages.urls import origin_of, site_of
from webstudy.runs.errors import BadInput
from webstudy.services import Service, ServiceFailure
from webstudy.services.scope import SCOPE, Scope
from webstudy.studies.census.live.fetcher import PageFetcher, TriesNext
from webstudy.studies.census.live.inspection import PageInspector
from webstudy.studies.census.live.outage import PROBE_URLS, OutageWatch
from webstudy.studies.census.live.outcomes import shows_network_is_up
from webstudy.studies.census.live.retries import NetworkHealth, SurveyRetries
from webstudy.studies.census.live.scheduler import SurveyScheduler, available_slots
from webstudy.studies.census.live.survey import Survey, SurveyRules
from webstudy.studies.census.names import Target
from webstudy.studies.census.recording.writing import Recorder
from webstudy.studies.census.run import CensusRun
from webstudy.studies.census.sites import Sites

MAX_STARTUP_GRACE = 5.0
"""For how many seconds a run in which nothing has answered yet suspects its own network."""

# A fixed pause could fall in step with a network that goes down at regular times.
_JITTER = (0.7, 1.3)


def read_backoff(settings: BaseSettings) -> Backoff:
    """Reads WEBSTUDY_RETRY_PAUSES, and raises `BadInput` if it is not a list of seconds."""
    name = "WEBSTUDY_RETRY_PAUSES"
    with suppress(TypeError, ValueError):
        pauses = [float(each) for each in settings.getlist(name)]
        if all(0 <= pause < math.inf for pause in pauses):
            return Backoff.from_pauses(pauses, _JITTER)
    raise BadInput(f"bad setting {name}={settings[name]}: a good value is {name}=1,3,8")


@dataclass
class LiveCensus:
    """Surveys the pending names of a run on the live web."""

    run: CensusRun
    policy: Callable[[list[str], TriesNext | None], Service]
    """Builds the service that fetches the first of some URLs that gives a page."""
    download: Callable[[Service, dict[str, Any]], Awaitable[Response]]
    """Runs a service with the given meta."""
    control: FetchControl
    backoff: Backoff
    inspector: PageInspector
    renderer: Renderer | None = None

    async def results(self) -> AsyncIterator[SurveyedName]:
        """Yields each name's result. It raises `CannotContinue` if our own network is down."""
        settings = self.run.settings
        store = self.run.store
        watch = None
        if settings.getbool("WEBSTUDY_NETWORK_CHECK"):
            max_outage = sum(self.backoff.pauses)
            health = NetworkHealth(min(max_outage, MAX_STARTUP_GRACE))
            probe_urls = store.answering_urls(PROBE_URLS)
            watch = OutageWatch(probe_urls, self._probe, self.control.held_for, health, max_outage)
        else:
            health = NetworkHealth(startup_grace=0)
        scheduler = SurveyScheduler(
            partial(self._new_survey, health, self._rules()),
            self.control.waiting_for_servers,
            watch,
            available_slots(settings.getint("CONCURRENT_REQUESTS")),
        )
        async for result in scheduler.run(store.pending_targets()):
            self.control.forget_cookies(result.name)
            yield result

    def _rules(self) -> SurveyRules:
        job = self.run.job
        store = self.run.store
        is_old = store.predates_pick()
        return SurveyRules(
            max_pages=job.max_pages,
            pick=job.pick,
            counts_copies=is_old,
            finds_shared_homes=not is_old,
            # The user did not choose the names of a range one by one, so they may not lead to
            # private addresses, unless a resolver of the user's own sends them there.
            is_trusted=job.has_domain_list or has_custom_resolver(self.run.settings),
            site_of=site_of if is_old else Sites(job.subdomains, store.is_listed).of,
            is_outranked=store.is_outranked,
        )

    def _new_survey(self, health: NetworkHealth, rules: SurveyRules, target: Target) -> Survey:
        job = self.run.job
        name = target.name
        own_cookies = {"cookiejar": name}

        async def download_page(
            urls: list[str], tries_next: TriesNext | None, scope: Scope
        ) -> Response:
            return await self.download(self.policy(urls, tries_next), {SCOPE: scope} | own_cookies)

        async def download_asset(url: str, service: Service, meta: dict[str, Any]) -> Response:
            return await self.download(service, meta | own_cookies)

        render = None
        if self.renderer:
            access = RenderAccess(download_asset, target.hosts() if rules.is_trusted else ())
            render = partial(self.renderer.render, access)
        recorder = Recorder(name, rules.pick, rules.max_pages) if job.records else None
        fetcher = PageFetcher(name, download_page, job.analysis, self.inspector, render, recorder)
        retries = SurveyRetries(name, self.backoff, health)
        return Survey(target, fetcher, retries, rules)

    async def _probe(self, url: str) -> bool:
        """True if the URL's host answers a request for robots.txt, after a fresh DNS look-up."""
        self.control.forget_address(url)
        meta = {"dont_obey_robotstxt": True, "dont_redirect": True, "dont_cache": True}
        try:
            await self.download(self.policy([f"{origin_of(url)}/robots.txt"], None), meta)
        except ServiceFailure as failure:
            return shows_network_is_up(failure.legs[-1])
        return True

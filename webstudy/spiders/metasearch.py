"""The meta-search, which is run as `scrapy crawl metasearch`. See docs/search.md."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from scrapy.http import Response

from webstudy.items import EngineAnswer, QueryResult
from webstudy.pages.urls import host_of
from webstudy.runs.formatting import printable
from webstudy.services import Service, ServiceFailure, check, get, hedge
from webstudy.services.scope import ANSWERED_PRIVATELY, SCOPE, Scope
from webstudy.spiders import Study
from webstudy.studies.search.asking import Asker, now
from webstudy.studies.search.engine import SLOTS, Engine
from webstudy.studies.search.job import ARGUMENTS
from webstudy.studies.search.run import SearchRun

_DEADLINE_SHARE_OF_A_MIRROR = 0.25


class MetaSearch(Study[SearchRun]):
    """Asks several search engines at once, and merges their results into one list."""

    name = "metasearch"
    arguments = ARGUMENTS
    run_class = SearchRun
    pipelines = (
        "webstudy.studies.search.pipelines.CollectResults",
        "webstudy.exports.Export",
        "webstudy.studies.search.pipelines.ReportSearch",
    )
    custom_settings = {
        "DOWNLOAD_DELAY": 0,  # each engine has its own interval
        "CONCURRENT_REQUESTS_PER_DOMAIN": 16,
        "DOWNLOAD_MAXSIZE": 16 * 1024 * 1024,  # a full page of arXiv or Crossref has 5 MB or more
        "HTTPCACHE_IGNORE_HTTP_CODES": [403, 429, 503],  # or asking again would repeat a refusal
    }

    def policy(self, mirrors: list[Service], is_good: Callable[[Response], bool]) -> Service:
        """Asks an engine's next mirror too, if one is slow or gives a bad reply."""
        delay = _DEADLINE_SHARE_OF_A_MIRROR * self.run.job.deadline
        return hedge(delay, *(check(mirror, is_good) for mirror in mirrors))

    async def work(self) -> AsyncIterator[QueryResult]:
        self.run.secrets.guard_the_log()
        job = self.run.job
        askers = [self._asker(engine) for engine in self.run.job.engines]
        described = {url: asyncio.ensure_future(self._described(url)) for url in job.descriptions}
        for query in job.queries:
            deadline = now() + job.deadline
            self.run.query = query
            self.run.askers = list(askers)
            asked = [asker.ask(query, job.limit, deadline) for asker in askers]
            asked += [self._ask_described(*each, query, deadline) for each in described.items()]
            yield self.run.merged(await asyncio.gather(*asked))

    def _asker(self, engine: Engine, scope: Scope | None = None) -> Asker:
        if scope is None:
            urls = (
                x.first_url()
                for x in engine.requests(dict.fromkeys(SLOTS, 1), self.run.environment)
            )
            hosts = {host_of(url) for url in urls if url}
            # A redirect must not carry a key to another host.
            avoids = (lambda url: host_of(url) not in hosts) if engine.variables() else None
            scope = Scope(hosts, avoids=avoids)
        meta = {SCOPE: scope, "dont_obey_robotstxt": not engine.robots}
        return Asker(
            engine,
            lambda *given: self.download(self.policy(*given), meta),
            self.run.environment,
            self.run.patience,
        )

    async def _described(self, typed: str) -> Asker | str:
        """Makes an asker from an OpenSearch description, or gives the reason why it cannot."""
        from webstudy.studies.search import (
            opensearch,  # not at the start of every command: it brings NumPy
        )

        url = typed
        scope = Scope({host_of(typed)})
        try:
            for _ in range(2):
                meta = {SCOPE: scope, "dont_obey_robotstxt": True}
                response = await self.download(self.policy([get(url)], bool), meta)
                scope = replace(scope, from_private_host=response.meta[ANSWERED_PRIVATELY])
                linked = opensearch.linked_description(response.body, response.url)
                if not linked:
                    break
                url = linked
            engine = opensearch.engine_of(response.body, response.url)
            engine.requests(dict.fromkeys(SLOTS, 1), {})
        except (ServiceFailure, ValueError) as error:
            return printable(f"no usable description: {error}")
        return self._asker(engine, scope)

    async def _ask_described(
        self, url: str, described: "asyncio.Future[Asker | str]", query: str, deadline: float
    ) -> EngineAnswer:
        began = now()
        await asyncio.wait([described], timeout=deadline - began)
        found = (
            described.result() if described.done() else "timeout: no description by the deadline"
        )
        if isinstance(found, str):
            return EngineAnswer(url, found, (), round(now() - began, 3))
        self.run.askers.append(found)
        return await found.ask(query, self.run.job.limit, deadline)

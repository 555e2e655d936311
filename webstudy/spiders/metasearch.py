"""`scrapy crawl metasearch`. See docs/search.md."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from scrapy.http import Response

from webstudy.items import EngineAnswer, Hit, QueryResult, ResultRow
from webstudy.pages.scope import ANSWERED_PRIVATELY, SCOPE, Scope
from webstudy.pages.urls import host_of
from webstudy.reporting.text import printable
from webstudy.runs.store import disk_errors
from webstudy.search.asking import Asker
from webstudy.search.engine import SLOTS, Engine
from webstudy.search.fusion import fuse
from webstudy.search.job import EXAMPLES, read_job
from webstudy.search.secrets import secrets_of
from webstudy.services import Service, ServiceFailure, check, get, hedge
from webstudy.spiders import Study

_DEADLINE_SHARE_OF_A_MIRROR = 0.25


class MetaSearch(Study):
    name = "metasearch"
    examples = EXAMPLES
    export_row = ResultRow
    custom_settings = {
        "ITEM_PIPELINES": {"webstudy.pipelines.SearchPipeline": 300},
        "DOWNLOAD_DELAY": 0,  # each engine has its own interval
        "CONCURRENT_REQUESTS_PER_DOMAIN": 16,
        "DOWNLOAD_MAXSIZE": 4 * 1024 * 1024,  # reading a reply holds up the other engines
    }

    def policy(self, mirrors: list[Service], is_good: Callable[[Response], bool]) -> Service:
        delay = _DEADLINE_SHARE_OF_A_MIRROR * self.job.deadline
        return hedge(delay, *(check(mirror, is_good) for mirror in mirrors))

    def prepare(self) -> None:
        self._environment = {**os.environ, "WEBSTUDY_CONTACT": self.settings["WEBSTUDY_CONTACT"]}
        self.job = read_job(self.arguments, self._environment)
        self._latest: tuple[str, list[Asker]] | None = None
        self._secrets = secrets_of(self.job.engines, self._environment)
        self.folder = self.run_folder("results.json")
        with disk_errors(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)

    async def work(self) -> AsyncIterator[QueryResult]:
        self._secrets.guard_the_log()
        job, askers = self.job, [self._asker(engine) for engine in self.job.engines]
        described = {url: asyncio.ensure_future(self._described(url)) for url in job.descriptions}
        for query in job.queries:
            # A list waits for the rate limits between its queries, not within their deadlines.
            await asyncio.sleep(max((x.next_turn for x in askers), default=0) - time.monotonic())
            deadline = time.monotonic() + job.deadline
            self._latest = query, list(askers)
            asked = [asker.ask(query, job.limit, deadline) for asker in askers]
            asked += [self._ask_described(*each, query, deadline) for each in described.items()]
            yield self._merged(query, await asyncio.gather(*asked))

    def latest_result(self) -> QueryResult | None:
        """With the answers that have come so far, if the run was stopped."""
        if self._latest is None:
            return None
        query, askers = self._latest
        return self._merged(query, [asker.answer(self.job.limit) for asker in askers])

    def _merged(self, query: str, given: list[EngineAnswer]) -> QueryResult:
        answers = _named_apart(list(map(self._hidden, given)))
        weights = {engine.name: engine.weight for engine in self.job.engines}
        return QueryResult(query, answers, fuse(query, answers, weights, self.job.limit))

    def _asker(self, engine: Engine, scope: Scope | None = None) -> Asker:
        if scope is None:
            urls = (
                x._first_url() for x in engine.requests(dict.fromkeys(SLOTS, 1), self._environment)
            )
            hosts = {host_of(url) for url in urls if url}
            # A redirect must not carry a key to another host.
            avoids = (lambda url: host_of(url) not in hosts) if engine.variables() else None
            scope = Scope(hosts, avoids=avoids)
        meta = {SCOPE: scope, "dont_obey_robotstxt": not engine.robots}
        return Asker(
            engine, lambda *given: self.download(self.policy(*given), meta), self._environment
        )

    async def _described(self, typed: str) -> Asker | str:
        """The engine, or the reason why there is none."""
        from webstudy.search import opensearch  # not at the start of every command: it brings NumPy

        url, scope = typed, Scope({host_of(typed)})
        try:
            for _ in range(2):
                meta = {SCOPE: scope, "dont_obey_robotstxt": True}
                response = await self.download(self.policy([get(url)], bool), meta)
                scope = replace(scope, from_private_host=response.meta[ANSWERED_PRIVATELY])
                if not (linked := opensearch.linked_description(response.body, response.url)):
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
        began = time.monotonic()
        await asyncio.wait([described], timeout=deadline - began)
        found = (
            described.result() if described.done() else "timeout: no description by the deadline"
        )
        if isinstance(found, str):
            return EngineAnswer(url, found, (), round(time.monotonic() - began, 3))
        assert self._latest is not None
        self._latest[1].append(found)
        return await found.ask(query, self.job.limit, deadline)

    def _hidden(self, answer: EngineAnswer) -> EngineAnswer:
        hits = tuple(Hit._make(map(self._secrets.hidden_in_result, hit)) for hit in answer.hits)
        return answer._replace(
            name=printable(answer.name), status=self._secrets.hidden(answer.status), hits=hits
        )


def _named_apart(answers: list[EngineAnswer]) -> list[EngineAnswer]:
    """Two descriptions may give the same ShortName."""
    names = [answer.name for answer in answers]
    return [
        answer._replace(name=f"{answer.name} ({earlier + 1})")
        if (earlier := names[:n].count(answer.name))
        else answer
        for n, answer in enumerate(answers)
    ]

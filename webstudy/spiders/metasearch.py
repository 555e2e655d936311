"""The meta-search, which is run as `scrapy crawl metasearch`. See docs/search.md."""

import asyncio
from collections.abc import AsyncIterator

from webstudy.items import EngineAnswer, QueryResult
from webstudy.runs.formatting import printable
from webstudy.services import ServiceFailure
from webstudy.spiders import Study
from webstudy.studies.search.client import EngineClient, now
from webstudy.studies.search.job import ARGUMENTS
from webstudy.studies.search.run import SearchRun


class MetaSearch(Study[SearchRun]):
    """Asks several search engines at once, and merges their results into one list."""

    name = "metasearch"
    arguments = ARGUMENTS
    run_class = SearchRun
    pipelines = (
        "webstudy.studies.search.pipelines.CollectResults",
        "webstudy.studies.search.pipelines.ReportSearch",
    )
    custom_settings = {
        "DOWNLOAD_DELAY": 0,  # each engine has its own interval
        "CONCURRENT_REQUESTS_PER_DOMAIN": 16,
        "DOWNLOAD_MAXSIZE": 16 * 1024 * 1024,  # a full page of arXiv or Crossref has 5 MB or more
        "HTTPCACHE_IGNORE_HTTP_CODES": [403, 429, 503],  # or a later run would replay a refusal
    }

    async def work(self) -> AsyncIterator[QueryResult]:
        run = self.run
        job = run.job
        run.secrets.guard_the_log()
        clients = [run.new_client(engine, self.download) for engine in job.engines]
        # These engines are known only once their descriptions have come, which delays no other.
        pending = {
            url: asyncio.ensure_future(self._opensearch_client(url)) for url in job.descriptions
        }
        for query in job.queries:
            deadline = now() + job.deadline
            run.query = query
            run.clients = list(clients)
            searches = [client.search(query, job.limit, deadline) for client in clients]
            for url, future in pending.items():
                searches.append(self._search_when_ready(url, future, query, deadline))
            yield run.merge_answers(await asyncio.gather(*searches))

    async def _opensearch_client(self, url: str) -> EngineClient | str:
        """Makes the client for an OpenSearch description, or returns why that is impossible."""
        from webstudy.studies.search import opensearch  # it loads NumPy, which most runs do without

        try:
            engine, scope = await opensearch.fetch_engine(url, self.download)
        except (ServiceFailure, ValueError) as error:
            return printable(f"no usable description: {error}")
        return self.run.new_client(engine, self.download, scope)

    async def _search_when_ready(
        self, url: str, future: "asyncio.Future[EngineClient | str]", query: str, deadline: float
    ) -> EngineAnswer:
        began = now()
        await asyncio.wait([future], timeout=deadline - began)
        client = future.result() if future.done() else "timeout: no description by the deadline"
        if isinstance(client, str):
            return EngineAnswer(url, status=client, hits=(), seconds=round(now() - began, 3))
        self.run.clients.append(client)
        return await client.search(query, self.run.job.limit, deadline)

"""One run of meta-search."""

import os
from collections.abc import Iterator
from dataclasses import asdict

from webstudy.items import Author, EngineAnswer, Hit, QueryResult, ResultRow
from webstudy.pages.urls import host_of
from webstudy.runs.folders import RunFiles
from webstudy.runs.formatting import printable
from webstudy.runs.run import Record, Run
from webstudy.runs.store import now
from webstudy.runs.waits import Waits
from webstudy.services.scope import Scope
from webstudy.studies.search.client import Downloader, EngineClient, WaitPolicy
from webstudy.studies.search.engine import Engine, secrets_of
from webstudy.studies.search.job import read_job
from webstudy.studies.search.works import fuse

_MIRROR_DELAY_AS_SHARE_OF_DEADLINE = 0.25


class SearchRun(Run):
    """Holds the queries, their results so far, and the engines that are being asked."""

    files = RunFiles(("results.json", "results.csv"), summary_keys=("queries", "failures"))
    record = ResultRow

    def prepare(self) -> None:
        self.started = now()
        self.environment = {**os.environ, "WEBSTUDY_CONTACT": self.settings["WEBSTUDY_CONTACT"]}
        self.job = read_job(self.arguments, self.environment)
        self.secrets = secrets_of(self.job.engines, self.environment)
        self.results: list[QueryResult] = []
        self._results_given = 0
        self.query = ""
        """The latest query that was sent to `clients`."""
        self.clients: list[EngineClient] = []
        self._wait_policy = None
        if self.job.max_wait is not None:
            self._wait_policy = WaitPolicy(self.job.max_wait, Waits(self.waiting_for).note)
        _ = self.folder  # an unusable folder is refused before any request

    def rows(self) -> Iterator[ResultRow]:
        """Yields the merged results of every query so far."""
        return (row for result in self.results for row in result.rows)

    def new_records(self) -> Iterator[Record]:
        """Gives the results of the queries that have been answered since the last call."""
        new = self.results[self._results_given :]
        self._results_given = len(self.results)
        return (asdict(row) for result in new for row in result.rows)

    def new_client(
        self, engine: Engine, download: Downloader, scope: Scope | None = None
    ) -> EngineClient:
        """Makes an engine's client. Without a `scope`, the engine's own hosts are trusted."""
        if scope is None:
            hosts = engine.hosts(self.environment)
            # A redirect must not carry a key to another host.
            avoids = (lambda url: host_of(url) not in hosts) if engine.variables() else None
            scope = Scope(hosts, avoids=avoids)
        return EngineClient(
            engine,
            download,
            scope,
            self.environment,
            mirror_delay=_MIRROR_DELAY_AS_SHARE_OF_DEADLINE * self.job.deadline,
            wait_policy=self._wait_policy,
        )

    def merge_answers(self, answers: list[EngineAnswer]) -> QueryResult:
        """Merges the engines' answers to the latest query into one list, without any secret."""
        answers = _with_unique_names(list(map(self._without_secrets, answers)))
        weights = {engine.name: engine.weight for engine in self.job.engines}
        rows = fuse(self.query, answers, weights, self.job.limit)
        return QueryResult(self.query, answers, rows)

    def unfinished_result(self) -> QueryResult | None:
        """Returns what has come so far, if the run was stopped in the middle of a query."""
        if not self.clients or any(result.query == self.query for result in self.results):
            return None
        return self.merge_answers([client.answer_so_far() for client in self.clients])

    def _without_secrets(self, answer: EngineAnswer) -> EngineAnswer:
        hits = tuple(map(self._hit_without_secrets, answer.hits))
        return answer._replace(
            name=printable(answer.name), status=self.secrets.hidden(answer.status), hits=hits
        )

    def _hit_without_secrets(self, hit: Hit) -> Hit:
        hide = self.secrets.hidden_in_result
        hit = Hit._make(hide(value) if isinstance(value, str) else value for value in hit)
        return hit._replace(authors=tuple(Author._make(map(hide, x)) for x in hit.authors))


def _with_unique_names(answers: list[EngineAnswer]) -> list[EngineAnswer]:
    """Two OpenSearch descriptions may give the same name, so the later ones are numbered."""
    names = [answer.name for answer in answers]
    named = []
    for position, answer in enumerate(answers):
        earlier = names[:position].count(answer.name)
        named.append(answer._replace(name=f"{answer.name} ({earlier + 1})") if earlier else answer)
    return named

"""One run of meta-search."""

import os
from collections.abc import Iterator

from webstudy.items import Author, EngineAnswer, Hit, QueryResult, ResultRow
from webstudy.runs.folders import RunFiles
from webstudy.runs.formatting import printable
from webstudy.runs.run import Run
from webstudy.runs.waits import Waits
from webstudy.studies.search.asking import Asker, Patience
from webstudy.studies.search.fusion import fuse
from webstudy.studies.search.job import read_job
from webstudy.studies.search.secrets import secrets_of


class SearchRun(Run):
    """Holds the queries, their results so far, and the engines that are being asked."""

    files = RunFiles(("results.json", "results.csv"), summary_keys=("queries", "failures"))

    def prepare(self) -> None:
        self.environment = {**os.environ, "WEBSTUDY_CONTACT": self.settings["WEBSTUDY_CONTACT"]}
        self.job = read_job(self.arguments, self.environment)
        self.secrets = secrets_of(self.job.engines, self.environment)
        self.results: list[QueryResult] = []
        self.query = ""
        """The latest query that was sent to `askers`."""
        self.askers: list[Asker] = []
        max_wait = self.job.max_wait
        waits = Waits(self.waiting_for)
        self.patience = None if max_wait is None else Patience(max_wait, waits.note)
        _ = self.folder  # an unusable folder is refused before any request

    def records(self) -> Iterator[ResultRow]:
        return (row for result in self.results for row in result.rows)

    def merged(self, answers: list[EngineAnswer]) -> QueryResult:
        """Merges the engines' answers to the latest query into one list, without any secret."""
        answers = _named_apart(list(map(self._hidden, answers)))
        weights = {engine.name: engine.weight for engine in self.job.engines}
        return QueryResult(self.query, answers, fuse(self.query, answers, weights, self.job.limit))

    def unfinished_result(self) -> QueryResult | None:
        """Gives what has come so far, if the run was stopped in the middle of a query."""
        if not self.askers or any(result.query == self.query for result in self.results):
            return None
        return self.merged([asker.answer(self.job.limit) for asker in self.askers])

    def _hidden(self, answer: EngineAnswer) -> EngineAnswer:
        hits = tuple(map(self._hidden_in_hit, answer.hits))
        return answer._replace(
            name=printable(answer.name), status=self.secrets.hidden(answer.status), hits=hits
        )

    def _hidden_in_hit(self, hit: Hit) -> Hit:
        hide = self.secrets.hidden_in_result
        hit = Hit._make(hide(value) if isinstance(value, str) else value for value in hit)
        return hit._replace(authors=tuple(Author._make(map(hide, x)) for x in hit.authors))


def _named_apart(answers: list[EngineAnswer]) -> list[EngineAnswer]:
    """Two OpenSearch descriptions may give the same name, so the later ones are numbered."""
    names = [answer.name for answer in answers]
    named = []
    for position, answer in enumerate(answers):
        earlier = names[:position].count(answer.name)
        named.append(answer._replace(name=f"{answer.name} ({earlier + 1})") if earlier else answer)
    return named

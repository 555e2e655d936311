"""Merges the engines' lists by reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009)."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import fsum

from webstudy.items import EngineAnswer, Hit, ResultRow
from webstudy.studies.search.authors import full_name
from webstudy.studies.search.works import grouped, keys_of, merged

K = 60
MAX_SNIPPET = 500


def fuse(
    query: str, answers: Iterable[EngineAnswer], weights: Mapping[str, float], limit: int
) -> list[ResultRow]:
    """Merges the answers into one list of at most `limit` rows, the best first.

    Each engine that lists a work adds `weight / (K + rank)` to its score. A work that an engine
    lists several times counts once, and takes one rank.
    """
    listed = [(answer.name, hit) for answer in answers for hit in answer.hits]
    groups = grouped([hit for _, hit in listed])
    work_at = {position: work for work, group in enumerate(groups) for position in group}
    votes: list[dict[str, float]] = [{} for _ in groups]
    ranks: Counter[str] = Counter()
    for position, (name, _) in enumerate(listed):
        if name not in votes[work_at[position]]:
            ranks[name] += 1
            votes[work_at[position]][name] = weights.get(name, 1) / (K + ranks[name])
    works = [
        (_merged([listed[position] for position in group], its_votes), its_votes)
        for group, its_votes in zip(groups, votes, strict=True)
    ]
    works.sort(key=lambda work: (-fsum(work[1].values()), sorted(keys_of(work[0]))))
    return [_row(query, rank, *work) for rank, work in enumerate(works[:limit], 1)]


def _merged(listed: list[tuple[str, Hit]], votes: Mapping[str, float]) -> Hit:
    best_first = sorted(listed, key=lambda pair: (-votes[pair[0]], pair[0]))
    return merged([hit for _, hit in best_first])


def _row(query: str, rank: int, work: Hit, votes: Mapping[str, float]) -> ResultRow:
    is_long = len(work.snippet) > MAX_SNIPPET
    return ResultRow(
        query=query,
        rank=rank,
        url=work.url,
        title=work.title,
        snippet=work.snippet[: MAX_SNIPPET - 1] + "…" if is_long else work.snippet,
        engines=sorted(votes),
        score=round(fsum(votes.values()), 6),
        authors=list(map(full_name, work.authors)),
        year=work.year,
        venue=work.venue,
        doi=work.doi,
    )

"""Merges the engines' lists by reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009)."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import fsum

from webstudy.items import EngineAnswer, Hit, ResultRow
from webstudy.pages.urls import doi_key, page_key

K = 60


def fuse(
    query: str, answers: Iterable[EngineAnswer], weights: Mapping[str, float], limit: int
) -> list[ResultRow]:
    """Merges the answers into one list of at most `limit` rows, the best first.

    Each engine that lists a page adds `weight / (K + rank)` to its score. Hits are of the same page
    if their URLs or their DOIs say so.
    """
    ranked = [(x.name, rank, hit) for x in answers for rank, hit in enumerate(x.hits, 1)]
    same_as: dict[str, str] = {}

    def page(key: str) -> str:
        while key in same_as:
            key = same_as[key]
        return key

    for _, _, hit in ranked:
        if hit.doi:
            first, second = sorted((page(page_key(hit.url)), page(doi_key(hit.doi))))
            if first != second:
                same_as[second] = first
    pages: defaultdict[str, dict[str, tuple[float, Hit]]] = defaultdict(dict)
    for name, rank, hit in ranked:
        pages[page(page_key(hit.url))].setdefault(name, (weights.get(name, 1) / (K + rank), hit))
    scores = {key: fsum(vote for vote, _ in votes.values()) for key, votes in pages.items()}
    rows = []
    for rank, key in enumerate(sorted(pages, key=lambda key: (-scores[key], key))[:limit], 1):
        votes = pages[key]
        hits = [votes[name][1] for name in sorted(votes, key=lambda name: (-votes[name][0], name))]
        snippet = next((hit.snippet for hit in hits if hit.snippet), "")
        rows.append(
            ResultRow(
                query,
                rank,
                hits[0].url,
                hits[0].title,
                snippet,
                sorted(votes),
                round(scores[key], 6),
            )
        )
    return rows

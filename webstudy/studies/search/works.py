"""Finds the hits that are duplicates, merges them, and ranks the merged results.

A *work* is one web page or one paper, which engines may list under several URLs and DOIs.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import fsum
from typing import Any
from urllib.parse import unquote

from webstudy.items import EngineAnswer, Hit, ResultRow
from webstudy.pages.urls import doi_key, page_key, web_url
from webstudy.studies.search import arxiv
from webstudy.studies.search.authors import full_name

_RANK_OFFSET = 60  # the constant k of reciprocal rank fusion
_MAX_SNIPPET = 500
_ARXIV = "arxiv:"
_DOI = re.compile(r"(?<![\d.])10\.[\d.]+/\S+")
_PREPRINTS = ("preprint", "posted-content")
_DETAILS = ("authors", "year", "venue", "type", "volume", "issue", "pages", "publisher")


def doi_in(text: str) -> str:
    """Returns the first DOI in a text, which may be a URL, or "" if there is none."""
    found = _DOI.search(unquote(text) if "doi.org/" in text else text)
    return found[0].rstrip(",;") if found else ""


def doi_of_url(url: str) -> str:
    """Returns the DOI that a doi.org URL resolves, or "" for any other URL."""
    is_resolver = re.match(r"https?://(?:www\.|dx\.)?doi\.org/", url)
    return doi_in(re.split("[?#]", url)[0]) if is_resolver else ""


def keys_of(hit: Hit) -> set[str]:
    """Returns every name by which a hit's work is known: addresses, DOIs and arXiv's identifier."""
    keys = {_key_of_url(hit.url), *hit.aliases}
    if hit.doi:
        keys.add(_key_of_doi(hit.doi))
    return keys


def arxiv_id(hit: Hit) -> str:
    """Returns the identifier under which arXiv has the hit's work, or "" if none is known."""
    found = (key.removeprefix(_ARXIV) for key in keys_of(hit) if key.startswith(_ARXIV))
    return min(found, default="")


def group_by_work(hits: Sequence[Hit]) -> list[list[int]]:
    """Groups hits by work. Returns the positions of each work's hits, in order of first mention.

    Hits that share any key are one work, also by way of a third hit, so this is a union-find.
    """
    papers = list(map(arxiv_id, hits))
    keys = list(map(keys_of, hits))
    papers_by_key: defaultdict[str, set[str]] = defaultdict(set)
    for paper, its_keys in zip(papers, keys, strict=True):
        if paper:
            for key in its_keys:
                papers_by_key[key].add(paper)
    parents = list(range(len(hits)))

    def root(position: int) -> int:
        while parents[position] != position:
            parents[position] = parents[parents[position]]
            position = parents[position]
        return position

    first_with: dict[str, int] = {}
    for position, paper in enumerate(papers):
        for key in keys[position]:
            # Several papers on arXiv may give one DOI, such as that of a volume of proceedings.
            if paper and len(papers_by_key[key]) > 1:
                continue
            first = first_with.setdefault(key, position)
            parents[root(position)] = root(first)
    groups: defaultdict[int, list[int]] = defaultdict(list)
    for position in range(len(hits)):
        groups[root(position)].append(position)
    return list(groups.values())


def merge_duplicates(hits: Sequence[Hit]) -> list[Hit]:
    """Returns one merged hit for each work."""
    return [merge_hits([hits[position] for position in group]) for group in group_by_work(hits)]


def merge_hits(hits: Sequence[Hit]) -> Hit:
    """Merges the hits of one work, which are given with the best ranked first.

    A catalogue knows a paper better than a page that links to it does, and the record of its
    publication is more exact than that of its preprint.
    """
    if len(hits) == 1:
        return hits[0]
    for_display = sorted(hits, key=lambda hit: (not hit.authors, hit.title == hit.url))
    for_citation = sorted(for_display, key=_citation_rank)
    details: dict[str, Any] = {
        name: next((getattr(hit, name) for hit in for_citation if getattr(hit, name)), blank)
        for name, blank in Hit._field_defaults.items()
        if name in _DETAILS
    }
    dois = [hit.doi for hit in for_citation if hit.doi]
    return for_display[0]._replace(
        snippet=next((hit.snippet for hit in for_display if hit.snippet), ""),
        doi=min(dois, key=lambda doi: bool(arxiv.id_in_doi(doi)), default=""),
        aliases=tuple(sorted(set().union(*map(keys_of, hits)))),
        **details,
    )


def fuse(
    query: str, answers: Iterable[EngineAnswer], weights: Mapping[str, float], limit: int
) -> list[ResultRow]:
    """Merges the engines' answers into one list of at most `limit` rows, the best first.

    This is reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009): each engine that lists a
    work adds `weight / (60 + rank)` to its score. A work that an engine lists several times counts
    once, and takes one rank.
    """
    listed = [(answer.name, hit) for answer in answers for hit in answer.hits]
    groups = group_by_work([hit for _, hit in listed])
    group_of = {position: number for number, group in enumerate(groups) for position in group}
    scores_by_group: list[dict[str, float]] = [{} for _ in groups]
    ranks: Counter[str] = Counter()
    for position, (engine, _) in enumerate(listed):
        scores = scores_by_group[group_of[position]]
        if engine not in scores:
            ranks[engine] += 1
            scores[engine] = weights.get(engine, 1) / (_RANK_OFFSET + ranks[engine])
    works = []
    for group, scores in zip(groups, scores_by_group, strict=True):
        work = _merge_best_first([listed[position] for position in group], scores)
        works.append((work, scores))
    works.sort(key=lambda pair: _sort_key(*pair))
    return [
        _result_row(query, rank, work, scores)
        for rank, (work, scores) in enumerate(works[:limit], 1)
    ]


def _merge_best_first(listed: list[tuple[str, Hit]], scores: Mapping[str, float]) -> Hit:
    best_first = sorted(listed, key=lambda pair: (-scores[pair[0]], pair[0]))
    return merge_hits([hit for _, hit in best_first])


def _sort_key(work: Hit, scores: Mapping[str, float]) -> tuple[float, list[str]]:
    """Ties are ordered by address, so the order never depends on which engine answered first."""
    return -fsum(scores.values()), sorted(keys_of(work))


def _result_row(query: str, rank: int, work: Hit, scores: Mapping[str, float]) -> ResultRow:
    is_long = len(work.snippet) > _MAX_SNIPPET
    return ResultRow(
        query=query,
        rank=rank,
        url=work.url,
        title=work.title,
        snippet=work.snippet[: _MAX_SNIPPET - 1] + "…" if is_long else work.snippet,
        engines=sorted(scores),
        score=round(fsum(scores.values()), 6),
        authors=list(map(full_name, work.authors)),
        year=work.year,
        venue=work.venue,
        doi=work.doi,
    )


def _citation_rank(hit: Hit) -> int:
    """Sorts the record of a publication first, and that of a preprint before a bare link."""
    if hit.type in _PREPRINTS:
        return 2
    if hit.type:
        return 0
    return 1 if hit.venue else 3


@lru_cache(maxsize=65536)
def _key_of_url(url: str) -> str:
    doi = doi_of_url(url)
    if doi:
        return _key_of_doi(doi)
    if web_url(url) != url.partition("#")[0]:  # a user's pipeline may put anything in its place
        return url
    paper = arxiv.id_in_url(url)
    return _ARXIV + paper if paper else page_key(url)


def _key_of_doi(doi: str) -> str:
    paper = arxiv.id_in_doi(doi)
    return _ARXIV + paper if paper else doi_key(doi)

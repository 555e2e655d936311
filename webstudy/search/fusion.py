"""Merges the engines' lists by reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009)."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import fsum
from urllib.parse import unquote

from webstudy.items import EngineAnswer, Hit, ResultRow
from webstudy.urls import host_of

K = 60

_TRACKING = re.compile(
    r"utm_\w+|[dfg]b?clid|msclkid|yclid|igshid|mc_[ce]id|_ga|_gl|_hs(?:enc|mi)|[gw]braid"
)
_ESCAPE = re.compile("%[0-9a-fA-F]{2}")


def page_key(url: str) -> str:
    """The same for addresses of one page, and for no others."""
    url, _, fragment = _ESCAPE.sub(_one_spelling, url).partition("#")
    address, _, query = url.partition("?")
    host, path = host_of(url).removeprefix("www."), address.split("/", 3)[3]
    if host in ("doi.org", "dx.doi.org") and path.startswith("10."):
        return _doi_key(unquote(path))
    kept = [
        pair
        for pair in query.split("&")
        if pair and not _TRACKING.fullmatch(pair.partition("=")[0])
    ]
    route = fragment if fragment.startswith(("/", "!")) else ""  # a script's own pages
    return f"{host}/{path.removesuffix('/')}?{'&'.join(kept)}#{route}"


def fuse(
    query: str, answers: Iterable[EngineAnswer], weights: Mapping[str, float], limit: int
) -> list[ResultRow]:
    ranked = [(x.name, rank, hit) for x in answers for rank, hit in enumerate(x.hits, 1)]
    same_as: dict[str, str] = {}

    def page(key: str) -> str:
        while key in same_as:
            key = same_as[key]
        return key

    for _, _, hit in ranked:
        if hit.doi:
            first, second = sorted((page(page_key(hit.url)), page(_doi_key(hit.doi))))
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


def _one_spelling(escape: re.Match[str]) -> str:
    """Escapes that could be taken for a delimiter stay."""
    character = unquote(escape[0])
    return character if character.isalnum() or character in "-_~()'!*" else escape[0].upper()


def _doi_key(doi: str) -> str:
    return "doi:" + re.sub(r"^(?:doi:|https?://(?:dx\.)?doi\.org/)", "", doi.lower())

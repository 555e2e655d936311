"""Finds the hits that are of one work, be it a page or a paper, and merges what they say of it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from webstudy.items import Hit
from webstudy.pages.urls import doi_key, page_key, web_url
from webstudy.studies.search import arxiv

_ARXIV = "arxiv:"
_DOI = re.compile(r"(?<![\d.])10\.[\d.]+/\S+")
_PREPRINTS = ("preprint", "posted-content")
_DETAILS = ("authors", "year", "venue", "type", "volume", "issue", "pages", "publisher")


def doi_in(text: str) -> str:
    """Gives the first DOI in a text, which may be a URL, or "" if there is none."""
    found = _DOI.search(unquote(text) if "doi.org/" in text else text)
    return found[0].rstrip(",;") if found else ""


def doi_of_url(url: str) -> str:
    """Gives the DOI that a doi.org URL resolves, or "" for any other URL."""
    is_resolver = re.match(r"https?://(?:www\.|dx\.)?doi\.org/", url)
    return doi_in(re.split("[?#]", url)[0]) if is_resolver else ""


def keys_of(hit: Hit) -> set[str]:
    """Gives every name by which a hit's work is known: addresses, DOIs and arXiv's identifier."""
    keys = {_key_of_url(hit.url), *hit.aliases}
    return keys | {_key_of_doi(hit.doi)} if hit.doi else keys


def arxiv_id(hit: Hit) -> str:
    """Gives the identifier under which arXiv has the hit's work, or "" if none is known."""
    found = (key.removeprefix(_ARXIV) for key in keys_of(hit) if key.startswith(_ARXIV))
    return min(found, default="")


def grouped(hits: Sequence[Hit]) -> list[list[int]]:
    """Gives the positions of the hits of each work, in the order in which the works first occur."""
    papers = list(map(arxiv_id, hits))
    keys = list(map(keys_of, hits))
    claimants: defaultdict[str, set[str]] = defaultdict(set)
    for paper, its_keys in zip(papers, keys, strict=True):
        for key in its_keys if paper else ():
            claimants[key].add(paper)
    leaders = list(range(len(hits)))

    def leader(position: int) -> int:
        while leaders[position] != position:
            leaders[position] = leaders[leaders[position]]
            position = leaders[position]
        return position

    first_with: dict[str, int] = {}
    for position, paper in enumerate(papers):
        for key in keys[position]:
            # Several papers on arXiv may give one DOI, such as that of a volume of proceedings.
            if not (paper and len(claimants[key]) > 1):
                leaders[leader(position)] = leader(first_with.setdefault(key, position))
    groups: defaultdict[int, list[int]] = defaultdict(list)
    for position in range(len(hits)):
        groups[leader(position)].append(position)
    return list(groups.values())


def distinct(hits: Sequence[Hit]) -> list[Hit]:
    """Gives one merged hit for each work."""
    return [merged([hits[position] for position in group]) for group in grouped(hits)]


def merged(hits: Sequence[Hit]) -> Hit:
    """Merges the hits of one work, which are given with the best ranked first.

    A catalogue knows a paper better than a page that links to it does, and the record of its
    publication is more exact than that of its preprint.
    """
    if len(hits) == 1:
        return hits[0]
    as_shown = sorted(hits, key=lambda hit: (not hit.authors, hit.title == hit.url))
    as_cited = sorted(as_shown, key=_distance_from_publication)
    details: dict[str, Any] = {
        name: next((getattr(hit, name) for hit in as_cited if getattr(hit, name)), blank)
        for name, blank in Hit._field_defaults.items()
        if name in _DETAILS
    }
    dois = [hit.doi for hit in as_cited if hit.doi]
    return as_shown[0]._replace(
        snippet=next((hit.snippet for hit in as_shown if hit.snippet), ""),
        doi=min(dois, key=lambda doi: bool(arxiv.id_in_doi(doi)), default=""),
        aliases=tuple(sorted(set().union(*map(keys_of, hits)))),
        **details,
    )


def _distance_from_publication(hit: Hit) -> int:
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

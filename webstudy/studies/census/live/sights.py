"""Looks at one live page, and keeps all that a survey needs of it but not the parsed document."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from webstudy.items import CountedPage, Problem
from webstudy.pages.challenges import is_challenge_page
from webstudy.pages.urls import web_url
from webstudy.studies.census.live.stand_ins import StandIn, stand_in_of
from webstudy.studies.census.pages import FetchedPage, PageReader
from webstudy.studies.census.rendered import analyse


class Visit(NamedTuple):
    """A page that the survey of `name` has fetched. It can be pickled, and sent to a worker."""

    name: str
    fetched: FetchedPage
    is_home: bool
    refresh_header: str


@dataclass(frozen=True, slots=True)
class Sight:
    """What a survey has seen on a page. The last two fields are filled in for a home page only."""

    page: CountedPage
    problems: tuple[Problem, ...]
    base: str
    references: Sequence[str]
    is_challenge: bool
    refresh_target: str | None = None
    stand_in: StandIn | None = None

    def links(self) -> Iterator[str]:
        """Gives the page's links as absolute URLs, in document order."""
        return filter(None, (web_url(reference, self.base) for reference in self.references))


def look_at(reader: PageReader, visit: Visit) -> Sight:
    """Counts a page's tables, and finds its links and whether it is a real page at all."""
    name = visit.name
    fetched = visit.fetched
    analysed = analyse(reader, name, fetched)
    page = analysed.page
    document = analysed.document
    is_challenge = is_challenge_page(document, fetched.body)
    seen = page, analysed.problems, analysed.base(), analysed.references(), is_challenge
    if not visit.is_home:
        return Sight(*seen)
    stand_in = stand_in_of(document, page.title, fetched.body, fetched.url, name)
    return Sight(*seen, analysed.refresh_target(visit.refresh_header), stand_in)

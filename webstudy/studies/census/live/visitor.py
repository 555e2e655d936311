"""Fetches and reads pages for the survey of one name."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from scrapy.http import Response

from webstudy.items import Problem
from webstudy.pages.challenges import has_challenge_header
from webstudy.pages.headers import content_type_of, header
from webstudy.pages.scripts import Rendering
from webstudy.runs.errors import CannotContinue
from webstudy.runs.formatting import printable
from webstudy.services import ServiceFailure
from webstudy.services.scope import ANSWERED_PRIVATELY, Scope
from webstudy.studies.census.live.heavy_pages import HeavyPages, TooHeavy, is_heavy
from webstudy.studies.census.live.sights import Sight, Visit, look_at
from webstudy.studies.census.pages import Analysis, FetchedPage, Origin, PageReader, unreadable
from webstudy.studies.census.recording.writing import RecordedPage, Recorder

GoesOn = Callable[[ServiceFailure], bool]

Fetch = Callable[[list[str], GoesOn, Scope], Awaitable[Response]]
"""Fetches the first of the URLs that gives a page, as long as the function lets it go on."""

Render = Callable[[Response, Callable[[], bool]], Awaitable[Rendering | None]]
"""Renders a page that needs it, unless the function that it is given returns True."""


class Answer(NamedTuple):
    """A page that a site has given. It has a `sight`, or else a `problem` that says why not."""

    url: str
    aliases: tuple[str, ...]
    """The URLs that redirected to it."""
    came_privately: bool
    sight: Sight | None
    problem: Problem | None = None
    is_too_heavy: bool = False
    recorded: RecordedPage | None = None


@dataclass
class Visitor:
    """Has what one survey needs of the crawl: its network, its browser and its recorder."""

    name: str
    fetch: Fetch
    analysis: Analysis
    heavy_pages: HeavyPages
    render: Render | None = None
    recorder: Recorder | None = None

    def __post_init__(self) -> None:
        self._reader = PageReader(self.analysis)

    async def visit(self, urls: list[str], goes_on: GoesOn, scope: Scope, is_home: bool) -> Answer:
        """Fetches and reads a page. It raises `CannotContinue` if this machine is at fault."""
        if self.recorder:
            scope = replace(scope, on_response=self.recorder.keep)
        try:
            response = await self.fetch(urls, goes_on, scope)
        except ServiceFailure as failure:
            leg = failure.legs[-1]
            if leg.kind == "local":
                raise CannotContinue(f"this machine cannot fetch: {leg.detail}") from None
            raise
        url = response.url
        meta = response.meta
        answer = Answer(url, tuple(meta.get("redirect_urls", ())), meta[ANSWERED_PRIVATELY], None)
        origin = Origin(
            time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "dataloss" in response.flags
        )
        fetched = FetchedPage(url, content_type_of(response), response.body, None, origin)
        visit = Visit(self.name, fetched, is_home, header(response, "Refresh"))
        if self.render:
            rendering = await self.render(response, partial(self._leads_nowhere, visit))
            visit = visit._replace(fetched=fetched._replace(rendering=rendering))
        if self.recorder:
            answer = answer._replace(recorded=self.recorder.page(response, visit.fetched.rendering))
        try:
            sight = await self._look_at(visit)
        except TooHeavy as error:
            problem = Problem(printable(url), f"not counted: {error}")
            return answer._replace(problem=problem, is_too_heavy=True)
        except Exception as error:
            return answer._replace(problem=unreadable(url, error))
        if has_challenge_header(response):
            sight = replace(sight, is_challenge=True)
        return answer._replace(sight=sight)

    async def _look_at(self, visit: Visit) -> Sight:
        if is_heavy(visit):
            return await self.heavy_pages.look_at(visit)
        return look_at(self._reader, visit)

    def _leads_nowhere(self, visit: Visit) -> bool:
        """Says whether the page is no site's or refreshes to another, and so is not rendered."""
        if is_heavy(visit):
            return False
        try:
            # A reader gives a site's previews only once, so this trial needs its own reader.
            reader = PageReader(replace(self.analysis, measures=()))
            sight = look_at(reader, visit._replace(is_home=True))
        except Exception:
            return True  # the error comes again, and is reported, when the page is counted
        return sight.refresh_target not in (None, visit.fetched.url) or bool(sight.stand_in)

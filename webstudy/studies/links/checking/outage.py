"""Tells a site that has gone down during a run from one that has some failing pages."""

from collections.abc import Awaitable, Callable

from webstudy.pages.urls import origin_of
from webstudy.runs.errors import CannotContinue
from webstudy.runs.formatting import counted
from webstudy.studies.links.checking.frontier import Frontier
from webstudy.studies.links.checking.verdicts import NO_CONNECTION, NO_SERVICE
from webstudy.studies.links.checking.visiting import Visit

_MANY_FAILURES = 10
_MAY_BE_MEANT = ("blocked", "http_error")  # a sound site may keep most of its pages from us


async def rule_out_an_outage(
    start: str, frontier: Frontier, ask: Callable[[str], Awaitable[Visit]]
) -> None:
    """Raises `CannotContinue` if the site's pages have failed because all of it went down."""
    origin = origin_of(start)
    sound = frontier.sound_pages
    of_the_site = (kind for url, kind in frontier.failures.items() if origin_of(url) == origin)
    failed = [kind for kind in of_the_site if kind in (*NO_CONNECTION, *NO_SERVICE)]
    if not failed:
        return
    unserved = sum(kind not in _MAY_BE_MEANT for kind in failed)
    is_down = unserved >= max(len(sound), _MANY_FAILURES) or not set(failed).isdisjoint(
        NO_CONNECTION
    )
    # The start page alone would not show it, as a cache may well have that.
    for url in dict.fromkeys((start, *sound[-1:])):
        is_down = is_down or bool((await ask(url)).resource.kind)
    if is_down:
        raise CannotContinue(
            f"{origin} stopped answering during the run, and {counted(len(failed), 'URL')} of it "
            "could not be fetched: run it again"
        )

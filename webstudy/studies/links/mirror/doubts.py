"""Recognises an outage that comes with a good status, so that it does not replace a good copy."""

from collections.abc import Collection, Mapping

from webstudy.items import Resource
from webstudy.pages.headers import HTML_TYPES, PAGE_STATUSES, status_text
from webstudy.runs.formatting import counted
from webstudy.studies.links.checking.frontier import MAX_REDIRECTS
from webstudy.studies.links.mirror.store import Original
from webstudy.studies.links.plan import CRAWL_ARGUMENTS

_FOR_NOW = (302, 303, 307)
_MAY_BE_A_PAGE = (*HTML_TYPES, "text/plain", "")
_LOGIN = ("header", "cookie")
_MANY_FILES = 10  # one ordinary edit may take half the files of a tiny site


def about_a_file(earlier: Original, answer: Resource, body: bytes) -> str:
    """Says why an answer is unlikely to be a new version of a file, or gives "" if it may be."""
    status = answer.status or 0
    if status not in (*PAGE_STATUSES, earlier.status):
        return status_text(status)
    if answer.media_type not in HTML_TYPES:
        return ""
    if earlier.media_type not in _MAY_BE_A_PAGE:
        return f"{status}, but a page in place of {earlier.media_type}"
    return f"{status}, but an empty page" if earlier.size and not body else ""


def about_the_copy(
    url: str, found: Mapping[str, Original], earlier: Collection[str], *, is_same_choice: bool
) -> str:
    """Says why a run's answers are unlikely to be the whole site, or gives "" if they may be.

    The run has started at `url`, and `earlier` has the URLs of the files in the copy.
    """
    files = sum(1 for answer in found.values() if not answer.location)
    if 2 * files >= len(earlier):
        return ""
    few = f"{counted(files, 'file')} where the copy has {len(earlier):,}"
    detour = _detour(url, found, earlier)
    if detour:
        return (
            f"the start page now redirects to {detour}, which leads to {few}. "
            "If that is no login or outage, give that address as url="
        )
    if is_same_choice and len(earlier) - files >= _MANY_FILES:
        return (
            f"the site now has {few}. "
            "If that is no login or outage, move site/ away and run it again"
        )
    return ""


def choice_of_files(arguments: Mapping[str, str]) -> dict[str, str]:
    """Picks out the arguments with which a user may have asked for a smaller copy."""
    names = (name for name in CRAWL_ARGUMENTS if name not in _LOGIN)
    return {name: arguments[name] for name in names if name in arguments}


def _detour(url: str, found: Mapping[str, Original], earlier: Collection[str]) -> str:
    """Gives the address to which the copy's start page has begun to redirect for now, or ""."""
    for _step in range(MAX_REDIRECTS):
        target = found[url].location.partition("#")[0]
        if url in earlier or not target:
            return target if found[url].status in _FOR_NOW else ""
        url = target
    return ""

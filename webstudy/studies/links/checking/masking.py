"""Recognises a site that shows one page, such as a login or a notice, in place of many.

Such a page has status 200, so nothing is wrong with it by itself. But pages that differed at the
last check have no good reason to be one and the same now. Those are called *masked*.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from turbohtml import Document

from webstudy.studies.links.items import Resource

MASKED = "masked"
"""The kind of problem of such a page."""

_PERMANENT_REDIRECTS = (301, 308)
_MAX_STEPS = 20
_LONGEST_NOTICE = 5000
# A notice may show the time, the id of the request, or the address that was asked for.
_VOLATILE_WORD = re.compile(r"(?:\D*+\d){5}|.*?\d:\d\d|\W?(?:https?:)?/")


class PageAnswer(NamedTuple):
    """What a URL has answered. A page that was read has a `fingerprint`."""

    status: int | None
    location: str = ""
    fingerprint: str = ""

    @classmethod
    def of(cls, resource: Resource) -> "PageAnswer":
        return cls(resource.status, resource.location.partition("#")[0], resource.fingerprint)


class EarlierSite(NamedTuple):
    """What the last complete check has found. It is empty if there was none."""

    url: str = ""
    start: str = ""
    """Where the redirects of `url` ended."""
    pages: Mapping[str, str] = {}
    """The fingerprint of each page of the site."""


def fingerprint(document: Document) -> str:
    """Hashes a page's title and text, but not its markup, where a login has its tokens.

    It removes the scripts and the styles from the document.
    """
    document.remove("script, style")
    words = document.text.split()
    text = " ".join(words)
    if len(text) <= _LONGEST_NOTICE:
        text = " ".join("" if _is_volatile(word) else word for word in words)
    return hashlib.sha256((text or document.html).encode(errors="replace")).hexdigest()[:16]


def _is_volatile(word: str) -> bool:
    # Most words are only letters, which is far quicker to see than that the pattern fails.
    return not word.isalpha() and _VOLATILE_WORD.match(word) is not None


def masked_pages(earlier: EarlierSite, answers: Mapping[str, PageAnswer]) -> set[str]:
    """Returns the earlier pages that were different, and that have all turned into one."""
    changed = defaultdict(list)
    answered = earlier.pages.keys() & answers.keys()
    for url in answered:
        shown = _shown_at(url, answers)
        if shown and shown != earlier.pages[url]:
            changed[shown].append(url)
    masked: set[str] = set()
    for urls in changed.values():
        other_pages = len(answered) - len(urls)
        is_whole_site = earlier.start in urls and 2 * other_pages < len(earlier.pages) - 1
        if not is_whole_site:
            urls = _without_merges(urls, earlier, answers)
        if len({earlier.pages[url] for url in urls}) > 1:
            masked.update(urls)
    return masked


def _without_merges(
    urls: list[str], earlier: EarlierSite, answers: Mapping[str, PageAnswer]
) -> list[str]:
    """Leaves out the pages that have moved for good, and the start page if the rest lead to it.

    A site often retires a page by redirecting it to the home page, which may change every day.
    """
    served = [url for url in urls if not answers[url].location]
    redirected = [url for url in urls if redirects_temporarily(url, answers)]
    is_start_page = {earlier.pages[url] for url in served} == {earlier.pages.get(earlier.start)}
    return redirected if is_start_page else served + redirected


def redirects_temporarily(url: str, answers: Mapping[str, PageAnswer]) -> bool:
    answer = answers.get(url)
    return bool(answer and answer.location and answer.status not in _PERMANENT_REDIRECTS)


def _shown_at(url: str, answers: Mapping[str, PageAnswer]) -> str:
    """Identifies the page at which a URL's redirects end, or gives "" if they end in an error."""
    for _ in range(_MAX_STEPS):
        if url not in answers:  # such as a login on a host that is left out
            return url.partition("?")[0]
        if not answers[url].location:
            return answers[url].fingerprint
        url = answers[url].location
    return ""

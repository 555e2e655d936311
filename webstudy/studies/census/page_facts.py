"""A page's title, language and generator."""

import re
from typing import NamedTuple

from turbohtml import Document

from webstudy.pages.parsing import title_of
from webstudy.runs.formatting import printable
from webstudy.studies.census.platforms import WORDPRESS_LINK, platform_of

MAX_TITLE = 300

_PRIMARY_SUBTAG = re.compile(r"\s*([a-z]{2,8})(?:[-_,;\s]|$)")
_WORDPRESS_URL = re.compile(WORDPRESS_LINK)


class PageFacts(NamedTuple):
    """What pages.csv reports of a page, apart from its tables."""

    title: str
    lang: str
    """The primary subtag of its language, in lower case."""
    generator: str
    """The platform that made it, without its version."""


def read_page_facts(document: Document) -> PageFacts:
    """Reads the facts from a parsed page. Each is empty if the page does not give it."""
    root = document.find("html")
    written = (root.attr("lang") or root.attr("xml:lang") or "") if root else ""
    lang = _PRIMARY_SUBTAG.match(written.lower())
    generators = [tag.attr("content") or "" for tag in document.select("meta[name=generator i]")]
    return PageFacts(
        printable(title_of(document))[:MAX_TITLE],
        lang[1] if lang else "",
        printable(platform_of(generators, lambda: _has_wordpress_link(document))),
    )


def _has_wordpress_link(document: Document) -> bool:
    return any(_WORDPRESS_URL.search(tag.attr("href") or "") for tag in document.select("link"))

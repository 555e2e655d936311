"""Takes the fingerprints by which a story is recognised. `matching` compares them.

Sources cannot be trusted to identify their stories: many give no id, some give every item the same
link, and some reuse their ids. So each story gets several fingerprints.
"""

import re
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

from webstudy.pages.urls import page_key
from webstudy.studies.feeds.readers.documents import Document
from webstudy.studies.feeds.story import UNTIL_FURTHER_NOTICE, Story

_URI = re.compile(r"[A-Za-z][\w+.-]*:\S+")


class Fingerprints(NamedTuple):
    """The digests by which a copy is recognised when it comes again.

    They are stored, so the way they are made is part of the state's format.
    """

    name: str
    """What its source calls the story, even after a correction: its id, link or place in a file."""
    version: str
    """Changes with the headline, the text or the byline, but not with markup or metadata."""
    scope: str
    guid: str
    """Empty if the story has no id that can be trusted. The same goes for `link`."""
    link: str
    series: str
    """The id that all its versions share, undigested. It is the guid unless each has its own."""
    words: str
    """Of its headline and text. It is empty for a kill with an id, as all kills read alike."""
    marks: tuple[str, ...]
    """Those that hold in every source, `words` among them."""


def digest(*parts: object) -> str:
    """Returns a short hash of the parts that is the same in every run."""
    text = "\0".join(map(str, parts))
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def version_of(story: Story) -> str:
    """Returns the digest that `Fingerprints.version` describes."""
    is_unusable = story.is_withdrawn or story.embargo == UNTIL_FURTHER_NOTICE
    return digest(story.headline, " ".join(story.text.split()), story.byline, is_unusable)


def fingerprint_stories(document: Document) -> Iterator[tuple[Story, Fingerprints]]:
    """Yields each story of a document with its fingerprints.

    Some feeds give all their items one link, or even one id. An id or a link that different stories
    of the document share identifies none of them, and is ignored. A kill keeps its id even so, as
    it has nothing else to name its story by.
    """
    stories = document.stories
    pages = list(map(_linked_page, stories))
    guid_counts, page_counts = _count_uses(document, pages)
    heading_counts = Counter((story.headline, story.published) for story in stories)
    for story, page in zip(stories, pages, strict=True):
        guid = story.guid if guid_counts[story.guid] <= 1 or story.is_withdrawn else ""
        link = page if page_counts[page] <= 1 else ""
        shares_heading = heading_counts[story.headline, story.published] > 1
        yield story, _fingerprints(story, document, guid, link, shares_heading)


def _count_uses(document: Document, pages: list[str]) -> tuple[Counter[str], Counter[str]]:
    """Counts how many different stories of a document use each guid, and each linked page.

    An Atom feed or a wire file may hold several versions of one story, and those count as one.
    """
    different = set()
    for story, page in zip(document.stories, pages, strict=True):
        if story.is_withdrawn:
            continue
        may_be_a_version = story.guid and (story.updated or not document.is_a_feed)
        heading = () if may_be_a_version else (story.headline, story.published)
        different.add((story.guid, page, heading))
    return Counter(guid for guid, _, _ in different), Counter(page for _, page, _ in different)


def _fingerprints(
    story: Story, document: Document, guid: str, link: str, shares_heading: bool
) -> Fingerprints:
    """Fingerprints one story. `guid` and `link` are empty where they cannot be trusted.

    A story without either is named by its file, headline and date. If another story of the file has
    those too (`shares_heading`), its version is added.
    """
    text = " ".join(story.text.split())
    headline = " ".join(story.headline.casefold().split())
    scope = digest(document.scope, "" if document.is_a_feed else story.supplier)
    version = version_of(story)
    tiebreak = version if shares_heading else ""
    series = guid and (story.series or guid)
    identifier = series or link or (document.origin, story.headline, story.published, tiebreak)

    words = "" if story.is_withdrawn and guid else digest("words", headline, text or (guid, link))
    marks = [words] if words else []
    if link:
        marks.append(digest("link", link))
    for each in filter(None, dict.fromkeys((guid, series))):
        if _URI.fullmatch(each):
            marks.append(digest("uri", each))
        if headline:
            marks.append(digest("guid", each, headline))
    if text and not (guid or link or document.is_a_feed):  # its headline may be corrected in place
        marks.append(digest("text", document.origin, text))
    return Fingerprints(
        name=digest(scope, identifier),
        version=version,
        scope=scope,
        guid=digest(guid) if guid else "",
        link=digest(link) if link else "",
        series=series,
        words=words,
        marks=tuple(marks),
    )


def _linked_page(story: Story) -> str:
    """Returns a key for the page that a story links to, which is empty for a home page.

    The key includes the fragment, by which a live blog tells its entries apart.
    """
    key = page_key(story.link) if story.link else ""
    fragment = story.link.partition("#")[2]
    is_home = key.partition("/")[2] == "?#" and not fragment
    if is_home:
        return ""
    return key if "=" in fragment else key + fragment

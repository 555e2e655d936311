"""The marks by which a story is known again: in its own source, and in others."""

import re
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

from webstudy.pages.urls import page_key
from webstudy.studies.feeds.reading import Document
from webstudy.studies.feeds.story import UNTIL_FURTHER_NOTICE, Story

_URI = re.compile(r"[A-Za-z][\w+.-]*:\S+")
_WORDS_TO_JUDGE_BY = 20
_LEAST_IN_COMMON = 0.35


class Marks(NamedTuple):
    """The digests by which a story is recognised when it comes again.

    They are stored, so the way they are made is part of the state's format.
    """

    copy: str
    """This is the same whenever this source tells this story."""
    version: str
    """This changes when the story's words do."""
    scope: str
    guid: str
    link: str
    certain: tuple[str, ...]
    """Whatever shares one of these is the same story."""
    likely: tuple[str, ...]
    """So is whatever shares one of these, unless one source gives them different ids or links."""

    @property
    def all(self) -> tuple[str, ...]:
        return *self.certain, *self.likely


def digest(*parts: object) -> str:
    """Returns a short hash of the parts that is the same in every run."""
    text = "\0".join(map(str, parts))
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def copy_key(scope: str, own: object) -> str:
    """Returns the key of a copy. `own` is its id, or whatever else tells it from its neighbours."""
    return digest(scope, own)


def marks_of(document: Document) -> Iterator[tuple[Story, Marks]]:
    """Yields each story of a document with its marks.

    An id or a link that several of the document's stories share is not used as a mark.
    """
    texts = [" ".join(story.text.split()) for story in document.stories]
    pages = list(map(_page, document.stories))
    is_a_feed = document.scope == document.origin
    different = {
        # An Atom feed may hold several versions of an entry, and a wire file of a story.
        (
            x.guid,
            page,
            *(() if x.guid and (x.updated or not is_a_feed) else (x.headline, x.published)),
        )
        for x, page in zip(document.stories, pages, strict=True)
        if not x.is_withdrawn
    }
    # Some feeds give all their items one link, or even one id.
    guids, links = (Counter(each[field] for each in different) for field in (0, 1))
    headlines = Counter((story.headline, story.published) for story in document.stories)
    for story, text, page in zip(document.stories, texts, pages, strict=True):
        guid = story.guid if guids[story.guid] <= 1 or story.is_withdrawn else ""
        link = page if links[page] <= 1 else ""
        scope = digest(document.scope, "" if is_a_feed else story.supplier)
        is_kept_back = story.is_withdrawn or story.embargo == UNTIL_FURTHER_NOTICE
        version = digest(story.headline, text, story.byline, is_kept_back)
        heading = story.headline, story.published
        tiebreak = version if headlines[heading] > 1 else ""
        own = guid or link or (document.origin, *heading, tiebreak)
        headline = " ".join(story.headline.casefold().split())
        words = digest("words", headline, text or (guid, link))
        likely = []
        if link:
            likely.append(digest("link", link))
        if guid:
            likely.append(digest("guid", guid, headline))
        if not (story.is_withdrawn and guid):  # kills of different stories have the same words
            likely.append(words)
        if text and not (guid or link or is_a_feed):
            likely.append(digest("text", document.origin, text))
        yield (
            story,
            Marks(
                copy=copy_key(scope, own),
                version=version,
                scope=scope,
                guid=digest(guid) if guid else "",
                link=digest(link) if link else "",
                certain=(digest("uri", guid),) if _URI.fullmatch(guid) else (),
                likely=tuple(likely),
            ),
        )


def is_another(old: Story, new: Story, has_an_id: bool) -> bool:
    """Says whether a source has reused an id, a link or a headline for a different story."""
    ours, theirs = (set(story.text.casefold().split()) for story in (old, new))
    fewer = min(len(ours), len(theirs))
    is_unlike = fewer >= _WORDS_TO_JUDGE_BY and len(ours & theirs) < _LEAST_IN_COMMON * fewer
    if old.headline == new.headline:
        return is_unlike and not has_an_id
    return is_unlike or (not has_an_id and ours != theirs and old.published != new.published)


def _page(story: Story) -> str:
    """Returns a key for the page that a story links to, which is empty for a home page.

    The key includes the fragment, by which a live blog tells its entries apart.
    """
    key = page_key(story.link) if story.link else ""
    fragment = story.link.partition("#")[2]
    is_home = key.partition("/")[2] == "?#" and not fragment
    if is_home:
        return ""
    return key if "=" in fragment else key + fragment

"""Gives a story of NewsML-G2 or ninjs the pictures, sounds and videos that are items beside it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from webstudy.studies.feeds.readers.article import PICTURE
from webstudy.studies.feeds.readers.findings import Findings, is_ahead, joined, quoted
from webstudy.studies.feeds.story import Attachment, Story, date_of

MEDIA_KINDS = {
    **dict.fromkeys(("picture", "image", "graphic", "animated"), PICTURE),
    **dict.fromkeys(("audio", "video"), ""),
}
"""The kinds of item that go with a story, and the media type of one that names none."""

_LESSER_RENDITION = re.compile("thumb|preview|icon|watermark|caption", re.I)


class Rendition(NamedTuple):
    """One of the sizes or encodings in which a picture, a sound or a video is offered."""

    url: str
    media_type: str = ""
    name: str = ""
    width: int = 0


class Media(NamedTuple):
    """What an item says of a picture, a sound or a video."""

    kind: str
    name: str
    renditions: list[Rendition]
    caption: str = ""
    credit: str = ""
    usage_terms: str = ""
    status: str = ""
    embargo: str = ""
    """It has the form of a story's embargo."""
    expires: str = ""
    """It is as the item has written it."""

    @property
    def why_not_usable(self) -> str:
        if self.status.lower() not in ("", "usable") or is_ahead(self.embargo):
            return "is not released"
        expiry = date_of(self.expires)
        return "has expired" if expiry and not is_ahead(expiry) else ""


def with_media(story: Story, all_media: Iterable[Media], found: Findings) -> Story:
    """Attaches the best rendition of all media that may be used, and passes on their terms."""
    attachments = []
    terms = [story.usage_terms]
    withheld: set[str] = set()
    for media in all_media:
        kind = media.kind or "attachment"
        if media.why_not_usable:
            found.remark(f"its {kind} {quoted(media.name)} {media.why_not_usable}, and is left out")
            withheld.update(rendition.url for rendition in media.renditions)
            continue
        best = max(media.renditions, key=lambda x: _merit(x, kind), default=Rendition(""))
        if not best.url:
            name = quoted(media.name or media.caption) or "without a name"
            found.remark(f"its {kind} {name} has no address in the file, and is left out")
            continue
        media_type = best.media_type or MEDIA_KINDS.get(kind, "")
        attachments.append(Attachment(best.url, media_type, media.caption, media.credit))
        if media.usage_terms not in story.usage_terms:
            terms.append(f"{kind.capitalize()}: {media.usage_terms}")
    # A picture in the body is often another rendition of an attached one.
    captions = {each.caption for each in attachments if each.caption}
    attachments += (
        each
        for each in story.attachments
        if each.caption not in captions and each.url not in withheld
    )
    return replace(story, attachments=found.attachments(attachments), usage_terms=joined(terms))


def _merit(rendition: Rendition, kind: str) -> tuple[bool, bool, bool, int]:
    """Ranks renditions: one of the item's own kind, then no preview, then the widest."""
    wanted = MEDIA_KINDS.get(kind, "").partition("/")[0] or kind
    is_of_its_kind = not rendition.media_type or rendition.media_type.startswith(wanted)
    is_lesser = _LESSER_RENDITION.search(rendition.name)
    return bool(rendition.url), is_of_its_kind, not is_lesser, rendition.width

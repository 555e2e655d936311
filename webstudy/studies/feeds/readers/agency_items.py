"""What NewsML-G2 and ninjs share, as the XML and JSON forms of one model of a news item.

An item may have several headlines, descriptions and bodies, each with a role. Its pictures, sounds
and videos are items of their own, each offered in several renditions.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import NamedTuple

from webstudy.studies.feeds.cleanup import clean_line, repair_xml
from webstudy.studies.feeds.readers import elements, nitf
from webstudy.studies.feeds.readers.articles import (
    ANY_IMAGE,
    as_plain_line,
    body_from_text,
    looks_like_html,
    read_html_article,
    with_subheadings,
    without_heading,
)
from webstudy.studies.feeds.readers.collector import (
    StoryCollector,
    distinct_lines,
    is_in_future,
    join_distinct,
    shortened,
)
from webstudy.studies.feeds.story import Attachment, Story, Unreadable

EMPTY_STORY = Story(headline="", body="")

_MARKUP = re.compile("html|richtext")
_MAIN_ROLES = ("", "main", "headline", "text", "html", "xhtml")
_WHOLLY_HTML = re.compile(r"\s*<(p|html)[\s>].*</\1>\s*", re.DOTALL | re.IGNORECASE)
_NITF = re.compile(r"<nitf[\s>]")
_PART_OF_NITF = re.compile(r"<(?:body\.content|block|hl2|media-reference)[\s>]")

MEDIA_KINDS = {
    **dict.fromkeys(("picture", "image", "graphic", "animated"), ANY_IMAGE),
    **dict.fromkeys(("audio", "video"), ""),
}
"""The kinds of item that go with a story, and the media type of one that names none."""

_LESSER_RENDITION = re.compile("thumb|preview|icon|watermark|caption", re.I)


class ItemText(NamedTuple):
    """A headline, a description or a body. Its role and its type are in lower case."""

    role: str
    content_type: str
    value: str

    @property
    def line(self) -> str:
        return clean_line(self.value) if "plain" in self.content_type else as_plain_line(self.value)

    @property
    def claims_markup(self) -> bool:
        is_plain = "plain" in self.content_type
        return not is_plain and bool(_MARKUP.search(self.content_type + self.role))

    @property
    def is_markup(self) -> bool:
        if "plain" in self.content_type:  # some agencies put a paragraph's tags around it
            return bool(_WHOLLY_HTML.fullmatch(self.value))
        return self.claims_markup or looks_like_html(self.value)


def main_headline(headlines: Sequence[ItemText]) -> str:
    """Returns the main headline, or else the first one that is no subheading."""
    others = [text for text in headlines if not text.role.startswith("sub")]
    for text in sorted(others, key=lambda text: text.role not in _MAIN_ROLES):
        return text.line if text.claims_markup else clean_line(text.value)
    return ""


def read_best_body(bodies: Sequence[ItemText], base: str, collector: StoryCollector) -> Story:
    """Reads the best of an item's bodies: one with markup, unless it is under half the length.

    The story has a body, and whatever else the markup gave, such as a headline or pictures.
    """
    readable = [(text, story) for text in bodies if (story := _read_body(text, base, collector))]
    if not readable:
        kind = shortened(bodies[0].content_type) or "of an unknown type"
        raise Unreadable(f"its content is {kind}, which is not read")
    if len(readable) == 1:
        return readable[0][1]
    longest = max(len(story.text) for _, story in readable)

    def rank(pair: tuple[ItemText, Story]) -> tuple[bool, ...]:
        text, story = pair
        is_whole = 2 * len(story.text) >= longest
        return is_whole, text.is_markup, text.claims_markup, text.role == "main"

    best = max(readable, key=rank)[1]
    known = set(best.text.split())
    for text, story in readable:
        words = set(story.text.split())
        if 2 * len(words & known) < len(words):
            collector.remark(
                f"its other body, {shortened(text.role) or 'without a role'}, is left out"
            )
    return best


def _read_body(text: ItemText, base: str, collector: StoryCollector) -> Story | None:
    """Reads one body as NITF, HTML or plain text, or returns None for any other type."""
    document = "" if "plain" in text.content_type else _as_nitf(text)
    if document:
        return nitf.read_story(elements.parse_xml(repair_xml(document)), collector)
    if not re.search("^$|^text/(?!xml)|html|nitf", text.content_type):
        return None
    if not text.is_markup:
        return Story(headline="", body=body_from_text(text.value))
    body, headline, byline, pictures, notes = read_html_article(text.value, base)
    collector.heed(*notes)
    return Story(headline=headline, body=body, byline=byline, attachments=pictures)


def _as_nitf(text: ItemText) -> str:
    """Returns an NITF document if a text is one or a part of one, and otherwise an empty text."""
    start = _NITF.search(text.value)
    if start:
        return text.value[start.start() :]
    if "nitf" not in text.content_type + text.role or not _PART_OF_NITF.search(text.value):
        return ""
    document = text.value
    for outer in ("body.content", "body"):
        if not re.search(rf"<{re.escape(outer)}[\s>]", document):
            document = f"<{outer}>{document}</{outer}>"
    return f"<nitf>{document}</nitf>"


def merge_stories(*parts: Story) -> Story:
    """Takes a field from the first part that has it, all categories and notes, the last embargo."""
    merged = {}
    for field in fields(Story):
        for part in parts:
            if getattr(part, field.name):
                merged[field.name] = getattr(part, field.name)
                break
    merged["categories"] = distinct_lines(name for part in parts for name in part.categories)
    merged["notes"] = join_distinct(part.notes for part in parts)
    merged["embargo"] = max(part.embargo for part in parts)
    return replace(EMPTY_STORY, **merged)


def complete_story(story: Story, headlines: Sequence[ItemText], collector: StoryCollector) -> Story:
    """Moves the subheadings into a story's body. Without any text, the abstract becomes that."""
    if not (story.body or story.status):
        collector.remark("it has no text")
    body = without_heading(story.body, story.headline) or body_from_text(story.abstract)
    subheadings = [text.line for text in headlines if text.role.startswith("sub")]
    return replace(story, body=with_subheadings(body, story.headline, subheadings))


class Rendition(NamedTuple):
    """One of the sizes or encodings in which a picture, a sound or a video is offered."""

    url: str
    media_type: str = ""
    name: str = ""
    width: int = 0


class MediaItem(NamedTuple):
    """A picture, a sound or a video that is an item of its own."""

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
    """As the item has written it, not yet parsed."""

    @property
    def why_not_usable(self) -> str:
        if self.status.lower() not in ("", "usable") or is_in_future(self.embargo):
            return "is not released"
        expiry = StoryCollector().read_date("expiry", self.expires)
        return "has expired" if expiry and not is_in_future(expiry) else ""


def with_media(story: Story, all_media: Iterable[MediaItem], collector: StoryCollector) -> Story:
    """Attaches the best rendition of all media that may be used, and passes on their terms."""
    attachments = []
    terms = [story.usage_terms]
    withheld: set[str] = set()
    for media in all_media:
        kind = media.kind or "attachment"
        if media.why_not_usable:
            collector.remark(
                f"its {kind} {shortened(media.name)} {media.why_not_usable}, and is left out"
            )
            withheld.update(rendition.url for rendition in media.renditions)
            continue
        best = max(media.renditions, key=lambda x: _rendition_rank(x, kind), default=Rendition(""))
        if not best.url:
            name = shortened(media.name or media.caption) or "without a name"
            collector.remark(f"its {kind} {name} has no address in the file, and is left out")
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
    return replace(
        story, attachments=collector.read_attachments(attachments), usage_terms=join_distinct(terms)
    )


def _rendition_rank(rendition: Rendition, kind: str) -> tuple[bool, bool, bool, int]:
    """Ranks renditions: one of the item's own kind, then no preview, then the widest."""
    wanted = MEDIA_KINDS.get(kind, "").partition("/")[0] or kind
    is_of_its_kind = not rendition.media_type or rendition.media_type.startswith(wanted)
    is_lesser = _LESSER_RENDITION.search(rendition.name)
    return bool(rendition.url), is_of_its_kind, not is_lesser, rendition.width

"""The texts of an item of NewsML-G2 or ninjs, and the story that they make with its metadata."""

import re
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import NamedTuple

from webstudy.studies.feeds.cleanup import mended_xml, plain
from webstudy.studies.feeds.readers import elements, nitf
from webstudy.studies.feeds.readers.article import (
    from_page,
    line_of,
    looks_like_html,
    with_subheadings,
    without_heading,
)
from webstudy.studies.feeds.readers.findings import Findings, distinct, quoted
from webstudy.studies.feeds.readers.lines import from_text
from webstudy.studies.feeds.story import Story, Unreadable

NOTHING = Story(headline="", body="")

_MARKUP = re.compile("html|richtext")
_MAIN_ROLES = ("", "main", "headline", "text", "html", "xhtml")
_WHOLLY_HTML = re.compile(r"\s*<(p|html)[\s>].*</\1>\s*", re.DOTALL | re.IGNORECASE)
_NITF = re.compile(r"<nitf[\s>]")
_PART_OF_NITF = re.compile(r"<(?:body\.content|block|hl2|media-reference)[\s>]")


class Text(NamedTuple):
    """A headline, a description or a body. Its role and its type are in lower case."""

    role: str
    content_type: str
    value: str

    @property
    def line(self) -> str:
        return plain(self.value) if "plain" in self.content_type else line_of(self.value)

    @property
    def claims_markup(self) -> bool:
        is_plain = "plain" in self.content_type
        return not is_plain and bool(_MARKUP.search(self.content_type + self.role))

    @property
    def is_markup(self) -> bool:
        if "plain" in self.content_type:  # some agencies put a paragraph's tags around it
            return bool(_WHOLLY_HTML.fullmatch(self.value))
        return self.claims_markup or looks_like_html(self.value)


def headline_among(headlines: Sequence[Text]) -> str:
    """Returns the main headline, or else the first one that is no subheading."""
    others = [text for text in headlines if not text.role.startswith("sub")]
    for text in sorted(others, key=lambda text: text.role not in _MAIN_ROLES):
        return text.line if text.claims_markup else plain(text.value)
    return ""


def best_of(bodies: Sequence[Text], base: str, found: Findings) -> Story:
    """Returns what the best of an item's bodies says: one with markup, unless it is only a part."""
    readable = [(text, story) for text in bodies if (story := _read(text, base, found))]
    if not readable:
        kind = quoted(bodies[0].content_type) or "of an unknown type"
        raise Unreadable(f"its content is {kind}, which is not read")
    if len(readable) == 1:
        return readable[0][1]
    longest = max(len(story.text) for _, story in readable)

    def merit(pair: tuple[Text, Story]) -> tuple[bool, ...]:
        text, story = pair
        is_whole = 2 * len(story.text) >= longest
        return is_whole, text.is_markup, text.claims_markup, text.role == "main"

    best = max(readable, key=merit)[1]
    known = set(best.text.split())
    for text, story in readable:
        words = set(story.text.split())
        if 2 * len(words & known) < len(words):
            found.remark(f"its other body, {quoted(text.role) or 'without a role'}, is left out")
    return best


def _read(text: Text, base: str, found: Findings) -> Story | None:
    document = "" if "plain" in text.content_type else _as_nitf(text)
    if document:
        return nitf.story_of(elements.parsed(mended_xml(document)), found)
    if not re.search("^$|^text/(?!xml)|html|nitf", text.content_type):
        return None
    if not text.is_markup:
        return Story(headline="", body=from_text(text.value))
    body, headline, byline, pictures = from_page(text.value, base)
    return Story(headline=headline, body=body, byline=byline, attachments=pictures)


def _as_nitf(text: Text) -> str:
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


def combined(*parts: Story) -> Story:
    """Takes each fact from the first part that has it, with all categories and the last embargo."""
    facts = {
        field.name: next(filter(None, (getattr(part, field.name) for part in parts)), None)
        for field in fields(Story)
    }
    return replace(
        replace(NOTHING, **{name: fact for name, fact in facts.items() if fact}),
        categories=distinct(name for part in parts for name in part.categories),
        embargo=max(part.embargo for part in parts),
    )


def finished(story: Story, headlines: Sequence[Text], found: Findings) -> Story:
    """Gives a story its subheadings, and its abstract as the text if it has no other."""
    if not (story.body or story.status):
        found.remark("it has no text")
    body = without_heading(story.body, story.headline) or from_text(story.abstract)
    subheadings = [text.line for text in headlines if text.role.startswith("sub")]
    return replace(story, body=with_subheadings(body, story.headline, subheadings))

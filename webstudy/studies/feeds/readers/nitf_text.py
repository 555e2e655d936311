"""The text of an NITF story, without what only repeats its metadata."""

import re

from lxml import etree

from webstudy.studies.feeds.body import from_html, from_paragraphs, plain_text
from webstudy.studies.feeds.dates import moment_of
from webstudy.studies.feeds.readers.article import are_alike, is_a_time_stamp, without_heading
from webstudy.studies.feeds.readers.elements import Node, as_html, remove, select, text_of, values
from webstudy.studies.feeds.readers.lines import from_text, is_written_in_lines, unwrapped
from webstudy.studies.feeds.story import Story

_IN_HTML = {
    **dict.fromkeys(("hl1", "hl2"), "h2"),
    "bq": "blockquote",
    **dict.fromkeys(("block", "media", "credit", "note", "fn"), "div"),
    **dict.fromkeys(("tagline", "dateline", "byline", "copyrite", "datasource"), "div"),
    **dict.fromkeys(("body.content", "body.end", "abstract"), "div"),
}
_EMPHASES = {"bold": "strong", "strong": "strong", "code": "code", "deleted": "del"}
_SUBHEADINGS = "body/body.head/hedline/*[self::hl1 or self::hl2][not(@id='originalHeadline')]"
_ESCAPED_HTML = re.compile(r"\s*<(?:p|div|h\d)[\s>].*>\s*", re.DOTALL | re.IGNORECASE)
_CLOCK = re.compile(r"\d:\d\d")
_END_OF_PLACE = re.compile(r"[,(:/–—]| -| (?=\d|[A-Z][a-z]{2}\.? \d\d?\b)")
_LINES_WITH_A_DATELINE = 3


def body_of(root: Node, story: Story, notes: tuple[str, ...]) -> str:
    """Returns the subheadings, the dateline, the content and the tagline as a story's body."""
    text = without_heading(_content(root, story.link), story.headline)
    slugs = (story.headline, *values(root, "head//keyword/@key"))
    subheadings = [
        heading
        for heading in select(root, _SUBHEADINGS)
        if not any(are_alike(text_of(heading), slug) for slug in slugs)
    ]
    places = map(_without_time_stamp, select(root, "body/body.head/dateline"))
    datelines = [place for place in places if place and not _is_repeated(place, text)]
    taglines = [x for x in select(root, "body/body.end/tagline") if text_of(x) not in notes]
    top = _converted(subheadings, story.link) + from_paragraphs(datelines)
    return top + text + _converted(taglines, story.link)


def _content(root: Node, base: str) -> str:
    if select(root, "body/body.content/block[@class='full_text']"):
        for lead in select(root, "body/body.content/block[contains(@class, 'lead_paragraph')]"):
            lead.clear()  # the full text repeats it
    parts = (
        select(root, "body/body.content[normalize-space() or *]")
        or select(root, "body/p | body/block")
        or select(root, "body/body.head/abstract")
    )
    # Some agencies put all of the text into one element, in lines or as escaped HTML.
    holders = [x for part in parts for x in part.iter() if x.text and x.text.strip()]
    if len(holders) != 1 or len(holders[0]) or text_of(holders[0]) != " ".join(map(text_of, parts)):
        return unwrapped(_converted(parts, base))
    tag = holders[0].tag
    text = holders[0].text
    if tag in ("body.content", "block") and _ESCAPED_HTML.fullmatch(text):
        return from_html(text, base)
    is_bare = tag in ("body.content", "block", "p") and not select(parts[0], ".//img")
    return from_text(text) if is_bare and is_written_in_lines(text) else _converted(parts, base)


def _without_time_stamp(dateline: Node) -> str:
    """Returns a dateline's words. A day stays beside a place, but a time of day does not."""
    dates = select(dateline, ".//story.date | .//chron")
    is_only_a_date = text_of(dateline) == " ".join(map(text_of, dates))
    stamps = [x for x in dates if is_only_a_date or _is_a_time(text_of(x))]
    for stamp in stamps:
        remove(stamp)
    words = text_of(dateline).strip(" ,-–—" if stamps else " ")
    return "" if _is_a_time(words) else words


def _is_a_time(text: str) -> bool:
    is_in_digits = text[:4].isdigit()
    return is_a_time_stamp(text) or bool((is_in_digits or _CLOCK.search(text)) and moment_of(text))


def _is_repeated(dateline: str, body: str) -> bool:
    """Says whether a text begins with the place of a dateline.

    `OSLO (AP) —` and `(ANSA) - Oslo, 1 May` do, but `Oslo has voted` does not.
    """
    place = re.escape(_END_OF_PLACE.split(dateline.lstrip("("))[0].strip())
    agency = r"(?:\([^()]*\)\W*|\()?"
    set_off = rf"(?i:{place})\s*(?:[,(:/–—_]|[.-]+\s|$)"
    repeated = rf"{agency}(?:{set_off}|{place.upper()}\b)"
    lines = plain_text(body).split("\n")[:_LINES_WITH_A_DATELINE]
    return any(re.match(repeated, line) for line in lines if line)


def _converted(parts: list[Node], base: str) -> str:
    for part in parts:
        etree.strip_elements(
            part, "frac-sep", "media-object", "media-metadata", "alt-code", with_tail=False
        )
        for element in part.iter():
            if element.tag == "em":
                element.tag = _EMPHASES.get(element.get("class"), "em")
            elif element.tag == "ol" and element.get("seqnum"):
                element.set("start", element.get("seqnum"))
            else:
                element.tag = _IN_HTML.get(element.tag, element.tag)
    return from_html("".join(map(as_html, parts)), base) if parts else ""

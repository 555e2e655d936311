"""Stories in NITF, with or without its namespace."""

from collections.abc import Iterator
from functools import cache

from lxml import etree

from webstudy.feeds.body import from_html
from webstudy.feeds.cleanup import plain, with_entities_read
from webstudy.feeds.story import (
    CANCELED,
    UNTIL_FURTHER_NOTICE,
    WITHHELD,
    Story,
    Unreadable,
    date_of,
    headline_of,
    language_of,
)
from webstudy.pages.urls import web_url

_PARSER = etree.XMLParser(
    resolve_entities="internal", no_network=True, remove_comments=True, remove_pis=True
)
_IN_HTML = {
    "hl2": "h2",
    "bq": "blockquote",
    **dict.fromkeys(("block", "media", "media-caption", "credit", "note", "fn"), "div"),
    **dict.fromkeys(("tagline", "dateline", "byline", "copyrite", "datasource"), "div"),
    **dict.fromkeys(("body.content", "body.end", "abstract"), "div"),
}
_SET_OFF = {"br": " ", "byttl": " ", "story.date": " ", "frac": " ", "denom": "/"}
_KILLS = {"canceled": CANCELED, "cancelled": CANCELED, "withheld": WITHHELD}
_CATEGORIES = etree.XPath(
    "head//keyword/@key | head//classifier/text() | head//classifier[not(text())]/@value"
    " | head//tobject.subject/@tobject.subject.type"
    " | head//tobject.subject/@tobject.subject.matter"
    " | head//tobject.subject/@tobject.subject.detail"
)


def read(xml: str) -> Iterator[Story | Unreadable]:
    """Yields the story of an NITF document, after the reason why it must not go out, if any."""
    try:
        root = etree.fromstring(xml, _PARSER)
    except etree.XMLSyntaxError as error:
        outside = " (outside entities are never read)" if "Entity" in error.msg else ""
        raise Unreadable(f"it is not well-formed XML: {error.msg}{outside}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    for element in root.iter(*_SET_OFF):
        element.text = _SET_OFF[element.tag] + (element.text or "")

    def value(*paths: str) -> str:
        return next(filter(None, (plain(_string_at(x)(root)) for x in paths)), "")

    status = value("head/docdata/@management-status").lower()
    release = value("head//date.release/@norm")
    embargo = date_of(release)
    # The story is still given, so that it takes the place of an earlier version that is waiting.
    if status == "embargoed" and not release:
        embargo = UNTIL_FURTHER_NOTICE
        yield Unreadable(f"its management-status is {status}")
    elif release and not embargo:
        embargo = UNTIL_FURTHER_NOTICE
        yield Unreadable(f"its date.release, {release}, is not in ISO 8601")
    headline = value("body//hl1", "head/title")
    link = web_url(value("head/pubdata/@ex-ref")) or ""
    facts = {
        "guid": value("head//doc-id/@id-string", "@uno"),
        "byline": value("body/body.head/byline"),
        "supplier": value(
            "body/body.head/distributor", "head//doc.copyright/@holder", "head//doc-id/@regsrc"
        ),
        "language": language_of(value("@baselang", "body/@xml:lang")),
        "published": date_of(value("head//date.issue/@norm", "body//story.date/@norm")),
    }
    categories = tuple(filter(None, map(plain, _CATEGORIES(root))))
    if root.xpath("body/body.content/block[@class='full_text']"):
        for lead in root.xpath("body/body.content/block[contains(@class, 'lead_paragraph')]"):
            lead.clear()  # the full text repeats it
    text = (
        "body/body.content"
        if root.xpath("body/body.content[normalize-space() or *]")
        else "body/body.head/abstract"
    )
    parts = root.xpath(
        f"body//hedline/hl2 | body/body.head/dateline | {text} | body/body.end/tagline"
    )
    body = from_html("".join(map(_as_html, parts)), link)
    yield Story(
        headline=headline if status in _KILLS else headline_of(headline, body),
        body=body,
        link=link,
        categories=categories,
        embargo=embargo,
        status=_KILLS.get(status, ""),
        **facts,
    )


@cache
def _string_at(path: str) -> etree.XPath:
    return etree.XPath(f"string({path})", smart_strings=False)


def _as_html(part: etree._Element) -> str:
    etree.strip_elements(
        part, "frac-sep", "media-object", "media-metadata", "alt-code", with_tail=False
    )
    for element in part.iter():
        element.text = element.text and with_entities_read(element.text)
        element.tail = element.tail and with_entities_read(element.tail)
        if element.tag == "media-reference" and _is_a_picture(element):
            element.tag, element.text = "img", None
            element.set("src", element.get("source", ""))
            element.set("alt", element.get("alternate-text", ""))
        elif element.tag == "em" and element.get("class") in ("bold", "strong"):
            element.tag = "strong"
        else:
            element.tag = _IN_HTML.get(element.tag, element.tag)
    return str(etree.tostring(part, method="html", encoding="unicode", with_tail=False))


def _is_a_picture(reference: etree._Element) -> bool:
    kind = reference.get("mime-type") or reference.getparent().get("media-type", "")
    return bool(kind.startswith(("image", "photo", "graphic")))

"""Stories in NITF, with or without its namespace, alone or inside another format."""

import re
from dataclasses import replace
from datetime import UTC, datetime

from lxml import etree

from webstudy.feeds.body import from_html, from_paragraphs, plain_text
from webstudy.feeds.dates import earliest_meaning, moment_of
from webstudy.feeds.readers.article import (
    PICTURE,
    are_alike,
    is_a_time_stamp,
    without_heading,
)
from webstudy.feeds.readers.elements import (
    Node,
    as_html,
    parsed,
    remove,
    select,
    text_of,
    value,
    values,
    width_of,
)
from webstudy.feeds.readers.findings import Findings, distinct, joined, kill_of, quoted, serial_of
from webstudy.feeds.story import WITHHELD, Attachment, Story, language_of
from webstudy.pages.urls import web_url

_IN_HTML = {
    "hl2": "h2",
    "bq": "blockquote",
    **dict.fromkeys(("block", "media", "credit", "note", "fn"), "div"),
    **dict.fromkeys(("tagline", "dateline", "byline", "copyrite", "datasource"), "div"),
    **dict.fromkeys(("body.content", "body.end", "abstract"), "div"),
}
_EMPHASES = {"bold": "strong", "strong": "strong", "code": "code", "deleted": "del"}
_SET_OFF = {"byttl": " ", "story.date": " ", "frac": " ", "denom": "/"}
_CATEGORIES = (
    "head//keyword/@key | head//classifier/text() | head//classifier[not(text())]/@value"
    " | head//tobject.subject/@tobject.subject.type"
    " | head//tobject.subject/@tobject.subject.matter"
    " | head//tobject.subject/@tobject.subject.detail"
)
_ADVISORIES = (
    "body/body.head/note"
    " | body/body.content//note[@type='npa' or @noteclass='editorsnote' and not(@type='pa')]"
)
_END_OF_PLACE = re.compile("[,(/–—]| -")
_LINES_WITH_A_DATELINE = 3


def read(xml: str, found: Findings) -> None:
    """Reads the story of an NITF document, and the kill of another one that it refers to."""
    root = parsed(xml)
    own = value(root, "head//doc-id/@id-string", "@uno")
    other = value(root, "head/docdata/@management-doc-idref")
    status = value(root, "head/docdata/@management-status")
    status_of_other = value(root, "head/docdata/@management-idref-status") or status
    kill = kill_of(status_of_other)
    story = story_of(root, found)
    if other and other == own:
        story = replace(story, status=story.status or kill)
    elif other and (kill or status_of_other.lower() == "embargoed" != status.lower()):
        found.add(
            Story(
                headline=story.headline if story.status else "",
                body="",
                guid=other,
                supplier=story.supplier,
                published=story.published,
                status=kill or WITHHELD,
                notes=story.notes,
            )
        )
        if not (story.headline or story.body) or (story.status and not own):
            return
    found.add(story)


def story_of(root: Node, found: Findings) -> Story:
    """Returns what an `nitf` element says, which may lack a headline. The element is used up."""
    _set_words_apart(root)
    status = value(root, "head/docdata/@management-status")
    issued = value(root, "head//date.issue/@norm", "body//story.date/@norm")
    advisories = select(root, _ADVISORIES)
    notes = distinct([*values(root, "head//ed-msg/@info"), *map(text_of, advisories)])
    for advisory in advisories:
        remove(advisory)
    link = web_url(value(root, "head/pubdata/@ex-ref")) or ""
    story = Story(
        headline=value(root, "body//hl1", "head/title"),
        body="",
        guid=value(root, "head//doc-id/@id-string", "@uno"),
        link=link,
        byline=joined(values(root, "body/body.head/byline"), ", "),
        supplier=value(
            root,
            "body/body.head/distributor",
            "head//doc.copyright/@holder",
            "head//doc-id/@regsrc",
        ),
        language=language_of(value(root, "@baselang", "body/@xml:lang", "@xml:lang")),
        categories=distinct(values(root, _CATEGORIES)),
        published=found.date("date.issue", issued),
        embargo=_embargo(root, status, issued, found),
        expires=found.date("date.expire", value(root, "head//date.expire/@norm")),
        status=kill_of(status),
        serial=serial_of(value(root, "head//du-key/@version")),
        abstract=joined(values(root, "body/body.head/abstract")),
        copyright=_copyright(root),
        usage_terms=_usage_terms(root),
        notes=" ".join(notes),
        urgency=found.urgency(value(root, "head//urgency/@ed-urg")),
        attachments=found.attachments(_media_taken_out(root, link)),
    )
    return replace(story, body=_body(root, story, notes))


def _set_words_apart(root: Node) -> None:
    for element in root.iter(*_SET_OFF):
        element.text = _SET_OFF[element.tag] + (element.text or "")
    for person in select(root, "body/body.head/byline/person[1]"):
        if (person.getparent().text or "")[-1:].isalpha():
            person.text = f" {person.text or ''}"


def _embargo(root: Node, status: str, issued: str, found: Findings) -> str:
    release = value(root, "head//date.release/@norm", "head//date.release")
    if status.lower() not in ("", "usable", "embargoed") and not kill_of(status):
        found.remark(f"its management-status, {quoted(status)}, is unknown, and is ignored")
        status = ""
    if release == issued and status.lower() != "embargoed":
        # Some agencies date every release to the moment of issue, in their own local time.
        moment = moment_of(release)
        if moment and not moment.tzinfo and earliest_meaning(moment) <= datetime.now(UTC):
            return ""
    return found.release(status, "date.release", release)


def _copyright(root: Node) -> str:
    holder = value(root, "head//doc.copyright/@holder", "body/body.head/rights/rights.owner")
    year = value(root, "head//doc.copyright/@year")[:4]
    notice = f"© {year} {holder}" if holder and year.isdigit() and year not in holder else holder
    return notice or value(root, "body//copyrite", "head//doc.rights/@owner")


def _usage_terms(root: Node) -> str:
    terms = [
        *values(root, "head//doc.rights/@type | body/body.head/rights/rights.type"),
        *values(root, "head//doc.rights/@limitations | body/body.head/rights/rights.limitations"),
        *values(root, "body/body.head/rights/text()"),
    ]
    for name, label in (("geography", "Territory"), ("enddate", "Rights end")):
        limit = value(root, f"head//doc.rights/@{name}", f"body/body.head/rights/rights.{name}")
        if limit:
            terms.append(f"{label}: {limit}.")
    return joined(terms)


def _media_taken_out(root: Node, base: str) -> list[Attachment]:
    """Takes the media out of the text, where a picture with an alternate text stays too."""
    attachments = []
    for media in select(root, "body//media | body//img[@source]"):
        references = select(media, "self::img | media-reference")
        reference = max(references, key=width_of, default=media)
        kind = media.get("media-type", "image" if media.tag == "img" else "")
        is_a_picture = kind.startswith(("image", "photo", "graphic"))
        source = reference.get("source", "")
        if base and source.startswith("/"):  # any other path names a file beside the story's
            source = web_url(source, base) or source
        attachment = Attachment(
            source,
            reference.get("mime-type") or (PICTURE if is_a_picture else ""),
            joined(values(media, "media-caption")),
            joined(values(media, "media-producer | media-reference/@source-credit"), ", "),
        )
        alt = reference.get("alternate-text")
        is_inline = (
            alt is not None and attachment.media_type.startswith("image") and web_url(source)
        )
        media.clear(keep_tail=True)
        if is_inline:
            etree.SubElement(media, "img", src=attachment.url, alt=alt)
        if not is_inline or attachment.caption or attachment.credit:
            attachments.append(attachment)
    return attachments


def _body(root: Node, story: Story, notes: tuple[str, ...]) -> str:
    if select(root, "body/body.content/block[@class='full_text']"):
        for lead in select(root, "body/body.content/block[contains(@class, 'lead_paragraph')]"):
            lead.clear()  # the full text repeats it
    content = select(root, "body/body.content[normalize-space() or *]")
    text = _converted(content or select(root, "body/body.head/abstract"), story.link)
    text = without_heading(text, story.headline)
    slugs = (story.headline, *values(root, "head//keyword/@key"))
    subheadings = [
        heading
        for heading in select(root, "body/body.head/hedline/hl2[not(@id='originalHeadline')]")
        if not any(are_alike(text_of(heading), slug) for slug in slugs)
    ]
    places = map(_without_date, select(root, "body/body.head/dateline"))
    datelines = [place for place in places if place and not _is_repeated(place, text)]
    taglines = [x for x in select(root, "body/body.end/tagline") if text_of(x) not in notes]
    top = _converted(subheadings, story.link) + from_paragraphs(datelines)
    return top + text + _converted(taglines, story.link)


def _without_date(dateline: Node) -> str:
    dates = select(dateline, ".//story.date")
    for date in dates:
        remove(date)
    words = text_of(dateline).strip(" ,-–—" if dates else " ")
    return "" if is_a_time_stamp(words) else words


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

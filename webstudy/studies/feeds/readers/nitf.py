"""Stories in NITF, with or without its namespace, alone or inside another format."""

from dataclasses import replace
from datetime import UTC, datetime

from lxml import etree

from webstudy.pages.urls import web_url
from webstudy.studies.feeds.dates import earliest_meaning, moment_of
from webstudy.studies.feeds.readers.article import PICTURE
from webstudy.studies.feeds.readers.elements import (
    Node,
    parsed,
    remove,
    select,
    text_of,
    value,
    values,
    width_of,
)
from webstudy.studies.feeds.readers.findings import (
    Findings,
    distinct,
    joined,
    kill_of,
    quoted,
    serial_of,
)
from webstudy.studies.feeds.readers.nitf_text import body_of
from webstudy.studies.feeds.story import WITHHELD, Attachment, Story, language_of

_SET_OFF = {"byttl": " ", "story.date": " ", "frac": " ", "denom": "/"}
# What stands before each of these, if it follows another of them with nothing in between.
_SEPARATORS = {
    **dict.fromkeys(("person", "sublocation", "city", "state", "region", "country"), ", "),
    **dict.fromkeys(("name.given", "name.family", "copyrite.year", "copyrite.holder"), " "),
}
_CATEGORIES = (
    "head//keyword/@key | head//classifier/text() | head//classifier[not(text())]/@value"
    " | head//tobject.subject/@tobject.subject.type"
    " | head//tobject.subject/@tobject.subject.matter"
    " | head//tobject.subject/@tobject.subject.detail"
)
_MESSAGES = "head//ed-msg/@info | head//ed-msg[not(@info)] | head//correction/@info"
_ADVISORIES = (
    "body/body.head/note"
    " | body/body.content//note[@type='npa' or @noteclass='editorsnote' and not(@type='pa')]"
)
# The New York Times repeats a byline in a form for sorting.
_BYLINES = "body/body.head/byline[not(@class='normalized_byline' and preceding-sibling::byline)]"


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
    if not (story.body or story.status):
        found.remark("it has no text")
    found.add(story)


def story_of(root: Node, found: Findings) -> Story:
    """Returns what an `nitf` element says, which may lack a headline. The element is used up."""
    _set_words_apart(root)
    _move_subheading_of_ansa(root)
    guid = value(root, "head//doc-id/@id-string", "@uno")
    status = value(root, "head/docdata/@management-status")
    issued = value(root, "head//date.issue/@norm", "body//story.date/@norm")
    if guid and not issued:  # a story without an id is known by its date, which must not change
        issued = value(root, "head//date.issue", "head//pubdata/@date.publication")
    advisories = select(root, _ADVISORIES)
    notes = distinct([*values(root, _MESSAGES), *map(text_of, advisories)])
    for advisory in advisories:
        remove(advisory)
    link = web_url(value(root, "head/pubdata/@ex-ref")) or ""
    story = Story(
        headline=value(root, "body//hl1", "head/title"),
        body="",
        guid=guid,
        link=link,
        byline=joined(values(root, _BYLINES), ", "),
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
        expires=found.date("date.expire", _date(root, "date.expire")),
        status=kill_of(status),
        serial=serial_of(value(root, "head//du-key/@version")),
        abstract=joined(values(root, "body/body.head/abstract")),
        copyright=_copyright(root),
        usage_terms=_usage_terms(root),
        notes=" ".join(notes),
        urgency=found.urgency(value(root, "head//urgency/@ed-urg")),
        attachments=found.attachments(_media_taken_out(root, link)),
    )
    return replace(story, body=body_of(root, story, notes))


def _set_words_apart(root: Node) -> None:
    for element in root.iter(*_SET_OFF):
        element.text = _SET_OFF[element.tag] + (element.text or "")
    for person in select(root, "body/body.head/byline/person[1]"):
        if (person.getparent().text or "")[-1:].isalpha():
            person.text = f" {person.text or ''}"
    for element in root.iter(*_SEPARATORS):
        before = element.getprevious()
        if before is None or before.tag not in _SEPARATORS or before.tail:
            continue
        if (before.text or "")[-1:].strip() and (element.text or "")[:1].strip():
            before.tail = _SEPARATORS[element.tag]


def _move_subheading_of_ansa(root: Node) -> None:
    """Mends a file of the agency ANSA, which has its subheading where the byline belongs."""
    if select(root, "head/meta[@name='writer']") and value(root, "body//distributor") == "ANSA":
        for byline in select(root, "body/body.head[hedline]/byline"):
            byline.tag = "hl2"
            byline.getparent().find("hedline").append(byline)


def _date(root: Node, name: str) -> str:
    return value(root, f"head//{name}/@norm", f"head//{name}")


def _embargo(root: Node, status: str, issued: str, found: Findings) -> str:
    release = _date(root, "date.release")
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
        kind = media.get("media-type", "image" if media.tag == "img" else "").lower()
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

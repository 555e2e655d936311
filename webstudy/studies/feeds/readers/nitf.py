"""Reads NITF, with or without its namespace, alone or inside another format."""

import re
from dataclasses import replace
from datetime import UTC, datetime

from lxml import etree

from webstudy.pages.urls import web_url
from webstudy.studies.feeds.body import from_html, from_paragraphs, plain_text
from webstudy.studies.feeds.dates import earliest_possible_utc, parse_datetime
from webstudy.studies.feeds.readers.articles import (
    ANY_IMAGE,
    body_from_text,
    has_meaningful_line_breaks,
    have_same_words,
    is_a_time_stamp,
    join_wrapped_lines,
    without_heading,
)
from webstudy.studies.feeds.readers.collector import (
    StoryCollector,
    distinct_lines,
    join_distinct,
    kill_status,
    shortened,
    whole_number,
)
from webstudy.studies.feeds.readers.elements import (
    Node,
    all_texts,
    as_html,
    first_text,
    parse_xml,
    remove,
    select,
    text_of,
    width_of,
)
from webstudy.studies.feeds.story import WITHHELD, Attachment, Story, language_tag

_PREFIXES = {"byttl": " ", "story.date": " ", "frac": " ", "denom": "/"}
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
_MESSAGES = "head//ed-msg | head//correction[@info]"
_ADVISORIES = (
    "body/body.head/note"
    " | body/body.content//note[@type='npa' or @noteclass='editorsnote' and not(@type='pa')]"
)
# The New York Times repeats a byline in a form for sorting.
_BYLINES = "body/body.head/byline[not(@class='normalized_byline' and preceding-sibling::byline)]"

_HTML_TAGS = {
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
_NUMBERED_ID = re.compile(r"(.+)_[0-9]{1,3}")


def read(xml: str, collector: StoryCollector) -> None:
    """Reads the story of an NITF document, and any kill of another story that it carries.

    `management-doc-idref` names the other story, and `management-idref-status` says what becomes of
    it. If that is `embargoed`, a story that is already out is pulled, which is a withholding.
    """
    root = parse_xml(xml)
    own = first_text(root, "head//doc-id/@id-string", "@uno")
    other = first_text(root, "head/docdata/@management-doc-idref")
    status = first_text(root, "head/docdata/@management-status")
    status_of_other = first_text(root, "head/docdata/@management-idref-status") or status
    kill = kill_status(status_of_other)
    story = read_story(root, collector)
    is_other_embargoed = status_of_other.lower() == "embargoed" and status.lower() != "embargoed"
    if other and other == own:
        story = replace(story, status=story.status or kill)
    elif other and (kill or is_other_embargoed):
        collector.add(
            Story(
                headline=story.headline if story.status else "",
                body="",
                guid=other,
                series=_ntb_series(root, other),
                supplier=story.supplier,
                published=story.published,
                status=kill or WITHHELD,
                notes=story.notes,
            )
        )
        if not (story.headline or story.body) or (story.status and not own):
            return
    if not (story.body or story.status):
        collector.remark("it has no text")
    collector.add(story)


def read_story(root: Node, collector: StoryCollector) -> Story:
    """Reads an `nitf` element, which is changed in the process. The story may lack a headline."""
    _separate_words(root)
    _move_subheading_of_ansa(root)
    guid = first_text(root, "head//doc-id/@id-string", "@uno")
    status = first_text(root, "head/docdata/@management-status")
    issued = first_text(root, "head//date.issue/@norm", "body//story.date/@norm")
    if guid and not issued:  # a story without an id is known by its date, which must not change
        issued = first_text(root, "head//date.issue", "head//pubdata/@date.publication")
    advisories = select(root, _ADVISORIES)
    messages = [*select(root, _MESSAGES), *advisories]
    notes = distinct_lines(first_text(each, "@info", ".") for each in messages)
    public_notes = join_distinct(read_note(each, collector) for each in messages)
    for advisory in advisories:
        remove(advisory)
    link = web_url(first_text(root, "head/pubdata/@ex-ref")) or ""
    story = Story(
        headline=first_text(root, "body//hl1", "head/title"),
        body="",
        guid=guid,
        series=_series(root, guid),
        link=link,
        byline=join_distinct(all_texts(root, _BYLINES), ", "),
        supplier=first_text(
            root,
            "body/body.head/distributor",
            "head//doc.copyright/@holder",
            "head//doc-id/@regsrc",
        ),
        language=language_tag(first_text(root, "@baselang", "body/@xml:lang", "@xml:lang")),
        categories=distinct_lines(all_texts(root, _CATEGORIES)),
        published=collector.read_date("date.issue", issued),
        embargo=_embargo(root, status, issued, collector),
        expires=collector.read_date("date.expire", _date(root, "date.expire")),
        status=kill_status(status),
        serial=_serial(root, guid),
        abstract=join_distinct(all_texts(root, "body/body.head/abstract")),
        copyright=_copyright(root),
        usage_terms=_usage_terms(root),
        notes=public_notes,
        urgency=collector.read_urgency(first_text(root, "head//urgency/@ed-urg")),
        attachments=collector.read_attachments(_extract_media(root, link)),
    )
    collector.heed_labels(*all_texts(root, "head/title"))
    return replace(story, body=_read_body(root, story, notes))


def read_note(note: Node, collector: StoryCollector) -> str:
    """Reads an editor's note of NITF or NewsML-G2. One that must not be passed on gives ""."""
    attributes = {name.lower(): value for name, value in note.items()}
    role = join_distinct(
        attributes.get(name, "") for name in ("role", "roleuri", "msg-type", "type")
    )
    is_constrained = "pubconstraint" in attributes or "pubconstrainturi" in attributes
    # A notepad repeats all the other notes as a page, the private ones too.
    may_be_passed_on = not is_constrained and not role.endswith("notepad")
    text = first_text(note, "@info", ".")
    if text and "embargo" in role.lower():
        collector.heed(f"Embargo: {text}")
    return collector.read_note(text, role, may_be_passed_on)


def _series(root: Node, guid: str) -> str:
    """Returns the id that a story's versions share: the key of a `du-key` that numbers them."""
    key = first_text(root, "head//du-key[@version or @generation]/@key")
    part = first_text(root, "head//du-key/@part")
    if not (guid and key):
        return _ntb_series(root, guid)
    return _ntb_series(root, guid) or f"{key} {part}".strip()


def _serial(root: Node, guid: str) -> int:
    if _ntb_series(root, guid):
        return int(guid.rpartition("_")[2]) + 1
    return whole_number(first_text(root, "head//du-key/@version"))


def _ntb_series(root: Node, guid: str) -> str:
    """NTB appends the version to a story's id. Its `du-key` may be a slug of many stories."""
    is_from_ntb = guid.startswith("NTB") or first_text(root, "head//doc-id/@regsrc") == "NTB"
    numbered = _NUMBERED_ID.fullmatch(guid)
    return numbered[1] if numbered and is_from_ntb else ""


def _separate_words(root: Node) -> None:
    """Adds the spaces and commas that NITF leaves to its markup, as between city and country."""
    for element in root.iter(*_PREFIXES):
        element.text = _PREFIXES[element.tag] + (element.text or "")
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
    """Repairs a file of the agency ANSA, which has its subheading where the byline belongs."""
    if (
        select(root, "head/meta[@name='writer']")
        and first_text(root, "body//distributor") == "ANSA"
    ):
        for byline in select(root, "body/body.head[hedline]/byline"):
            byline.tag = "hl2"
            byline.getparent().find("hedline").append(byline)


def _date(root: Node, name: str) -> str:
    return first_text(root, f"head//{name}/@norm", f"head//{name}")


def _embargo(root: Node, status: str, issued: str, collector: StoryCollector) -> str:
    release = _date(root, "date.release")
    if status.lower() not in ("", "usable", "embargoed") and not kill_status(status):
        collector.remark(f"its management-status, {shortened(status)}, is unknown, and is ignored")
        status = ""
    if release == issued and status.lower() != "embargoed":
        # Some agencies date every release to the moment of issue, in their own local time.
        moment = parse_datetime(release)
        if moment and not moment.tzinfo and earliest_possible_utc(moment) <= datetime.now(UTC):
            return ""
    return collector.embargo_for_status(status, "date.release", release)


def _copyright(root: Node) -> str:
    holder = first_text(root, "head//doc.copyright/@holder", "body/body.head/rights/rights.owner")
    year = first_text(root, "head//doc.copyright/@year")[:4]
    notice = f"© {year} {holder}" if holder and year.isdigit() and year not in holder else holder
    return notice or first_text(root, "body//copyrite", "head//doc.rights/@owner")


def _usage_terms(root: Node) -> str:
    terms = [
        *all_texts(root, "head//doc.rights/@type | body/body.head/rights/rights.type"),
        *all_texts(
            root, "head//doc.rights/@limitations | body/body.head/rights/rights.limitations"
        ),
        *all_texts(root, "body/body.head/rights/text()"),
    ]
    for name, label in (("geography", "Territory"), ("enddate", "Rights end")):
        limit = first_text(
            root, f"head//doc.rights/@{name}", f"body/body.head/rights/rights.{name}"
        )
        if limit:
            terms.append(f"{label}: {limit}.")
    return join_distinct(terms)


def _extract_media(root: Node, base: str) -> list[Attachment]:
    """Moves the media out of the text. A picture with an alternate text stays there too."""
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
            reference.get("mime-type") or (ANY_IMAGE if is_a_picture else ""),
            join_distinct(all_texts(media, "media-caption")),
            join_distinct(
                all_texts(media, "media-producer | media-reference/@source-credit"), ", "
            ),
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


def _read_body(root: Node, story: Story, notes: tuple[str, ...]) -> str:
    """Returns the subheadings, the dateline, the content and the tagline as a story's body."""
    text = without_heading(_content(root, story.link), story.headline)
    slugs = (story.headline, *all_texts(root, "head//keyword/@key"))
    subheadings = [
        heading
        for heading in select(root, _SUBHEADINGS)
        if not any(have_same_words(text_of(heading), slug) for slug in slugs)
    ]
    places = map(_without_time_stamp, select(root, "body/body.head/dateline"))
    datelines = [place for place in places if place and not _is_repeated(place, text)]
    taglines = [x for x in select(root, "body/body.end/tagline") if text_of(x) not in notes]
    top = _convert_to_body(subheadings, story.link) + from_paragraphs(datelines)
    return top + text + _convert_to_body(taglines, story.link)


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
        return join_wrapped_lines(_convert_to_body(parts, base))
    tag = holders[0].tag
    text = holders[0].text
    if tag in ("body.content", "block") and _ESCAPED_HTML.fullmatch(text):
        return from_html(text, base)
    is_bare = tag in ("body.content", "block", "p") and not select(parts[0], ".//img")
    return (
        body_from_text(text)
        if is_bare and has_meaningful_line_breaks(text)
        else _convert_to_body(parts, base)
    )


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
    return is_a_time_stamp(text) or bool(
        (is_in_digits or _CLOCK.search(text)) and parse_datetime(text)
    )


def _is_repeated(dateline: str, body: str) -> bool:
    """True if a text begins with the place of a dateline.

    `OSLO (AP) —` and `(ANSA) - Oslo, 1 May` do, but `Oslo has voted` does not.
    """
    place = re.escape(_END_OF_PLACE.split(dateline.lstrip("("))[0].strip())
    agency = r"(?:\([^()]*\)\W*|\()?"
    set_off = rf"(?i:{place})\s*(?:[,(:/–—_]|[.-]+\s|$)"
    repeated = rf"{agency}(?:{set_off}|{place.upper()}\b)"
    lines = plain_text(body).split("\n")[:_LINES_WITH_A_DATELINE]
    return any(re.match(repeated, line) for line in lines if line)


def _convert_to_body(parts: list[Node], base: str) -> str:
    """Renames NITF's elements to those of HTML, in place, and makes a body of them."""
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
                element.tag = _HTML_TAGS.get(element.tag, element.tag)
    return from_html("".join(map(as_html, parts)), base) if parts else ""

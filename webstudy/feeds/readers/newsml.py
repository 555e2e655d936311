"""Stories in NewsML-G2: text items, alone or in a message, with the pictures that they refer to."""

import re
from base64 import b64decode
from dataclasses import replace

from webstudy.feeds.readers import nitf
from webstudy.feeds.readers.article import (
    PICTURE,
    from_page,
    from_text,
    line_of,
    looks_like_html,
    with_subheadings,
    without_heading,
)
from webstudy.feeds.readers.elements import (
    Node,
    as_html,
    context_of,
    item_spans,
    parsed,
    remove,
    select,
    text_of,
    value,
    values,
    width_of,
)
from webstudy.feeds.readers.findings import (
    Findings,
    distinct,
    is_ahead,
    joined,
    kill_of,
    not_a_story,
    quoted,
    serial_of,
)
from webstudy.feeds.story import Attachment, Story, Unreadable, language_of
from webstudy.pages.urls import web_url

_KINDS = {
    "newsitem": "",
    "packageitem": "package",
    "planningitem": "planning",
    "conceptitem": "concept",
    "knowledgeitem": "knowledge",
    "catalogitem": "catalog",
}
ROOTS = ("newsmessage", "contentset", *_KINDS)

_MEDIA = {
    "picture": PICTURE,
    "graphic": PICTURE,
    "animated": PICTURE,
    "audio": "",
    "video": "",
}
_ITEMS = " | ".join(f"descendant-or-self::{tag}" for tag in _KINDS)
_ITEMS += " | self::contentset | descendant::itemref[.//inlinexml or .//inlinedata]"
_LESSER_RENDITION = re.compile("thumb|preview|icon|watermark", re.I)
_HTML_ROOTS = ("html", "body", "div", "p", "article", "section")
# The Swedish agency TT has its own dialect of NITF.
_TT_IN_HTML = {
    "rubrik": "h2",
    "mellis": "h2",
    "citat": "blockquote",
    "bild": "figure",
    **dict.fromkeys(("text", "ingress", "brodtext", "bildtext"), "div"),
}
_TT_CLASSES = {"dat": "dat", "byline": "byline", "bildskapare": "credit"}


def read(xml: str, found: Findings) -> None:
    """Reads the text items and the kills of a message, or of a single item."""
    items = _items(xml, found)
    message = _Message(items)
    for number, item in enumerate(items, 1):
        label = f"item {_guid(item) or number}" if len(items) > 1 else ""
        with found.item(label):
            if kill_of(_status(item)):
                found.add(_kill(item, found))
            elif _kind(item) == "text":
                found.add(_story(item, message, found))
            elif _kind(item) == "package":
                _check_package(item, message, found)
            elif item not in message.attached:
                raise not_a_story(_kind(item))


def _items(xml: str, found: Findings) -> list[Node]:
    try:
        items = select(parsed(xml), _ITEMS)
    except Unreadable as error:
        spans = list(item_spans(xml, "|".join(_KINDS)))
        if not re.search(r"<(?:[\w.-]+:)?newsMessage\b", xml[: spans[0][0] if spans else 0]):
            raise
        items, context, known = [], context_of(xml), len(found.problems)
        for number, (start, end) in enumerate(spans, 1):
            with found.item(f"item {number}"):
                items += select(parsed(f"{context}{xml[start:end]}</context>"), _ITEMS)
        if len(found.problems) == known:
            found.problem(f"items may be missing, as {error}")
        return items
    if not items:
        raise Unreadable("it is a NewsML-G2 message without items")
    return items


class _Message:
    """Knows which items of a message belong together, by their links and by its packages."""

    def __init__(self, items: list[Node]) -> None:
        self.items = {_guid(item): item for item in items if _guid(item)}
        self.packages: dict[Node, list[Node]] = {}
        self.media: dict[Node, list[Node]] = {}
        for item in items:
            if _kind(item) == "text":
                self.media[item] = self._referred(select(item, "itemmeta/link"), *_MEDIA)
        for package in (item for item in items if _kind(item) == "package"):
            self._unpack(package)
        self.attached = {each for media in self.media.values() for each in media}

    def item_at(self, reference: Node) -> Node | None:
        return self.items.get(value(reference, "@residref", "@guidref", "@href"))

    def _referred(self, references: list[Node], *kinds: str) -> list[Node]:
        items = (self.item_at(reference) for reference in references)
        return [item for item in items if item is not None and _kind(item) in kinds]

    def _unpack(self, package: Node) -> None:
        """Gives each picture to the first text of the smallest group around it that has one."""
        references = select(package, ".//itemref")
        for text in self._referred(references, "text"):
            self.packages.setdefault(text, []).append(package)
        for reference in references:
            media = self._referred([reference], *_MEDIA)
            for group in reference.iterancestors() if media else ():
                texts = self._referred(select(group, ".//itemref"), "text")
                if texts:
                    self.media[texts[0]] += media
                if texts or group is package:
                    break


def _check_package(package: Node, message: _Message, found: Findings) -> None:
    references = select(package, ".//itemref")
    absent = sum(message.item_at(reference) is None for reference in references)
    if not message.media:
        raise Unreadable("it is a package that only refers to its items, not a text story")
    if absent:
        found.remark(f"it is a package, and the file lacks {absent} of its items")


def _meta(name: str) -> str:
    """Returns the path to a property. A reference to an item has its properties as children."""
    return f"(. | itemmeta | contentmeta)/{name}"


def _guid(item: Node) -> str:
    return value(item, "@guid", "@residref")


def _code(element: Node, path: str) -> str:
    """Returns the last part of the QCode or URI that names a concept, such as `text`."""
    name = value(element, f"{path}/@qcode", f"{path}/@uri", f"{path}/@literal")
    return re.split("[:/#]", name.rstrip("/"))[-1]


def _status(item: Node) -> str:
    return _code(item, _meta("pubstatus")) or value(item, _meta("pubstatus"))


def _kind(item: Node) -> str:
    kind = _KINDS.get(item.tag) or _code(item, _meta("itemclass")).lower()
    has_text = select(item, "(. | contentset)/*[self::inlinexml or self::inlinedata]")
    if kind in ("composite", "") and has_text:
        return "text"
    if not kind and select(item, "contentset/remotecontent[starts-with(@contenttype, 'image')]"):
        return "picture"
    return kind or "text"


def _in_its_language(item: Node, path: str) -> list[Node]:
    """Finds elements with text, and leaves out translations if there is an original."""
    elements = [element for element in select(item, path) if text_of(element)]
    own = _language(item).partition("-")[0].lower()
    native = [x for x in elements if value(x, "@xml:lang").partition("-")[0].lower() in (own, "")]
    return native or elements


def _language(item: Node) -> str:
    return language_of(value(item, _meta("language/@tag"), "@xml:lang"))


def _role(element: Node) -> str:
    return re.split("[:/#]", value(element, "@role", "@roleuri"))[-1].lower()


def _headlines(item: Node) -> tuple[str, list[str]]:
    """Returns the main headline, and the subheadings."""
    headlines = _in_its_language(item, _meta("headline"))
    subheadings = [x for x in headlines if _role(x).startswith("sub")]
    others = [x for x in headlines if x not in subheadings]
    main = [x for x in others if _role(x) in ("", "main", "headline")] or others
    return text_of(main[0]) if main else "", list(map(text_of, subheadings))


def _supplier(item: Node) -> str:
    provider = _meta("provider")
    name = value(item, f"{provider}/name", f"{provider}/@literal")
    return name or _code(item, f"{provider}[@qcode]") or _holder(item)


def _holder(item: Node) -> str:
    return value(item, "rightsinfo/copyrightholder/name", "rightsinfo/copyrightholder/@literal")


def _notes(item: Node) -> str:
    """Returns the notes, but none that the agency forbids to pass on."""
    notes = _in_its_language(item, _meta("ednote[not(@pubconstraint or @pubconstrainturi)]"))
    # A notepad repeats the other notes as a page.
    return joined(text_of(note) for note in notes if _role(note) != "notepad")


def _kill(item: Node, found: Findings) -> Story:
    return Story(
        headline=_headlines(item)[0],
        body="",
        guid=_guid(item),
        supplier=_supplier(item),
        language=_language(item),
        updated=found.date("versionCreated", value(item, _meta("versioncreated"))),
        status=kill_of(_status(item)),
        serial=serial_of(item.get("version", "")),
        notes=_notes(item),
    )


def _story(item: Node, message: _Message, found: Findings) -> Story:
    link = web_url(value(item, "itemmeta/link[contains(@rel, 'canonical')]/@href")) or ""
    inner = _content(item, link, found)
    headline, subheadings = _headlines(item)
    headline = headline or inner.headline or value(item, _meta("title"))
    abstract = _abstract(item, headline) or inner.abstract
    body = with_subheadings(without_heading(inner.body, headline), headline, subheadings)
    if not inner.body:
        found.remark("it has no text")
    created = value(item, _meta("firstcreated"), _meta("contentcreated"))
    changed = value(item, _meta("versioncreated"), _meta("contentmodified"))
    embargoes = [_embargo(each, found) for each in (item, *message.packages.get(item, ()))]
    notices = _in_its_language(item, "rightsinfo/copyrightnotice")
    terms = _in_its_language(item, "rightsinfo/usageterms")
    names = [_name(subject, item) for subject in select(item, _meta("subject"))]
    return replace(
        inner,
        headline=headline or ("" if body else value(item, _meta("slugline"))),
        body=body or from_text(abstract),
        guid=_guid(item),
        link=link or inner.link,
        byline=joined(values(item, _meta("by")), ", ") or inner.byline or _creators(item),
        supplier=_supplier(item),
        language=_language(item) or inner.language,
        categories=distinct([*names, *values(item, _meta("keyword")), *inner.categories]),
        published=found.date("time of creation", created) or inner.published,
        updated=found.date("versionCreated", changed),
        embargo=max(inner.embargo, *embargoes),
        expires=found.date("expires", value(item, _meta("expires"))) or inner.expires,
        serial=serial_of(item.get("version", "")),
        abstract=abstract,
        copyright=joined(map(text_of, notices)) or inner.copyright or _holder(item),
        usage_terms=joined(map(text_of, terms)) or inner.usage_terms,
        notes=_notes(item) or inner.notes,
        urgency=found.urgency(value(item, _meta("urgency"))) or inner.urgency,
        attachments=found.attachments([*_attachments(item, message, found), *inner.attachments]),
    )


def _embargo(item: Node, found: Findings) -> str:
    release = value(item, _meta("embargoed"))
    if not release and select(item, _meta("embargoed")):
        return found.hold("it is embargoed with no time of release")
    return found.release(_status(item), "embargo", release)


def _name(concept: Node, item: Node) -> str:
    names = select(concept, "name")
    own = _language(item).partition("-")[0]
    native = [name for name in names if value(name, "@xml:lang").partition("-")[0] in (own, "")]
    if names:
        return text_of((native or names)[0])
    return "" if concept.get("qcode") else value(concept, "@literal")


def _creators(item: Node) -> str:
    """Returns the names of the authors, leaving out a name that is only a login."""
    creators = select(item, _meta("creator"))
    return joined((value(x, "name") for x in creators if value(x, "name") != _code(x, ".")), ", ")


def _abstract(item: Node, headline: str) -> str:
    descriptions = _in_its_language(item, _meta("description"))
    descriptions.sort(key=lambda x: _role(x) not in ("summary", "abstract"))
    texts = (line_of(text_of(description)) for description in descriptions)
    # Some agencies describe a story by its slug and its headline.
    return next((text for text in texts if not (headline and text.endswith(headline))), "")


def _content(item: Node, link: str, found: Findings) -> Story:
    """Returns what the item's first readable content says, for the item's metadata to fill up."""
    contents = select(item, "(. | contentset)/inlinexml[* or normalize-space()]")
    contents += select(item, "(. | contentset)/inlinedata[normalize-space()]")
    for content in contents:
        embedded = select(content, ".//nitf")
        if embedded:
            return nitf.story_of(embedded[0], found)
        text = _text_or_markup(content)
        if text is None:
            continue
        if text.lstrip().startswith(("<?xml", "<nitf")) and "<nitf" in text:
            return nitf.story_of(parsed(text[text.index("<nitf") :]), found)
        if not looks_like_html(text):
            return Story(headline="", body=from_text(text))
        body, headline, byline, pictures = from_page(text, link or found.url)
        return Story(headline=headline, body=body, byline=byline, attachments=pictures)
    if contents:
        kind = quoted(contents[0].get("contenttype", "")) or "of an unknown type"
        raise Unreadable(f"its content is {kind}, which is not read")
    elsewhere = select(item, "contentset/remotecontent[not(starts-with(@contenttype, 'image'))]")
    if elsewhere:
        where = quoted(value(elsewhere[0], "@href", "@residref"))
        raise Unreadable(f"its text is not in the file, but at {where}")
    return Story(headline="", body="")


def _text_or_markup(content: Node) -> str | None:
    """Returns inline content as plain text or HTML, or None if it is neither."""
    kind = content.get("contenttype", "").lower()
    if len(content):
        if "ttnitf" in kind:
            _translate_tt(content)
        is_html = "html" in kind or "nitf" in kind or content[0].tag in _HTML_ROOTS
        pages = select(content, ".//body") or [content]
        pages[0].tag = "body"
        return as_html(pages[0]) if is_html else None
    if kind and not kind.startswith("text/") and not re.search("html|nitf", kind):
        return None
    text: str = content.text
    return b64decode(text).decode() if "base64" in content.get("encoding", "").lower() else text


def _translate_tt(content: Node) -> None:
    for address in select(content, ".//bildfil"):
        address.getparent().append(address.makeelement("img", src=text_of(address)))
        remove(address)
    for element in content.iter():
        if element.tag in _TT_CLASSES:
            element.set("class", _TT_CLASSES[element.tag])
            element.tag = "div"
        element.tag = _TT_IN_HTML.get(element.tag, element.tag)


def _attachments(item: Node, message: _Message, found: Findings) -> list[Attachment]:
    attachments = []
    own = select(item, "contentset/remotecontent[starts-with(@contenttype, 'image')]")
    if own:
        attachments.append(_attachment(_best(own), PICTURE))
    for media in message.media.get(item, ()):
        is_usable = _status(media).lower() in ("", "usable")
        if is_usable and not is_ahead(_embargo(media, Findings())):
            rendition = _best(select(media, "contentset/remotecontent") or [media])
            attachments.append(_attachment(rendition, _MEDIA[_kind(media)], media))
        else:
            found.remark(f"its {_kind(media)} {_guid(media)} is not released, and is left out")
    for link in select(item, "itemmeta/link"):
        kind = _code(link, "itemclass").lower()
        is_media = kind in _MEDIA or link.get("contenttype", "").startswith("image/")
        if is_media and message.item_at(link) is None:
            rendition = _best(select(link, ".//remotecontent") or [link])
            attachments.append(_attachment(rendition, _MEDIA.get(kind, PICTURE), link))
    return attachments


def _best(renditions: list[Node]) -> Node:
    def merit(rendition: Node) -> tuple[bool, int]:
        return not _LESSER_RENDITION.search(rendition.get("rendition", "")), width_of(rendition)

    return max(renditions, key=merit)


def _attachment(rendition: Node, default_type: str, about: Node | None = None) -> Attachment:
    attachment = Attachment(rendition.get("href", ""), rendition.get("contenttype", default_type))
    if about is None:
        return attachment
    captions = _in_its_language(about, _meta("description"))
    captions.sort(key=lambda caption: _role(caption) != "caption")
    title = value(about, _meta("headline"), _meta("title"))
    author = value(about, _meta("by")) or _creators(about)
    agency = value(about, _meta("creditline")) or _holder(about)
    return attachment._replace(
        caption=text_of(captions[0]) if captions else title,
        credit=agency if author in agency else joined([author, agency], "/"),
    )

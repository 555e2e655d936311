"""Reads NewsML-G2: text items, alone or in a message, with the pictures that they refer to."""

import re
from base64 import b64decode
from dataclasses import replace

from webstudy.pages.urls import web_url
from webstudy.runs.user_files import decode_text
from webstudy.studies.feeds.readers import elements
from webstudy.studies.feeds.readers.agency_items import (
    EMPTY_STORY,
    MEDIA_KINDS,
    ItemText,
    MediaItem,
    Rendition,
    complete_story,
    main_headline,
    merge_stories,
    read_best_body,
    with_media,
)
from webstudy.studies.feeds.readers.collector import (
    StoryCollector,
    distinct_lines,
    join_distinct,
    kill_status,
    not_a_story,
    shortened,
    whole_number,
)
from webstudy.studies.feeds.readers.elements import (
    Node,
    all_texts,
    as_html,
    as_xml,
    first_text,
    remove,
    select,
    text_of,
    width_of,
)
from webstudy.studies.feeds.readers.nitf import read_note
from webstudy.studies.feeds.story import Story, Unreadable, language_tag

_KINDS_BY_TAG = {
    "newsitem": "",
    "packageitem": "package",
    "planningitem": "planning",
    "conceptitem": "concept",
    "knowledgeitem": "knowledge",
    "catalogitem": "catalog",
}

ROOTS = ("newsmessage", "contentset", *_KINDS_BY_TAG)

_ITEMS = " | ".join(f"descendant-or-self::{tag}" for tag in _KINDS_BY_TAG)
_ITEMS += " | self::contentset | descendant::itemref[.//inlinexml or .//inlinedata]"
_PICTURES = "contentset/remotecontent[starts-with(@contenttype, 'image')]"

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


class NewsmlItem:
    """An item, or a link to one, which may repeat the item's properties as its children."""

    def __init__(self, element: Node) -> None:
        self.element = element
        self.guid = first_text(element, "@guid", "@residref")
        self.language = language_tag(
            first_text(element, _property_path("language/@tag"), "@xml:lang")
        )
        self.status = _code(element, _property_path("pubstatus")) or self.first("pubstatus")
        self.kind = self._kind()
        """This is `text`, `picture`, `package` or the like. It may be empty for a link."""

    def _kind(self) -> str:
        element = self.element
        kind = _KINDS_BY_TAG.get(element.tag) or _code(element, _property_path("itemclass")).lower()
        if kind in ("composite", "") and self.inline_contents():
            return "text"
        is_a_picture = element.get("contenttype", "").startswith("image/")
        if not kind and (is_a_picture or select(element, _PICTURES)):
            return "picture"
        return kind or ("" if element.tag in ("link", "itemref") else "text")

    def first(self, *names: str) -> str:
        """Returns the text of the first of these properties that has any."""
        return first_text(self.element, *map(_property_path, names))

    def inline_contents(self) -> list[Node]:
        inline = "self::inlinexml or self::inlinedata"
        return select(self.element, f"(. | contentset)/*[{inline}][* or normalize-space()]")

    def texts(self, name: str) -> list[ItemText]:
        """Returns the headlines or the descriptions, those of the highest rank first."""
        elements = self._untranslated(self.element, _property_path(name))
        elements.sort(key=lambda element: whole_number(element.get("rank", "")))
        return [ItemText(_role_of(element), "", text_of(element)) for element in elements]

    def _untranslated(self, parent: Node, path: str) -> list[Node]:
        """Finds elements with text, and leaves out translations if there is an original."""
        elements = [element for element in select(parent, path) if text_of(element)]
        own = (self.language.partition("-")[0].lower(), "")
        native = [
            x for x in elements if first_text(x, "@xml:lang").partition("-")[0].lower() in own
        ]
        return native or elements

    def byline(self) -> str:
        return join_distinct(all_texts(self.element, _property_path("by")), ", ")

    def creators(self) -> str:
        """Returns the names of the authors, leaving out a name that is only a login."""
        parties = select(self.element, _property_path("*[self::creator or self::contributor]"))
        logins = {_code(party, "self::*[@qcode]") for party in parties}
        logins.update(
            all_texts(self.element, _property_path("creator/@literal[not(contains(., ' '))]"))
        )
        names = (first_text(party, "name") for party in parties if party.tag == "creator")
        return join_distinct((name for name in names if name not in logins), ", ")

    def supplier(self) -> str:
        name = self.first("provider/name", "provider/@literal")
        return name or _code(self.element, _property_path("provider[@qcode]")) or self.holder()

    def holder(self) -> str:
        holder = "rightsinfo/copyrightholder"
        return first_text(self.element, f"{holder}/name", f"{holder}/@literal")

    def copyright(self) -> str:
        notices = self._untranslated(self.element, "rightsinfo/copyrightnotice")
        return join_distinct(map(text_of, notices))

    def usage_terms(self) -> str:
        terms = self._untranslated(self.element, "rightsinfo/usageterms")
        links = all_texts(self.element, "rightsinfo/*[self::usageterms or self::link]/@href")
        return join_distinct(map(text_of, terms)) or join_distinct(links)

    def notes(self, collector: StoryCollector) -> str:
        """Returns the editor's notes, but none that is private."""
        path = _property_path("ednote")
        texts = {note: read_note(note, collector) for note in select(self.element, path)}
        return join_distinct(texts[note] for note in self._untranslated(self.element, path))

    def categories(self) -> tuple[str, ...]:
        concepts = select(self.element, _property_path("*[self::subject or self::memberof]"))
        return distinct_lines(
            [*map(self._name, concepts), *all_texts(self.element, _property_path("keyword"))]
        )

    def _name(self, concept: Node) -> str:
        names = self._untranslated(concept, "name")
        if names:
            return text_of(names[0])
        return "" if concept.get("qcode") else first_text(concept, "@literal")

    def embargo(self, collector: StoryCollector) -> str:
        release = self.first("embargoed")
        # The standard lets the element be empty, and only its absence means that there is none.
        if not release and select(self.element, _property_path("embargoed")):
            return collector.hold_indefinitely("it is embargoed with no time of release")
        return collector.embargo_for_status(self.status, "embargo", release)

    def own_picture(self) -> list[MediaItem]:
        """Returns the picture that a text item has among its own contents, if it has one."""
        renditions = list(map(_rendition, select(self.element, _PICTURES)))
        return [MediaItem("picture", "", renditions)] if renditions else []

    def as_media(self) -> MediaItem:
        captions = sorted(self.texts("description"), key=lambda text: text.role != "caption")
        author = self.byline() or self.creators()
        agency = self.first("creditline") or self.holder()
        remote = select(self.element, "(. | contentset)/remotecontent") or [self.element]
        return MediaItem(
            kind=self.kind,
            name=self.guid or self.element.get("href", ""),
            renditions=list(map(_rendition, remote)),
            caption=captions[0].line if captions else self.first("headline", "title"),
            credit=agency if author in agency else join_distinct([author, agency], "/"),
            usage_terms=self.usage_terms(),
            status=self.status,
            embargo=self.embargo(StoryCollector()),
            expires=self.first("expires"),
        )


class NewsmlMessage:
    """The items of a file, with the media and the packages that belong to each text item."""

    def __init__(self, xml: str, collector: StoryCollector) -> None:
        self.items = list(map(NewsmlItem, _elements_of_items(xml, collector)))
        self._by_guid = {item.guid: item for item in self.items if item.guid}
        texts = [item for item in self.items if item.kind == "text"]
        self.packages: dict[NewsmlItem, list[NewsmlItem]] = {text: [] for text in texts}
        self.media: dict[NewsmlItem, list[NewsmlItem]] = {}
        for text in texts:
            linked = map(self._resolve, select(text.element, "itemmeta/link"))
            self.media[text] = [item for item in linked if item.kind in MEDIA_KINDS]
        for item in self.items:
            if item.kind == "package":
                self._assign_package(item)
        self.attached = {each for media in self.media.values() for each in media}

    def count_missing(self, package: NewsmlItem) -> int:
        """Counts a package's items that the file lacks. A picture needs only its address."""
        references = select(package.element, ".//itemref")
        absent = (NewsmlItem(x) for x in references if _guid_at(x) not in self._by_guid)
        return sum(item.kind not in MEDIA_KINDS for item in absent)

    def _resolve(self, reference: Node) -> NewsmlItem:
        """Returns the item that a reference names, or else what the reference says of it."""
        return self._by_guid.get(_guid_at(reference)) or NewsmlItem(reference)

    def _assign_package(self, package: NewsmlItem) -> None:
        """Links a package to its texts, and each picture to the first text in its nearest group."""
        groups = sorted(_groups_of(package), key=len)
        targets = {x: self._resolve(x) for x in select(package.element, ".//itemref")}
        for reference, item in targets.items():
            if item in self.packages:
                self.packages[item].append(package)
            elif item.kind in MEDIA_KINDS:
                around = (targets[x] for group in groups if reference in group for x in group)
                text = next((each for each in around if each in self.media), None)
                if text:
                    self.media[text].append(item)


def read(xml: str, collector: StoryCollector) -> None:
    """Reads the text items and the kills of a message, or of a single item."""
    message = NewsmlMessage(xml, collector)
    for number, item in enumerate(message.items, 1):
        with collector.item(f"item {item.guid or number}" if len(message.items) > 1 else ""):
            if kill_status(item.status):
                collector.add(_common_fields(item, collector))
            elif item.kind == "text":
                collector.add(_read_story(item, message, collector))
            elif item.kind == "package":
                _check_package(item, message, collector)
            elif item not in message.attached:
                raise not_a_story(item.kind)


def _check_package(package: NewsmlItem, message: NewsmlMessage, collector: StoryCollector) -> None:
    if not message.media:
        raise Unreadable("it is a package that only refers to its items, not a text story")
    absent = message.count_missing(package)
    if absent:
        collector.remark(f"it is a package, and the file lacks {absent} of its items")


def _common_fields(item: NewsmlItem, collector: StoryCollector) -> Story:
    """Reads the fields that both a story and a kill have. For a kill, that is all."""
    return Story(
        headline=main_headline(item.texts("headline")),
        body="",
        guid=item.guid,
        supplier=item.supplier(),
        language=item.language,
        updated=collector.read_date(
            "versionCreated", item.first("versioncreated", "contentmodified")
        ),
        status=kill_status(item.status),
        serial=whole_number(item.element.get("version", "")),
        notes=item.notes(collector),
    )


def _read_story(item: NewsmlItem, message: NewsmlMessage, collector: StoryCollector) -> Story:
    link = (
        web_url(first_text(item.element, "itemmeta/link[contains(@rel, 'canonical')]/@href")) or ""
    )
    content = _read_content(item, link or collector.url, collector)
    common = _common_fields(item, collector)
    metadata = replace(
        common,
        link=link,
        byline=item.byline(),
        categories=item.categories(),
        published=collector.read_date(
            "time of creation", item.first("firstcreated", "contentcreated")
        ),
        abstract=_abstract(item, common.headline),
        urgency=collector.read_urgency(item.first("urgency")),
    )
    collector.heed_labels(item.first("slugline"), item.first("title"))
    of_packages = []
    for package in message.packages[item]:
        of_packages.append(_rights(package, collector))
        if kill_status(package.status):
            collector.remark("its package is killed, but it is not")
        else:
            package.notes(collector)  # for an embargo in their words
    fallback = replace(
        EMPTY_STORY,
        headline=item.first("title") or ("" if content.body else item.first("slugline")),
        byline=item.creators(),
        copyright=item.holder(),
    )
    story = merge_stories(metadata, _rights(item, collector), content, *of_packages, fallback)
    media = [*item.own_picture(), *(each.as_media() for each in message.media[item])]
    return with_media(complete_story(story, item.texts("headline"), collector), media, collector)


def _rights(item: NewsmlItem, collector: StoryCollector) -> Story:
    """Returns the limits on the use of an item, which a package passes on to its texts."""
    return replace(
        EMPTY_STORY,
        embargo=item.embargo(collector),
        expires=collector.read_date("expires", item.first("expires")),
        copyright=item.copyright(),
        usage_terms=item.usage_terms(),
    )


def _abstract(item: NewsmlItem, headline: str) -> str:
    descriptions = item.texts("description")
    descriptions.sort(key=lambda text: text.role not in ("summary", "abstract"))
    lines = (description.line for description in descriptions)
    # Some agencies describe a story by its slug and its headline.
    return next((line for line in lines if not (headline and line.endswith(headline))), "")


def _read_content(item: NewsmlItem, base: str, collector: StoryCollector) -> Story:
    """Reads an item's inline content, which its metadata then completes."""
    contents = item.inline_contents()
    if contents:
        return read_best_body(list(map(_item_text, contents)), base, collector)
    remote = "contentset/remotecontent[not(starts-with(@contenttype, 'image'))]"
    for elsewhere in select(item.element, remote):
        where = shortened(first_text(elsewhere, "@href", "@residref"))
        raise Unreadable(f"its text is not in the file, but at {where}")
    return EMPTY_STORY


def _item_text(content: Node) -> ItemText:
    """Returns an inline content as text, with a type that says how to read it."""
    role = _role_of(content)
    kind = content.get("contenttype", "").lower()
    if not len(content):
        text = content.text
        if "base64" in content.get("encoding", "").lower():
            text = decode_text(b64decode(text))
        return ItemText(role, kind, text)
    embedded = select(content, ".//nitf | self::*[not(.//nitf)]/body[body.content]")
    if embedded:
        return ItemText(role, "nitf", as_xml(embedded[0]))
    if "ttnitf" in kind:
        _translate_tt(content)
    elif "nitf" in kind:
        return ItemText(role, kind, "".join(map(as_xml, content)))
    elif "html" not in kind and content[0].tag not in _HTML_ROOTS:
        return ItemText(
            role, kind if "/" in kind and "text/" not in kind else "application/xml", ""
        )
    page = (select(content, ".//body") or [content])[0]
    page.tag = "body"
    return ItemText(role, "text/html", as_html(page))


def _translate_tt(content: Node) -> None:
    """Renames the elements of the agency TT to those of HTML, in place."""
    for address in select(content, ".//bildfil"):
        address.getparent().append(address.makeelement("img", src=text_of(address)))
        remove(address)
    for element in content.iter():
        if element.tag in _TT_CLASSES:
            element.set("class", _TT_CLASSES[element.tag])
            element.tag = "div"
        element.tag = _TT_IN_HTML.get(element.tag, element.tag)


def _guid_at(reference: Node) -> str:
    return first_text(reference, "@residref", "@guidref", "@href")


def _groups_of(package: NewsmlItem) -> list[dict[Node, None]]:
    """Returns the references in each group, with those of its subgroups, and then all of them."""
    groups = select(package.element, ".//group")
    by_id = {group.get("id"): group for group in groups}

    def references(group: Node, seen: set[Node]) -> dict[Node, None]:
        seen.add(group)
        own = dict.fromkeys(select(group, ".//itemref"))
        for inner in (by_id.get(x.get("idref")) for x in select(group, "groupref")):
            if inner is not None and inner not in seen:
                own |= references(inner, seen)
        return own

    return [references(group, set()) for group in (*groups, package.element)]


def _elements_of_items(xml: str, collector: StoryCollector) -> list[Node]:
    try:
        items = select(elements.parse_xml(xml), _ITEMS)
    except Unreadable as error:
        return _recover_items(xml, error, collector)
    if not items:
        raise Unreadable("it is a NewsML-G2 message without items")
    return items


def _recover_items(xml: str, error: Unreadable, collector: StoryCollector) -> list[Node]:
    """Parses each item of a malformed message alone, so that only the damaged ones are lost."""
    spans = list(elements.item_spans(xml, "|".join(_KINDS_BY_TAG)))
    if not re.search(r"<(?:[\w.-]+:)?newsMessage\b", xml[: spans[0][0] if spans else 0]):
        raise error
    items = []
    context = elements.namespace_wrapper(xml)
    known = len(collector.problems)
    for number, (start, end) in enumerate(spans, 1):
        with collector.item(f"item {number}"):
            items += select(elements.parse_xml(f"{context}{xml[start:end]}</context>"), _ITEMS)
    if len(collector.problems) == known:
        collector.problem(f"items may be missing, as {error}")
    return items


def _role_of(element: Node) -> str:
    return _last_part(first_text(element, "@role", "@roleuri", "@rendition")).lower()


def _rendition(remote: Node) -> Rendition:
    name = first_text(remote, "@rendition", "@renditionuri")
    return Rendition(remote.get("href", ""), remote.get("contenttype", ""), name, width_of(remote))


def _property_path(name: str) -> str:
    """Returns the XPath of a property, in any place where items and links put it."""
    return f"(. | itemmeta | contentmeta)/{name}"


def _code(element: Node, path: str) -> str:
    """Returns the code by which an element names a concept, such as `text` for `ninat:text`."""
    return _last_part(first_text(element, f"{path}/@qcode", f"{path}/@uri", f"{path}/@literal"))


def _last_part(name: str) -> str:
    return re.split("[:/#]", name.rstrip("/"))[-1]

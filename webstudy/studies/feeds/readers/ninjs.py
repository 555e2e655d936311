"""Reads ninjs 1, 2 and 3: one item, a list of them, or the response of an agency's API."""

import re
from dataclasses import replace

from webstudy.pages.urls import web_url
from webstudy.studies.feeds.media import type_by_name
from webstudy.studies.feeds.readers import agency_items
from webstudy.studies.feeds.readers.agency_items import (
    EMPTY_STORY,
    MEDIA_KINDS,
    ItemText,
    MediaItem,
    Rendition,
    with_media,
)
from webstudy.studies.feeds.readers.collector import (
    StoryCollector,
    join_distinct,
    kill_status,
    not_a_story,
    shortened,
    whole_number,
)
from webstudy.studies.feeds.readers.records import (
    JsonObject,
    first_string,
    names_in,
    objects_in,
    raw_string,
)
from webstudy.studies.feeds.story import Story, Unreadable, language_tag

_ENVELOPES = ("data", "item", "items", "_items", "hits", "entries")
_OWN_KEYS = re.compile("(?:headline|body)(?:_.*)?|headlines|bodies|pubstatus|versioncreated")
_KEYS_OF_A_TEXT = re.compile("(?:body|article|content|text)(?:_?(?:x?html|text))?|bodies")
_NO_STORIES = (*MEDIA_KINDS, "event", "planning", "interactive")
_NO_AUTHORS = re.compile("edit|photo|translat|graphic|video|contact", re.I)

_DIGITALWIRES_KEYS = {
    "urn": "uri",
    "version_created": "versioncreated",
    "content_created": "contentcreated",
    "subhead": "headline_sub",
    "teaser": "description_summary",
    "dpasubject_names": "subjects",
    "keyword_names": "keywords",
    "creditline": "provider",
}


def items_in(content: object) -> list[object]:
    """Finds the ninjs items in parsed JSON, also inside an API's envelope. There may be none."""
    if isinstance(content, list):
        inner = [items_in(each) for each in content]
        if not any(inner):
            return []
        items: list[object] = []
        for each, its_items in zip(content, inner, strict=True):
            items += its_items or [each]  # what is not ninjs stays, to be reported
        return items
    if not isinstance(content, dict):
        return []
    if _is_digitalwires(content):
        return [_digitalwires_as_ninjs(content)]
    has_an_id = raw_string(content, "uri") or raw_string(content, "guid")
    if any(map(_OWN_KEYS.fullmatch, content)) and (has_an_id or "type" in content):
        return [content]
    if has_an_id and raw_string(content, "type") in ("text", "composite", *_NO_STORIES):
        return [content]
    return next(filter(None, (items_in(content.get(key)) for key in _ENVELOPES)), [])


def read(items: list[object], collector: StoryCollector) -> None:
    """Reads the text items and the kills among ninjs items."""
    for number, item in enumerate(items, 1):
        with collector.item(f"item {number}" if len(items) > 1 else ""):
            if not isinstance(item, dict) or not items_in(item):
                raise Unreadable("it is not a ninjs item")
            _read_item(item, collector)


def _read_item(item: JsonObject, collector: StoryCollector, embargo_of_package: str = "") -> None:
    if _is_a_kill(item):
        _read_kill(item, collector)
        return
    kind = _kind(item)
    if kind in _NO_STORIES:
        raise not_a_story(kind)
    embargo = max(embargo_of_package, _embargo(item, collector))
    if kind == "composite" and not _texts(item, "body", "bodies"):
        _notes(item, collector)  # for an embargo or a kill in their words
        _read_package(item, embargo, collector)
        return
    collector.heed_labels(first_string(item, "slugline"))
    inner = _read_content(item, collector)
    story = _read_story(item, replace(inner, embargo=max(embargo, inner.embargo)), collector)
    media = [_read_media(other) for other in objects_in(item, "associations") if _is_media(other)]
    collector.add(with_media(story, media, collector))
    for other in objects_in(item, "associations"):
        if _kind(other) not in _NO_STORIES and _texts(other, "body", "bodies"):
            with collector.item(f"its association {first_string(other, 'name', 'uri')}"):
                _read_item(other, collector, embargo)


def _read_kill(item: JsonObject, collector: StoryCollector) -> None:
    """Reads a kill. That of a composite item also kills its texts, which have their own ids."""
    collector.add(_read_story(item, EMPTY_STORY, collector))
    if _kind(item) != "composite" or _texts(item, "body", "bodies"):
        return
    for part in objects_in(item, "associations"):
        if _kind(part) in _NO_STORIES or not _guid(part):
            continue
        if first_string(part, "pubstatus") and not _is_a_kill(part):
            collector.remark(f"it is killed, but its association {shortened(_guid(part))} is not")
            continue
        # The part's own number and date are those of the version that is to be killed.
        kill = {key: item.get(key) for key in ("pubstatus", "versioncreated", "ednote")}
        _read_kill(_with_rights_of(item, part) | kill | {"version": None}, collector)


def _with_rights_of(package: JsonObject, part: JsonObject) -> JsonObject:
    rights = ("copyrightholder", "copyrightnotice", "usageterms", "language", "expires")
    return {key: package[key] for key in rights if key in package} | part


def _read_package(package: JsonObject, embargo: str, collector: StoryCollector) -> None:
    """Reads the texts of a composite item. Its pictures go with the first of them."""
    parts = objects_in(package, "associations")
    media = [part for part in parts if _kind(part) in MEDIA_KINDS]
    texts = [part for part in parts if _kind(part) not in _NO_STORIES]
    if not texts:
        raise Unreadable("it is a composite item without a text story")
    for part in texts:
        with collector.item(f"its association {first_string(part, 'name', 'uri')}"):
            if not (_texts(part, "body", "bodies") or "associations" in part or _is_a_kill(part)):
                raise Unreadable("it only refers to an item that is not in the file")
            associations = [*objects_in(part, "associations"), *media]
            media = []
            item = _with_rights_of(package, part) | {"associations": associations}
            _read_item(item, collector, embargo)


def _is_a_kill(item: JsonObject) -> bool:
    return bool(kill_status(first_string(item, "pubstatus")))


def _kind(item: JsonObject) -> str:
    kind = first_string(item, "type").lower()
    if kind or _texts(item, "body", "bodies"):
        return kind
    if "eventdetails" in item:
        return "event"
    types = [_media_type(each) for each in (item, *objects_in(item, "renditions"))]
    return "picture" if any(each.startswith("image/") for each in types) else ""


def _media_type(record: JsonObject) -> str:
    return first_string(record, "contenttype", "mimetype").lower()


def _texts(item: JsonObject, singular: str, plural: str) -> list[ItemText]:
    """Returns the texts that ninjs 1 has in keys like `body_html`, and later ones in a list."""
    only = item.get(plural)
    listed = [only] if isinstance(only, dict) and "value" in only else objects_in(item, plural)
    texts = [
        ItemText(first_string(each, "role").lower(), _media_type(each), raw_string(each, "value"))
        for each in listed
    ]
    for key in item:
        name, _, role = key.partition("_")
        if name == singular:
            texts.append(
                ItemText(role, "text/plain" if role == "text" else "", raw_string(item, key))
            )
    return [text for text in texts if text.value.strip()]


def _embargo(item: JsonObject, collector: StoryCollector) -> str:
    release = first_string(item, "embargoeduntil", "embargoed", "embargo")
    if not release and any(item.get(key) for key in ("embargoeduntil", "embargoed")):
        return collector.hold_indefinitely("its embargo is not a date")
    return collector.embargo_for_status(first_string(item, "pubstatus"), "embargo", release)


def _guid(item: JsonObject) -> str:
    # The Associated Press puts a token into its `uri` that changes with each request.
    others = item.get("altids")
    stable = first_string(others, "itemid") if isinstance(others, dict) else ""
    return stable or first_string(item, "uri", "guid")


def _link(item: JsonObject) -> str:
    pages = [x for x in objects_in(item, "renditions") if _media_type(x) == "text/html"]
    pages += [x for x in objects_in(item, "links") if raw_string(x, "rel") == "canonical"]
    return raw_string(pages[0], "href") if pages else ""


def _read_story(item: JsonObject, content: Story, collector: StoryCollector) -> Story:
    """Returns the story of an item. What its metadata lacks is taken from its content."""
    headlines = _texts(item, "headline", "headlines")
    sources = names_in(item, "infosources", "infosource")
    metadata = Story(
        headline=agency_items.main_headline(headlines),
        body="",
        guid=_guid(item),
        link=collector.read_link(_link(item)),
        byline=_byline(item),
        supplier=first_string(item, "provider", "source", "copyrightholder")
        or "".join(sources[:1]),
        language=language_tag(first_string(item, "language")),
        categories=tuple(names_in(item, "subjects", "subject", "service", "keywords")),
        published=collector.read_date(
            "firstCreated", first_string(item, "firstcreated", "contentcreated")
        ),
        updated=collector.read_date("versionCreated", first_string(item, "versioncreated")),
        expires=collector.read_date("expires", first_string(item, "expires")),
        status=kill_status(first_string(item, "pubstatus")),
        serial=whole_number(first_string(item, "version")),
        abstract=_description(item, "summary", "abstract"),
        copyright=first_string(item, "copyrightnotice"),
        usage_terms=first_string(item, "usageterms"),
        notes=_notes(item, collector),
        urgency=collector.read_urgency(first_string(item, "urgency")),
    )
    fallback = replace(
        EMPTY_STORY,
        headline=first_string(item, "title"),
        copyright=first_string(item, "copyrightholder"),
        usage_terms=_linked_rights(item),
    )
    return agency_items.complete_story(
        agency_items.merge_stories(metadata, content, fallback), headlines, collector
    )


def _notes(item: JsonObject, collector: StoryCollector) -> str:
    """Returns the editor's notes, but none that is private."""
    notes = []
    for key in ("ednote", "ednotes"):
        listed = item.get(key)
        for note in listed if isinstance(listed, list) else [listed]:
            if isinstance(note, dict):
                text = first_string(note, "ednote", "value", "name")
                is_publishable = note.get("is_publishable") is not False
                notes.append(collector.read_note(text, raw_string(note, "role"), is_publishable))
            elif isinstance(note, str):
                notes.append(collector.read_note(note))
    return join_distinct(notes)


def _linked_rights(item: JsonObject) -> str:
    rights = item.get("rightsinfo")
    return first_string(rights, "linkedrights") if isinstance(rights, dict) else ""


def _byline(item: JsonObject) -> str:
    authors = [
        x for x in objects_in(item, "authors") if not _NO_AUTHORS.search(raw_string(x, "role"))
    ]
    listed = [
        first_string(x, "by", "byline", "name") for x in objects_in(item, "bylines") or authors
    ]
    return join_distinct(names_in(item, "by") or names_in(item, "byline") or listed, ", ")


def _description(item: JsonObject, *roles: str) -> str:
    """Returns the description that has one of these roles, or else the first."""
    descriptions = _texts(item, "description", "descriptions")
    descriptions.sort(key=lambda text: text.role not in roles)
    return descriptions[0].line if descriptions else ""


def _read_content(item: JsonObject, collector: StoryCollector) -> Story:
    bodies = _texts(item, "body", "bodies")
    if bodies:
        return agency_items.read_best_body(bodies, web_url(_link(item)) or collector.url, collector)
    for rendition in objects_in(item, "renditions"):
        if re.search("nitf|xml|text/plain", raw_string(rendition, "name") + _media_type(rendition)):
            where = shortened(raw_string(rendition, "href").partition("?")[0])
            raise Unreadable(f"its text is not in the file, but at {where}")
    for key in filter(_KEYS_OF_A_TEXT.fullmatch, item):
        is_empty = not item[key] or any("value" in each for each in objects_in(item, key))
        if not is_empty and str(item[key]).strip():
            raise Unreadable(f"its text is in {shortened(key)}, in a form that ninjs does not have")
    return EMPTY_STORY


def _is_media(item: JsonObject) -> bool:
    kind = _kind(item)
    is_an_enclosure = not kind and not _texts(item, "body", "bodies") and "renditions" in item
    return kind in MEDIA_KINDS or is_an_enclosure


def _read_media(item: JsonObject) -> MediaItem:
    renditions = [
        Rendition(
            first_string(each, "href", "url"),
            _media_type(each),
            f"{raw_string(each, 'name')} {raw_string(each, 'title')}",
            whole_number(raw_string(each, "width")),
        )
        for each in objects_in(item, "renditions")
    ]
    uri = raw_string(item, "uri")
    if not renditions and type_by_name(uri).startswith("image/"):
        renditions = [Rendition(uri)]
    title = agency_items.main_headline(_texts(item, "headline", "headlines"))
    return MediaItem(
        kind=_kind(item),
        name=first_string(item, "name", "uri"),
        renditions=renditions,
        caption=_description(item, "caption") or first_string(item, "caption") or title,
        credit=_byline(item)
        or first_string(item, "creditline", "copyrightholder", "copyrightnotice"),
        usage_terms=first_string(item, "usageterms"),
        status=first_string(item, "pubstatus"),
        embargo=_embargo(item, StoryCollector()),
        expires=first_string(item, "expires"),
    )


def _is_digitalwires(item: JsonObject) -> bool:
    return raw_string(item, "format").startswith("digitalwires")


def _digitalwires_as_ninjs(item: JsonObject) -> JsonObject:
    """Translates an item of dpa's digitalwires, which is ninjs under other names."""
    return {_DIGITALWIRES_KEYS.get(key, key): each for key, each in item.items()} | {
        "format": "ninjs",
        "body_html": raw_string(item, "article_html") + raw_string(item, "infobox_html"),
    }

"""Stories in ninjs 1, 2 and 3: one item, a list of them, or the answer of an agency's API."""

import re
from dataclasses import replace

from webstudy.pages.urls import web_url
from webstudy.studies.feeds.editions.media import type_by_name
from webstudy.studies.feeds.readers import contents, digitalwires
from webstudy.studies.feeds.readers.attached import MEDIA_KINDS, Media, Rendition, with_media
from webstudy.studies.feeds.readers.contents import NOTHING, Text
from webstudy.studies.feeds.readers.findings import (
    Findings,
    joined,
    kill_of,
    not_a_story,
    quoted,
    serial_of,
)
from webstudy.studies.feeds.readers.records import Record, names, raw, records, value
from webstudy.studies.feeds.story import Story, Unreadable, language_of

_ENVELOPES = ("data", "item", "items", "_items", "hits", "entries")
_OWN_KEYS = re.compile("(?:headline|body)(?:_.*)?|headlines|bodies|pubstatus|versioncreated")
_KEYS_OF_A_TEXT = re.compile("(?:body|article|content|text)(?:_?(?:x?html|text))?|bodies")
_NO_STORIES = (*MEDIA_KINDS, "event", "planning", "interactive")
_NO_AUTHORS = re.compile("edit|photo|translat|graphic|video|contact", re.I)


def items_in(found: object) -> list[object]:
    """Returns the items of parsed JSON, which are none if it is not ninjs."""
    if isinstance(found, list):
        inner = [items_in(each) for each in found]
        each_or_its_items = (items or [each] for each, items in zip(found, inner, strict=True))
        return [item for items in each_or_its_items for item in items] if any(inner) else []
    if not isinstance(found, dict):
        return []
    if digitalwires.is_one(found):
        return [digitalwires.as_ninjs(found)]
    has_an_id = raw(found, "uri") or raw(found, "guid")
    if any(map(_OWN_KEYS.fullmatch, found)) and (has_an_id or "type" in found):
        return [found]
    if has_an_id and raw(found, "type") in ("text", "composite", *_NO_STORIES):
        return [found]
    return next(filter(None, (items_in(found.get(key)) for key in _ENVELOPES)), [])


def read(items: list[object], found: Findings) -> None:
    """Reads the text items and the kills among ninjs items."""
    for number, item in enumerate(items, 1):
        with found.item(f"item {number}" if len(items) > 1 else ""):
            if not isinstance(item, dict) or not items_in(item):
                raise Unreadable("it is not a ninjs item")
            _read_item(item, found)


def _read_item(item: Record, found: Findings, embargo_of_package: str = "") -> None:
    if _is_a_kill(item):
        _read_kill(item, found)
        return
    kind = _kind(item)
    if kind in _NO_STORIES:
        raise not_a_story(kind)
    embargo = max(embargo_of_package, _embargo(item, found))
    if kind == "composite" and not _texts(item, "body", "bodies"):
        _read_package(item, embargo, found)
        return
    inner = _content(item, found)
    story = _story(item, replace(inner, embargo=max(embargo, inner.embargo)), found)
    media = [_media(other) for other in records(item, "associations") if _is_media(other)]
    found.add(with_media(story, media, found))
    for other in records(item, "associations"):
        if _kind(other) not in _NO_STORIES and _texts(other, "body", "bodies"):
            with found.item(f"its association {value(other, 'name', 'uri')}"):
                _read_item(other, found, embargo)


def _read_kill(item: Record, found: Findings) -> None:
    """Reads a kill, and kills the texts of a composite item, which went out under their own ids."""
    found.add(_story(item, NOTHING, found))
    if _kind(item) != "composite" or _texts(item, "body", "bodies"):
        return
    for part in records(item, "associations"):
        if _kind(part) in _NO_STORIES or not _guid(part):
            continue
        if value(part, "pubstatus") and not _is_a_kill(part):
            found.remark(f"it is killed, but its association {quoted(_guid(part))} is not")
            continue
        # The part's own number and date are those of the version that is to be killed.
        kill = {key: item.get(key) for key in ("pubstatus", "versioncreated", "ednote")}
        _read_kill(_with_rights_of(item, part) | kill | {"version": None}, found)


def _with_rights_of(package: Record, part: Record) -> Record:
    rights = ("copyrightholder", "copyrightnotice", "usageterms", "language", "expires")
    return {key: package[key] for key in rights if key in package} | part


def _read_package(package: Record, embargo: str, found: Findings) -> None:
    """Reads the texts of a composite item. Its pictures go with the first of them."""
    parts = records(package, "associations")
    media = [part for part in parts if _kind(part) in MEDIA_KINDS]
    texts = [part for part in parts if _kind(part) not in _NO_STORIES]
    if not texts:
        raise Unreadable("it is a composite item without a text story")
    for part in texts:
        with found.item(f"its association {value(part, 'name', 'uri')}"):
            if not (_texts(part, "body", "bodies") or "associations" in part or _is_a_kill(part)):
                raise Unreadable("it only refers to an item that is not in the file")
            associations = [*records(part, "associations"), *media]
            media = []
            item = _with_rights_of(package, part) | {"associations": associations}
            _read_item(item, found, embargo)


def _is_a_kill(item: Record) -> bool:
    return bool(kill_of(value(item, "pubstatus")))


def _kind(item: Record) -> str:
    kind = value(item, "type").lower()
    if kind or _texts(item, "body", "bodies"):
        return kind
    if "eventdetails" in item:
        return "event"
    types = [_media_type(each) for each in (item, *records(item, "renditions"))]
    return "picture" if any(each.startswith("image/") for each in types) else ""


def _media_type(record: Record) -> str:
    return value(record, "contenttype", "mimetype").lower()


def _texts(item: Record, singular: str, plural: str) -> list[Text]:
    """Returns the texts that ninjs 1 has in keys like `body_html`, and later ones in a list."""
    only = item.get(plural)
    listed = [only] if isinstance(only, dict) and "value" in only else records(item, plural)
    texts = [
        Text(value(each, "role").lower(), _media_type(each), raw(each, "value")) for each in listed
    ]
    for key in item:
        name, _, role = key.partition("_")
        if name == singular:
            texts.append(Text(role, "text/plain" if role == "text" else "", raw(item, key)))
    return [text for text in texts if text.value.strip()]


def _embargo(item: Record, found: Findings) -> str:
    release = value(item, "embargoeduntil", "embargoed", "embargo")
    if not release and any(item.get(key) for key in ("embargoeduntil", "embargoed")):
        return found.hold("its embargo is not a date")
    return found.release(value(item, "pubstatus"), "embargo", release)


def _guid(item: Record) -> str:
    # The Associated Press puts a token into its `uri` that changes with each request.
    others = item.get("altids")
    lasting = value(others, "itemid") if isinstance(others, dict) else ""
    return lasting or value(item, "uri", "guid")


def _link(item: Record) -> str:
    pages = [x for x in records(item, "renditions") if _media_type(x) == "text/html"]
    pages += [x for x in records(item, "links") if raw(x, "rel") == "canonical"]
    return raw(pages[0], "href") if pages else ""


def _story(item: Record, content: Story, found: Findings) -> Story:
    """Returns the story of an item. What its metadata lacks is taken from its content."""
    headlines = _texts(item, "headline", "headlines")
    sources = names(item, "infosources", "infosource")
    metadata = Story(
        headline=contents.headline_among(headlines),
        body="",
        guid=_guid(item),
        link=found.link(_link(item)),
        byline=_byline(item),
        supplier=value(item, "provider", "source", "copyrightholder") or "".join(sources[:1]),
        language=language_of(value(item, "language")),
        categories=tuple(names(item, "subjects", "subject", "service", "keywords")),
        published=found.date("firstCreated", value(item, "firstcreated", "contentcreated")),
        updated=found.date("versionCreated", value(item, "versioncreated")),
        expires=found.date("expires", value(item, "expires")),
        status=kill_of(value(item, "pubstatus")),
        serial=serial_of(value(item, "version")),
        abstract=_description(item, "summary", "abstract"),
        copyright=value(item, "copyrightnotice"),
        usage_terms=value(item, "usageterms"),
        notes=value(item, "ednote"),
        urgency=found.urgency(value(item, "urgency")),
    )
    last_resort = replace(
        NOTHING,
        headline=value(item, "title"),
        copyright=value(item, "copyrightholder"),
        usage_terms=_linked_rights(item),
    )
    return contents.finished(contents.combined(metadata, content, last_resort), headlines, found)


def _linked_rights(item: Record) -> str:
    rights = item.get("rightsinfo")
    return value(rights, "linkedrights") if isinstance(rights, dict) else ""


def _byline(item: Record) -> str:
    authors = [x for x in records(item, "authors") if not _NO_AUTHORS.search(raw(x, "role"))]
    listed = [value(x, "by", "byline", "name") for x in records(item, "bylines") or authors]
    return joined(names(item, "by") or names(item, "byline") or listed, ", ")


def _description(item: Record, *roles: str) -> str:
    """Returns the description that has one of these roles, or else the first."""
    descriptions = _texts(item, "description", "descriptions")
    descriptions.sort(key=lambda text: text.role not in roles)
    return descriptions[0].line if descriptions else ""


def _content(item: Record, found: Findings) -> Story:
    bodies = _texts(item, "body", "bodies")
    if bodies:
        return contents.best_of(bodies, web_url(_link(item)) or found.url, found)
    for rendition in records(item, "renditions"):
        if re.search("nitf|xml|text/plain", raw(rendition, "name") + _media_type(rendition)):
            where = quoted(raw(rendition, "href").partition("?")[0])
            raise Unreadable(f"its text is not in the file, but at {where}")
    for key in filter(_KEYS_OF_A_TEXT.fullmatch, item):
        is_empty = not item[key] or any("value" in each for each in records(item, key))
        if not is_empty and str(item[key]).strip():
            raise Unreadable(f"its text is in {quoted(key)}, in a form that ninjs does not have")
    return NOTHING


def _is_media(item: Record) -> bool:
    kind = _kind(item)
    is_an_enclosure = not kind and not _texts(item, "body", "bodies") and "renditions" in item
    return kind in MEDIA_KINDS or is_an_enclosure


def _media(item: Record) -> Media:
    renditions = [
        Rendition(
            value(each, "href", "url"),
            _media_type(each),
            f"{raw(each, 'name')} {raw(each, 'title')}",
            serial_of(raw(each, "width")),
        )
        for each in records(item, "renditions")
    ]
    uri = raw(item, "uri")
    if not renditions and type_by_name(uri).startswith("image/"):
        renditions = [Rendition(uri)]
    title = contents.headline_among(_texts(item, "headline", "headlines"))
    return Media(
        kind=_kind(item),
        name=value(item, "name", "uri"),
        renditions=renditions,
        caption=_description(item, "caption") or value(item, "caption") or title,
        credit=_byline(item) or value(item, "creditline", "copyrightholder", "copyrightnotice"),
        usage_terms=value(item, "usageterms"),
        status=value(item, "pubstatus"),
        embargo=_embargo(item, Findings()),
        expires=value(item, "expires"),
    )

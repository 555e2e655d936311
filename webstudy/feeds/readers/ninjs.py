"""Stories in ninjs 1, 2 and 3: one item, a list of them, or the answer of an agency's API."""

import re
from dataclasses import replace
from typing import NamedTuple

from webstudy.feeds.cleanup import mended_xml, plain
from webstudy.feeds.readers import elements, nitf
from webstudy.feeds.readers.article import (
    PICTURE,
    from_page,
    from_text,
    line_of,
    looks_like_html,
    with_subheadings,
    without_heading,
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
from webstudy.feeds.readers.records import Record, names, raw, records, value
from webstudy.feeds.story import Attachment, Story, Unreadable, language_of
from webstudy.pages.urls import web_url

_ENVELOPES = ("data", "item", "items", "_items", "hits")
_OWN_KEYS = re.compile("(?:headline|body)(?:_.*)?|headlines|bodies|pubstatus|versioncreated")
_MEDIA = {"picture": PICTURE, "graphic": PICTURE, "audio": "", "video": ""}
_NO_STORIES = (*_MEDIA, "event", "planning", "interactive")
_LESSER_RENDITION = re.compile("thumb|preview|icon|watermark|caption", re.I)
_MARKUP = re.compile("html|richtext")


class _Text(NamedTuple):
    """A headline, a description or a body."""

    role: str
    content_type: str
    value: str

    @property
    def line(self) -> str:
        return plain(self.value) if "plain" in self.content_type else line_of(self.value)


def items_in(found: object) -> list[object]:
    """Returns the items of parsed JSON, which are none if it is not ninjs."""
    if isinstance(found, list):
        inner = [items_in(each) for each in found]
        each_or_its_items = (items or [each] for each, items in zip(found, inner, strict=True))
        return [item for items in each_or_its_items for item in items] if any(inner) else []
    if not isinstance(found, dict):
        return []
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
    if kill_of(value(item, "pubstatus")):
        found.add(_story(item, Story(headline="", body=""), found))
        return
    kind = _kind(item)
    if kind in _NO_STORIES:
        raise not_a_story(kind)
    embargo = max(embargo_of_package, _embargo(item, found))
    if kind == "composite" and not _texts(item, "body", "bodies"):
        _read_package(item, embargo, found)
        return
    inner = _content(item, found)
    found.add(_story(item, replace(inner, embargo=max(embargo, inner.embargo)), found))
    for other in records(item, "associations"):
        if _kind(other) not in _NO_STORIES and _texts(other, "body", "bodies"):
            with found.item(f"its association {value(other, 'name', 'uri')}"):
                _read_item(other, found, embargo)


def _read_package(package: Record, embargo: str, found: Findings) -> None:
    """Reads the texts of a composite item. Its pictures go with the first of them."""
    parts = records(package, "associations")
    media = [part for part in parts if _kind(part) in _MEDIA]
    texts = [part for part in parts if _kind(part) not in _NO_STORIES]
    if not texts:
        raise Unreadable("it is a composite item without a text story")
    rights = ("copyrightholder", "copyrightnotice", "usageterms", "language", "expires")
    inherited = {key: package[key] for key in rights if key in package}
    for part in texts:
        with found.item(f"its association {value(part, 'name', 'uri')}"):
            if not (_texts(part, "body", "bodies") or "associations" in part or _is_a_kill(part)):
                raise Unreadable("it only refers to an item that is not in the file")
            associations, media = [*records(part, "associations"), *media], []
            _read_item(inherited | part | {"associations": associations}, found, embargo)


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


def _texts(item: Record, singular: str, plural: str) -> list[_Text]:
    """Returns the texts that ninjs 1 has in keys like `body_html`, and later ones in a list."""
    texts = [
        _Text(value(each, "role").lower(), _media_type(each), raw(each, "value"))
        for each in records(item, plural)
    ]
    for key in item:
        name, _, role = key.partition("_")
        if name == singular:
            texts.append(_Text(role, "text/plain" if role == "text" else "", raw(item, key)))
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


def _story(item: Record, inner: Story, found: Findings) -> Story:
    """Returns the story of an item. What its metadata lacks is taken from its `inner` content."""
    headlines = _texts(item, "headline", "headlines")
    subheadings = [x for x in headlines if x.role.startswith("sub")]
    others = [x for x in headlines if x not in subheadings]
    main = [x for x in others if x.role in ("", "main")] or others
    headline = _headline(main[0]) if main else inner.headline or value(item, "title")
    body = without_heading(inner.body, headline)
    abstract = _description(item, "summary", "abstract") or inner.abstract
    created = value(item, "firstcreated", "contentcreated")
    is_a_kill = _is_a_kill(item)
    return replace(
        inner,
        headline=headline,
        body=with_subheadings(body or from_text(abstract), headline, [x.line for x in subheadings]),
        guid=_guid(item),
        link=found.link(_link(item)) or inner.link,
        byline=_byline(item) or inner.byline,
        supplier=value(item, "provider", "source", "copyrightholder")
        or next(iter(names(item, "infosources", "infosource")), ""),
        language=language_of(value(item, "language")) or inner.language,
        categories=distinct([*names(item, "subjects", "subject", "keywords"), *inner.categories]),
        published=found.date("firstCreated", created) or inner.published,
        updated=found.date("versionCreated", value(item, "versioncreated")),
        expires=found.date("expires", value(item, "expires")) or inner.expires,
        status=kill_of(value(item, "pubstatus")) or inner.status,
        serial=serial_of(value(item, "version")),
        abstract=abstract,
        copyright=value(item, "copyrightnotice")
        or inner.copyright
        or value(item, "copyrightholder"),
        usage_terms=value(item, "usageterms") or inner.usage_terms or _linked_rights(item),
        notes=value(item, "ednote") or inner.notes,
        urgency=found.urgency(value(item, "urgency")) or inner.urgency,
        attachments=() if is_a_kill else _attachments(item, inner, found),
    )


def _headline(text: _Text) -> str:
    return text.line if _MARKUP.search(text.content_type + text.role) else plain(text.value)


def _linked_rights(item: Record) -> str:
    rights = item.get("rightsinfo")
    return value(rights, "linkedrights") if isinstance(rights, dict) else ""


def _byline(item: Record) -> str:
    authors = [x for x in records(item, "authors") if raw(x, "role") in ("", "author", "writer")]
    listed = [value(x, "by", "name") for x in records(item, "bylines") or authors]
    return joined(names(item, "by") or names(item, "byline") or listed, ", ")


def _description(item: Record, *roles: str) -> str:
    """Returns the description that has one of these roles, or else the first."""
    descriptions = _texts(item, "description", "descriptions")
    descriptions.sort(key=lambda text: text.role not in roles)
    return descriptions[0].line if descriptions else ""


def _content(item: Record, found: Findings) -> Story:
    """Returns what the best of an item's bodies says: one with markup, unless it is only a part."""
    texts = _texts(item, "body", "bodies")
    if not texts:
        _check_without_text(item, found)
        return Story(headline="", body="")
    base = web_url(_link(item)) or found.url
    readable = [(text, story) for text in texts if (story := _body(text, base, found))]
    if not readable:
        raise Unreadable(f"its body is {quoted(texts[0].content_type)}, which is not read")
    longest = max(len(story.text) for _, story in readable)

    def merit(pair: tuple[_Text, Story]) -> tuple[bool, ...]:
        text, story = pair
        return 2 * len(story.text) >= longest, _is_markup(text), text.role == "main"

    best = max(readable, key=merit)[1]
    known = set(best.text.split())
    for text, story in readable:
        words = set(story.text.split())
        if 2 * len(words & known) < len(words):
            found.remark(f"its other body, {quoted(text.role) or 'without a role'}, is left out")
    return best


def _check_without_text(item: Record, found: Findings) -> None:
    for rendition in records(item, "renditions"):
        if re.search("nitf|xml|text/plain", raw(rendition, "name") + _media_type(rendition)):
            where = quoted(raw(rendition, "href").partition("?")[0])
            raise Unreadable(f"its text is not in the file, but at {where}")
    found.remark("it has no text")


def _is_markup(text: _Text) -> bool:
    if "plain" in text.content_type:
        return False
    return bool(_MARKUP.search(text.content_type + text.role)) or looks_like_html(text.value)


def _body(text: _Text, base: str, found: Findings) -> Story | None:
    start = re.search(r"<nitf[\s>]", text.value)
    if start and "plain" not in text.content_type:
        return nitf.story_of(elements.parsed(mended_xml(text.value[start.start() :])), found)
    if not re.search("^$|^text/(?!xml)|html", text.content_type):
        return None
    if not _is_markup(text):
        return Story(headline="", body=from_text(text.value))
    body, headline, byline, pictures = from_page(text.value, base)
    return Story(headline=headline, body=body, byline=byline, attachments=pictures)


def _attachments(item: Record, inner: Story, found: Findings) -> tuple[Attachment, ...]:
    attachments = []
    for media in records(item, "associations"):
        kind, renditions = _kind(media), records(media, "renditions")
        is_an_enclosure = not kind and renditions and not _texts(media, "body", "bodies")
        if kind not in _MEDIA and not is_an_enclosure:
            continue
        if _is_a_kill(media) or is_ahead(_embargo(media, Findings())):
            name = quoted(value(media, "name", "uri"))
            found.remark(f"its attachment {name} is not released, and is left out")
            continue
        best = max(renditions, key=lambda x: _merit(x, kind), default={})
        title = next((x.line for x in _texts(media, "headline", "headlines")), "")
        attachments.append(
            Attachment(
                raw(best, "href"),
                _media_type(best) or _MEDIA.get(kind, ""),
                _description(media, "caption") or title,
                _byline(media) or value(media, "creditline", "copyrightholder", "copyrightnotice"),
            )
        )
    # A picture in the body is often another rendition of an associated one.
    captions = {each.caption for each in attachments if each.url and each.caption}
    attachments += (each for each in inner.attachments if each.caption not in captions)
    return found.attachments(attachments)


def _merit(rendition: Record, kind: str) -> tuple[bool, bool, bool, int]:
    """Ranks renditions: one of the item's own kind, then no preview, then the widest."""
    is_of_its_kind = _media_type(rendition).startswith(_MEDIA.get(kind, "")[:5] or kind)
    is_lesser = _LESSER_RENDITION.search(f"{raw(rendition, 'name')} {raw(rendition, 'title')}")
    return "href" in rendition, is_of_its_kind, not is_lesser, serial_of(raw(rendition, "width"))

"""Stories in NewsML-G2: text items, alone or in a message, with the pictures that they refer to."""

from dataclasses import replace

from webstudy.pages.urls import web_url
from webstudy.studies.feeds.readers.attached import with_media
from webstudy.studies.feeds.readers.contents import NOTHING, combined, finished, headline_among
from webstudy.studies.feeds.readers.elements import value
from webstudy.studies.feeds.readers.findings import Findings, kill_of, not_a_story, serial_of
from webstudy.studies.feeds.readers.newsml_contents import content_of
from webstudy.studies.feeds.readers.newsml_items import KINDS_BY_TAG, Item
from webstudy.studies.feeds.readers.newsml_messages import Message
from webstudy.studies.feeds.story import Story, Unreadable

ROOTS = ("newsmessage", "contentset", *KINDS_BY_TAG)


def read(xml: str, found: Findings) -> None:
    """Reads the text items and the kills of a message, or of a single item."""
    message = Message(xml, found)
    for number, item in enumerate(message.items, 1):
        with found.item(f"item {item.guid or number}" if len(message.items) > 1 else ""):
            if kill_of(item.status):
                found.add(_notice(item, found))
            elif item.kind == "text":
                found.add(_story(item, message, found))
            elif item.kind == "package":
                _check_package(item, message, found)
            elif item not in message.attached:
                raise not_a_story(item.kind)


def _check_package(package: Item, message: Message, found: Findings) -> None:
    if not message.media:
        raise Unreadable("it is a package that only refers to its items, not a text story")
    absent = message.absent_from(package)
    if absent:
        found.remark(f"it is a package, and the file lacks {absent} of its items")


def _notice(item: Item, found: Findings) -> Story:
    """Returns what a story and its kill both say."""
    return Story(
        headline=headline_among(item.texts("headline")),
        body="",
        guid=item.guid,
        supplier=item.supplier(),
        language=item.language,
        updated=found.date("versionCreated", item.first("versioncreated", "contentmodified")),
        status=kill_of(item.status),
        serial=serial_of(item.element.get("version", "")),
        notes=item.notes(),
    )


def _story(item: Item, message: Message, found: Findings) -> Story:
    link = web_url(value(item.element, "itemmeta/link[contains(@rel, 'canonical')]/@href")) or ""
    content = content_of(item, link or found.url, found)
    notice = _notice(item, found)
    metadata = replace(
        notice,
        link=link,
        byline=item.byline(),
        categories=item.categories(),
        published=found.date("time of creation", item.first("firstcreated", "contentcreated")),
        abstract=_abstract(item, notice.headline),
        urgency=found.urgency(item.first("urgency")),
    )
    of_packages = []
    for package in message.packages[item]:
        of_packages.append(_rights(package, found))
        if kill_of(package.status):
            found.remark("its package is killed, but it is not")
    last_resort = replace(
        NOTHING,
        headline=item.first("title") or ("" if content.body else item.first("slugline")),
        byline=item.creators(),
        copyright=item.holder(),
    )
    story = combined(metadata, _rights(item, found), content, *of_packages, last_resort)
    media = [*item.own_picture(), *(each.as_media() for each in message.media[item])]
    return with_media(finished(story, item.texts("headline"), found), media, found)


def _rights(item: Item, found: Findings) -> Story:
    """Returns the limits on the use of an item, which a package passes on to its texts."""
    return replace(
        NOTHING,
        embargo=item.embargo(found),
        expires=found.date("expires", item.first("expires")),
        copyright=item.copyright(),
        usage_terms=item.usage_terms(),
    )


def _abstract(item: Item, headline: str) -> str:
    descriptions = item.texts("description")
    descriptions.sort(key=lambda text: text.role not in ("summary", "abstract"))
    lines = (description.line for description in descriptions)
    # Some agencies describe a story by its slug and its headline.
    return next((line for line in lines if not (headline and line.endswith(headline))), "")

"""Reads JSON Feed 1 and 1.1."""

from webstudy.pages.urls import web_url
from webstudy.studies.feeds.body import from_html
from webstudy.studies.feeds.readers.articles import ANY_IMAGE, body_from_text
from webstudy.studies.feeds.readers.collector import StoryCollector, distinct_lines, join_distinct
from webstudy.studies.feeds.readers.records import (
    JsonObject,
    first_string,
    names_in,
    objects_in,
    raw_string,
)
from webstudy.studies.feeds.story import Attachment, Story, Unreadable, language_tag


def is_json_feed(feed: JsonObject) -> bool:
    """True if parsed JSON says that it is a JSON Feed, or has the items of one."""
    if "jsonfeed.org" in raw_string(feed, "version"):
        return True
    return any("content_html" in x or "content_text" in x for x in objects_in(feed, "items"))


def read(feed: JsonObject, collector: StoryCollector) -> None:
    """Reads the items of a feed."""
    if not isinstance(feed.get("items"), list):
        raise Unreadable("it is a JSON Feed without a list of items")
    for number, item in enumerate(feed["items"], 1):
        with collector.item(f"story {number}"):
            if not isinstance(item, dict):
                raise Unreadable("it is not a JSON object")
            collector.add(_read_story(item, feed, collector))


def _read_story(item: JsonObject, feed: JsonObject, collector: StoryCollector) -> Story:
    base = collector.url or web_url(first_string(feed, "feed_url", "home_page_url")) or ""
    link = collector.read_link(first_string(item, "url", "external_url"), base)
    body = from_html(raw_string(item, "content_html"), link or base)
    body = body or body_from_text(raw_string(item, "content_text"))
    if not body:
        collector.remark("it has no text in content_html or content_text")
    picture = first_string(item, "image", "banner_image")
    attachments = [Attachment(picture, ANY_IMAGE)] if picture and picture not in body else []
    for each in objects_in(item, "attachments"):
        attachments.append(
            Attachment(*(raw_string(each, key) for key in ("url", "mime_type", "title")))
        )
    authors = (names_in(owner, key) for owner in (item, feed) for key in ("authors", "author"))
    return Story(
        headline=first_string(item, "title"),
        body=body or body_from_text(raw_string(item, "summary")),
        guid=first_string(item, "id"),
        link=link,
        byline=join_distinct(next(filter(None, authors), ()), ", "),
        supplier=first_string(feed, "title"),
        language=language_tag(first_string(item, "language") or first_string(feed, "language")),
        categories=distinct_lines(names_in(item, "tags")),
        published=collector.read_date("date_published", first_string(item, "date_published")),
        updated=collector.read_date("date_modified", first_string(item, "date_modified")),
        abstract=first_string(item, "summary") if body else "",
        attachments=collector.read_attachments(attachments, base),
    )

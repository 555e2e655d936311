"""Stories in JSON Feed 1 and 1.1."""

from webstudy.pages.urls import web_url
from webstudy.studies.feeds.body import from_html
from webstudy.studies.feeds.readers.article import PICTURE
from webstudy.studies.feeds.readers.findings import Findings, distinct, joined
from webstudy.studies.feeds.readers.lines import from_text
from webstudy.studies.feeds.readers.records import Record, names, raw, records, value
from webstudy.studies.feeds.story import Attachment, Story, Unreadable, language_of


def is_one(feed: Record) -> bool:
    if "jsonfeed.org" in raw(feed, "version"):
        return True
    return any("content_html" in x or "content_text" in x for x in records(feed, "items"))


def read(feed: Record, found: Findings) -> None:
    """Reads the items of a feed."""
    if not isinstance(feed.get("items"), list):
        raise Unreadable("it is a JSON Feed without a list of items")
    for number, item in enumerate(feed["items"], 1):
        with found.item(f"story {number}"):
            if not isinstance(item, dict):
                raise Unreadable("it is not a JSON object")
            found.add(_story(item, feed, found))


def _story(item: Record, feed: Record, found: Findings) -> Story:
    base = found.url or web_url(value(feed, "feed_url", "home_page_url")) or ""
    link = found.link(value(item, "url", "external_url"), base)
    body = from_html(raw(item, "content_html"), link or base)
    body = body or from_text(raw(item, "content_text"))
    if not body:
        found.remark("it has no text in content_html or content_text")
    picture = value(item, "image", "banner_image")
    attachments = [Attachment(picture, PICTURE)] if picture and picture not in body else []
    for each in records(item, "attachments"):
        attachments.append(Attachment(*(raw(each, key) for key in ("url", "mime_type", "title"))))
    authors = (names(owner, key) for owner in (item, feed) for key in ("authors", "author"))
    return Story(
        headline=value(item, "title"),
        body=body or from_text(raw(item, "summary")),
        guid=value(item, "id"),
        link=link,
        byline=joined(next(filter(None, authors), ()), ", "),
        supplier=value(feed, "title"),
        language=language_of(value(item, "language") or value(feed, "language")),
        categories=distinct(names(item, "tags")),
        published=found.date("date_published", value(item, "date_published")),
        updated=found.date("date_modified", value(item, "date_modified")),
        abstract=value(item, "summary") if body else "",
        attachments=found.attachments(attachments, base),
    )

"""Reads RSS and Atom, with feedparser for their core and `syndication_items` for the rest."""

import html
import io
import re
from dataclasses import replace
from typing import Any

from lxml import etree

from webstudy.pages.urls import web_url
from webstudy.studies.feeds.body import from_html, from_paragraphs, plain_text
from webstudy.studies.feeds.cleanup import clean_line, without_shortcodes
from webstudy.studies.feeds.readers import elements, nitf
from webstudy.studies.feeds.readers.agency_items import merge_stories
from webstudy.studies.feeds.readers.articles import have_same_words, looks_like_html
from webstudy.studies.feeds.readers.collector import (
    StoryCollector,
    distinct_lines,
    kill_status,
    shortened,
)
from webstudy.studies.feeds.readers.syndication_items import (
    INDEX_KEY,
    XML_LANG,
    FeedItem,
    prepare_feed,
)
from webstudy.studies.feeds.story import WITHHELD, Attachment, Story, language_tag

ROOTS = ("rss", "rdf", "feed", "entry", "deleted-entry")

_CLOSED = re.compile(r"</(?:[\w.-]+:)?(?:rss|feed|RDF|channel)\s*>")
_ASIDE = re.compile(r"<(/?)(?:media:description|itunes:summary)\b")
_ENTRY_TAG = re.compile(r"<(/?)(?:[\w.-]+:)?(?:item|entry)[\s>]")


def read(xml: str, collector: StoryCollector) -> None:
    """Reads the stories and the tombstones of an RSS or Atom feed."""
    text, items, tombstones = prepare_feed(xml)
    if re.search(r"<\w", text):  # a tombstone may be a document of its own
        parsed = _run_feedparser(text)
        for number, entry in enumerate(_complete_entries(parsed, xml, collector), 1):
            with collector.item(f"story {number}"):
                item = (
                    items[int(entry[INDEX_KEY])]
                    if INDEX_KEY in entry
                    else FeedItem(etree.Element("item"))
                )
                if item.is_unpublished_post():
                    collector.add(_unpublished(entry, parsed, collector))
                    continue
                story = _read_story(entry, item, parsed, collector)
                collector.add(_with_nitf(story, item, collector) if item.nitf else story)
    for number, tombstone in enumerate(tombstones, 1):
        with collector.item(f"deleted entry {number}"):
            _apply_tombstone(tombstone.read_tombstone(collector), collector)


def _run_feedparser(xml: str) -> Any:
    import feedparser  # an agency's folder does not need it

    # feedparser would take a picture's caption for the text; and it is slow on a long prolog.
    xml = _ASIDE.sub(r"<\1aside_text", xml)
    root = re.search(r"<\w", xml)
    start = root.start() if root else 0
    xml = re.sub(r"\s{2,}", "\n", xml[:start]) + xml[start:]
    return feedparser.parse(
        io.BytesIO(xml.encode()),  # given text, it might open it as a file or a URL
        response_headers={"content-type": "application/xml; charset=utf-8"},
        sanitize_html=False,
        resolve_relative_uris=False,
    )


def _complete_entries(parsed: Any, xml: str, collector: StoryCollector) -> list[Any]:
    """Returns the entries, without the last if the feed is cut off in the middle of it."""
    entries: list[Any] = parsed.entries
    if parsed.bozo and not _CLOSED.search(xml) and _ENTRY_TAG.findall(xml)[-1:] == [""]:
        collector.problem("it is cut off: only the stories before the cut are read")
        return entries[:-1]
    if parsed.bozo:
        flaw = str(parsed.bozo_exception).rpartition(": ")[2]  # its line numbers are not the file's
        collector.problem(f"it is not well-formed, and stories may be missing: {flaw}")
    return entries


def _apply_tombstone(kill: Story, collector: StoryCollector) -> None:
    """Replaces an entry by the kill that Atom's `deleted-entry` makes of it.

    An entry with a later date than the tombstone has been published again, and stays.
    """
    entries = [story for story in collector.stories if kill.guid and story.guid == kill.guid]
    if kill.updated and any((x.updated or x.published) > kill.updated for x in entries):
        return
    if entries:
        collector.stories = [story for story in collector.stories if story.guid != kill.guid]
        kill = replace(kill, headline=kill.headline or entries[0].headline)
    collector.add(kill)


def _read_story(entry: Any, item: FeedItem, parsed: Any, collector: StoryCollector) -> Story:
    """Makes a story from feedparser's `entry` and our own view of the same `item`."""
    feed = parsed.feed
    base = collector.url or web_url(feed.get("link", "")) or _self_link(feed)
    link = collector.read_link(_raw_link(entry), base)
    texts = _texts_best_first(entry)
    for text in texts if item.first("wp:post_type", "wp:status") else ():
        text["value"] = without_shortcodes(text["value"])
    body, body_source = _first_body(texts, link.partition("#")[0] or base)
    _report_missing_content(item, bool(body), collector)

    summary = entry.get("summary_detail")
    abstract = _line(summary) if body_source is not summary else ""
    if abstract and have_same_words(abstract, plain_text(body)):
        abstract = ""
    terms = (tag.get(key) or "" for tag in entry.get("tags", ()) for key in ("term", "label"))
    languages = [text.get("language") for text in texts]
    languages += [item.element.get(XML_LANG), feed.get("language")]
    language = language_tag(next(filter(None, languages), ""))
    collector.language = language_tag(feed.get("language") or "") or language
    rights = (
        _line(entry.get("rights_detail"))
        or item.text("dcterms:rights", ":copyrightnotice")
        or _line(feed.get("rights_detail"))
    )
    embargo, expires = item.validity(collector)
    text_bases = (web_url(text.get("base") or "") for text in texts)
    media_base = next(filter(None, text_bases), base)
    attachments = collector.read_attachments(item.attachments(), media_base)
    return Story(
        headline=_line(entry.get("title_detail")),
        body=body,
        guid=clean_line(entry.get("id", "")),
        link=link,
        byline=_byline(entry, item, parsed),
        supplier=_line(feed.get("title_detail")),
        language=language,
        categories=distinct_lines(terms),
        # The entry's own `get` would answer with another date.
        published=collector.read_date("date of publication", dict.get(entry, "published", "")),
        updated=collector.read_date("date", dict.get(entry, "updated", "")),
        embargo=embargo,
        expires=expires,
        status=kill_status(item.status()),
        abstract=abstract,
        copyright=rights,
        usage_terms=item.usage_terms(),
        notes=item.notes(collector),
        urgency=collector.read_urgency(item.first(":urgency")),
        attachments=tuple(each for each in attachments if not _only_repeats(each, body)),
    )


def _unpublished(entry: Any, parsed: Any, collector: StoryCollector) -> Story:
    """Withholds a post that is not public. Not even its headline is kept, as that may be new."""
    return Story(
        headline="",
        body="",
        guid=clean_line(entry.get("id", "")),
        link=collector.read_link(_raw_link(entry), web_url(parsed.feed.get("link", "")) or ""),
        supplier=_line(parsed.feed.get("title_detail")),
        status=WITHHELD,
    )


def _texts_best_first(entry: Any) -> list[Any]:
    """Lists feedparser's details of an entry's contents, its summary and a media description."""
    texts = [*entry.get("content", ()), entry.get("summary_detail")]
    description = entry.get("aside_text")
    if isinstance(description, str):
        texts.append({"type": "text/html", "value": description})
    return list(filter(None, texts))


def _first_body(texts: list[Any], base: str) -> tuple[str, Any]:
    """Returns the first body that is not empty, and the text that it was made from."""
    for text in texts:
        body = _body(text, base)
        if body:
            return body, text
    return "", None


def _report_missing_content(item: FeedItem, has_body: bool, collector: StoryCollector) -> None:
    for kind in item.dropped:
        report = collector.remark if has_body else collector.problem
        report(f"its content of the type {shortened(kind)} is not text, and is left out")
    elsewhere = [content.get("src") for content in item.all("content") if content.get("src")]
    if elsewhere and not has_body:
        collector.remark(f"its text is not in the feed, but at {shortened(elsewhere[0])}")


def _only_repeats(attachment: Attachment, body: str) -> bool:
    """True for a picture that the body shows too, and that adds no caption or credit."""
    if attachment.caption or attachment.credit:
        return False
    return f'<img src="{html.escape(attachment.url)}"' in body


def _with_nitf(story: Story, item: FeedItem, collector: StoryCollector) -> Story:
    """Completes an entry from the NITF that is its content. Its guid and link stay its own."""
    content = nitf.read_story(elements.parse_xml(item.nitf), collector)
    if content.body:
        story = replace(story, body="", abstract=story.abstract or clean_line(story.text))
    return replace(merge_stories(story, content), guid=story.guid, link=story.link)


def _self_link(feed: Any) -> str:
    links = (link.get("href", "") for link in feed.get("links", ()) if link.get("rel") == "self")
    return web_url(next(links, "")) or ""


def _raw_link(entry: Any) -> str:
    """Returns an entry's link. feedparser offers its guid as one, be that an address or not."""
    link: str = entry.get("link", "")
    is_a_link = any(each.get("href") == link for each in entry.get("links", ()))
    return link if is_a_link or not entry.get("guidislink") or web_url(link) else ""


def _byline(entry: Any, item: FeedItem, parsed: Any) -> str:
    authors = item.authors()
    if len(authors) > 1:
        return ", ".join(authors)
    if "author" in entry or "atom" not in parsed.version:
        return clean_line(entry.get("author", "")) or "".join(authors)
    of_the_feed = distinct_lines(
        author.get("name", "") for author in parsed.feed.get("authors", ())
    )
    return (
        ", ".join(of_the_feed)
        if len(of_the_feed) > 1
        else clean_line(parsed.feed.get("author", ""))
    )


def _is_html(detail: Any) -> bool:
    """Guesses from its tags whether a text is HTML, since RSS does not say."""
    is_plain = detail["type"].startswith("text/") and "html" not in detail["type"]
    return not is_plain and looks_like_html(detail["value"])


def _body(detail: Any, base: str) -> str:
    if _is_html(detail):
        markup = detail["value"].replace("<br></br>", "<br>")  # feedparser's way to write <br/>
        return from_html(markup, web_url(detail.get("base") or "") or base)
    return from_paragraphs(map(clean_line, re.split(r"\n\s*\n", detail["value"])))


def _line(detail: Any) -> str:
    if detail and _is_html(detail):
        return clean_line(plain_text(from_html(detail["value"])))
    return clean_line(detail["value"]) if detail else ""

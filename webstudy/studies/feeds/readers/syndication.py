"""Stories in RSS and Atom."""

import html
import io
import re
from dataclasses import replace
from typing import Any

from lxml import etree

from webstudy.pages.urls import web_url
from webstudy.studies.feeds.body import from_html, from_paragraphs, plain_text
from webstudy.studies.feeds.cleanup import plain
from webstudy.studies.feeds.readers import elements, nitf
from webstudy.studies.feeds.readers.article import are_alike, looks_like_html
from webstudy.studies.feeds.readers.contents import combined
from webstudy.studies.feeds.readers.feed_items import MARK, Item, prepared
from webstudy.studies.feeds.readers.findings import Findings, distinct, kill_of, quoted
from webstudy.studies.feeds.story import Story, language_of

ROOTS = ("rss", "rdf", "feed", "entry", "deleted-entry")

_CLOSED = re.compile(r"</(?:[\w.-]+:)?(?:rss|feed|RDF|channel)\s*>")
_ASIDE = re.compile(r"<(/?)(?:media:description|itunes:summary)\b")
_ENTRY_TAG = re.compile(r"<(/?)(?:[\w.-]+:)?(?:item|entry)[\s>]")


def read(xml: str, found: Findings) -> None:
    """Reads the stories and the tombstones of an RSS or Atom feed."""
    text, items, tombstones = prepared(xml)
    if re.search(r"<\w", text):  # a tombstone may be a document of its own
        parsed = _parsed(text)
        for number, entry in enumerate(_whole_entries(parsed, xml, found), 1):
            with found.item(f"story {number}"):
                item = items[int(entry[MARK])] if MARK in entry else Item(etree.Element("item"))
                story = _story(entry, item, parsed, found)
                found.add(_with_nitf(story, item, found) if item.nitf else story)
    for number, tombstone in enumerate(tombstones, 1):
        with found.item(f"deleted entry {number}"):
            _bury(tombstone.as_a_kill(found), found)


def _parsed(xml: str) -> Any:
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


def _whole_entries(parsed: Any, xml: str, found: Findings) -> list[Any]:
    entries: list[Any] = parsed.entries
    if parsed.bozo and not _CLOSED.search(xml) and _ENTRY_TAG.findall(xml)[-1:] == [""]:
        found.problem("it is cut off: only the stories before the cut are read")
        return entries[:-1]
    if parsed.bozo:
        flaw = str(parsed.bozo_exception).rpartition(": ")[2]  # its line numbers are not the file's
        found.problem(f"it is not well-formed, and stories may be missing: {flaw}")
    return entries


def _bury(kill: Story, found: Findings) -> None:
    """Puts a kill in the place of its entry, unless the entry has been published again since."""
    entries = [story for story in found.stories if kill.guid and story.guid == kill.guid]
    if kill.updated and any((x.updated or x.published) > kill.updated for x in entries):
        return
    if entries:
        found.stories = [story for story in found.stories if story.guid != kill.guid]
        kill = replace(kill, headline=kill.headline or entries[0].headline)
    found.add(kill)


def _story(entry: Any, item: Item, parsed: Any, found: Findings) -> Story:
    feed = parsed.feed
    base = found.url or web_url(feed.get("link", "")) or _own_address(feed)
    link = found.link(_written_link(entry), base)
    summary = entry.get("summary_detail")
    details = [*entry.get("content", ()), summary]
    aside = entry.get("aside_text")
    if isinstance(aside, str):
        details.append({"type": "text/html", "value": aside})
    bodies = ((_body(x, link.partition("#")[0] or base), x) for x in details if x)
    body, source = next((pair for pair in bodies if pair[0]), ("", None))
    for kind in item.dropped:
        tell = found.remark if body else found.problem
        tell(f"its content of the type {quoted(kind)} is not text, and is left out")
    elsewhere = [x.get("src") for x in item.all("content") if x.get("src")]
    if elsewhere and not body:
        found.remark(f"its text is not in the feed, but at {quoted(elsewhere[0])}")
    abstract = _line(summary) if source is not summary else ""
    terms = (tag.get(key) or "" for tag in entry.get("tags", ()) for key in ("term", "label"))
    languages = (detail.get("language") for detail in details if detail)
    own_language = item.element.get("{http://www.w3.org/XML/1998/namespace}lang", "")
    embargo, expires = item.validity(found)
    media_base = next(filter(None, (web_url(x.get("base") or "") for x in details if x)), base)
    attachments = found.attachments(item.attachments(), media_base)
    return Story(
        headline=_line(entry.get("title_detail")),
        body=body,
        guid=plain(entry.get("id", "")),
        link=link,
        byline=_byline(entry, item, parsed),
        supplier=_line(feed.get("title_detail")),
        language=language_of(
            next(filter(None, languages), own_language or feed.get("language", ""))
        ),
        categories=distinct(terms),
        # The entry's own `get` would answer with another date.
        published=found.date("date of publication", dict.get(entry, "published", "")),
        updated=found.date("date", dict.get(entry, "updated", "")),
        embargo=embargo,
        expires=expires,
        status=kill_of(item.status()),
        abstract="" if abstract and are_alike(abstract, plain_text(body)) else abstract,
        copyright=_line(entry.get("rights_detail"))
        or item.text("dcterms:rights", ":copyrightnotice")
        or _line(feed.get("rights_detail")),
        usage_terms=item.usage_terms(),
        notes=item.text(":ednote"),
        urgency=found.urgency(item.first(":urgency")),
        attachments=tuple(
            each
            for each in attachments
            if each.caption or each.credit or f'<img src="{html.escape(each.url)}"' not in body
        ),
    )


def _with_nitf(story: Story, item: Item, found: Findings) -> Story:
    """Fills up an entry from the NITF that is its content. What the entry is known by stays."""
    content = nitf.story_of(elements.parsed(item.nitf), found)
    if content.body:
        story = replace(story, body="", abstract=story.abstract or plain(story.text))
    return replace(combined(story, content), guid=story.guid, link=story.link)


def _own_address(feed: Any) -> str:
    links = (link.get("href", "") for link in feed.get("links", ()) if link.get("rel") == "self")
    return web_url(next(links, "")) or ""


def _written_link(entry: Any) -> str:
    """Returns an entry's link. feedparser offers its guid as one, be that an address or not."""
    link: str = entry.get("link", "")
    is_a_link = any(each.get("href") == link for each in entry.get("links", ()))
    return link if is_a_link or not entry.get("guidislink") or web_url(link) else ""


def _byline(entry: Any, item: Item, parsed: Any) -> str:
    authors = item.authors()
    if len(authors) > 1:
        return ", ".join(authors)
    if "author" in entry or "atom" not in parsed.version:
        return plain(entry.get("author", "")) or "".join(authors)
    of_the_feed = distinct(author.get("name", "") for author in parsed.feed.get("authors", ()))
    return ", ".join(of_the_feed) if len(of_the_feed) > 1 else plain(parsed.feed.get("author", ""))


def _is_html(detail: Any) -> bool:
    """Guesses from its tags whether a text is HTML, since RSS does not say."""
    is_plain = detail["type"].startswith("text/") and "html" not in detail["type"]
    return not is_plain and looks_like_html(detail["value"])


def _body(detail: Any, base: str) -> str:
    if _is_html(detail):
        markup = detail["value"].replace("<br></br>", "<br>")  # feedparser's way to write <br/>
        return from_html(markup, web_url(detail.get("base") or "") or base)
    return from_paragraphs(map(plain, re.split(r"\n\s*\n", detail["value"])))


def _line(detail: Any) -> str:
    if detail and _is_html(detail):
        return plain(plain_text(from_html(detail["value"])))
    return plain(detail["value"]) if detail else ""

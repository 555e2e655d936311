"""Stories in RSS and Atom."""

import io
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import feedparser

from webstudy.feeds.body import from_html, from_paragraphs, plain_text
from webstudy.feeds.cleanup import plain
from webstudy.feeds.story import Story, Unreadable, headline_of, language_of, stamp
from webstudy.pages.urls import web_url

_CLOSED = re.compile(r"</(?:[\w.-]+:)?(?:rss|feed|RDF|channel)\s*>")
_ASIDE = re.compile(r"<(/?)(?:media:description|itunes:summary)\b")
_HTML = re.compile(r"</\w+\s*>|<!--|<(?:(?:[bh]r|[pbi]|li|div)\s*/?|[a-z]+\s+[\w-]+=[^<>]*)>", re.I)
_ENTRY_TAG = re.compile(r"<(/?)(?:[\w.-]+:)?(?:item|entry)[\s>]")


def read(xml: str, url: str) -> Iterator[Story | Unreadable]:
    """Yields the stories of an RSS or Atom feed, and the reason for each that is unreadable."""
    # feedparser would take a picture's caption for the text; and it is slow on a long prolog.
    xml = _ASIDE.sub(r"<\1aside_text", xml)
    root = re.search(r"<\w", xml)
    start = root.start() if root else 0
    xml = re.sub(r"\s{2,}", "\n", xml[:start]) + xml[start:]
    parsed = feedparser.parse(
        io.BytesIO(xml.encode()),  # given text, it might open it as a file or a URL
        response_headers={"content-type": "application/xml; charset=utf-8"},
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    entries = parsed.entries
    if parsed.bozo and not _CLOSED.search(xml) and _ENTRY_TAG.findall(xml)[-1:] == [""]:
        yield Unreadable("it is cut off: only the stories before the cut are read")
        entries = entries[:-1]
    elif parsed.bozo:
        yield Unreadable(f"it is not well-formed, and stories may be missing: {_flaw(parsed)}")
    for number, entry in enumerate(entries, 1):
        try:
            yield _story(entry, parsed, url)
        except (Unreadable, RecursionError) as error:
            why = error if isinstance(error, Unreadable) else "its markup nests too deep"
            yield Unreadable(f"story {number}: {why}")


def _flaw(parsed: Any) -> str:
    return str(parsed.bozo_exception).rpartition(": ")[2]  # its line numbers are not the file's


def _story(entry: Any, parsed: Any, url: str) -> Story:
    feed = parsed.feed
    author = feed.get("author", "") if "atom" in parsed.version else ""
    home = web_url(feed.get("link", ""), url or None) or ""
    base = url or home
    # feedparser offers a guid as the link, be it an address or not.
    is_only_a_guid = entry.get("guidislink") and not web_url(entry.get("link", ""))
    written = "" if is_only_a_guid else entry.get("link", "")
    link = ""
    if written:
        link = web_url(written, base or None) or ""
    fragment = "".join(written.partition("#")[1:]) if link else ""
    details = [*entry.get("content", ()), entry.get("summary_detail")]
    aside = entry.get("aside_text")
    if isinstance(aside, str):
        details.append({"type": "text/html", "value": aside})
    bodies = (_body(detail, link or base) for detail in details if detail)
    body = next(filter(None, bodies), "")
    terms = (tag.get(key) for tag in entry.get("tags", ()) for key in ("term", "label"))
    languages = (detail.get("language") for detail in details if detail)
    return Story(
        headline=headline_of(_line(entry.get("title_detail")), body),
        body=body,
        guid=plain(entry.get("id", "")),
        link=link + plain(fragment).replace(" ", "%20"),
        byline=plain(entry.get("author", author)),
        supplier=_line(feed.get("title_detail")),
        language=language_of(next(filter(None, languages), feed.get("language", ""))),
        categories=tuple(dict.fromkeys(filter(None, (plain(term or "") for term in terms)))),
        published=_date(entry, "published_parsed"),
        updated=_date(entry, "updated_parsed"),
    )


def _is_html(detail: Any) -> bool:
    """Guesses from its tags whether a text is HTML, since RSS does not say."""
    return "html" in detail["type"] and bool(_HTML.search(detail["value"]))


def _body(detail: Any, base: str) -> str:
    if _is_html(detail):
        return from_html(detail["value"], web_url(detail.get("base") or "") or base)
    if not detail["type"].startswith(("text/", "application/xhtml")):
        return ""
    return from_paragraphs(map(plain, re.split(r"\n\s*\n", detail["value"])))


def _line(detail: Any) -> str:
    if detail and _is_html(detail):
        return plain(plain_text(from_html(detail["value"])))
    return plain(detail["value"]) if detail else ""


def _date(entry: Any, key: str) -> str:
    parts = dict.get(entry, key)  # the entry's own `get` would answer with another date
    try:
        return stamp(datetime(*parts[:5], min(parts[5], 59), tzinfo=UTC)) if parts else ""  # type: ignore[misc]
    except ValueError:
        return ""

"""Reads the extensions of RSS and Atom items, and removes what would mislead feedparser.

feedparser takes the title of a nested element for the item's own, and it loses which caption
belongs to which picture. So each item is also parsed here, with lxml.
"""

import re
from base64 import b64decode
from collections.abc import Iterator
from functools import lru_cache

from lxml import etree

from webstudy.studies.feeds.readers.articles import ANY_IMAGE, as_plain_line
from webstudy.studies.feeds.readers.collector import (
    StoryCollector,
    distinct_lines,
    is_in_future,
    join_distinct,
    kill_status,
    not_a_story,
)
from webstudy.studies.feeds.readers.elements import (
    Node,
    as_xml,
    item_spans,
    local_name,
    namespace_wrapper,
    parse_leniently,
    remove,
    text_of,
    width_of,
)
from webstudy.studies.feeds.readers.nitf import read_note
from webstudy.studies.feeds.story import CANCELED, WITHHELD, Attachment, Story

INDEX_KEY = "webstudy_item"
"""The key under which a feedparser entry has the index of its `FeedItem`."""
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

_PREFIXES = {
    "search.yahoo.com/mrss": "media",
    "purl.org/dc/elements/1.1": "dc",
    "purl.org/dc/terms": "dcterms",
    "purl.org/rss/1.0/modules/content": "content",
    "www.itunes.com/dtds/podcast-1.0.dtd": "itunes",
    "www.w3.org/2005/atom": "",
    "purl.org/atom/ns#": "",
    "purl.org/rss/1.0": "",
    **{f"wordpress.org/export/1.{minor}": "wp" for minor in range(3)},
}
_TEXTS = {"title", "summary", "content", "description"}
_TEXT_HOLDERS = _TEXTS | {"content:encoded", "body", "xhtml:body", "fullitem", "abstract"}
_ITEM_FIELDS = _TEXTS | {"link", "image", "author", "guid", "id", "pubdate", "published", "updated"}
_MAY_HOLD_ELEMENTS = _TEXT_HOLDERS | {
    *("subtitle", "rights"),
    *("author", "contributor", "source", "category", "categories", "tags", "keywords"),
    *("link", "guid", "id", "media:group", "media:content", "itunes:summary", "itunes:category"),
}
_KNOWN_TYPE = re.compile(r"(?:text|plain|html|xhtml|application/xhtml\+xml|text/.*)", re.I)
_BASE64 = re.compile(r"\s*+(?:[A-Za-z0-9+/=]{20,}+\s++)*+[A-Za-z0-9+/=]*+\s*")
_EMAIL = re.compile(r"[(<]?(?:mailto:)?[\w.+-]+@[\w.-]+[)>]?")
_ASIDE = "aside_text"
_OTHER_TITLE = "other_title"
_MEDIA_HOLDERS = ("media:group", "media:content")
_FEED_LANGUAGE = re.compile(r"""<(?:dc:)?language>\s*(\w+)|<feed\b[^>]*\sxml:lang=["'](\w+)""")
_TOMBSTONE = "deleted-entry"


def prepare_feed(xml: str) -> tuple[str, list["FeedItem"], list["FeedItem"]]:
    """Returns a feed's text as feedparser should get it, its items, and its tombstones.

    A tombstone is Atom's `deleted-entry`, which kills an entry. Each item gets an element with its
    index, by which feedparser's entry is matched with our `FeedItem`.
    """
    context = namespace_wrapper(xml)
    declared = _FEED_LANGUAGE.search(xml)
    language = "".join(declared.groups("")) if declared else ""
    pieces: list[str] = []
    items: list[FeedItem] = []
    tombstones: list[FeedItem] = []
    done = 0
    for start, end in item_spans(xml, f"item|entry|{_TOMBSTONE}"):
        pieces.append(xml[done:start])
        text = xml[start:end]
        done = end
        root, is_whole = parse_leniently(f"{context}{text}</context>")
        if root is None or not len(root):
            pieces.append(text)
            continue
        item = FeedItem(root[0], is_whole)
        if _name(item.element).endswith(_TOMBSTONE):
            tombstones.append(item)
            continue
        if is_whole and item.sanitize(language):
            text = etree.tostring(item.element, encoding="unicode", with_tail=False)
        pieces.append(re.sub("(?<!/)>", f"><{INDEX_KEY}>{len(items)}</{INDEX_KEY}>", text, count=1))
        items.append(item)
    return "".join([*pieces, xml[done:]]), items, tombstones


def _name(element: Node) -> str:
    return _canonical_name(str(element.tag), element.prefix)


@lru_cache(maxsize=1024)
def _canonical_name(tag: str, prefix: str | None) -> str:
    """Returns a tag in lower case, with the prefix that its namespace usually has."""
    namespace, _, name = tag.lower().rpartition("}")
    prefix = _PREFIXES.get(namespace.partition("//")[2].rstrip("/"), prefix)
    return f"{prefix.lower()}:{name}" if prefix else name


def _children(element: Node, *names: str) -> list[Node]:
    return [child for child in element if _name(child) in names]


class FeedItem:
    """The XML of an RSS item, an Atom entry or a tombstone."""

    def __init__(self, element: Node, is_whole: bool = True) -> None:
        self.element = element
        # After an element that was left open, its siblings seem to be its children.
        children = element if is_whole else element.iterdescendants()
        self._named = [(_name(child), child) for child in children]
        self.dropped: list[str] = []
        """The types of content that is not text."""
        self.nitf = ""
        """The NITF document that is its content, as in the feeds of the Associated Press."""

    def all(self, *names: str) -> list[Node]:
        """Finds children by name. A name like `:urgency` stands for that with any prefix."""
        endings = tuple(name for name in names if name.startswith(":"))
        return [child for name, child in self._named if name in names or name.endswith(endings)]

    def text(self, *names: str) -> str:
        """Returns the texts of all children with these names, joined."""
        return join_distinct(map(text_of, self.all(*names)))

    def first(self, *names: str) -> str:
        """Returns the text of the first child with one of these names that has any."""
        return next(filter(None, map(text_of, self.all(*names))), "")

    def sanitize(self, feed_language: str) -> bool:
        """Removes or repairs what feedparser would misread. True if anything was changed."""
        is_changed = self._hide_other_links(self.element.get(XML_LANG) or feed_language)
        is_changed |= self._hide_other_descriptions()
        has_a_title = bool(self.first("title"))
        for name, child in self._named:
            is_foreign = len(child) and name not in _MAY_HOLD_ELEMENTS and name[:3] != "dc:"
            if is_foreign or name in ("image", "textinput", "item", "entry"):
                self.element.remove(child)
                is_changed = True
                continue
            if len(child) and name not in ("source", *_MEDIA_HOLDERS):
                is_changed |= self._sanitize_nested(name, child)
            if name in _TEXTS:
                is_changed |= self._repair_type(child)
            elif name.startswith(("media:", "dc:title", "itunes:summary")):
                is_changed |= _sanitize_media(child, has_a_title)
        return is_changed

    def _hide_other_links(self, language: str) -> bool:
        """Leaves one link to the item's page: feedparser takes the last, often a translation's."""
        own_languages = ("", language.partition("-")[0].lower())
        pages = [
            link
            for link in self.all("link")
            if link.get("rel", "alternate") == "alternate"
            and "html" in link.get("type", "html")
            and (link.get("href") or text_of(link))
        ]

        def is_secondary(link: Node) -> tuple[bool, bool]:
            is_translation = link.get("hreflang", "").partition("-")[0].lower() not in own_languages
            return bool(link.get("href")), is_translation  # RSS's own link has no href

        for link in sorted(pages, key=is_secondary)[1:]:
            link.tag = "ignored"
        return len(pages) > 1

    def _hide_other_descriptions(self) -> bool:
        """Keeps feedparser from taking `dc:description` in place of the item's own text."""
        others = self.all("dc:description") if self.first("description", "summary") else []
        for description in others:
            description.clear()
            description.tag = "ignored"
        return bool(others)

    def _sanitize_nested(self, name: str, holder: Node) -> bool:
        """Hides what is nested in an author, a category or a text. True if there was any."""
        for inner in holder if name == "content" else ():
            if local_name(inner) == "nitf":
                self.nitf = as_xml(inner)
                holder.remove(inner)
                return True
        nested = [x for x in holder.iterdescendants() if _name(x) in _ITEM_FIELDS - {name}]
        for element in nested:
            if name in _TEXT_HOLDERS and _name(element) != "title":
                element.tag = "div" if _name(element) == "summary" else "span"
            else:
                remove(element)
        return bool(nested)

    def _repair_type(self, content: Node) -> bool:
        """Lets content of an unknown type be read as HTML or plain text, unless it is binary."""
        kind = content.get("type", "text").strip()
        if _KNOWN_TYPE.fullmatch(kind) or content.get("src"):
            return False
        text = content.text or ""
        if "/" not in kind or len(content) or not _BASE64.fullmatch(text):
            content.set("type", "html")
        elif not _encodes_text(text):
            self.dropped.append(kind)
            self.element.remove(content)
        return True

    def authors(self) -> tuple[str, ...]:
        """Returns the authors' names, or their mail addresses if none has a name."""
        elements = self.all("author", "dc:creator", "dc:author") or self.all("itunes:author")
        elements = elements or [x for several in self.all("authors") for x in several]
        written: list[str] = []
        for author in elements:
            parts = [x for x in author.iter() if _name(x) in ("name", "rdf:li")]
            written += map(text_of, parts or [author])
        names = (_EMAIL.sub("", as_plain_line(text)).strip() for text in written)
        bare = distinct_lines(x[1:-1] if x[:1] + x[-1:] == "()" else x for x in names)
        return tuple({name.casefold(): name for name in bare}.values()) or distinct_lines(written)

    def status(self) -> str:
        """Returns the publishing status, as NewsML-G2, AtomPub and the Associated Press say it."""
        for name, child in self._named:
            for inner in child.iter() if ":" in name else ():
                tag = _name(inner).rpartition(":")[2]
                if tag in ("pubstatus", "publishingstatus"):
                    return str(inner.get("qcode", text_of(inner)).rpartition(":")[2])
                if tag == "draft" and text_of(inner) == "yes":
                    return WITHHELD
        return ""

    def is_unpublished_post(self) -> bool:
        """True for a post in a WordPress export that its blog does not show to everyone.

        Raises `Unreadable` for what else an export holds, such as menus and readers' messages.
        """
        kind = self.first("wp:post_type")
        if kind not in ("", "post", "page"):
            raise not_a_story(f"WordPress {kind}")
        return self.first("wp:status") not in ("", "publish") or bool(
            self.first("wp:post_password")
        )

    def notes(self, collector: StoryCollector) -> str:
        """Returns the editor's notes, but none that is private."""
        return join_distinct(read_note(note, collector) for note in self.all("ednote", ":ednote"))

    def validity(self, collector: StoryCollector) -> tuple[str, str]:
        """Returns the end of the embargo and the time of expiry."""
        periods = [_period(text) for text in map(text_of, self.all("dcterms:valid"))]
        periods += [_period(text) for text in map(text_of, self.all("dcterms:available"))]
        starts = [start for start, _ in periods]
        starts += map(text_of, self.all("embargo", ":embargo", ":embargoed", ":embargodate"))
        ends = [end for _, end in periods]
        ends += map(text_of, self.all("expirationdate", ":expirationdate", ":expires"))
        status = self.status()
        embargoes = [
            collector.embargo_for_status(status, "embargo", x)
            for x in distinct_lines(starts) or [""]
        ]
        expiries = [collector.read_date("time of expiry", end) for end in ends]
        return max(embargoes), min(filter(None, expiries), default="")

    def usage_terms(self) -> str:
        terms = self.all(":usageterms", ":license", "dcterms:accessrights")
        terms += [link for link in self.all("link") if link.get("rel") == "license"]
        texts = (text_of(x) or x.get("href") or next(iter(x.values()), "") for x in terms)
        return join_distinct(texts)

    def attachments(self) -> Iterator[Attachment]:
        """Yields the media and enclosures. A thumbnail stands in if there is no other picture."""
        files = [*self._media(), *self._enclosures()]
        thumbnails = self.all("media:thumbnail", "itunes:image")
        for holder in self.all(*_MEDIA_HOLDERS):
            thumbnails += _children(holder, "media:thumbnail")
        if thumbnails and not any(each.media_type.startswith("image/") for each in files):
            files.append(self._as_attachment(max(thumbnails, key=width_of), ANY_IMAGE))
        return (each for each in files if each.url)

    def _media(self) -> Iterator[Attachment]:
        """Yields the best rendition of each Media RSS object that is not blocked or embargoed."""
        renditions: dict[object, list[Node]] = {}
        for holder in self.all("media:group"):
            renditions[holder] = _children(holder, "media:content")
        for content in self.all("media:content"):
            # Some feeds list the sizes of one picture without a group around them.
            path = content.get("url", "").partition("?")[0]
            renditions.setdefault(path if width_of(content) else content, []).append(content)
        for same in filter(None, renditions.values()):
            best = max(same, key=lambda x: (x.get("isDefault") == "true", width_of(x)))
            states = (x.get("state") for x in self._media_property(best, "media:status"))
            periods = [_period(text_of(x)) for x in _children(best, "dcterms:valid")]
            is_early = any(
                is_in_future(StoryCollector().read_embargo("", start)) for start, _ in periods
            )
            if not is_early and not {"blocked", "deleted"}.intersection(states):
                is_a_picture = best.get("medium", "image") == "image"
                yield self._as_attachment(
                    best, best.get("type") or (ANY_IMAGE if is_a_picture else "")
                )

    def _media_property(self, media: Node, name: str) -> list[Node]:
        """Finds what Media RSS says of a rendition: in it, in its group, or else in the item."""
        parent = media.getparent()
        holders = (media, self.element) if parent is None else (media, parent, self.element)
        return next(filter(None, (_children(holder, name) for holder in holders)), [])

    def _as_attachment(self, media: Node, media_type: str) -> Attachment:
        names = ("media:description", _ASIDE, "media:title", _OTHER_TITLE, "media:text")
        captions = (text_of(x) for name in names for x in self._media_property(media, name))
        credits = self._media_property(media, "media:credit") or self._media_property(
            media, "media:copyright"
        )
        return Attachment(
            media.get("url") or media.get("href", ""),
            media_type,
            as_plain_line(next(filter(None, captions), "")),
            join_distinct(map(text_of, credits), ", "),
        )

    def _enclosures(self) -> Iterator[Attachment]:
        for name, child in self._named:
            address = child.get("url") or child.get("href") or child.get("src", "")
            media_type = child.get("type", "")
            is_elsewhere = name == "content" and "html" not in media_type
            if name == "enclosure" or child.get("rel") == "enclosure" or is_elsewhere:
                yield Attachment(address, media_type, child.get("title", ""))
            elif name == "image":
                parts = {_name(part): text_of(part) for part in child}
                address = parts.get("url") or address or ("" if parts else text_of(child))
                yield Attachment(
                    address, ANY_IMAGE, parts.get("description") or parts.get("title", "")
                )

    def read_tombstone(self, collector: StoryCollector) -> Story:
        """Reads a tombstone, as RFC 6721 has it."""
        return Story(
            headline=self.first(":headline"),
            body="",
            guid=join_distinct([self.element.get("ref", "")]),
            updated=collector.read_date("time of deletion", self.element.get("when", "")),
            status=kill_status(self.status()) or CANCELED,
            notes=self.text("comment", ":comment"),
        )


def _sanitize_media(media: Node, item_has_a_title: bool) -> bool:
    """Renames a picture's title and description, which feedparser would take for the story's."""
    is_changed = False
    for element in list(media.iter()):
        name = _name(element)
        parent = element.getparent()
        is_inside = parent is not None and _name(parent) in _MEDIA_HOLDERS
        if name in ("media:title", "dc:title") and item_has_a_title:
            element.tag = _OTHER_TITLE
        elif name in ("media:description", "itunes:summary"):
            if element.prefix in ("media", "itunes", None):  # those are renamed in the text
                continue
            element.tag = _ASIDE
        elif is_inside and not name.startswith("media:") and name != "dcterms:valid":
            element.clear()
            element.tag = "ignored"
        else:
            continue
        is_changed = True
    return is_changed


def _encodes_text(base64: str) -> bool:
    try:
        return "".join(b64decode(base64).decode().split()).isprintable()
    except ValueError:
        return False


def _period(text: str) -> tuple[str, str]:
    """Returns the ends of `start=…; end=…` or of `…/…`. Any other text is taken for a start."""
    parts = {key.lower(): date for key, date in re.findall(r"(\w+)\s*=([^;]*)", text)}
    if "start" in parts or "end" in parts:
        return parts.get("start", ""), parts.get("end", "")
    interval = re.fullmatch(r"(\d{4}-[^/]+|)(?:\.\.)?/(?:\.\.)?(\d{4}-[^/]+|)", text)
    return (interval[1], interval[2]) if interval else (text, "")

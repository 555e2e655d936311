"""Reads a Markdown or MDX file into plain data: its links, headings, ids and front matter."""

import re
import unicodedata
from collections.abc import Iterable
from html import escape
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import pyromark
from pyromark import Options

from webstudy.studies.links.linting.autolinks import BareUrls

_EXTENSIONS = Options.ENABLE_FOOTNOTES | Options.ENABLE_STRIKETHROUGH | Options.ENABLE_MATH
_BLOCKS_OF_TEXT = ("Paragraph", "Item", "TableCell")
_TABLE_RULE = re.compile(r"\|[-|: \t]{8,}")
_MAX_CELLS_PER_CHARACTER = 2
_FRONT_MATTER = re.compile(
    r"---[ \t]*\n(?P<yaml>.*?)^(?:---|\.\.\.)[ \t]*$|\+\+\+[ \t]*\n(?P<toml>.*?)^\+\+\+[ \t]*$",
    re.DOTALL | re.MULTILINE,
)
# A value cannot begin with a Markdown link, which YAML would take for a list and a mistake.
_YAML_KEY = re.compile(r"""(?:[\w$@][^:\[]*+|"[^"]*"|'[^']*') *:(?:$|\s++(?!!?\[[^\]]*\][(\[]))""")
_YAML_CONTINUATIONS = (" ", "\t", "-", "]", "}")
_ATTRIBUTE_LIST = re.compile(r"\{:?([^{}]*)\}$")
_ID_ATTRIBUTE = re.compile(r"""(?:^|\s)(?:#|id=["']?)([^\s"']+)""")
_SLUG_CATEGORIES = ("Lu", "Ll", "Lt", "Lm", "Lo", "Mn", "Mc", "Me", "Nd", "Nl", "Pc")
_KEPT_IN_SLUGS = " -\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"
_DROPPED_FROM_ASCII_SLUGS = re.compile(r"[^\w -]")

# Left open, as in "the <title> tag", these would swallow the rest of the file, or move its links.
_OPEN_ENDED_TAG = re.compile(
    r"<(?=/?(?:title|textarea|style|script|xmp|noembed|noframes|frameset|plaintext|template"
    r"|select|base)\b)",
    re.IGNORECASE,
)
_CLOSED_BLOCK = re.compile(r"\s*<(script|style|textarea)\b.*</\1>", re.IGNORECASE | re.DOTALL)
_FRAME = re.compile(r"<i?frame\b", re.IGNORECASE)
_HAS_LINK_OR_ANCHOR = re.compile(r"<(?:h[1-6]|style|script)\b|<[a-z][^<>=]*=", re.IGNORECASE)
_HEADING_TAG = re.compile(r"<(/?)h[1-6]\b", re.IGNORECASE)
_LINK_OR_CODE_TAG = re.compile(r"<(?:a\s[^>]*href|code\b|(/)(?:a|code)\b)", re.IGNORECASE)


class MarkdownLink(NamedTuple):
    """A link or an image. Its line is counted from 1."""

    written: str
    line: int
    text: str = ""
    is_needed: bool = False
    """True for an image, or anything else that the page needs in order to display."""
    is_html: bool = False
    """True for a link in raw HTML or JSX, which site generators leave as it is."""


class Heading(NamedTuple):
    """A heading, as plain text."""

    text: str
    """All that GitHub shows, which includes any `{#id}`."""
    title: str
    """The text without its `{#id}`."""
    explicit_id: str
    line: int
    is_html: bool = False


class MarkdownFile(NamedTuple):
    """What a link checker needs of a file. Links and headings are in the order of their lines."""

    links: list[MarkdownLink]
    headings: list[Heading]
    ids: frozenset[str]
    """The `id` of any element in raw HTML or JSX, and the `name` of an `<a>`."""
    front_matter: str | None
    """The text between the fences, or None if there are none."""
    front_matter_is_toml: bool


def parse_markdown(text: str, *, is_mdx: bool = False) -> MarkdownFile:
    """Reads GitHub's Markdown, or MDX. Every line of `text` ends in `\\n`."""
    front_matter = None
    fenced = _FRONT_MATTER.match(text)
    is_toml = bool(fenced and fenced["toml"] is not None)
    if fenced and (is_toml or _is_yaml_mapping(fenced["yaml"])):
        front_matter = fenced["toml" if is_toml else "yaml"]
        text = "\n" * fenced[0].count("\n") + text[fenced.end() :]
    elements: list[tuple[int, str]] = []
    if is_mdx:
        from webstudy.studies.links.linting.mdx import without_jsx

        text, elements = without_jsx(text)
    reader = _EventReader(text)
    links = reader.links
    headings = reader.headings
    ids: frozenset[str] = frozenset()
    if elements or reader.needs_html_parser:
        pieces = sorted(reader.html + elements, key=itemgetter(0))
        html_links, html_headings, ids = _read_html(pieces)
        links = sorted(links + html_links, key=attrgetter("line"))
        headings = sorted(headings + html_headings, key=attrgetter("line"))
    return MarkdownFile(links, headings, ids, front_matter, is_toml)


def github_slug(heading: str) -> str:
    """Returns the anchor that GitHub makes of a heading's text."""
    if heading.isascii():
        kept = _DROPPED_FROM_ASCII_SLUGS.sub("", heading.lower())
    else:
        kept = "".join(filter(_is_kept_in_slugs, heading.lower()))
    return kept.replace(" ", "-")


def github_anchors(headings: Iterable[str]) -> list[str]:
    """Returns the anchor that GitHub gives each of a file's headings: repeats are numbered."""
    repeats: dict[str, int] = {}
    for first in map(github_slug, headings):
        slug = first
        while slug in repeats:
            repeats[first] += 1
            slug = f"{first}-{repeats[first]}"
        repeats[slug] = 0
    return list(repeats)


def _is_kept_in_slugs(character: str) -> bool:
    return character in _KEPT_IN_SLUGS or unicodedata.category(character) in _SLUG_CATEGORIES


def _is_yaml_mapping(text: str) -> bool:
    """Tells front matter, which may be empty, from prose between two horizontal rules."""
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("#")]
    if not lines:
        return not text.strip()
    others = (line for line in lines[1:] if not line.startswith(_YAML_CONTINUATIONS))
    return all(map(_YAML_KEY.match, (lines[0].lstrip(), *others)))


def _options_for(text: str) -> Options:
    """Has tables read as paragraphs if filling up their short rows would make too many cells."""
    columns = max((rule.count("|") for rule in _TABLE_RULE.findall(text)), default=0)
    if columns * text.count("\n") > _MAX_CELLS_PER_CHARACTER * len(text):
        return _EXTENSIONS
    return _EXTENSIONS | Options.ENABLE_TABLES


class _OpenElement(NamedTuple):
    """A heading, link or image whose end has not been reached."""

    line: int
    texts: list[str]
    place: int = 0
    """A link's place among the file's links."""


class _EventReader:
    """Goes once through the parser's events, and keeps the links, headings and raw HTML."""

    def __init__(self, text: str) -> None:
        self.links: list[MarkdownLink] = []
        self.headings: list[Heading] = []
        self.html: list[tuple[int, str]] = []
        """Each piece of raw HTML, and the text of its links and headings, with its line."""
        self.needs_html_parser = False
        self._source = text.encode()  # the parser's positions count bytes
        self._position = 0
        self._line = 1
        self._open: list[_OpenElement] = []
        self._link_depth = 0
        self._image_depth = 0
        self._html_block: list[str] = []
        self._is_in_code_block = False
        self._is_in_html_heading = False
        self._is_in_html_link_or_code = False
        self._block_end = len(self._source)
        self._bare_urls: BareUrls | None = None
        """The search of the current block, which is begun only where it may find something."""
        self._read(pyromark.events_with_range(text, options=_options_for(text), merge_text=True))

    def _read(self, events: Iterable[tuple[Any, Any]]) -> None:
        # Most of the time goes here, so the commonest events are passed over without a call.
        for event, span in events:
            if type(event) is str:
                self._add_text("\n", span["start"])
            elif "Text" in event:
                if not self._is_in_code_block:
                    self._read_text(event["Text"], span)
            elif "Start" in event:
                tag = event["Start"]
                if type(tag) is dict:
                    self._start(tag, span)
                elif tag in _BLOCKS_OF_TEXT:
                    self._start_block(span["end"])
            elif "End" in event:
                if event["End"] not in _BLOCKS_OF_TEXT:
                    self._end(event["End"], span["start"])
            elif "Code" in event:
                self._add_text(event["Code"], span["start"])
            elif "Html" in event:
                self._html_block.append(event["Html"])
            elif "InlineHtml" in event:
                self._add_inline_html(event["InlineHtml"], span["start"])
            elif "InlineMath" in event:
                self._add_text(event["InlineMath"], span["start"])

    def _line_at(self, position: int) -> int:
        if position > self._position:
            self._line += self._source.count(b"\n", self._position, position)
            self._position = position
        return self._line

    def _start(self, tag: dict[str, Any], span: dict[str, int]) -> None:
        if "Link" in tag:
            self._start_link(tag["Link"], span["start"], is_image=False)
        elif "Image" in tag:
            self._start_link(tag["Image"], span["start"], is_image=True)
        elif "Heading" in tag:
            self._start_block(span["end"])
            self._open.append(_OpenElement(self._line_at(span["start"]), []))
        elif "CodeBlock" in tag:
            self._is_in_code_block = True

    def _start_block(self, end: int) -> None:
        self._block_end = end
        self._bare_urls = None
        self._is_in_html_link_or_code = False

    def _start_link(self, link: dict[str, str], start: int, *, is_image: bool) -> None:
        self._link_depth += 1
        if not self._image_depth:  # what is in an image's description is only text
            line = self._line_at(start)
            scheme = "mailto:" if link["link_type"] == "Email" else ""
            # GitHub escapes a backslash, although a browser would read it as a slash.
            written = scheme + link["dest_url"].replace("\\", "%5C")
            self._open.append(_OpenElement(line, [], len(self.links)))
            self.links.append(MarkdownLink(written, line, "", is_image))
        self._image_depth += is_image

    def _end(self, tag: Any, start: int) -> None:
        if tag == "CodeBlock":
            self._is_in_code_block = False
        elif tag in ("Link", "Image"):
            self._end_link(is_image=tag == "Image")
        elif tag == "HtmlBlock":
            self._add_html("".join(self._html_block), start)
            self._html_block.clear()
        elif "Heading" in tag:
            line, texts, _ = self._open.pop()
            self.headings.append(_heading("".join(texts), line))

    def _end_link(self, *, is_image: bool) -> None:
        self._link_depth -= 1
        self._image_depth -= is_image
        if self._image_depth:
            return
        line, texts, index = self._open.pop()
        text = "".join(texts)
        link = self.links[index]
        words = " ".join(text.split()) or link.text
        self.links[index] = MarkdownLink(link.written, line, words, is_image)
        if self._open and not is_image:
            self._open[-1].texts.append(text)
        elif self._link_depth:  # a description can stand for a link's text, but not in a heading
            outer = self._open[-1].place
            self.links[outer] = self.links[outer]._replace(text=self.links[index].text)

    def _read_text(self, text: str, span: dict[str, int]) -> None:
        self._add_text(text, span["start"])
        if self._link_depth or self._is_in_html_link_or_code:
            return
        if not self._bare_urls and ("://" in text or "www." in text or "[" in text):
            self._bare_urls = BareUrls(self._source, self._block_end)
        if self._bare_urls:
            for url, position in self._bare_urls.find(span["start"], span["end"]):
                self.links.append(MarkdownLink(url, self._line_at(position), url))

    def _add_text(self, text: str, start: int) -> None:
        if self._open:
            self._open[-1].texts.append(text)
        if self._is_in_html_heading or self._is_in_html_link_or_code:
            self.html.append((self._line_at(start), escape(text).replace("\n", "&#10;")))

    def _add_inline_html(self, html: str, start: int) -> None:
        self._add_html(html, start)
        tag = _LINK_OR_CODE_TAG.match(html)
        if tag:
            self._is_in_html_link_or_code = not tag[1]

    def _add_html(self, html: str, start: int) -> None:
        if html.startswith("<!--") and html.find("-->") == len(html.rstrip()) - len("-->"):
            return
        if not _CLOSED_BLOCK.match(html):
            # A frame becomes a tag that needs no end.
            html = _FRAME.sub("<embed", _OPEN_ENDED_TAG.sub("&lt;", html))
        self.html.append((self._line_at(start), html))
        if _HAS_LINK_OR_ANCHOR.search(html):
            self.needs_html_parser = True
        for slash in _HEADING_TAG.findall(html):
            self._is_in_html_heading = not slash


def _heading(text: str, line: int) -> Heading:
    attributes = _ATTRIBUTE_LIST.search(text)
    explicit_id = attributes and _ID_ATTRIBUTE.search(attributes[1])
    if attributes and explicit_id:
        return Heading(text, text[: attributes.start()].rstrip(), explicit_id[1], line)
    return Heading(text, text, "", line)


def _read_html(
    pieces: list[tuple[int, str]],
) -> tuple[list[MarkdownLink], list[Heading], frozenset[str]]:
    """Puts each piece of HTML on its line of one page, and reads that page."""
    # Loading the HTML parser takes longer than checking a small project that has no HTML.
    from webstudy.pages.parsing import parse_html
    from webstudy.studies.links.checking.extraction import anchors_in, written_links

    padded = []
    reached = 1
    for line, html in pieces:
        padded.append("\n" * (line - reached) + html)
        reached += padded[-1].count("\n")
    document = parse_html("".join(padded))
    links = [MarkdownLink(*link, is_html=True) for link in written_links(document)]
    headings = [
        Heading(each.text, each.text, each.attr("id") or "", each.source_line or 1, is_html=True)
        for each in document.select("h1, h2, h3, h4, h5, h6")
    ]
    return links, headings, anchors_in(document)

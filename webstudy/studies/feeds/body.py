"""A story's body: a subset of XHTML that is small enough for every format to express.

Blocks are p, h2, pre, blockquote, ul, ol, table and img; li, td and th hold lines and blocks.
Within a line the tags nest in one order: strong, em, code, del, a, and sub or sup.
"""

import html
import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from markupsafe import escape
from turbohtml import Element, Text, parse_fragment
from turbohtml.clean import OnDisallowed, Policy, sanitize_node

from webstudy.pages.urls import absolute_url
from webstudy.studies.feeds.cleanup import collapse_whitespace, repair_html, without_controls

_STYLES = {
    **dict.fromkeys(("strong", "b", "dt"), "strong"),
    **dict.fromkeys(("em", "i", "cite"), "em"),
    **dict.fromkeys(("code", "tt", "kbd", "samp"), "code"),
    **dict.fromkeys(("del", "s", "strike"), "del"),
}
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_BLOCKS = _HEADINGS | {
    *("p", "div", "section", "article", "aside", "header", "footer", "main", "nav", "address"),
    *("center", "figure", "figcaption", "details", "summary", "hr", "pre", "blockquote", "img"),
    *("ul", "ol", "li", "dl", "dt", "dd", "table", "caption", "thead", "tbody", "tfoot", "tr"),
    *("td", "th"),
}
_POLICY = Policy(
    tags=frozenset({*_BLOCKS, *_STYLES, "a", "br", "q", "sub", "sup"}),
    attributes={
        "a": frozenset({"href"}),
        "img": frozenset({"src", "alt", "width", "height"}),
        "ol": frozenset({"start"}),
        "td": frozenset({"colspan", "rowspan"}),
        "th": frozenset({"colspan", "rowspan"}),
    },
    url_schemes=frozenset({"http", "https", "mailto"}),
    on_disallowed_tag=OnDisallowed.STRIP,
    remove_with_content=frozenset(
        {"script", "style", "template", "title", "iframe", "object", "svg", "select", "textarea"}
        | {"button", "noscript", "noembed", "noframes"}
    ),
)
_TAG = re.compile(r"<(/?\w+)([^>]*)>")
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_LINE_ENDS = re.compile(r"</(?:p|h2|pre|li|tr)>|<(?:br/|ul|ol[^>]*)>")
_LINE_BREAK = "\n"


class _TextStyle(NamedTuple):
    tags: frozenset[str] = frozenset()
    href: str = ""
    script: str = ""


class _BodyBlock(NamedTuple):
    tag: str
    """The tag to put around `markup`, or empty if that has its own."""
    markup: str


def from_paragraphs(paragraphs: Iterable[str]) -> str:
    """Makes a story's body from paragraphs of plain text."""
    return "".join(f"<p>{html.escape(text, quote=False)}</p>" for text in paragraphs if text)


def from_html(markup: str, base: str = "") -> str:
    """Makes a story's body from a stranger's HTML, which is sanitised.

    Links are made absolute against `base`, and are dropped if they cannot be.
    """
    fragment = parse_fragment(repair_html(without_controls(markup)), positions=False)
    return _join_blocks(
        _BlockBuilder(base).blocks_of(sanitize_node(fragment, _POLICY), _TextStyle())
    )


def plain_text(body: str) -> str:
    """Returns a body's text, with a line for each paragraph, list item and table row."""
    lines = _LINE_ENDS.sub("\n", body).replace("</td><t", "\t<t").replace("</th><t", "\t<t")
    return html.unescape(_TAG.sub("", lines)).strip("\n")


def translate_tags(body: str, vocabulary: Mapping[str, str]) -> str:
    """Replaces a body's tags by those of another format.

    `vocabulary` is like `{"a": '<link to="{href}">{}</link>'}`. Other tags stay as they are.
    For `ol`, `{start}` is the number of the first item, which is 1 unless the list says otherwise.
    """

    def translate(tag: re.Match[str]) -> str:
        pattern = vocabulary.get(tag[1].lstrip("/"))
        if pattern is None:
            return tag[0]
        start, _, end = pattern.partition("{}")
        if tag[1].startswith("/"):
            return end
        attributes = dict(_ATTRIBUTE.findall(tag[2]))
        if tag[1] == "ol":
            return start.replace("{start}", attributes.get("start", "1"))
        return start.format_map(attributes) if attributes else start

    return _TAG.sub(translate, body)


class _BlockBuilder:
    """Flattens an element's content into blocks, each a line of styled text or a structure."""

    def __init__(self, base: str) -> None:
        self._base = base
        self._blocks: list[_BodyBlock] = []
        self._runs: list[tuple[_TextStyle, str]] = []

    def blocks_of(self, element: Element, style: _TextStyle) -> list[_BodyBlock]:
        self._read(element, style, "p")
        self._end_line("p")
        return self._blocks

    def _read(self, element: Element, style: _TextStyle, line: str) -> None:
        for child in element.children:
            if isinstance(child, Text):
                self._add(style, child.text)
            elif not isinstance(child, Element):
                continue
            elif child.tag == "br":
                self._runs.append((_TextStyle(), _LINE_BREAK))
            elif child.tag in _BLOCKS:
                self._end_line(line)
                markup = self._structure_markup(child, style)
                if markup is None:
                    inner = "h2" if child.tag in _HEADINGS else line
                    self._read(child, self._style_inside(child, style), inner)
                    self._end_line(inner)
                elif markup:
                    self._blocks.append(_BodyBlock("", markup))
            else:
                if child.tag == "q":
                    self._add(style, "“")
                self._read(child, self._style_inside(child, style), line)
                if child.tag == "q":
                    self._add(style, "”")

    def _style_inside(self, element: Element, style: _TextStyle) -> _TextStyle:
        if element.tag in _STYLES:
            return style._replace(tags=style.tags | {_STYLES[element.tag]})
        if element.tag == "a":
            return style._replace(href=self._url(element.attr("href"), "mailto:"))
        return style._replace(script=element.tag) if element.tag in ("sub", "sup") else style

    def _add(self, style: _TextStyle, text: str) -> None:
        text = collapse_whitespace(text)
        if not self._runs or self._runs[-1][1].endswith((" ", _LINE_BREAK)):
            text = text.lstrip(" ")
        if text:
            self._runs.append((style, text))

    def _end_line(self, tag: str) -> None:
        runs = self._runs
        self._runs = []
        while runs and runs[-1][1].isspace():
            runs.pop()
        while runs and runs[0][1] == _LINE_BREAK:
            runs.pop(0)
        if runs:
            runs[-1] = runs[-1][0], runs[-1][1].rstrip(" ")
            styled = (
                _styled(style, "".join(text for _, text in same))
                for style, same in groupby(runs, key=lambda run: run[0])
            )
            self._blocks.append(_BodyBlock(tag, "".join(styled)))

    def _structure_markup(self, element: Element, style: _TextStyle) -> str | None:
        """Returns the markup of an image, a list, a table, a quotation or preformatted text.

        It returns None for an element such as `div`, which only starts a new block.
        """
        match element.tag:
            case "img":
                return self._image(element)
            case "pre":
                for line_break in element.select("br"):
                    line_break.replace_with(Text("\n"))
                text = without_controls(element.text).strip("\r\n")
                return _wrapped("pre", html.escape(text, quote=False) if text.strip() else "")
            case "blockquote":
                return _wrapped(
                    "blockquote", _join_blocks(_BlockBuilder(self._base).blocks_of(element, style))
                )
            case "ul" | "ol" if all(map(_belongs_in_a_list, element.children)):
                return self._list(element, style)
            case "table" if element.select_one("td ~ *, th ~ *") and not element.select("table"):
                return self._table(element, style)
        return None

    def _list(self, element: Element, style: _TextStyle) -> str:
        items = (self._item(x, style) for x in element.children if isinstance(x, Element))
        markup = "".join(_wrapped("li", item) for item in items)
        start = (element.attr("start") or "").strip()
        if markup and re.fullmatch("-?[0-9]{1,9}", start) and int(start) != 1:
            return f'<ol start="{int(start)}">{markup}</ol>'
        return _wrapped(element.tag, markup)

    def _item(self, element: Element, style: _TextStyle) -> str:
        blocks = _BlockBuilder(self._base).blocks_of(element, style)
        return "".join(
            ("<br/>" if are_lines else "").join(block.markup for block in same)
            for are_lines, same in groupby(blocks, key=lambda block: bool(block.tag))
        )

    def _table(self, table: Element, style: _TextStyle) -> str:
        def cell(element: Element) -> str:
            spans = ""
            for name in ("colspan", "rowspan"):
                span = element.attr(name) or ""
                if re.fullmatch("[0-9]{1,3}", span):
                    spans += f' {name}="{int(span)}"'
            return f"<{element.tag}{spans}>{self._item(element, style)}</{element.tag}>"

        captions = (
            _join_blocks(_BlockBuilder(self._base).blocks_of(x, style))
            for x in table.select("caption")
        )
        rows = (_wrapped("tr", "".join(map(cell, x.select("td, th")))) for x in table.select("tr"))
        return "".join(captions) + _wrapped("table", "".join(rows))

    def _image(self, image: Element) -> str:
        source = self._url(image.attr("src"))
        is_a_tracker = {image.attr("width"), image.attr("height")} <= {"0", "1"}
        alt = escape(collapse_whitespace(image.attr("alt") or ""))
        return "" if is_a_tracker or not source else f'<img src="{source}" alt="{alt}"/>'

    def _url(self, reference: str | None, *other_schemes: str) -> str:
        url = absolute_url(reference, self._base or None) if reference else None
        is_usable = url and url.startswith(("http://", "https://", *other_schemes))
        return str(escape(url)) if url and is_usable else ""


def _belongs_in_a_list(node: object) -> bool:
    return node.tag == "li" if isinstance(node, Element) else not getattr(node, "text", "").strip()


def _styled(style: _TextStyle, text: str) -> str:
    markup = html.escape(text, quote=False).replace(_LINE_BREAK, "<br/>")
    markup = _wrapped(style.script, markup)
    if style.href:
        markup = f'<a href="{style.href}">{markup}</a>'
    for tag in ("del", "code", "em", "strong") if style.tags else ():
        markup = _wrapped(tag, markup) if tag in style.tags else markup
    return markup


def _wrapped(tag: str, markup: str) -> str:
    return f"<{tag}>{markup}</{tag}>" if tag and markup else markup


def _join_blocks(blocks: list[_BodyBlock]) -> str:
    return "".join(_wrapped(*block) for block in blocks)

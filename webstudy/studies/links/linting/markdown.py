"""Finds the links and anchors of a Markdown file.

The file is turned into a skeleton of HTML with every link on its original line, which is then read
like any page. So links in raw HTML are found too.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from html import escape

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from webstudy.items import Resource
from webstudy.runs.user_files import decode_text
from webstudy.studies.links.checking import extraction

MAX_NESTING = 100

_InlineRule = Callable[[StateInline, bool], bool]
_TOKENS_WITH_URLS = ("link_open", "image", "html_inline")
_SLUG_CATEGORIES = ("Lu", "Ll", "Lt", "Lm", "Lo", "Mn", "Mc", "Me", "Nd", "Nl", "Pc")
# Left open, as in "the <title> tag", these would swallow the rest of the file, or move its links.
_OPEN_ENDED_TAG = re.compile(
    r"<(?=/?(?:title|textarea|style|script|xmp|noembed|noframes|plaintext|template|select|base)\b)",
    re.IGNORECASE,
)
_CLOSED_BLOCK = re.compile(r"\s*<(script|style|textarea)\b.*</\1>", re.IGNORECASE | re.DOTALL)
# Before an empty line, the dashes are only a horizontal rule.
_FRONT_MATTER = re.compile(
    r"\A---[ \t]*\n(?=[ \t]*\S).*?\n(?:---|\.\.\.)[ \t]*(?=\n|\Z)", re.DOTALL
)
_FRAME = re.compile(r"<iframe\b", re.IGNORECASE)


def read(resource: Resource, body: bytes) -> None:
    """Fills in the links and anchors of a Markdown file, as GitHub would show it.

    Raises `RecursionError` if the file is nested too deeply to be read in full, and `ValueError`
    if it is not text.
    """
    text = decode_text(body)
    text = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), text)
    blocks = _parser().parse(text)
    html = "".join(_pad_to_lines(_html_pieces(blocks)))
    document = extraction.read(resource, html.encode(), "text/html; charset=utf-8")
    assert document is not None
    headings = (heading.text for heading in document.select("h1, h2, h3, h4, h5, h6"))
    resource.anchors = frozenset(slugs(headings)).union(resource.anchors or ())


def slugs(headings: Iterable[str]) -> list[str]:
    """Returns the anchor that GitHub makes for each of a file's headings."""
    repeats: dict[str, int] = {}
    for heading in headings:
        kept = (
            x for x in heading.lower() if x in " -" or unicodedata.category(x) in _SLUG_CATEGORIES
        )
        first = "".join(kept).replace(" ", "-")
        slug = first
        while slug in repeats:
            repeats[first] += 1
            slug = f"{first}-{repeats[first]}"
        repeats[slug] = 0
    return list(repeats)


def _pad_to_lines(pieces: Iterable[tuple[int, str]]) -> Iterator[str]:
    """Yields each piece after as many line breaks as it takes to put it on its line."""
    reached = 0
    for line, html in pieces:
        padded = "\n" * (line - reached) + html
        reached += padded.count("\n")
        yield padded


def _html_pieces(blocks: list[Token]) -> Iterator[tuple[int, str]]:
    """Yields the HTML that matters here, each piece with its line, counted from 0."""
    line = 0
    for block in blocks:
        if block.level >= MAX_NESTING - 1:
            raise RecursionError(f"its lists and quotes are nested over {MAX_NESTING} deep")
        line = block.map[0] if block.map else line
        if block.type == "inline":
            for token in block.children or ():
                yield line + token.meta.get("line", 0), _html_of(token)
        elif block.type == "html_block":
            is_closed = _CLOSED_BLOCK.match(block.content)
            yield line, block.content if is_closed else _escape_open_ended_tags(block.content)
        elif block.type.startswith("heading"):
            yield line, f"<{block.tag}>" if block.nesting > 0 else f"</{block.tag}>"


def _html_of(token: Token) -> str:
    if token.type == "link_open":
        return f'<a href="{_one_line(str(token.attrs["href"]))}">'
    if token.type == "link_close":
        return "</a>"
    if token.type == "image":
        source = _one_line(str(token.attrs["src"]))
        text = _one_line(token.content)
        return f'<img src="{source}" alt="{text}">'
    if token.type == "html_inline":
        return _escape_open_ended_tags(token.content)
    return "&#10;" if token.type.endswith("break") else _one_line(token.content)


def _one_line(text: str) -> str:
    return escape(text).replace("\n", "&#10;").replace("\r", "&#13;")


def _escape_open_ended_tags(html: str) -> str:
    """Keeps raw HTML from hiding what follows it. A frame becomes a tag that needs no end."""
    return _FRAME.sub("<embed", _OPEN_ENDED_TAG.sub("&lt;", html))


class _MarkdownParser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return True  # nothing is displayed, and a file: link is to be reported

    def normalizeLink(self, url: str) -> str:
        return url.replace("\\", "%5C")  # as GitHub does, although a browser would read a slash


@cache
def _parser() -> MarkdownIt:
    parser = _MarkdownParser("commonmark", {"maxNesting": MAX_NESTING}).enable("table")
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    parser.use(
        dollarmath_plugin,
        allow_labels=False,
        allow_space=False,
        allow_digits=False,
        allow_blank_lines=False,
    )
    for name in ("link", "image", "autolink", "html_inline"):
        parser.inline.ruler.at(name, _with_line_numbers(getattr(rules_inline, name)))
    return parser


def _with_line_numbers(rule: _InlineRule) -> _InlineRule:
    """Wraps a rule to record on which line of its paragraph a token begins."""

    def wrapped(state: StateInline, silent: bool) -> bool:
        start = state.pos
        known = len(state.tokens)
        is_found = rule(state, silent)
        token = next((x for x in state.tokens[known:] if x.type in _TOKENS_WITH_URLS), None)
        if token:
            token.meta["line"] = state.src.count("\n", 0, start)
        return is_found

    return wrapped

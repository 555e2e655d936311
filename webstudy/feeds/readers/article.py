"""The text of an agency's story, without what its markup repeats from the metadata."""

import html
import re
from typing import NamedTuple

from turbohtml import Element, parse_fragment

from webstudy.feeds.body import from_html, from_paragraphs, plain_text
from webstudy.feeds.cleanup import plain, with_signatures_escaped
from webstudy.feeds.story import Attachment

PICTURE = "image/*"

_HTML = re.compile(r"</\w+\s*>|<!--|<(?:(?:[bh]r|[pbi]|li|div)\s*/?|[a-z]+\s+[\w-]+=[^<>]*)>", re.I)
_WIDEST_WRAPPED = 100
_BROKEN_SENTENCE = re.compile(r"^.{45,}[\w,]\n\w", re.MULTILINE)
_FIRST_BLOCK = re.compile(r"((?:<img [^>]*>)*)<(p|h2)>(.*?)</\2>", re.DOTALL)
_TIME_STAMP = re.compile(
    r"(?:\d{4}-?\d\d-?\d\d|\d\d\.\d\d\.\d{4})[T ]\d\d:?\d\d[\d:.]* ?[A-Z]{0,4}(?:[+-][\d:]+)?"
)


class Article(NamedTuple):
    """A body, and what stood beside it in the markup."""

    body: str = ""
    headline: str = ""
    byline: str = ""
    attachments: tuple[Attachment, ...] = ()


def looks_like_html(text: str) -> bool:
    return bool(_HTML.search(text))


def line_of(text: str) -> str:
    """Returns a text that may be HTML as one line of plain text."""
    if not looks_like_html(text):
        return plain(text)
    return plain(plain_text(from_html(text)))


def from_text(text: str) -> str:
    """Makes a body with a paragraph for each line, unless the text is wrapped.

    In wrapped text, a blank line or an indent begins a paragraph.
    """
    lines = [line.rstrip() for line in text.split("\n")]
    text = "\n".join(lines).strip()
    is_wrapped = max(map(len, lines)) <= _WIDEST_WRAPPED and _BROKEN_SENTENCE.search(text)
    return from_paragraphs(map(plain, re.split(r"\n\s+", text) if is_wrapped else lines))


def from_page(markup: str, base: str = "") -> Article:
    """Reads an agency's HTML, which may be a whole page with its headline, slugs and date."""
    page = parse_fragment(with_signatures_escaped(markup), positions=False)
    pictures = [_taken_out(figure) for figure in page.select("figure") if _is_a_picture(figure)]
    headline, byline = _text_at(page, "h1"), _text_at(page, ".byline")
    page.remove("title, div.dat, header :is(.slugline, .genre, .byline, time)")
    for dateline in page.select("span.dateline"):
        dateline.insert_adjacent_html("afterend", " ")
    teletype = _teletype_text(page)
    body = from_text(teletype) if teletype else from_html(page.inner_html, base)
    return Article(body, headline, byline, tuple(pictures))


def _is_a_picture(figure: Element) -> bool:
    return len(figure.select("img")) == 1 and not figure.select("table, blockquote, figure")


def _taken_out(figure: Element) -> Attachment:
    source = figure.select("img")[0].attr("src") or ""
    credit = _text_at(figure, ".byline, .credit")
    figure.remove(".byline, .credit")
    picture = Attachment(source, PICTURE, plain(figure.text), credit)
    figure.extract()
    return picture


def _text_at(element: Element, selector: str) -> str:
    found = element.select_one(selector)
    return plain(found.text) if found else ""


def _teletype_text(page: Element) -> str:
    """Returns the text of a page that holds wrapped lines in one paragraph, if it is such."""
    if [element.tag for element in page.select("*")] not in ([], ["p"]):
        return ""
    text = page.text.strip()
    has_indents = re.search(r"\n\s+\S", text)
    return text if has_indents and _BROKEN_SENTENCE.search(text) else ""


def is_a_time_stamp(text: str) -> bool:
    return bool(_TIME_STAMP.fullmatch(text))


def are_alike(one: str, other: str) -> bool:
    return one.casefold().split() == other.casefold().split()


def without_heading(body: str, headline: str) -> str:
    """Drops the headline and a time stamp from the top of a body, unless they are all its text."""
    while first := _FIRST_BLOCK.match(body):
        text, rest = plain_text(first[3]), body[first.end() :]
        if not (are_alike(text, headline) or is_a_time_stamp(text)) or not plain_text(rest):
            break
        body = first[1] + rest
    return body


def with_subheadings(body: str, headline: str, subheadings: list[str]) -> str:
    """Puts those subheadings before a body that neither it nor the headline has."""
    known = [headline, *plain_text(body).split("\n")] if subheadings else []
    new = (x for x in dict.fromkeys(subheadings) if not any(are_alike(x, y) for y in known))
    return "".join(f"<h2>{html.escape(text, quote=False)}</h2>" for text in new) + body

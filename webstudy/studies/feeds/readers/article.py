"""The text of an agency's story, without what its markup repeats from the metadata."""

import html
import re
from typing import NamedTuple

from turbohtml import Element, parse_fragment

from webstudy.studies.feeds.body import from_html, plain_text
from webstudy.studies.feeds.cleanup import mended_html, plain
from webstudy.studies.feeds.readers.lines import from_text, is_written_in_lines
from webstudy.studies.feeds.story import Attachment

PICTURE = "image/*"

_HTML = re.compile(r"</\w+\s*>|<!--|<(?:(?:[bh]r|[pbi]|li|div)\s*/?|[a-z]+\s+[\w-]+=[^<>]*)>", re.I)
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


def from_page(markup: str, base: str = "") -> Article:
    """Reads an agency's HTML, which may be a whole page with its headline, slugs and date."""
    page = parse_fragment(mended_html(markup), positions=False)
    figures = page.select("figure, div.g2picture")
    pictures = [_taken_out(figure) for figure in figures if _is_a_picture(figure)]
    headline = _text_at(page, "h1")
    byline = _text_at(page, ".byline")
    page.remove("title, div.dat, header :is(.slugline, .genre, .byline, .embargoed, time)")
    for dateline in page.select("span.dateline"):
        dateline.insert_adjacent_html("afterend", " ")
    is_one_paragraph = [element.tag for element in page.select("*")] in ([], ["p"])
    if is_one_paragraph and is_written_in_lines(page.text):
        body = from_text(page.text)
    else:
        body = from_html(page.inner_html, base)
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


def is_a_time_stamp(text: str) -> bool:
    return bool(_TIME_STAMP.fullmatch(text))


def are_alike(one: str, other: str) -> bool:
    return one.casefold().split() == other.casefold().split()


def without_heading(body: str, headline: str) -> str:
    """Drops the headline and a time stamp from the top of a body, unless they are all its text.

    Pictures and other headings may stand before them, and stay.
    """
    kept = ""
    while first := _FIRST_BLOCK.match(body):
        text = plain_text(first[3])
        rest = body[first.end() :]
        is_a_heading = first[2] == "h2"
        if not plain_text(rest) or ("<h2>" in kept and not is_a_heading):
            break
        if are_alike(text, headline) or is_a_time_stamp(text):
            kept += first[1]
        elif is_a_heading:
            kept += first[0]
        else:
            break
        body = rest
    return kept + body


def with_subheadings(body: str, headline: str, subheadings: list[str]) -> str:
    """Puts those subheadings before a body that neither it nor the headline has."""
    known = [headline, *plain_text(body).split("\n")] if subheadings else []
    new = (x for x in dict.fromkeys(subheadings) if not any(are_alike(x, y) for y in known))
    return "".join(f"<h2>{html.escape(text, quote=False)}</h2>" for text in new) + body

"""Makes a story's body from an agency's HTML or plain text.

Agencies repeat the headline, the date and the pictures inside their markup, and some still wrap
their lines for teleprinters. Both would show in a customer's feed, so they are undone here.
"""

import html
import re
from typing import NamedTuple

from turbohtml import Element, parse_fragment

from webstudy.studies.feeds.body import from_html, from_paragraphs, plain_text
from webstudy.studies.feeds.cleanup import clean_line, repair_html
from webstudy.studies.feeds.story import Attachment

ANY_IMAGE = "image/*"

_HTML = re.compile(r"</\w+\s*>|<!--|<(?:(?:[bh]r|[pbi]|li|div)\s*/?|[a-z]+\s+[\w-]+=[^<>]*)>", re.I)
_FIRST_BLOCK = re.compile(r"((?:<img [^>]*>)*)<(p|h2)>(.*?)</\2>", re.DOTALL)
_TIME_STAMP = re.compile(
    r"(?:\d{4}-?\d\d-?\d\d|\d\d\.\d\d\.\d{4})[T ]\d\d:?\d\d[\d:.]* ?[A-Z]{0,4}(?:[+-][\d:]+)?"
)

_NOTES = "header .embargoed, .ednote, .notepad"

_WIDEST_WRAPPED = 100
_NARROWEST_WRAPPED = 45
_BROKEN_SENTENCE = re.compile(rf"^.{{{_NARROWEST_WRAPPED},}}[\w,]\n\w", re.MULTILINE)
_PARAGRAPH = re.compile("<p>(.*?)</p>", re.DOTALL)


class Article(NamedTuple):
    """A body, and the headline, byline, pictures and notes that were taken out of its markup."""

    body: str = ""
    headline: str = ""
    byline: str = ""
    attachments: tuple[Attachment, ...] = ()
    notes: tuple[str, ...] = ()
    """What its markup sets apart for editors, such as a notice of embargo."""


def looks_like_html(text: str) -> bool:
    """Guesses from its tags whether a text is HTML. `a<b` and `<bob@example.org>` are not."""
    return bool(_HTML.search(text))


def as_plain_line(text: str) -> str:
    """Returns a text that may be HTML as one line of plain text."""
    if not looks_like_html(text):
        return clean_line(text)
    return clean_line(plain_text(from_html(text)))


def read_html_article(markup: str, base: str = "") -> Article:
    """Reads an agency's HTML, which may be a whole page with its headline, slugs and date."""
    page = parse_fragment(repair_html(markup), positions=False)
    figures = page.select("figure, div.g2picture")
    pictures = [_extract_picture(figure) for figure in figures if _is_a_picture(figure)]
    headline = _text_at(page, "h1")
    byline = _text_at(page, ".byline")
    notes = tuple(note.text for note in page.select(_NOTES))
    page.remove(f"title, div.dat, header :is(.slugline, .genre, .byline, time), {_NOTES}")
    for dateline in page.select("span.dateline"):
        dateline.insert_adjacent_html("afterend", " ")
    is_one_paragraph = [element.tag for element in page.select("*")] in ([], ["p"])
    if is_one_paragraph and has_meaningful_line_breaks(page.text):
        body = body_from_text(page.text)
    else:
        body = from_html(page.inner_html, base)
    return Article(body, headline, byline, tuple(pictures), notes)


def _is_a_picture(figure: Element) -> bool:
    return len(figure.select("img")) == 1 and not figure.select("table, blockquote, figure")


def _extract_picture(figure: Element) -> Attachment:
    source = figure.select("img")[0].attr("src") or ""
    credit = _text_at(figure, ".byline, .credit")
    figure.remove(".byline, .credit")
    picture = Attachment(source, ANY_IMAGE, clean_line(figure.text), credit)
    figure.extract()
    return picture


def _text_at(element: Element, selector: str) -> str:
    result = element.select_one(selector)
    return clean_line(result.text) if result else ""


def is_a_time_stamp(text: str) -> bool:
    """True for a text that is only a date and time in digits."""
    return bool(_TIME_STAMP.fullmatch(text))


def have_same_words(one: str, other: str) -> bool:
    """True if two texts differ at most in letter case and white space."""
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
        if have_same_words(text, headline) or is_a_time_stamp(text):
            kept += first[1]
        elif is_a_heading:
            kept += first[0]
        else:
            break
        body = rest
    return kept + body


def with_subheadings(body: str, headline: str, subheadings: list[str]) -> str:
    """Puts subheadings before a body, except those that it or the headline already has."""
    known = [headline, *plain_text(body).split("\n")] if subheadings else []
    new = (x for x in dict.fromkeys(subheadings) if not any(have_same_words(x, y) for y in known))
    return "".join(f"<h2>{html.escape(text, quote=False)}</h2>" for text in new) + body


def body_from_text(text: str) -> str:
    """Makes a body with a paragraph for each line, unless the text is wrapped.

    In wrapped text, a blank line or an indent begins a paragraph.
    """
    lines = [line.rstrip() for line in text.split("\n")]
    text = "\n".join(lines).strip()
    is_wrapped = max(map(len, lines)) <= _WIDEST_WRAPPED and _BROKEN_SENTENCE.search(text)
    return from_paragraphs(map(clean_line, re.split(r"\n\s+", text) if is_wrapped else lines))


def has_meaningful_line_breaks(text: str) -> bool:
    """True if the line breaks within a paragraph of markup must not be collapsed as HTML does.

    That is so in wrapped text with indents, and in a list of short lines such as sports results.
    """
    text = text.strip()
    if re.search(r"\n\s+\S", text) and _BROKEN_SENTENCE.search(text):
        return True
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    short = sum(len(line) < _NARROWEST_WRAPPED for line in lines[:-1])
    return len(lines) > 2 and 2 * short >= len(lines) - 1 and not _has_continued_sentence(lines)


def join_wrapped_lines(body: str) -> str:
    """Removes the `<br/>` from those paragraphs that have one at the end of each full line."""

    def repair(paragraph: re.Match[str]) -> str:
        lines = paragraph[1].split("<br/>")
        # The space before a break is left over from wrapping, and keeps two words apart.
        are_full = all(len(x) >= _NARROWEST_WRAPPED and x.endswith(" ") for x in lines[:-1])
        return (
            f"<p>{''.join(lines)}</p>"
            if are_full and _has_continued_sentence(lines)
            else paragraph[0]
        )

    return _PARAGRAPH.sub(repair, body) if "<br/>" in body else body


def _has_continued_sentence(lines: list[str]) -> bool:
    """True if a line after the first starts in lower case."""
    return any(line[:1].islower() for line in lines[1:])

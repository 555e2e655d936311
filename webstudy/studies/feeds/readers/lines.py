"""Finds the paragraphs of a text that was written in lines, as for a teleprinter."""

import re

from webstudy.studies.feeds.body import from_paragraphs
from webstudy.studies.feeds.cleanup import plain

_WIDEST_WRAPPED = 100
_NARROWEST_WRAPPED = 45
_BROKEN_SENTENCE = re.compile(rf"^.{{{_NARROWEST_WRAPPED},}}[\w,]\n\w", re.MULTILINE)
_PARAGRAPH = re.compile("<p>(.*?)</p>", re.DOTALL)


def from_text(text: str) -> str:
    """Makes a body with a paragraph for each line, unless the text is wrapped.

    In wrapped text, a blank line or an indent begins a paragraph.
    """
    lines = [line.rstrip() for line in text.split("\n")]
    text = "\n".join(lines).strip()
    is_wrapped = max(map(len, lines)) <= _WIDEST_WRAPPED and _BROKEN_SENTENCE.search(text)
    return from_paragraphs(map(plain, re.split(r"\n\s+", text) if is_wrapped else lines))


def is_written_in_lines(text: str) -> bool:
    """Says whether the line breaks within a paragraph of markup mean something.

    They do in wrapped text with indents, and in a list of short lines such as sports results.
    """
    text = text.strip()
    if re.search(r"\n\s+\S", text) and _BROKEN_SENTENCE.search(text):
        return True
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    short = sum(len(line) < _NARROWEST_WRAPPED for line in lines[:-1])
    return len(lines) > 2 and 2 * short >= len(lines) - 1 and not _goes_on(lines)


def unwrapped(body: str) -> str:
    """Takes the line breaks out of those paragraphs that have one at the end of each full line."""

    def mended(paragraph: re.Match[str]) -> str:
        lines = paragraph[1].split("<br/>")
        # The space before a break is left over from wrapping, and keeps two words apart.
        are_full = all(len(x) >= _NARROWEST_WRAPPED and x.endswith(" ") for x in lines[:-1])
        return f"<p>{''.join(lines)}</p>" if are_full and _goes_on(lines) else paragraph[0]

    return _PARAGRAPH.sub(mended, body) if "<br/>" in body else body


def _goes_on(lines: list[str]) -> bool:
    """Says whether a line goes on with the sentence of the line before it."""
    return any(line[:1].islower() for line in lines[1:])

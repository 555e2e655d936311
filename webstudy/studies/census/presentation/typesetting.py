"""Fits text into a chart. SVG does not wrap it, and the reader's font is unknown.

So widths are estimates for DejaVu Sans, which is the widest of the usual fonts.
"""

import unicodedata

from webstudy.runs.formatting import printable

FONT_SIZE = 13
LINE_HEIGHT = 16

_MAX_CHARACTERS = 250
_WIDTHS_IN_EM = {
    **dict.fromkeys(" ',.:;/\\|IJijl", 0.34),
    **dict.fromkeys('!"()[]-frt', 0.46),
    **dict.fromkeys("#&+<=>^~w", 0.84),
    **dict.fromkeys("%@MWm", 1.0),
}


def text_width(text: str) -> float:
    """Estimates the width of a text in SVG units, erring on the wide side."""
    return FONT_SIZE * sum(map(_width_in_em, unicodedata.normalize("NFD", text)))


def wrapped(text: str, room: float) -> list[str]:
    """Breaks any text into lines that are valid in XML, and no wider than `room`."""
    lines = []
    line = ""
    for word in _shortened(printable(text)).split():
        if line and text_width(f"{line} {word}") <= room:
            line += f" {word}"
            continue
        if line:
            lines.append(line)
        *whole_lines, line = _broken(word, room)
        lines += whole_lines
    return [*lines, line]


def _broken(word: str, room: float) -> list[str]:
    pieces = [""]
    used = 0.0
    for character in word:
        width = text_width(character)
        if used and used + width > room:
            pieces.append("")
            used = 0
        pieces[-1] += character
        used += width
    return pieces


def _shortened(text: str) -> str:
    """Cuts out the middle of a whole paragraph, since the paths of files differ at the end."""
    if len(text) <= _MAX_CHARACTERS:
        return text
    half = _MAX_CHARACTERS // 2
    return f"{text[:half]}…{text[-half:]}"


def _width_in_em(character: str) -> float:
    if character in _WIDTHS_IN_EM:
        return _WIDTHS_IN_EM[character]
    if character.isascii():
        return 0.8 if character.isupper() else 0.64
    if unicodedata.combining(character):
        return 0
    return 1.1 if character.isalpha() else 1.4

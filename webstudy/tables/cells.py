"""What the classifier sees of a cell.

Texts are taken without white space, and tags by their presence, not their number or attributes:
the 2002 corpus was re-serialised with line breaks between tags, doubled <br> and bare <img>.
"""

import re
from itertools import islice

from turbohtml import Element

MAX_TEXT = 400
MAX_ELEMENTS = 48

# What a cell holds. The first that applies is its kind.
EMPTY, PICTURE, MARK, CONTROL, NUMBER, MEASURE, CODE, LABEL, PHRASE, PROSE = range(10)
KIND_NAMES = (
    *("empty", "picture", "mark", "control", "number"),
    *("measure", "code", "label", "phrase", "prose"),
)

LINK, IMAGE, FIELD, BUTTON, BOLD, BREAK, BLOCK, HEADING, ITALIC = (1 << bit for bit in range(9))
_TRAITS = {
    **dict.fromkeys(("img", "svg", "picture"), IMAGE),
    **dict.fromkeys(("select", "textarea"), FIELD),
    **dict.fromkeys(("b", "strong"), BOLD),
    **dict.fromkeys(("i", "em"), ITALIC),
    **dict.fromkeys(("ul", "ol", "dl", "hr", "blockquote", "iframe", "form"), BLOCK),
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), HEADING),
    "button": BUTTON,
    "br": BREAK,
    "a": LINK,
    "input": FIELD,
}
_INPUTS = {"hidden": 0} | dict.fromkeys(
    ("submit", "image", "button", "reset", "radio", "checkbox"), BUTTON
)

_NUMBER = re.compile(r"[\W_]{0,4}\d[\d\W]*")
_CHARACTER_CLASSES = str.maketrans(
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "9" * 10 + "a" * 52
)
_BULLET = re.compile(r"\(?(?:[a-zA-Z]|[ivx]{2,4})[.)]")
_LETTER = re.compile(r"[^\W\d_]")
_RUNS = re.compile(r"(?<=9)9+|(?<=a)a+")
_SHAPE_LENGTH = 24


class Cell:
    """A cell reduced to what the features are made of.

    `kind` is one of the kinds above, and `traits` has a bit for each sort of tag in it. `linked` is
    the share of its text that is in links. `shape` is the start of its text with each run of digits
    as 9 and of letters as a.
    """

    __slots__ = ("element", "kind", "length", "linked", "links", "shape", "text", "traits")

    def __init__(self, element: Element) -> None:
        self.element = element
        traits = BOLD if element.tag == "th" else 0
        linked = self.links = 0
        for inner in islice(element.iter_elements(), MAX_ELEMENTS):
            tag = inner.tag
            if tag == "a":
                if inner.attr("href") is not None:
                    traits |= LINK
                    self.links += 1
                    linked += len("".join(inner.text[: 2 * MAX_TEXT].split()))
            elif tag == "input":
                traits |= _INPUTS.get((inner.attr("type") or "").lower(), FIELD)
            else:
                traits |= _TRAITS.get(tag, 0)
        text = "".join(element.text.split(None, MAX_TEXT // 4))[:MAX_TEXT]
        length = len(text)
        self.traits = traits
        self.text = text
        self.length = length
        self.linked = min(1, linked / length) if length else 0
        classes = text[:_SHAPE_LENGTH].translate(_CHARACTER_CLASSES)
        if not classes.isascii():
            classes = _LETTER.sub("a", classes)
        self.shape = _RUNS.sub("", classes) if length else ""
        if traits & (FIELD | BUTTON):
            self.kind = CONTROL
        elif not length:
            self.kind = PICTURE if traits & IMAGE else EMPTY
        elif length > 30:
            self.kind = PROSE if length > 100 else PHRASE
        elif "9" not in classes:
            self.kind = LABEL if "a" in classes and not _BULLET.fullmatch(text) else MARK
        elif _NUMBER.fullmatch(text):
            self.kind = NUMBER
        else:
            self.kind = MEASURE if 3 * classes.count("9") >= length or classes[0] == "9" else CODE

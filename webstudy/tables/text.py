"""The text that a reader sees in an element, and the links in it."""

import re
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from turbohtml import Element, Node, Text

from webstudy.tables.controls import CHECKED, alternative_of, name_of, state_of, value_of
from webstudy.tables.notation import formula, shifted
from webstudy.tables.styles import APART, PLAIN, Look, look_of

_BLOCKS = frozenset(
    """
    address article aside blockquote br button caption center dd details dialog dir div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main
    marquee menu nav ol option p plaintext pre search section summary svg table td text textarea th
    tr ul xmp
    """.split()  # noqa: SIM905
)
_NEVER_SHOWN = frozenset(
    """
    audio canvas datalist defs desc iframe metadata meter noembed noframes noscript progress rp rt
    rtc script style symbol template title video
    """.split()  # noqa: SIM905
)
_STRUCK = frozenset({"del", "s", "strike"})
_SPECIAL = frozenset(
    {"a", "details", "dialog", "img", "input", "math", "object", "q", "select", "sub", "sup", "svg"}
)
_TAGS_OF_NOTE = _NEVER_SHOWN | _STRUCK | _SPECIAL
_ATTRIBUTES_OF_NOTE = frozenset({"style", "hidden", "popover", "role"})
_CHANGING_TAGS = tuple(_TAGS_OF_NOTE - {"a", "img"})
_OTHER_THAN_STYLE = frozenset({"hidden", "popover", "alt", "aria-label"})
_CHANGING_ATTRIBUTES = ", ".join(f"[{name}]" for name in ("style", *_OTHER_THAN_STYLE))

_BREAK = "\x1f"  # which is white space to Python, and which pages do not use
_TWO_NUMBERS = re.compile(rf"\d[^\S{_BREAK}]*+{_BREAK}\s*\d")
_BETWEEN_DIGITS = re.compile(rf"(?<=\d){APART}+(?=\d)")
_TEXT_BESIDE_A_PICTURE = 1000

INVISIBLE = re.compile("[\u00ad\u200b\ufeff\u2060-\u2063]")


class Reading(NamedTuple):
    text: str
    links: list[str]
    """The targets of its visible links, as they are written."""
    has_two_numbers: bool = False
    """Whether a line ends between two digits, so that the space there parts no thousands."""


def takes_no_room(element: Element) -> bool:
    """Says whether the markup takes an element out of the layout, leaving no gap."""
    is_gone = _look(element).is_gone
    return element.attr("hidden") is not None if is_gone is None else is_gone


def is_hidden(element: Element) -> bool:
    """Says whether an element's own attributes hide it, with or without leaving a gap."""
    look = _look(element)
    return takes_no_room(element) or look.is_visible is False or look.is_unseen


def concealed_by(element: Element) -> Element | None:
    """Gives the nearest element, itself included, that keeps an element from being drawn."""
    inner: Element | None = None
    node: Node | None = element
    while isinstance(node, Element):
        is_folded = node.tag == "details" and node.attr("open") is None
        is_folded = is_folded and not (inner and inner.tag == "summary")
        if is_folded or node.tag in _NEVER_SHOWN or is_hidden(node) or _is_shut(node):
            return node
        inner = node
        node = node.parent
    return None


def changing_the_text(element: Element) -> list[Element]:
    """Finds what makes an element's visible text differ from its `.text`, apart from spaces."""
    found = [x for x in element.iter_elements(_CHANGING_TAGS) if not _is_a_hidden_field(x)]
    for marked in element.select(_CHANGING_ATTRIBUTES):
        if _look(marked).changes_text or not _OTHER_THAN_STYLE.isdisjoint(marked.attrs):
            found.append(marked)
    return found


def visible_text(element: Element, *, nested_tables: bool = True) -> str:
    """Returns the visible text on one line, with a space wherever a line or a block ends."""
    return read(element, nested_tables=nested_tables).text


def start_of_text(element: Element, length: int) -> str:
    """Returns the start of the visible text, without nested tables, and reads little beyond it."""
    reader = _Reader(nested_tables=False)
    reader.walk(element, enough=2 * length)
    return reader.reading().text[:length]


def read(element: Element, *, nested_tables: bool = True) -> Reading:
    """Reads an element as docs/tables.md describes under "Cells"."""
    reader = _Reader(nested_tables)
    reader.walk(element)
    return reader.reading()


class _Font(NamedTuple):
    """What an element's children inherit, and may overrule."""

    is_visible: bool = True
    has_size: bool = True


class _End(NamedTuple):
    """What is left to do when the walk comes to an element's end."""

    text: str
    font: _Font
    shift: str = ""
    start: int = 0
    """The number of the element's first piece."""


class _Alternative(str):
    """A picture's `alt`, which is left out if the text around it says the same."""

    __slots__ = ()


class _Box(str):
    """The state of a check box, which is left out if it is the only one beside a text."""

    __slots__ = ()


class _Reader:
    """Walks with a stack of its own, as elements may nest more deeply than calls can."""

    def __init__(self, nested_tables: bool) -> None:
        self._links: list[str] = []
        self._nested_tables = nested_tables
        self._font = _Font()
        self._pieces: list[str] = []
        self._icons: list[str] = []
        self._boxes: list[str] = []
        self._waiting: list[Node | _End | str] = []

    def walk(self, element: Element, enough: float = inf) -> None:
        waiting = self._waiting
        pieces = self._pieces
        self._enter(element)
        while waiting and enough > 0:
            node = waiting.pop()
            if type(node) is Text:
                text = node.data if all(self._font) else " " * self._font.has_size
                pieces.append(text)
                enough -= len(text.strip())
            elif type(node) is Element:
                tag = node.tag
                if tag == "table" and not self._nested_tables:
                    pieces.append(" ")
                elif tag in _TAGS_OF_NOTE or not _ATTRIBUTES_OF_NOTE.isdisjoint(node.attrs):
                    self._enter(node)
                elif tag in _BLOCKS:  # this and the next are what `_enter` would do, but sooner
                    waiting += (_BREAK, *reversed(_drawn_children(node)), _BREAK)
                else:
                    waiting += reversed(_drawn_children(node))
            elif type(node) is _End:
                if node.shift:
                    self._shift(node.start, node.shift)
                pieces.append(node.text)
                self._font = node.font
            elif type(node) is str:
                pieces.append(node)

    def reading(self) -> Reading:
        pieces = self._pieces
        if len(self._boxes) == 1:  # a lone one beside a text only selects its row
            pieces = [_BREAK if type(piece) is _Box else piece for piece in pieces]
        if _Alternative in map(type, pieces):
            written = _tidy("".join(x for x in pieces if type(x) is not _Alternative)).casefold()
            around = f" {written[:_TEXT_BESIDE_A_PICTURE]} "
            pieces = [" " if type(x) is _Alternative and _is_in(x, around) else x for x in pieces]
        joined = "".join(pieces)
        ticks = (box for box in self._boxes if CHECKED in box)
        text = _tidy(joined) or _tidy(" ".join([*ticks, *self._icons]))
        return Reading(text, self._links, _BREAK in joined and bool(_TWO_NUMBERS.search(joined)))

    def _shift(self, start: int, shift: str) -> None:
        """Writes the pieces from `start` on as one superscript or subscript."""
        inner = self._pieces[start:]
        text = "".join(piece for piece in inner if type(piece) is not _Box).replace(APART, "")
        boxes = [piece for piece in inner if type(piece) is _Box]
        self._pieces[start:] = [shifted(text, shift), *boxes]

    def _enter(self, element: Element) -> None:
        tag = element.tag
        look = _look(element)
        if tag in _NEVER_SHOWN or _is_left_out(element, look):
            return
        if look.is_unseen:
            self._pieces.append(" ")
            return
        is_block = tag in _BLOCKS if look.is_block is None or tag == "br" else look.is_block
        shift = (tag if tag in ("sup", "sub") else "") if look.shift is None else look.shift
        quotes = "“”" if tag == "q" else ("", "")
        if shift == "high":  # which is a superscript after a number, and else only a fine point
            follows_a_digit = "".join(self._pieces[-4:])[-1:].isdigit()
            shift = "sup" if follows_a_digit or tag == "sup" else ""
        self._pieces.append((_BREAK if is_block else look.before) + quotes[0])
        end = quotes[1] + (_BREAK if is_block else look.after)
        self._waiting.append(_End(end, self._font, "" if is_block else shift, len(self._pieces)))
        if look is not PLAIN:
            own = zip((look.is_visible, look.has_size), self._font, strict=True)
            self._font = _Font(*(inherited if given is None else given for given, inherited in own))
        for child in reversed(self._content_of(element)):
            self._waiting += (look.between_children, child)

    def _content_of(self, element: Element) -> Sequence[Node]:
        """Gives the children that are drawn, and notes what the element itself stands for."""
        tag = element.tag
        if self._font.is_visible:
            self._note(element)
        if tag in ("select", "math") or (tag == "object" and element.attr("data")):
            return []
        if tag == "details" and element.attr("open") is None:
            return element.select(":scope > summary")[:1]
        return _drawn_children(element)

    def _note(self, element: Element) -> None:
        tag = element.tag
        if tag == "a" and element.attr("href") is not None:
            self._links.append(element.attr("href") or "")
        elif tag == "img":
            alternative = alternative_of(element)
            self._pieces.append(_Alternative(f" {alternative} ") if alternative else "")
        elif tag == "math":
            self._pieces.append(f"{APART}{formula(element)}{APART}")
        elif tag in ("input", "select") and not _is_a_hidden_field(element):
            if tag == "input" and state_of(element):
                self._boxes.append(_Box(f" {state_of(element)} "))
                self._pieces.append(self._boxes[-1])
            else:
                self._pieces.append(f"{_BREAK}{value_of(element)}{_BREAK}")
        elif tag == "svg" or element.attr("role") == "img":
            self._icons.append(name_of(element))


def _look(element: Element) -> Look:
    style = element.attr("style")
    return look_of(style) if style else PLAIN


def _is_left_out(element: Element, look: Look) -> bool:
    """Says whether an element is not drawn at all, or is struck out."""
    if element.tag in _STRUCK if look.is_struck is None else look.is_struck:
        return True
    if look.is_gone is not None:
        return look.is_gone
    return element.attr("hidden") is not None or _is_shut(element)


def _is_a_hidden_field(element: Element) -> bool:
    return element.tag == "input" and (element.attr("type") or "").lower() == "hidden"


def _is_shut(element: Element) -> bool:
    if element.tag == "dialog":
        return element.attr("open") is None
    return element.attr("popover") is not None


def _drawn_children(element: Element) -> Sequence[Node]:
    children = element.children
    math = _math_with_a_twin(children) if 1 < len(children) < 6 else None
    return [math] if math else children


def _math_with_a_twin(children: Sequence[Node]) -> Element | None:
    """Finds MathML that comes with a drawing of itself, as it does from KaTeX and MathJax."""
    elements = [child for child in children if type(child) is Element]
    if len(elements) != 2:
        return None
    read_out = [element for element in elements if element.attr("aria-hidden") != "true"]
    if len(read_out) != 1 or any(type(x) is Text and x.data.strip() for x in children):
        return None
    math = read_out[0] if read_out[0].tag == "math" else read_out[0].find("math")
    return math if math and math.text.split() == read_out[0].text.split() else None


def _is_in(alternative: str, text: str) -> bool:
    words = _tidy(alternative).casefold()
    return any(map(str.isalpha, words)) and f" {words} " in text


def _tidy(text: str) -> str:
    if APART in text:
        text = _BETWEEN_DIGITS.sub(" ", text).replace(APART, "")
    return " ".join((text if text.isascii() else INVISIBLE.sub("", text)).split())

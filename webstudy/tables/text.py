"""The text that a reader sees in an element, and the links in it."""

import re
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from turbohtml import Element, Node, Text

from webstudy.tables.notation import format_script, mathml_text
from webstudy.tables.structure import is_spacer, leading_number
from webstudy.tables.styles import DIGIT_SEPARATOR, NO_STYLE, InlineStyle, parse_style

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
_TAGS_WITH_OWN_RULES = frozenset(
    {"a", "details", "dialog", "img", "input", "math", "object", "q", "select", "sub", "sup", "svg"}
)
_SPECIAL_TAGS = _NEVER_SHOWN | _STRUCK | _TAGS_WITH_OWN_RULES
_ENTERED_TAGS = _SPECIAL_TAGS | {"table"}  # so that a subclass sees each table
_SPECIAL_ATTRIBUTES = frozenset({"style", "hidden", "popover", "role"})
_ALTERING_TAGS = tuple(_SPECIAL_TAGS - {"a", "img"})
_ALTERING_ATTRIBUTES = "[hidden], [popover], [alt], [aria-label]"

_BREAK = "\x1f"  # marks a line break: str.split takes it for white space, and no page has it
_TWO_NUMBERS = re.compile(rf"\d[^\S{_BREAK}]*+{_BREAK}\s*\d")
_BETWEEN_DIGITS = re.compile(rf"(?<=\d){DIGIT_SEPARATOR}+(?=\d)")
_MAX_TEXT_SEARCHED_FOR_ALT = 1000

INVISIBLE = re.compile("[\u00ad\u200b\ufeff\u2060-\u2063]")

CHECKED = "☑"
UNCHECKED = "☐"

_INPUTS_WITHOUT_TEXT = frozenset(
    {"hidden", "password", "file", "range", "color", "checkbox", "radio"}
)
_A_NUMBER = re.compile(r"-?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?")


class VisibleContent(NamedTuple):
    """What a reader sees in an element."""

    text: str
    links: list[str]
    """The targets of its visible links, as they are written."""
    has_two_numbers: bool = False
    """Whether a line break lies between two digits: `12 345` is then two numbers, and not one."""


def is_display_none(element: Element) -> bool:
    """True if `hidden` or `display: none` takes the element out of the layout."""
    display_none = _style_of(element).display_none
    return element.attr("hidden") is not None if display_none is None else display_none


def is_hidden(element: Element) -> bool:
    """True if an element's own attributes hide it, with or without leaving a gap."""
    style = _style_of(element)
    return is_display_none(element) or style.is_visible is False or style.is_visually_hidden


def hiding_ancestor(element: Element) -> Element | None:
    """Returns the nearest element, starting with this one, that keeps it from being drawn."""
    inner: Element | None = None
    node: Node | None = element
    while isinstance(node, Element):
        is_collapsed = node.tag == "details" and node.attr("open") is None
        is_collapsed = is_collapsed and not (inner and inner.tag == "summary")
        if is_collapsed or node.tag in _NEVER_SHOWN or is_hidden(node) or _is_closed_popup(node):
            return node
        inner = node
        node = node.parent
    return None


def elements_that_alter_text(element: Element) -> list[Element]:
    """Finds the descendants that may make the visible text differ from `.text`, spaces aside.

    If there are none, a caller can use the parser's `.text`, which is far faster.
    """
    found = [x for x in element.iter_elements(_ALTERING_TAGS) if not _is_a_hidden_field(x)]
    found += element.select(_ALTERING_ATTRIBUTES)
    return found + [x for x in element.select("[style]") if _style_of(x).changes_text]


def visible_text(element: Element, *, nested_tables: bool = True) -> str:
    """Returns the visible text on one line, with a space wherever a line or a block ends."""
    return read_content(element, nested_tables=nested_tables).text


def start_of_text(element: Element, length: int) -> str:
    """Returns the start of the visible text, without nested tables, and reads little beyond it."""
    walker = TextWalker(nested_tables=False)
    walker.walk(element, max_characters=2 * length)
    return walker.content().text[:length]


def read_content(element: Element, *, nested_tables: bool = True) -> VisibleContent:
    """Returns an element's visible text and links."""
    walker = TextWalker(nested_tables)
    walker.walk(element)
    return walker.content()


class _InheritedStyle(NamedTuple):
    """The properties that an element's children inherit, and may override."""

    is_visible: bool = True
    has_font_size: bool = True

    def overridden_by(self, style: InlineStyle) -> "_InheritedStyle":
        return _InheritedStyle(
            self.is_visible if style.is_visible is None else style.is_visible,
            self.has_font_size if style.has_font_size is None else style.has_font_size,
        )


class _EndTag(NamedTuple):
    """A stack entry for the end of an element: the text to add, and the style to restore."""

    text: str
    inherited: _InheritedStyle
    script: str = ""
    start: int = 0
    """The index of the element's first piece of text."""


class _AltText(str):
    """A picture's `alt`, which is left out if the text around it says the same."""

    __slots__ = ()


class _CheckboxSign(str):
    """The state of a check box, which is left out if it is the only one beside a text."""

    __slots__ = ()


class TextWalker:
    """Collects the visible text of an element, piece by piece.

    It keeps a stack of its own, as elements may nest more deeply than Python's calls can.
    """

    def __init__(self, nested_tables: bool) -> None:
        self._links: list[str] = []
        self._nested_tables = nested_tables
        self._inherited = _InheritedStyle()
        self._pieces: list[str] = []
        self._icons: list[str] = []
        self._checkboxes: list[str] = []
        self._stack: list[Node | _EndTag | str] = []

    def walk(self, element: Element, max_characters: float = inf) -> None:
        """Visits the element and its descendants, and stops after about `max_characters`."""
        self._enter(element)
        self._run(max_characters)

    def _run(self, max_characters: float = inf) -> None:
        stack = self._stack
        pieces = self._pieces
        while stack and max_characters > 0:
            node = stack.pop()
            if type(node) is Text:
                text = node.data if all(self._inherited) else " " * self._inherited.has_font_size
                pieces.append(text)
                max_characters -= len(text.strip())
            elif type(node) is Element:
                tag = node.tag
                if tag == "table" and not self._nested_tables:
                    pieces.append(" ")
                elif tag in _ENTERED_TAGS or not _SPECIAL_ATTRIBUTES.isdisjoint(node.attrs):
                    self._enter(node)
                elif tag in _BLOCKS:  # this branch and the next are fast paths for `_enter`
                    stack += (_BREAK, *reversed(_drawn_children(node)), _BREAK)
                else:
                    stack += reversed(_drawn_children(node))
            elif type(node) is _EndTag:
                if node.script:
                    self._merge_into_script(node.start, node.script)
                pieces.append(node.text)
                self._inherited = node.inherited
            elif type(node) is str:
                pieces.append(node)

    def content(self) -> VisibleContent:
        """Joins the pieces. Ticks and the names of icons stand in if there is no other text."""
        pieces = self._pieces
        if len(self._checkboxes) == 1:  # a lone check box beside a text only selects its row
            pieces = [_BREAK if type(piece) is _CheckboxSign else piece for piece in pieces]
        if _AltText in map(type, pieces):
            written = _tidy("".join(x for x in pieces if type(x) is not _AltText)).casefold()
            around = f" {written[:_MAX_TEXT_SEARCHED_FOR_ALT]} "
            pieces = [
                " " if type(x) is _AltText and _is_repeated_in(x, around) else x for x in pieces
            ]
        joined = "".join(pieces)
        ticks = (box for box in self._checkboxes if CHECKED in box)
        text = _tidy(joined) or _tidy(" ".join([*ticks, *self._icons]))
        has_two_numbers = _BREAK in joined and bool(_TWO_NUMBERS.search(joined))
        return VisibleContent(text, self._links, has_two_numbers)

    def _merge_into_script(self, start: int, script: str) -> None:
        """Writes the pieces from `start` on as one superscript or subscript."""
        inner = self._pieces[start:]
        text = "".join(piece for piece in inner if type(piece) is not _CheckboxSign)
        text = text.replace(DIGIT_SEPARATOR, "")
        boxes = [piece for piece in inner if type(piece) is _CheckboxSign]
        self._pieces[start:] = [format_script(text, script), *boxes]

    def _enter(self, element: Element) -> None:
        """Starts an element: applies its style, and pushes its end and its children."""
        tag = element.tag
        style = _style_of(element)
        if tag in _NEVER_SHOWN or _is_left_out(element, style):
            return
        if style.is_visually_hidden:
            self._pieces.append(" ")
            return
        is_block = tag in _BLOCKS if style.is_block is None or tag == "br" else style.is_block
        script = style.script
        if script is None:
            script = tag if tag in ("sup", "sub") else ""
        quotes = "“”" if tag == "q" else ("", "")
        if script == "high":  # after a digit that reads as an exponent; elsewhere it is decoration
            follows_a_digit = "".join(self._pieces[-4:])[-1:].isdigit()
            script = "sup" if follows_a_digit or tag == "sup" else ""
        self._pieces.append((_BREAK if is_block else style.before) + quotes[0])
        end = quotes[1] + (_BREAK if is_block else style.after)
        self._stack.append(
            _EndTag(end, self._inherited, "" if is_block else script, len(self._pieces))
        )
        if style is not NO_STYLE:
            self._inherited = self._inherited.overridden_by(style)
        for child in reversed(self._visible_children(element)):
            self._stack += (style.between_children, child)

    def _visible_children(self, element: Element) -> Sequence[Node]:
        """Returns the children that are drawn, and notes what the element itself stands for."""
        tag = element.tag
        if self._inherited.is_visible:
            self._record_element(element)
        if tag in ("select", "math") or (tag == "object" and element.attr("data")):
            return []
        if tag == "details" and element.attr("open") is None:
            return element.select(":scope > summary")[:1]
        return _drawn_children(element)

    def _record_element(self, element: Element) -> None:
        """Records what the element itself contributes: a link, alt text, a formula or a value."""
        tag = element.tag
        if tag == "a" and element.attr("href") is not None:
            self._links.append(element.attr("href") or "")
        elif tag == "img":
            alternative = _alt_text(element)
            self._pieces.append(_AltText(f" {alternative} ") if alternative else "")
        elif tag == "math":
            self._pieces.append(f"{DIGIT_SEPARATOR}{mathml_text(element)}{DIGIT_SEPARATOR}")
        elif tag in ("input", "select") and not _is_a_hidden_field(element):
            if tag == "input" and _checkbox_sign(element):
                self._checkboxes.append(_CheckboxSign(f" {_checkbox_sign(element)} "))
                self._pieces.append(self._checkboxes[-1])
            else:
                self._pieces.append(f"{_BREAK}{_control_value(element)}{_BREAK}")
        elif tag == "svg" or element.attr("role") == "img":
            self._icons.append(_icon_name(element))


def _style_of(element: Element) -> InlineStyle:
    style = element.attr("style")
    return parse_style(style) if style else NO_STYLE


def _is_left_out(element: Element, style: InlineStyle) -> bool:
    """True if an element is not drawn at all, or is struck out."""
    is_struck = element.tag in _STRUCK if style.is_struck is None else style.is_struck
    if is_struck:
        return True
    if style.display_none is not None:
        return style.display_none
    return element.attr("hidden") is not None or _is_closed_popup(element)


def _is_a_hidden_field(element: Element) -> bool:
    return element.tag == "input" and (element.attr("type") or "").lower() == "hidden"


def _is_closed_popup(element: Element) -> bool:
    if element.tag == "dialog":
        return element.attr("open") is None
    return element.attr("popover") is not None


def _drawn_children(element: Element) -> Sequence[Node]:
    children = element.children
    math = _mathml_beside_its_rendering(children) if 1 < len(children) < 6 else None
    return [math] if math else children


def _mathml_beside_its_rendering(children: Sequence[Node]) -> Element | None:
    """Finds MathML beside an `aria-hidden` rendering of it, as KaTeX and MathJax write it."""
    elements = [child for child in children if type(child) is Element]
    if len(elements) != 2:
        return None
    exposed = [element for element in elements if element.attr("aria-hidden") != "true"]
    if len(exposed) != 1 or any(type(x) is Text and x.data.strip() for x in children):
        return None
    math = exposed[0] if exposed[0].tag == "math" else exposed[0].find("math")
    return math if math and math.text.split() == exposed[0].text.split() else None


def _is_repeated_in(alternative: str, text: str) -> bool:
    """True if a picture's alt text has letters, and also stands as whole words in `text`."""
    words = _tidy(alternative).casefold()
    return any(map(str.isalpha, words)) and f" {words} " in text


def _tidy(text: str) -> str:
    if DIGIT_SEPARATOR in text:
        text = _BETWEEN_DIGITS.sub(" ", text).replace(DIGIT_SEPARATOR, "")
    return " ".join((text if text.isascii() else INVISIBLE.sub("", text)).split())


def _control_value(control: Element) -> str:
    """Returns what an `<input>` or a `<select>` shows as its value."""
    if control.tag == "select":
        return ", ".join(
            option.attr("label") or option.text for option in selected_options(control)
        )
    kind = (control.attr("type") or "").lower()
    value = control.attr("value") or ""
    if kind == "image":
        return control.attr("alt") or ""
    is_invalid = kind == "number" and not _A_NUMBER.fullmatch(value)
    return "" if kind in _INPUTS_WITHOUT_TEXT or is_invalid else value


def _alt_text(picture: Element) -> str:
    """Returns the `alt` of an `<img>`, unless the picture is a spacer or is declared decoration."""
    is_decoration = picture.attr("role") in ("presentation", "none") or is_spacer(picture)
    return "" if is_decoration else picture.attr("alt") or ""


def _checkbox_sign(control: Element) -> str:
    """Returns the sign for a check box or a radio button, and "" for any other control."""
    if (control.attr("type") or "").lower() not in ("checkbox", "radio"):
        return ""
    return UNCHECKED if control.attr("checked") is None else CHECKED


def _icon_name(element: Element) -> str:
    """Returns an icon's accessible name: its `aria-label`, or the `<title>` of an `<svg>`."""
    title = element.select_one(":scope > title") if element.tag == "svg" else None
    return element.attr("aria-label") or (title.text if title else "")


def selected_options(select: Element) -> list[Element]:
    """Returns the options that a browser shows as selected, which by default is the first."""
    options = select.select("option")
    chosen = [option for option in options if option.attr("selected") is not None]
    if select.attr("multiple") is not None:
        return chosen
    if chosen or leading_number(select.attr("size"), 1) > 1:
        return chosen[-1:]
    return select.select("option:not([disabled], optgroup[disabled] > *)")[:1]

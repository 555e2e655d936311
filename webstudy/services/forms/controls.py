"""What each control of a form sends, which is its part of the HTML standard's entry list."""

import re
import unicodedata
from copy import deepcopy
from dataclasses import dataclass
from typing import Self, TypeAlias

from turbohtml import Element

Entry: TypeAlias = tuple[str, str | None]
"""A name and a value, which is None for a file input with no file."""

BOXES = ("checkbox", "radio")
SUBMIT_BUTTONS = ("submit", "image")
_IDLE_BUTTONS = ("button", "reset")
_WITH_DIRNAME = ("hidden", "text", "search", "tel", "url", "email", "password", "textarea")
_INPUT_TYPES = {
    *(*BOXES, *SUBMIT_BUTTONS, *_IDLE_BUTTONS, *_WITH_DIRNAME[:-1], "file", "color"),
    *("number", "range", "date", "datetime-local", "month", "time", "week"),
}
_COLOR = re.compile("#[0-9a-f]{6}")
_WORD = re.compile(r"[^ \t\n\f\r]+")  # a no-break space is part of a word
_DIRECTIONS = {"L": "ltr", "R": "rtl", "AL": "rtl"}


@dataclass(slots=True, eq=False)
class Control:
    """An input, select, textarea or button. Filling it in leaves the page as it is."""

    element: Element
    name: str
    kind: str
    """An input's or a button's type, or else `select` or `textarea`."""
    values: list[str]
    """What it sends. A box that is not checked, or a button that is not pressed, has none."""

    @classmethod
    def of(cls, element: Element) -> Self:
        """Reads a control as a browser first shows it."""
        kind = _kind_of(element)
        return cls(element, element.attr("name") or "", kind, _initial_values(element, kind))

    @property
    def is_disabled(self) -> bool:
        return self.element.matches(":disabled")

    @property
    def is_sendable(self) -> bool:
        return not self.is_disabled and self.kind not in _IDLE_BUTTONS

    @property
    def choices(self) -> list[str]:
        """The values that can be chosen of a select, a box or a button. Other kinds have none."""
        element = self.element
        if self.kind == "select":
            return [_value_of(option) for option in element.select("option:not(:disabled)")]
        if self.kind not in (*BOXES, *SUBMIT_BUTTONS):
            return []
        if "value" in element.attrs:
            return [element.attr("value") or ""]
        has_default_label = self.kind == "submit" and element.tag == "input"
        return ["on" if self.kind in BOXES else "Submit" if has_default_label else ""]

    def entries(self, charset: str) -> list[Entry]:
        """Returns what the control adds to a form that is sent in this encoding."""
        name = self.name
        if not self.is_sendable:
            return []
        if self.kind == "image" and self.values:
            prefix = f"{name}." if name else ""
            return [(f"{prefix}x", "0"), (f"{prefix}y", "0")]
        if not name:
            return []
        if self.kind == "file":
            return [(name, None)]
        is_charset = self.kind == "hidden" and name.lower() == "_charset_"
        entries: list[Entry] = [(name, charset if is_charset else x) for x in self.values]
        dirname = self.element.attr("dirname")
        has_dirname = self.kind in (*_WITH_DIRNAME, "submit") and self.element.tag != "button"
        if dirname and has_dirname and entries:
            entries.append((dirname, self._direction()))
        return entries

    def _direction(self) -> str:
        """Returns `ltr` or `rtl`, by the nearest `dir` attribute."""
        own = self.element
        for element in (own, *own.ancestors):
            direction = (element.attr("dir") or "").lower() if isinstance(element, Element) else ""
            if direction == "auto":
                text = self.values[0] if element == own else element.text
                classes = map(unicodedata.bidirectional, text)
                return next((_DIRECTIONS[each] for each in classes if each in _DIRECTIONS), "ltr")
            if direction in ("ltr", "rtl"):
                return direction
            if self.kind == "tel":  # a number reads from the left in every script
                break
        return "ltr"


def read_controls(elements: list[Element]) -> list[Control]:
    """Reads a form's controls. Of the checked radio buttons of one name, the last stays so."""
    controls = [Control.of(element) for element in elements]
    checked = [each for each in controls if each.kind == "radio" and each.values]
    last = {radio.name: radio for radio in checked}
    for radio in checked:
        if last[radio.name] is not radio:
            radio.values = []
    return controls


def _kind_of(element: Element) -> str:
    written = (element.attr("type") or "").lower()
    if element.tag == "input":
        return written if written in _INPUT_TYPES else "text"
    if element.tag == "button":
        return written if written in _IDLE_BUTTONS else "submit"
    return element.tag


def _initial_values(element: Element, kind: str) -> list[str]:
    if kind == "color":
        color = (element.attr("value") or "").lower()
        return [color if _COLOR.fullmatch(color) else "#000000"]
    # The parser knows how each type cleans its value, and which option is chosen by default.
    alone = deepcopy(element)
    alone.attrs.pop("disabled", None)
    for option in alone.select("option"):
        option.attrs["value"] = _value_of(option)
    return [value for _, value in Element("form", children=[alone]).form_data()]


def _value_of(option: Element) -> str:
    value = option.attr("value")
    return " ".join(_WORD.findall(option.text)) if value is None else value

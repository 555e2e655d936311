"""What stands for a form control or a picture in the text of a cell."""

import re

from turbohtml import Element

from webstudy.tables.structure import is_spacer, leading_number

CHECKED = "☑"
UNCHECKED = "☐"

_NO_TEXT = frozenset({"hidden", "password", "file", "range", "color", "checkbox", "radio"})
_A_NUMBER = re.compile(r"-?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?")


def value_of(control: Element) -> str:
    """Gives what an `<input>` or a `<select>` shows as its value."""
    if control.tag == "select":
        return ", ".join(option.attr("label") or option.text for option in _chosen(control))
    kind = (control.attr("type") or "").lower()
    value = control.attr("value") or ""
    if kind == "image":
        return control.attr("alt") or ""
    is_refused = kind == "number" and not _A_NUMBER.fullmatch(value)
    return "" if kind in _NO_TEXT or is_refused else value


def alternative_of(picture: Element) -> str:
    """Gives the `alt` of an `<img>`, unless the picture is a spacer or is declared decoration."""
    is_decoration = picture.attr("role") in ("presentation", "none") or is_spacer(picture)
    return "" if is_decoration else picture.attr("alt") or ""


def state_of(control: Element) -> str:
    """Gives the sign for a check box or a radio button, and "" for any other control."""
    if (control.attr("type") or "").lower() not in ("checkbox", "radio"):
        return ""
    return UNCHECKED if control.attr("checked") is None else CHECKED


def name_of(element: Element) -> str:
    """Gives the name of an icon."""
    title = element.select_one(":scope > title") if element.tag == "svg" else None
    return element.attr("aria-label") or (title.text if title else "")


def _chosen(select: Element) -> list[Element]:
    options = select.select("option")
    chosen = [option for option in options if option.attr("selected") is not None]
    if select.attr("multiple") is not None:
        return chosen
    if chosen or leading_number(select.attr("size"), 1) > 1:
        return chosen[-1:]
    return select.select("option:not([disabled], optgroup[disabled] > *)")[:1]

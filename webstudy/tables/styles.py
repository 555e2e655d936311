"""What an element's `style` attribute does to its text. Style sheets are not read."""

import re
from functools import lru_cache
from typing import NamedTuple

_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_ZERO = re.compile(r"[+-]?(?:0+\.?0*|\.0+)[a-z%]*")
_LENGTH = re.compile(r"\+?[\d.]*[1-9][\d.]*[a-z%]+")
_TINY = re.compile(rf"{_ZERO.pattern}|1px")
_FAR_OFF = re.compile(r"-(?:999|\d{4,})(?:\.\d*)?[a-z]+")
_SMALLER = re.compile(r"smaller|x+-small|0?\.\d+r?em|\d\d(?:\.\d+)?%")
_CLIPPED = re.compile(r"rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:50|100)%\)")
_BLOCKS = ("block", "flex", "grid", "flow-root", "list-item", "table", "-webkit-box")
_IN_THE_LINE = ("inline", "contents", "ruby", "math", "initial", "unset")

APART = "\0"
"""Stands where a space is needed only to keep two digits apart. No page's text has this."""


class Look(NamedTuple):
    """Each field that is None leaves it to the element's tag, or to its parent."""

    is_gone: bool | None = None
    """Whether it takes no room."""
    is_unseen: bool = False
    """Whether it, and all that is in it, is drawn where or how nobody can see it."""
    is_visible: bool | None = None
    """Its `visibility`, which its children may overrule."""
    has_size: bool | None = None
    """Whether its font has any size, which its children may overrule too."""
    is_block: bool | None = None
    between_children: str = ""
    """What parts its children, if it is a flex box or a grid."""
    before: str = ""
    after: str = ""
    is_struck: bool | None = None
    shift: str | None = None
    """It is `sup`, `sub`, empty for the baseline, or `high` if it is only small and set high."""

    @property
    def changes_text(self) -> bool:
        """Whether it may do more to the text than to add or remove a space."""
        is_hidden = self.is_unseen or False in (self.is_visible, self.has_size)
        return bool(is_hidden or self.is_gone or self.is_struck or self.shift)


PLAIN = Look()


@lru_cache(maxsize=1024)
def look_of(style: str) -> Look:
    rules = _declarations(style)
    display = rules.get("display", "")
    position = rules.get("position", "static")
    is_known = display == "none" or display.startswith(_BLOCKS + _IN_THE_LINE)
    is_block = display.startswith(_BLOCKS) if is_known else None
    if position in ("absolute", "fixed") or rules.get("float") in ("left", "right"):
        is_block = True
    size = rules.get("font-size", re.split("[/ ]", rules.get("font", ""))[0])
    decoration = rules.get("text-decoration-line", rules.get("text-decoration"))
    is_a_box = display.startswith("inline-") and not rules.keys().isdisjoint(("width", "min-width"))
    visibility = {"visible": True, "hidden": False, "collapse": False}
    return Look(
        is_gone=display == "none" if is_known else None,
        is_unseen=_is_unseen(rules, position),
        is_visible=visibility.get(rules.get("visibility", "")),
        has_size=not _ZERO.fullmatch(size) if size else None,
        is_block=is_block,
        between_children=_between_children(rules, display),
        before=" " if _has_gap(rules, "left") else APART * is_a_box,
        after=" " if _has_gap(rules, "right") else APART * is_a_box,
        is_struck=None if decoration is None else "line-through" in decoration,
        shift=_shift(rules, position, size),
    )


def _declarations(style: str) -> dict[str, str]:
    """Gives the value of each property: its last, unless an earlier one is `!important`."""
    usual: dict[str, str] = {}
    important: dict[str, str] = {}
    for declaration in _COMMENT.sub("", style.lower()).split(";"):
        name, _, value = declaration.partition(":")
        value, is_important, _ = value.partition("!")
        if value.strip():
            (important if is_important else usual)[name.strip()] = value.strip()
    return usual | important


def _is_unseen(rules: dict[str, str], position: str) -> bool:
    offsets = ["text-indent", "margin-left", *(("left", "top") if position != "static" else ())]
    sizes = (rules.get(name, "") for name in ("width", "height", "max-width", "max-height"))
    clip = rules.get("clip-path", rules.get("clip", "") if position != "static" else "")
    # Transparent letters may be filled with the background.
    is_clear = rules.get("color") == "transparent" and not any("background" in x for x in rules)
    return bool(
        is_clear
        or _ZERO.fullmatch(rules.get("opacity", ""))
        or rules.get("content-visibility") == "hidden"
        or rules.get("transform") == "scale(0)"
        or _CLIPPED.fullmatch(clip)
        or (rules.get("overflow") == "hidden" and any(map(_TINY.fullmatch, sizes)))
        or any(_FAR_OFF.fullmatch(rules.get(name, "")) for name in offsets)
    )


def _between_children(rules: dict[str, str], display: str) -> str:
    if not display.endswith(("flex", "grid")):
        return ""
    is_spaced = "space" in rules.get("justify-content", "") or any("gap" in x for x in rules)
    is_stacked = display.endswith("grid") or "column" in rules.get("flex-direction", "")
    return " " if is_spaced or is_stacked else APART


def _shift(rules: dict[str, str], position: str, size: str) -> str | None:
    alignment = rules.get("vertical-align", "")
    is_lifted = position == "relative" and rules.get("top", "").startswith("-")
    is_high = is_lifted or alignment in ("top", "text-top") or _LENGTH.fullmatch(alignment)
    if is_high and _SMALLER.fullmatch(size):
        return "high"
    return {"super": "sup", "sub": "sub", "baseline": None if is_lifted else ""}.get(alignment)


def _has_gap(rules: dict[str, str], side: str) -> bool:
    sizes = []
    for box in ("margin", "padding"):
        four = rules.get(box, "0").split()
        all_round = four[3] if side == "left" and len(four) == 4 else four[min(1, len(four) - 1)]
        sizes.append(rules.get(f"{box}-{side}", all_round))
    return any(map(_LENGTH.fullmatch, sizes))

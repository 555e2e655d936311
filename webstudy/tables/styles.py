"""What an element's `style` attribute does to its text. Style sheets are not read."""

import re
from functools import lru_cache
from typing import NamedTuple

_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_ZERO = re.compile(r"[+-]?(?:0+\.?0*|\.0+)[a-z%]*")
_FAR_OFF = re.compile(r"-\d{3,}(?:\.\d*)?[a-z]+")
_NO_GAP = re.compile(rf"{_ZERO.pattern}|-.*|auto|")
_CLIPPED = re.compile(r"rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:50|100)%\)")
_IN_THE_LINE = ("inline", "contents", "ruby", "math", "initial", "unset")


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
    parts_children: bool = False
    """Whether each of its children is a block, as in a flex box."""
    has_gap_before: bool = False
    has_gap_after: bool = False
    is_struck: bool | None = None
    shift: str | None = None
    """It is `sup`, `sub`, or empty for the baseline."""

    @property
    def changes_text(self) -> bool:
        """Whether it may do more to the text than to add or remove a space."""
        is_hidden = self.is_unseen or False in (self.is_visible, self.has_size)
        return bool(is_hidden or self.is_gone or self.is_struck or self.shift)


PLAIN = Look()


@lru_cache(maxsize=1024)
def look_of(style: str) -> Look:
    rules = _declarations(style)
    display, is_placed = rules.get("display"), rules.get("position") in ("absolute", "fixed")
    is_block = None if display is None else not display.startswith(_IN_THE_LINE)
    if is_placed or rules.get("float", "none") != "none":
        is_block = True
    visibility = {"visible": True, "hidden": False, "collapse": False}.get(
        rules.get("visibility", "")
    )
    size = rules.get("font-size")
    decoration = rules.get("text-decoration-line", rules.get("text-decoration"))
    shifts = {"super": "sup", "sub": "sub", "baseline": ""}
    return Look(
        is_gone=None if display is None else display == "none",
        is_unseen=_is_unseen(rules, is_placed),
        is_visible=visibility,
        has_size=None if size is None else not _ZERO.fullmatch(size),
        is_block=is_block,
        parts_children=(display or "").endswith(("flex", "grid")),
        has_gap_before=_has_gap(rules, "left"),
        has_gap_after=_has_gap(rules, "right"),
        is_struck=None if decoration is None else "line-through" in decoration,
        shift=shifts.get(rules.get("vertical-align", "")),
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


def _is_unseen(rules: dict[str, str], is_placed: bool) -> bool:
    offsets = ("text-indent", "left", "top") if is_placed else ("text-indent",)
    return bool(
        _ZERO.fullmatch(rules.get("opacity", ""))
        or rules.get("content-visibility") == "hidden"
        or _CLIPPED.fullmatch(rules.get("clip-path", rules.get("clip", "") * is_placed))
        or any(_FAR_OFF.fullmatch(rules.get(name, "")) for name in offsets)
    )


def _has_gap(rules: dict[str, str], side: str) -> bool:
    sizes = []
    for box in ("margin", "padding"):
        four = rules.get(box, "0").split()
        all_round = four[3] if side == "left" and len(four) == 4 else four[min(1, len(four) - 1)]
        sizes.append(rules.get(f"{box}-{side}", all_round))
    return not all(map(_NO_GAP.fullmatch, sizes))

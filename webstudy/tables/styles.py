"""What an element's `style` attribute does to its text. Style sheets are not read."""

import re
from functools import lru_cache
from typing import NamedTuple

_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_ZERO = re.compile(r"[+-]?(?:0+\.?0*|\.0+)[a-z%]*")
_LENGTH = re.compile(r"\+?[\d.]*[1-9][\d.]*[a-z%]+")
_TINY = re.compile(rf"{_ZERO.pattern}|1px")
_OFF_SCREEN = re.compile(r"-(?:999|\d{4,})(?:\.\d*)?[a-z]+")
_SMALLER = re.compile(r"smaller|x+-small|0?\.\d+r?em|\d\d(?:\.\d+)?%")
_CLIPPED = re.compile(r"rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:50|100)%\)")
_BLOCK_DISPLAYS = ("block", "flex", "grid", "flow-root", "list-item", "table", "-webkit-box")
_INLINE_DISPLAYS = ("inline", "contents", "ruby", "math", "initial", "unset")

DIGIT_SEPARATOR = "\0"
"""A marker that becomes a space between two digits, and nothing elsewhere. No page has a NUL."""


class InlineStyle(NamedTuple):
    """The effects of one `style` attribute on text.

    A field is None if the style does not set it, so that the tag's default or the parent decides.
    """

    display_none: bool | None = None
    """Whether it has `display: none`, and so takes no room."""
    is_visually_hidden: bool = False
    """Whether it and all that is in it are transparent, clipped away or off the screen."""
    is_visible: bool | None = None
    """Its `visibility`, which its children may override."""
    has_font_size: bool | None = None
    """False for `font-size: 0`, which its children may override too."""
    is_block: bool | None = None
    between_children: str = ""
    """What separates the texts of its children, if it is a flex box or a grid."""
    before: str = ""
    after: str = ""
    """These two are what a margin, a padding or a fixed width puts around its text."""
    is_struck: bool | None = None
    script: str | None = None
    """It is `sup`, `sub`, empty for the baseline, or `high` if it is only small and set high."""

    @property
    def changes_text(self) -> bool:
        """Whether it may do more to the text than to add or remove a space."""
        is_hidden = self.is_visually_hidden or False in (self.is_visible, self.has_font_size)
        return bool(is_hidden or self.display_none or self.is_struck or self.script)


NO_STYLE = InlineStyle()


@lru_cache(maxsize=1024)
def parse_style(style: str) -> InlineStyle:
    """Interprets a `style` attribute. Pages repeat the same few, so the results are cached."""
    properties = _declarations(style)
    display = properties.get("display", "")
    position = properties.get("position", "static")
    is_known = display == "none" or display.startswith(_BLOCK_DISPLAYS + _INLINE_DISPLAYS)
    is_block = display.startswith(_BLOCK_DISPLAYS) if is_known else None
    if position in ("absolute", "fixed") or properties.get("float") in ("left", "right"):
        is_block = True
    size = properties.get("font-size", re.split("[/ ]", properties.get("font", ""))[0])
    decoration = properties.get("text-decoration-line", properties.get("text-decoration"))
    has_width = "width" in properties or "min-width" in properties
    is_inline_box = has_width and display.startswith("inline-")
    visibility = {"visible": True, "hidden": False, "collapse": False}
    return InlineStyle(
        display_none=display == "none" if is_known else None,
        is_visually_hidden=_is_visually_hidden(properties, position),
        is_visible=visibility.get(properties.get("visibility", "")),
        has_font_size=not _ZERO.fullmatch(size) if size else None,
        is_block=is_block,
        between_children=_between_children(properties, display),
        before=" " if _has_gap(properties, "left") else DIGIT_SEPARATOR * is_inline_box,
        after=" " if _has_gap(properties, "right") else DIGIT_SEPARATOR * is_inline_box,
        is_struck=None if decoration is None else "line-through" in decoration,
        script=_script_position(properties, position, size),
    )


def _declarations(style: str) -> dict[str, str]:
    """Returns the value of each property: its last, unless an earlier one is `!important`."""
    normal: dict[str, str] = {}
    important: dict[str, str] = {}
    for declaration in _COMMENT.sub("", style.lower()).split(";"):
        name, _, value = declaration.partition(":")
        value, is_important, _ = value.partition("!")
        if value.strip():
            (important if is_important else normal)[name.strip()] = value.strip()
    return normal | important


def _is_visually_hidden(properties: dict[str, str], position: str) -> bool:
    offsets = ["text-indent", "margin-left", *(("left", "top") if position != "static" else ())]
    sizes = (properties.get(name, "") for name in ("width", "height", "max-width", "max-height"))
    clip = properties.get("clip-path", properties.get("clip", "") if position != "static" else "")
    # With `background-clip: text`, transparent letters show the background and so can be read.
    is_transparent = properties.get("color") == "transparent" and not any(
        "background" in x for x in properties
    )
    return bool(
        is_transparent
        or _ZERO.fullmatch(properties.get("opacity", ""))
        or properties.get("content-visibility") == "hidden"
        or properties.get("transform") == "scale(0)"
        or _CLIPPED.fullmatch(clip)
        or (properties.get("overflow") == "hidden" and any(map(_TINY.fullmatch, sizes)))
        or any(_OFF_SCREEN.fullmatch(properties.get(name, "")) for name in offsets)
    )


def _between_children(properties: dict[str, str], display: str) -> str:
    if not display.endswith(("flex", "grid")):
        return ""
    is_spaced = "space" in properties.get("justify-content", "") or any(
        "gap" in x for x in properties
    )
    is_stacked = display.endswith("grid") or "column" in properties.get("flex-direction", "")
    return " " if is_spaced or is_stacked else DIGIT_SEPARATOR


def _script_position(properties: dict[str, str], position: str, size: str) -> str | None:
    alignment = properties.get("vertical-align", "")
    is_lifted = position == "relative" and properties.get("top", "").startswith("-")
    is_high = is_lifted or alignment in ("top", "text-top") or _LENGTH.fullmatch(alignment)
    if is_high and _SMALLER.fullmatch(size):
        return "high"
    return {"super": "sup", "sub": "sub", "baseline": None if is_lifted else ""}.get(alignment)


def _has_gap(properties: dict[str, str], side: str) -> bool:
    """True if the margin or the padding on the left or right `side` is more than 0."""
    sizes = []
    for box in ("margin", "padding"):
        shorthand = properties.get(box, "0").split()
        # The shorthand lists top, right, bottom and left. A missing side repeats an earlier one.
        index = 3 if side == "left" and len(shorthand) == 4 else min(1, len(shorthand) - 1)
        sizes.append(properties.get(f"{box}-{side}", shorthand[index]))
    return any(map(_LENGTH.fullmatch, sizes))

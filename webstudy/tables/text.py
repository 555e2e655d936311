"""The text that a reader sees in an element."""

import re

from turbohtml import Element, Node, Text

BLOCKS = frozenset(
    """
    address article aside blockquote br button caption center dd details dir div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu nav ol option p
    pre section select summary table td textarea th tr ul
    """.split()  # noqa: SIM905
)
_NEVER_SHOWN = frozenset(
    {
        "annotation",
        "audio",
        "datalist",
        "desc",
        "iframe",
        "noembed",
        "noframes",
        "rp",
        "title",
        "video",
    }
)
_HIDING = re.compile(
    r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse))\s*(?:[;!]|$)",
    re.IGNORECASE,
)
_GONE = re.compile(r"(?:^|;)\s*display\s*:\s*none\s*(?:[;!]|$)", re.IGNORECASE)
_INVISIBLE = re.compile("[\u00ad\u200b\ufeff]")


def takes_no_room(element: Element) -> bool:
    """Says whether the markup takes an element out of the layout, leaving no gap."""
    return element.attr("hidden") is not None or bool(_GONE.search(element.attr("style") or ""))


def is_hidden(element: Element) -> bool:
    """Says whether an element's own attributes hide it, with or without leaving a gap."""
    style = element.attr("style")
    return element.attr("hidden") is not None or bool(style and _HIDING.search(style))


def visible_text(element: Element, *, nested_tables: bool = True) -> str:
    """Returns the visible text on one line, with a space wherever a line or a block ends."""
    if is_hidden(element):
        return ""
    pieces: list[str] = []
    waiting: list[Node | None] = [*reversed(element.children)]
    while waiting:
        node = waiting.pop()
        if type(node) is Text:
            pieces.append(node.data)
        elif type(node) is Element:
            tag = node.tag
            if tag in _NEVER_SHOWN or (node.attrs and is_hidden(node)):
                continue
            if tag in BLOCKS:
                pieces.append(" ")
                waiting.append(None)
            if nested_tables or tag != "table":
                waiting += reversed(node.children)
        elif node is None:
            pieces.append(" ")
    text = "".join(pieces)
    return " ".join((text if text.isascii() else _INVISIBLE.sub("", text)).split())

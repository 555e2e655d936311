"""Lifts an icon out of an SVG file, as a browser refuses `<use>` of another file on disk."""

import re

from turbohtml import Element

from webstudy.pages.parsing import parse_html

_REFERENCE = re.compile(r"""(url\((?:&quot;|['\s])*#|\shref="#|\sxlink:href="#)([^\s"'&)]+)""")
_ID = re.compile(r'(\sid=")([^"]+)')
# In a page these would run, or would be looked for in the wrong place.
_CANNOT_MOVE = re.compile(
    r"""<(?:script|foreignObject)|\son\w+=|href="(?!#|data:)|url\((?!(?:&quot;|['\s])*#)""",
    re.IGNORECASE,
)


class Sprite:
    """An SVG file whose parts pages refer to by their ids."""

    def __init__(self, body: bytes) -> None:
        document = parse_html(body, "text/html; charset=utf-8")
        self._has_rules = document.select_one("style") is not None
        self._parts: dict[str, Element] = {}
        for element in document.select("svg[id], svg [id]"):
            self._parts.setdefault(element.attr("id") or "", element)

    def definitions(self, icon: str, prefix: str) -> str | None:
        """Gives `<defs>` with an icon and what it refers to, with `prefix` before each id.

        It gives None if the icon would not look the same in a page.
        """
        if self._has_rules or icon not in self._parts:
            return None
        markup = ""
        waiting = [icon]
        while waiting:
            name = waiting.pop()
            part = self._parts[name].html if name in self._parts else ""
            if part not in markup:
                markup += part
                waiting += (found[2] for found in _REFERENCE.finditer(part))
        if _CANNOT_MOVE.search(markup):
            return None
        for pattern in (_ID, _REFERENCE):
            markup = pattern.sub(rf"\1{prefix}\2", markup)
        return f"<defs>{markup}</defs>".encode("ascii", "xmlcharrefreplace").decode()

"""Takes the JavaScript out of an MDX file, which leaves Markdown with every line in its place."""

import re
from html import escape, unescape

_TOKEN = re.compile(
    r"(?P<fence>^(?:[ \t>]|[-*+] |\d+[.)] )*+(?P<marks>`{3,}+(?=[^`\n]*$)|~{3,}+).*)"
    r"|(?P<module>^(?:import|export)(?=[ {*]))"
    # An escape, a code span, the id of a heading, and the destination of a link.
    r"|(?P<markdown>\\.|(?P<ticks>`++)"
    r"(?:(?:[^`\n]++|\n(?![ \t]*\n)|(?!(?P=ticks)(?!`))`++)*+(?P=ticks))?"
    r"|\{#[^\s{}]+\}|\]\((?:<[^<>\n]*>|[^\s()]*)|\]: *<[^<>\n]*>)"
    r"|\{/\* *(?P<heading_id>#[^\s*]+) *\*/\}"
    r"|(?P<comment><!--)"
    r"|(?P<expression>\{)"
    r"|(?P<tag></?(?:(?P<name>[A-Za-z][\w.-]*+)(?=[\s/>{])|(?=>)))",
    re.MULTILINE,
)
# An apostrophe after a letter is in the text of an element, and begins no string.
_JAVASCRIPT = re.compile(
    r"""/\*(?s:.*?)(?:\*/|\Z)|(?<![:\w])//.*"""
    r"""|(?<!\\)"(?:\\.|[^"\\\n])*+"|(?<![\w\\])'(?:\\.|[^'\\\n])*+'"""
    r"|(?<!\\)`(?s:\\.|[^`\\])*+`|(?P<open>[{(\[])|(?P<close>[})\]])|(?P<blank>\n[ \t]*(?=\n))"
)
_ATTRIBUTE = re.compile(
    r"""\s*+(?:(?P<end>/?>)|(?P<expression>\{)"""
    r"""|(?P<name>[\w:-]++)(?:\s*=\s*(?P<value>"[^"]*"|'[^']*')?)?)"""
)
# The text is searched to its end for each bracket that never closes. After so many, they are text.
_MAX_READINGS = 20
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)
_AFTER_A_BLANK_LINE = re.compile(r"(?:\A|\n)[ \t]*\n\Z|\A\Z")


def without_jsx(text: str) -> tuple[str, list[tuple[int, str]]]:
    """Returns the Markdown of an MDX file, and its elements as HTML, each with its line.

    An element keeps only the attributes that are plain strings. What a component does with its
    attributes is unknown, so it keeps only its `id`.
    """
    scanner = _Scanner(text)
    # In MDX, indentation makes no code block, and the content of an element is often indented.
    return _INDENT.sub("", "".join(scanner.kept)), scanner.elements


class _Scanner:
    def __init__(self, text: str) -> None:
        self.kept: list[str] = []
        self.elements: list[tuple[int, str]] = []
        self._text = text
        self._line = 1
        self._allowance = _MAX_READINGS * len(text)
        """How many more characters may be searched for closing brackets."""
        self._last_comment_end = text.rfind("-->")
        position = 0
        while token := _TOKEN.search(text, position):
            self._keep(text[position : token.start()])
            position = self._read(token)
        self._keep(text[position:])

    def _keep(self, markdown: str) -> None:
        self.kept.append(markdown)
        self._line += markdown.count("\n")

    def _read(self, token: re.Match[str]) -> int:
        """Keeps or drops what begins with a token, and returns where that ends."""
        end = self._end_of_code(token)
        if end is None:
            self._keep(f"{{{token['heading_id']}}}" if token["heading_id"] else token[0])
            return token.end()
        line_start = self._text.rfind("\n", 0, token.start()) + 1
        if token["tag"] and self._text.startswith("#", line_start):
            self._keep("<x>")  # the spaces around an element count in a heading's anchor
        self._keep("\n" * self._text.count("\n", token.start(), end))
        return end

    def _end_of_code(self, token: re.Match[str]) -> int | None:
        """Returns None if the token begins no code after all."""
        text = self._text
        start = token.start()
        if token["fence"]:
            marks = token["marks"]
            closing = re.compile(rf"^[ \t>]*{marks}{marks[0]}*[ \t]*$", re.MULTILINE)
            found = closing.search(text, token.end())
            return found.end() if found else len(text)
        if token["module"] and _AFTER_A_BLANK_LINE.search(text[max(start - 80, 0) : start]):
            return self._end_of_module(start)
        if token["comment"] and start < self._last_comment_end:
            return text.index("-->", start) + len("-->")
        if token["expression"]:
            return self._end_of_brackets(start)
        return self._end_of_tag(token) if token["tag"] else None

    def _end_of_module(self, position: int) -> int:
        """Imports and exports go on until a blank line that is not within brackets."""
        while part := _JAVASCRIPT.search(self._text, position):
            if part["blank"]:
                return part.start()
            position = (part["open"] and self._end_of_brackets(part.start())) or part.end()
        return len(self._text)

    def _end_of_brackets(self, start: int) -> int | None:
        if self._allowance < 0:
            return None
        opening = self._text[start]
        closing = {"{": "}", "(": ")", "[": "]"}[opening]
        depth = 0
        for part in _JAVASCRIPT.finditer(self._text, start):
            depth += (part["open"] == opening) - (part["close"] == closing)
            if not depth:
                self._allowance -= part.end() - start
                return part.end()
        self._allowance -= len(self._text) - start
        return None

    def _end_of_tag(self, token: re.Match[str]) -> int | None:
        strings: dict[str, str] = {}
        position: int | None = token.end()
        while position and (part := _ATTRIBUTE.match(self._text, position)):
            if part["end"]:
                self._add_element(token["name"] or "", strings)
                return part.end()
            if part["value"]:
                strings[part["name"]] = part["value"][1:-1]
            position = self._end_of_brackets(part.end() - 1) if part["expression"] else part.end()
        return None

    def _add_element(self, name: str, strings: dict[str, str]) -> None:
        if name not in ("a", "img", "source", "video", "audio", "iframe"):
            name = "span"
            strings = {"id": strings["id"]} if "id" in strings else {}
        if strings:
            values = (" ".join(escape(unescape(value)).split("\n")) for value in strings.values())
            attributes = " ".join(map('{}="{}"'.format, strings, values))
            self.elements.append((self._line, f"<{name} {attributes}></{name}>"))

"""Removes what older systems leave in news text: bells, bare ampersands, stray entities."""

import html
import re
from html.entities import html5

_NONCHARACTERS = "".join(
    chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF)
)
_CONTROLS = re.compile(
    f"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_NONCHARACTERS}]"
)
_PUNCTUATION = {chr(byte): bytes([byte]).decode("cp1252", "ignore") for byte in range(0x80, 0xA0)}
_SPACES = re.compile("[\t\r\n][ \t\r\n]*| [ \t\r\n]+")
_ENTITY = r"&(?:#\d{1,8}|#[xX][0-9a-fA-F]{1,8}|[A-Za-z][\w.-]{0,31});"
_ENTITIES = re.compile(_ENTITY)
_SIGNATURE = re.compile(r"<<([^<>]*)>>")
# To HTML such a tag only opens its element, which then takes in all the text that follows.
_EMPTY_IN_XHTML = re.compile(
    r"<(title|script|style|iframe|object|textarea|select|button|noscript|template)\b[^<>]*/>"
    r"(?![^<]*</\1)",
    re.IGNORECASE,
)
_LITERAL_XML = re.compile(r"(<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z))", re.DOTALL)
_AMPERSANDS = re.compile(rf"&(?!(?:amp|lt|gt|quot|apos);)(?:{_ENTITY[1:]})?")
_SHORTCODE = re.compile(r"\[(/?)([a-z][\w-]*)( [^\[\]]*)?\]")
_SHORTCODE_ATTRIBUTE = re.compile(r" [\w-]+=")
_DECLARED = re.compile(r"<!ENTITY\s+([\w.-]+)")
_DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*>")


def without_controls(text: str) -> str:
    """Drops control characters, except those that are Windows' punctuation read as Latin-1."""
    if text.isprintable():
        return text
    return _CONTROLS.sub(lambda control: _PUNCTUATION.get(control[0], ""), text)


def collapse_whitespace(text: str) -> str:
    """Drops control characters and collapses white space. No-break spaces stay."""
    return _SPACES.sub(" ", without_controls(text))


def clean_line(text: str) -> str:
    """Returns a text as one trimmed line, with its entities decoded."""
    return collapse_whitespace(decode_entities(text)).strip(" ")


def decode_entities(text: str) -> str:
    """Decodes the entities that end in a semicolon, so that `?a&copy=1` stays as it is."""
    return _ENTITIES.sub(lambda entity: _character(entity[0]), text) if "&" in text else text


def repair_html(markup: str) -> str:
    """Repairs what would make an HTML parser lose text: `<<signatures>>` and `<script/>`."""
    return _EMPTY_IN_XHTML.sub("", _with_signatures_escaped(markup))


def without_shortcodes(markup: str) -> str:
    """Drops WordPress's `[dropcap]…[/dropcap]` and `[gallery ids="1"]`, but leaves a `[sic]`."""
    names = {name for slash, name, _ in _SHORTCODE.findall(markup) if slash} | {"gallery"}

    def drop(tag: re.Match[str]) -> str:
        return "" if tag[2] in names or _SHORTCODE_ATTRIBUTE.match(tag[3] or "") else tag[0]

    return _SHORTCODE.sub(drop, markup)


def _with_signatures_escaped(markup: str) -> str:
    """Escapes an agency's `<<Supplier, date>>`, which a parser would take for a tag."""
    return _SIGNATURE.sub(r"&lt;&lt;\1&gt;&gt;", markup) if "<<" in markup else markup


def repair_xml(xml: str) -> str:
    """Repairs the controls, ampersands, entities and signatures that would stop an XML parser.

    The XML declaration is removed too, as the text is already decoded.
    """
    declared = set(_DECLARED.findall(xml))

    def repair(match: re.Match[str]) -> str:
        if match[0][1:-1] in declared:
            return match[0]
        return html.escape(without_controls(_character(match[0])))

    parts = _LITERAL_XML.split(_DECLARATION.sub("", without_controls(xml)))
    parts[::2] = [_AMPERSANDS.sub(repair, _with_signatures_escaped(part)) for part in parts[::2]]
    return "".join(parts)


def _character(entity: str) -> str:
    return html.unescape(entity) if entity.startswith("&#") else html5.get(entity[1:], entity)

"""The text of a NewsML-G2 item, in whichever format it is written."""

from base64 import b64decode

from webstudy.studies.feeds.readers.contents import NOTHING, Text, best_of
from webstudy.studies.feeds.readers.elements import (
    Node,
    as_html,
    as_xml,
    remove,
    select,
    text_of,
    value,
)
from webstudy.studies.feeds.readers.findings import Findings, quoted
from webstudy.studies.feeds.readers.newsml_items import Item, role_of
from webstudy.studies.feeds.story import Story, Unreadable

_HTML_ROOTS = ("html", "body", "div", "p", "article", "section")
# The Swedish agency TT has its own dialect of NITF.
_TT_IN_HTML = {
    "rubrik": "h2",
    "mellis": "h2",
    "citat": "blockquote",
    "bild": "figure",
    **dict.fromkeys(("text", "ingress", "brodtext", "bildtext"), "div"),
}
_TT_CLASSES = {"dat": "dat", "byline": "byline", "bildskapare": "credit"}


def content_of(item: Item, base: str, found: Findings) -> Story:
    """Returns what an item's content says, for the item's metadata to fill up."""
    contents = item.inline_contents()
    if contents:
        return best_of(list(map(_text, contents)), base, found)
    remote = "contentset/remotecontent[not(starts-with(@contenttype, 'image'))]"
    for elsewhere in select(item.element, remote):
        where = quoted(value(elsewhere, "@href", "@residref"))
        raise Unreadable(f"its text is not in the file, but at {where}")
    return NOTHING


def _text(content: Node) -> Text:
    role = role_of(content)
    kind = content.get("contenttype", "").lower()
    if not len(content):
        text = content.text
        if "base64" in content.get("encoding", "").lower():
            text = _decoded(b64decode(text))
        return Text(role, kind, text)
    embedded = select(content, ".//nitf | self::*[not(.//nitf)]/body[body.content]")
    if embedded:
        return Text(role, "nitf", as_xml(embedded[0]))
    if "ttnitf" in kind:
        _translate_tt(content)
    elif "nitf" in kind:
        return Text(role, kind, "".join(map(as_xml, content)))
    elif "html" not in kind and content[0].tag not in _HTML_ROOTS:
        return Text(role, kind if "/" in kind and "text/" not in kind else "application/xml", "")
    page = (select(content, ".//body") or [content])[0]
    page.tag = "body"
    return Text(role, "text/html", as_html(page))


def _decoded(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _translate_tt(content: Node) -> None:
    for address in select(content, ".//bildfil"):
        address.getparent().append(address.makeelement("img", src=text_of(address)))
        remove(address)
    for element in content.iter():
        if element.tag in _TT_CLASSES:
            element.set("class", _TT_CLASSES[element.tag])
            element.tag = "div"
        element.tag = _TT_IN_HTML.get(element.tag, element.tag)

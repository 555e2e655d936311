"""Marks a word in a page, and leads the page's links back to the highlighter."""

import re
from urllib.parse import urlencode

from webstudy.algebra import Markup, Page
from webstudy.urls import web_url

MAX_MARKS = 10_000

_STYLE = "background: #ff0; color: #000"
_UNWANTED = (
    "script, base, meta[http-equiv='refresh' i], meta[http-equiv='content-security-policy' i]"
)


def highlighted(page: Page, word: str, own_url: str) -> str:
    """`own_url` is the highlighter's. It is absolute, as the page gets the original as its base."""
    literal = re.compile(r"\s+".join(map(re.escape, word.split())), re.IGNORECASE)
    words = page.pat(literal).not_overlap(page.elem("title") | page.elem("textarea"))[:MAX_MARKS]
    links = [(a, a.link) for a in page.elem("a") | page.elem("area") if "href" in a.attrib]
    base, head = page.urljoin(""), page.elem("head")[0]
    unwanted, checked = page.css(_UNWANTED), page.css("[crossorigin], [integrity]")
    for anchor, link in links:
        anchor.attrib.pop("target", None)
        if link and (url := web_url(link)):
            fragment = "".join(link.partition("#")[1:])
            anchor.attrib["href"] = f"{own_url}?{urlencode({'url': url, 'word': word})}{fragment}"
    for element in checked:  # the page no longer has the origin that these were meant for
        element.attrib.pop("crossorigin", None)
        element.attrib.pop("integrity", None)
    for found in words:
        found.wrap("mark", style=_STYLE)
    for element in unwanted:
        element.delete()
    head.content.insert_before(Markup('<base href="{}">').format(base))
    return page.markup

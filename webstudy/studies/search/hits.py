"""Makes a hit from one entry of an engine's reply."""

import re
from typing import Any
from urllib.parse import quote

from webstudy.items import Author, Hit
from webstudy.pages.parsing import parse_html
from webstudy.pages.urls import absolute_url
from webstudy.runs.formatting import printable
from webstudy.studies.search.authors import authors_in
from webstudy.studies.search.engine import Engine
from webstudy.studies.search.selecting import FIELDS, Reply
from webstudy.studies.search.works import doi_in, doi_of_url
from webstudy.tables.text import visible_text

_YEAR = re.compile(r"(?<!\d)(?:1[4-9]|20)\d\d(?!\d)")
_ESCAPED_HIGHLIGHT = re.compile("</?strong>")
_ESCAPED_MARKUP = re.compile(r"</(?:i|b|em|sub|sup|scp|p)>|&(?:amp|lt|gt|#\d+);", re.IGNORECASE)
_NO_TAG = re.compile(r"<(?![^<>]*>)")
_NAMESPACE = re.compile(r"(</?)(?:jats|mml):")
_LEADING_HEADING = re.compile(r"^\s*<title>\s*(?:abstract|summary)\W*</title>", re.IGNORECASE)


def hit_of(engine: Engine, reply: Reply, entry: Any, base: str) -> Hit | None:
    """Reads an entry's fields as plain text. It gives None if the entry has no web address."""
    if entry is None:
        return None
    texts = {
        name: reply.text(engine.fields.get(name, ""), entry) for name in FIELDS if name != "authors"
    }
    doi = printable(doi_in(texts.pop("doi")))

    def plain(name: str, text: str) -> str:
        if name not in engine.html:
            return printable(text)
        text = _without_markup(text)
        # Many publishers escape the markup in their records twice.
        return printable(_without_markup(text) if doi and _ESCAPED_MARKUP.search(text) else text)

    address = texts.pop("url")
    url = _url(engine, plain("url", address) if "url" in engine.html else address.strip(), base)
    if url is None:
        return None
    authors: list[Author] = []
    for value in reply.values(engine.fields.get("authors", ""), entry):
        if isinstance(value, dict):
            parts = {key: plain("authors", x) for key, x in value.items() if isinstance(x, str)}
            authors += authors_in(parts)
        elif isinstance(value, str):
            authors += authors_in(plain("authors", value))
    year = _YEAR.search(texts.pop("year"))
    others: dict[str, Any] = {name: plain(name, text) for name, text in texts.items()}
    others["title"] = _whole_title(others["title"], others.pop("subtitle")) or url
    return Hit(
        url,
        doi=doi or printable(doi_of_url(url)),
        authors=tuple(authors),
        year=int(year[0]) if year else None,
        **others,
    )


def _whole_title(title: str, subtitle: str) -> str:
    if title.casefold().endswith(subtitle.casefold()):
        return title
    is_closed = not title or title.endswith((":", "?", "!", "."))
    return f"{title} {subtitle}".lstrip() if is_closed else f"{title}: {subtitle}"


def _url(engine: Engine, address: str, base: str) -> str | None:
    if address and engine.link:
        written = {"{url}": address, "{url_}": address.replace(" ", "_")}
        address = re.sub(r"\{url_?\}", lambda x: quote(written[x[0]], "/:(),;!*@$'"), engine.link)
    url = absolute_url(address, base) if address else None
    return url if url and url.startswith(("http://", "https://")) else None


def _without_markup(markup: str) -> str:
    """Turns HTML into plain text, and also the JATS and MathML that publishers write."""
    if "<" not in markup and "&" not in markup:
        return markup
    markup = _NAMESPACE.sub(r"\1", _NO_TAG.sub("&lt;", markup))
    markup = re.sub(r"(</?)title>", r"\1h4>", _LEADING_HEADING.sub("", markup))
    body = parse_html(f"<body>{markup}")
    body.remove("script, style, alternatives:has(math) > tex-math")
    # Xapian's Omega escapes its highlighting twice.
    return _ESCAPED_HIGHLIGHT.sub("", visible_text(body.root) if body.root else "")

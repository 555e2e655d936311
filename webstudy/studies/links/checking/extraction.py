"""Finds the links and anchors in a page or a style sheet."""

import re
from collections.abc import Iterator
from operator import attrgetter
from string import punctuation
from urllib.parse import quote

from turbohtml import Document, Element

from webstudy.pages.headers import charset_of
from webstudy.pages.parsing import parse_html, texts_within, title_of
from webstudy.pages.refreshes import scripted_redirect
from webstudy.pages.urls import absolute_url
from webstudy.studies.links.checking import css, referrers
from webstudy.studies.links.checking.resolving import MAX_TEXT, resolve_link
from webstudy.studies.links.checking.url_attributes import REFRESH, URL, url_attributes
from webstudy.studies.links.items import Link, Resource

_NOT_FOUND = re.compile(
    r"(?:(?:oops|sorry|error|http|404)\W*)*"
    r"(?:404|(?:the |this |that )?(?:requested )?(?:page|file|document|url|article|content)? ?"
    r"(?:you (?:requested|are looking for) )?"
    r"(?:(?:was |is )?not found|(?:could not|cannot|can.t) be found|does(?: not|n.t) exist)"
    r"|no such page|nothing found|seite nicht gefunden|page introuvable|página no encontrada)"
    r"(?:\W*(?:404|error))*\W*",
    re.IGNORECASE,
)
_TITLE_PARTS = re.compile(r"\s[|–—·-]\s|(?<=[.!])\s")
_MAX_ERROR_PAGE_TEXT = 200
_QUERY = re.compile(r"^([^?#]*\?)([^#]*)")


def encode_query(written: str, encoding: str | None) -> str:
    """Encodes a link's query as a browser sends it: in the encoding of the page that has it."""
    if written.isascii():
        return written
    from w3lib.encoding import resolve_encoding  # the linter starts sooner without it

    codec = resolve_encoding(encoding or "utf-8") or "utf-8"
    if codec.startswith("utf"):
        return written
    safe = f"{punctuation} \t\n"
    return _QUERY.sub(lambda match: match[1] + quote(match[2], safe, codec, "replace"), written)


def read(
    resource: Resource,
    body: bytes,
    content_type: str,
    content_base: str = "",
    *,
    query_encoding: str | None = None,
) -> Document | None:
    """Fills in the links and anchors of a resource whose media type is in `PARSED_TYPES`.

    Returns the parsed page, or None for a style sheet. `content_base` is the Content-Base header.
    `query_encoding` is for a rendered page, whose queries are sent in the encoding of its source.
    """
    if resource.media_type == "text/css":
        found = css.urls_in(css.decode(body, charset_of(content_type)))
        assets = (resolve_link(written, resource.url, line, "", True) for written, line in found)
        resource.links = tuple(filter(None, assets))
        return None
    document = parse_html(body, content_type)
    document.remove("template:not([shadowrootmode])")  # a shadow tree is shown, but has no anchor
    resource.anchors = anchors_in(document)
    encoding = query_encoding or document.encoding
    links = _links(document, base_url(document, resource.url, content_base), encoding)
    if content_base:
        # Browsers ignore that header, so a link that depends on it gets a warning.
        in_a_browser = _links(document, base_url(document, resource.url), encoding)
        for index, link in enumerate(links):
            if link and not link.flaw and link != in_a_browser[index]:
                links[index] = link._replace(flaw="content_base")
    resource.links = tuple(sorted(filter(None, links), key=attrgetter("line")))
    return document


def anchors_in(document: Document) -> frozenset[str]:
    """Returns the fragments that lead to an element of a page."""
    names = [element.attr("name") for element in document.select("a[name]:not(template *)")]
    ids = [element.attr("id") for element in document.select("[id]:not(template *)")]
    return frozenset(filter(None, names + ids))


def written_links(document: Document) -> Iterator[tuple[str, int, str, bool]]:
    """Yields each URL of a page as it is written, with its line, its text and `is_needed`."""
    for element, _, value, syntax, is_needed in url_attributes(document):
        for written, offset in syntax.urls(value):
            yield written, (element.source_line or 1) - 1 + offset, _link_text(element), is_needed


def refresh_links(header: str, url: str) -> tuple[Link, ...]:
    """Returns the link in a Refresh header, if it has one."""
    targets = (written for written, _ in REFRESH.urls(header))
    links = (resolve_link(target, url, 0, "Refresh header", False) for target in targets)
    return tuple(filter(None, links))


def base_url(document: Document, url: str, content_base: str = "") -> str:
    """Returns the base URL of a page's links, after its Content-Base header and its `<base>`."""
    element = document.select_one("base[href]")
    for written in (content_base, element and element.attr("href")):
        base = absolute_url(written, url) if written else None
        if base and base.startswith(("http:", "https:")):
            url = base
    return url


def mark_soft_error(resource: Resource, document: Document, is_challenge: bool) -> None:
    """Marks a page that came with a good status, but is a bot challenge or says "not found"."""
    if is_challenge:
        kind = "blocked"
        what = "a challenge to robots"
    elif says_not_found(document):
        kind = "soft_404"
        what = "a page that says not found"
    else:
        return
    resource.kind = kind
    resource.detail = f"200, but {what}"
    resource.anchors = None


def says_not_found(document: Document) -> bool:
    """True if the title, the main heading or the whole text is a "not found" message."""
    heading = document.find("h1")
    text = " ".join(texts_within(document, _MAX_ERROR_PAGE_TEXT) or ())
    claims = [
        title_of(document),
        " ".join(heading.text.split()) if heading else "",
        text if len(text) <= _MAX_ERROR_PAGE_TEXT else "",
    ]
    parts = (part for claim in claims for part in _TITLE_PARTS.split(claim[:300]))
    return any(map(_NOT_FOUND.fullmatch, parts))


def _links(document: Document, base: str, encoding: str | None) -> list[Link | None]:
    links: list[Link | None] = []
    page_policy = referrers.policy_of_page(document)
    has_own_policies = document.select_one(referrers.WITH_OWN_POLICY) is not None
    for element, _, value, syntax, is_needed in url_attributes(document):
        line = (element.source_line or 1) - 1
        text = _link_text(element)
        policy = (has_own_policies and referrers.policy_of_element(element)) or page_policy
        # Nearly every value is one URL, and taking those as they are saves time.
        for written, offset in ((value, 1),) if syntax is URL else syntax.urls(value):
            sent = encode_query(written, encoding)
            links.append(resolve_link(sent, base, line + offset, text, is_needed, policy))
    scripted = scripted_redirect(document)
    if scripted:
        written, script = scripted
        links.append(
            resolve_link(written, base, script.source_line or 1, "script", False, page_policy)
        )
    for frame in document.select("iframe[srcdoc]"):
        inner = _links(parse_html(frame.attr("srcdoc") or ""), base, None)
        line = frame.source_line or 1
        links += (link._replace(line=line) for link in inner if link and link.target != base)
    return links


def _link_text(element: Element) -> str:
    """Returns the text of a link, or else what a screen reader would say for it."""
    if element.tag != "a":
        return (element.attr("alt") or "")[:MAX_TEXT]
    text = " ".join(element.text[: 10 * MAX_TEXT].split())
    if text:
        return text[:MAX_TEXT]
    image = element.find("img")
    return (element.attr("aria-label") or (image and image.attr("alt")) or "")[:MAX_TEXT]

"""Finds the links and anchors in a page or a style sheet."""

import re
from functools import lru_cache
from operator import attrgetter
from string import punctuation
from urllib.parse import quote

from turbohtml import Document, Element
from w3lib.encoding import resolve_encoding

from webstudy.items import Link, Resource
from webstudy.pages.headers import HTML_TYPES, charset_of
from webstudy.pages.parsing import parse_html, short_text, title_of
from webstudy.pages.refreshes import scripted_redirect
from webstudy.pages.urls import absolute_url
from webstudy.studies.links.checking import css, referrers
from webstudy.studies.links.checking.url_attributes import REFRESH, URL, url_attributes

READABLE = HTML_TYPES | {"text/css"}
MAX_TEXT = 100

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
_VERY_SHORT = 200
_QUERY = re.compile(r"^([^?#]*\?)([^#]*)")


def as_sent(written: str, encoding: str | None) -> str:
    """Encodes a link's query as a browser sends it: in the encoding of the page that has it."""
    if written.isascii():
        return written
    codec = resolve_encoding(encoding or "utf-8") or "utf-8"
    if codec.startswith("utf"):
        return written
    return _QUERY.sub(
        lambda match: match[1] + quote(match[2], f"{punctuation} \t\n", codec, "replace"), written
    )


def read(
    resource: Resource,
    body: bytes,
    content_type: str,
    content_base: str = "",
    *,
    query_encoding: str | None = None,
) -> Document | None:
    """Fills in the links and anchors of a resource whose type is `READABLE`.

    It returns the parsed page, or None for a style sheet.
    """
    if resource.media_type == "text/css":
        found = css.urls_in(css.decode(body, charset_of(content_type)))
        needed = (link_to(written, resource.url, line, "", True) for written, line in found)
        resource.links = tuple(filter(None, needed))
        return None
    document = parse_html(body, content_type)
    document.remove("template:not([shadowrootmode])")  # a shadow tree is shown, but has no anchor
    named = (element.attr("name") for element in document.select("a[name]:not(template *)"))
    resource.anchors = frozenset(
        filter(None, (*named, *(x.attr("id") for x in document.select("[id]:not(template *)"))))
    )
    encoding = query_encoding or document.encoding
    links = _links(document, base_of(document, resource.url, content_base), encoding)
    if content_base:
        as_browsers_do = _links(document, base_of(document, resource.url), encoding)
        links = [
            ours if not ours or ours == theirs else ours._replace(flaw=ours.flaw or "content_base")
            for ours, theirs in zip(links, as_browsers_do, strict=True)
        ]
    resource.links = tuple(sorted(filter(None, links), key=attrgetter("line")))
    return document


def refresh_links(header: str, url: str) -> tuple[Link, ...]:
    """Returns the link in a Refresh header, if it has one."""
    found = (
        link_to(written, url, 0, "Refresh header", False) for written, _ in REFRESH.urls(header)
    )
    return tuple(filter(None, found))


def base_of(document: Document, url: str, content_base: str = "") -> str:
    """Returns the base URL of a page's links, after its Content-Base header and its `<base>`."""
    element = document.select_one("base[href]")
    for written in (content_base, element and element.attr("href")):
        base = absolute_url(written, url) if written else None
        url = base if base and base.startswith(("http:", "https:")) else url
    return url


def link_to(
    written: str, base: str, line: int, text: str, is_needed: bool, referrer_policy: str = ""
) -> Link | None:
    """Resolves a reference as it is written. One like `mailto:`, not to the web, gives None."""
    # Keep only the part of the base that matters, so that pages share the cache of `_resolved`.
    root, folder = _root_and_folder(base)
    first = written.lstrip()[:1]
    found = _resolved(written, root if first == "/" else base if first in "#?" else folder)
    return found and Link(
        found[0], found[1], line, text, is_needed, found[2], referrer_policy, written
    )


def mark_false_front(resource: Resource, document: Document, is_challenge: bool) -> None:
    """Marks a page that came with a good status, but is a challenge or says "not found"."""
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
    """Says whether the title, the main heading or the whole text is a "not found" message."""
    heading = document.find("h1")
    text = short_text(document)
    claims = [
        title_of(document),
        " ".join(heading.text.split()) if heading else "",
        text if text and len(text) <= _VERY_SHORT else "",
    ]
    parts = (part for claim in claims for part in _TITLE_PARTS.split(claim[:300]))
    return any(map(_NOT_FOUND.fullmatch, parts))


def _links(document: Document, base: str, encoding: str | None) -> list[Link | None]:
    links: list[Link | None] = []
    page_policy = referrers.policy_of_page(document)
    has_own_policies = document.select_one(referrers.WITH_OWN_POLICY) is not None
    for element, _, value, syntax, is_needed in url_attributes(document):
        line = (element.source_line or 1) - 1
        text = _label(element)
        policy = (has_own_policies and referrers.policy_of_element(element)) or page_policy
        # Nearly every value is one URL, and taking those as they are saves time.
        for written, offset in ((value, 1),) if syntax is URL else syntax.urls(value):
            sent = as_sent(written, encoding)
            links.append(link_to(sent, base, line + offset, text, is_needed, policy))
    scripted = scripted_redirect(document)
    if scripted:
        written, script = scripted
        links.append(link_to(written, base, script.source_line or 1, "script", False, page_policy))
    for frame in document.select("iframe[srcdoc]"):
        inner = _links(parse_html(frame.attr("srcdoc") or ""), base, None)
        line = frame.source_line or 1
        links += (link._replace(line=line) for link in inner if link and link.target != base)
    return links


def _label(element: Element) -> str:
    if element.tag != "a":
        return (element.attr("alt") or "")[:MAX_TEXT]
    text = " ".join(element.text[: 10 * MAX_TEXT].split())
    if text:
        return text[:MAX_TEXT]
    image = element.find("img")
    return (element.attr("aria-label") or (image and image.attr("alt")) or "")[:MAX_TEXT]


@lru_cache(maxsize=250_000)
def _resolved(written: str, base: str) -> tuple[str, str, str] | None:
    """Gives a reference's target, fragment and flaw, or None if it is not to the web."""
    url = absolute_url(written, base)
    if url is None:
        return written.strip(), "", "invalid"
    target, _, fragment = url.partition("#")
    if target.startswith(("http:", "https:")):
        return target, fragment, ""
    return (target, "", "local_file") if target.startswith("file:") else None


@lru_cache(maxsize=16)
def _root_and_folder(base: str) -> tuple[str, str]:
    return "/".join(base.split("/", 3)[:3]), base.partition("?")[0].rpartition("/")[0] + "/"

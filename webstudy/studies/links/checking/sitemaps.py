"""Reads the URLs in a sitemap of any kind that sitemaps.org allows: XML, RSS, Atom or text."""

from lxml import etree
from scrapy.http import Response
from scrapy.utils.gz import gunzip, gzip_magic_number
from w3lib.encoding import html_to_unicode

from webstudy.items import Link
from webstudy.studies.links.checking.extraction import link_to

MAX_SITEMAP_BYTES = 50 * 1024 * 1024

_ATOM_LINKS = "./*[local-name()='entry']/*[local-name()='link'][not(@rel) or @rel='alternate']"


def links_in(response: Response) -> tuple[Link, ...]:
    """Gives the pages that a sitemap lists. Those of an index are sitemaps, and are `is_needed`."""
    body = response.body
    if gzip_magic_number(response):
        body = gunzip(body, max_size=MAX_SITEMAP_BYTES)
    parser = etree.XMLParser(recover=True, resolve_entities=False, remove_comments=True)
    root = etree.fromstring(body.lstrip() or b"<empty/>", parser)
    kind = "" if root is None else _name(root)
    written = _in_xml(root, kind) if kind else _in_text(body)
    links = (link_to(url, response.url, 0, "", kind == "sitemapindex") for url in written if url)
    return tuple(filter(None, links))


def _in_xml(root: etree._Element, kind: str) -> list[str]:
    if kind == "feed":
        return list(map(str, root.xpath(f"{_ATOM_LINKS}/@href")))
    if kind in ("rss", "RDF"):
        entries = root.iter("{*}item")
        wanted = "link"
    elif kind in ("urlset", "sitemapindex"):
        entries = root.iterchildren("*")
        wanted = "loc"
    else:
        return []
    places = (place for entry in entries for place in entry.iterchildren("*"))
    return [(place.text or "").strip() for place in places if _name(place) == wanted]


def _in_text(body: bytes) -> list[str]:
    lines = map(str.strip, html_to_unicode("charset=utf-8", body)[1].splitlines())
    return [line for line in lines if line.lower().startswith(("http://", "https://"))]


def _name(element: etree._Element) -> str:
    """Gives an element's name without its namespace, or the prefix of one that is undeclared."""
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]

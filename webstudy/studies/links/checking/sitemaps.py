"""Finds the links in a sitemap."""

from lxml import etree
from w3lib.encoding import html_to_unicode

from webstudy.pages.compression import StreamEnd, gunzip_if_gzipped
from webstudy.studies.links.checking.resolving import resolve_link
from webstudy.studies.links.items import Link

MAX_SITEMAP_BYTES = 50 * 1024 * 1024
_ATOM_LINKS = "./*[local-name()='entry']/*[local-name()='link'][not(@rel) or @rel='alternate']"


def sitemap_links(body: bytes, url: str) -> tuple[Link, ...]:
    """Returns the links in a sitemap, which may be XML, RSS, Atom or text, and may be gzipped.

    The entries of a sitemap index are sitemaps themselves, and are marked `is_needed`. Raises
    `ValueError` if the sitemap cannot be decompressed.
    """
    body, end = gunzip_if_gzipped(body, MAX_SITEMAP_BYTES)
    if end is StreamEnd.TOO_LARGE:
        raise ValueError(f"it has over {MAX_SITEMAP_BYTES:,} bytes")
    if end is not StreamEnd.COMPLETE and not body:
        raise ValueError(f"it cannot be decompressed: {end.value}")
    parser = etree.XMLParser(recover=True, resolve_entities=False, remove_comments=True)
    root = etree.fromstring(body.lstrip() or b"<empty/>", parser)
    kind = "" if root is None else _local_name(root)
    entries = _xml_sitemap_entries(root, kind) if kind else _text_sitemap_entries(body)
    is_index = kind == "sitemapindex"
    links = (resolve_link(entry, url, 0, "", is_index) for entry in entries if entry)
    return tuple(filter(None, links))


def _xml_sitemap_entries(root: etree._Element, kind: str) -> list[str]:
    if kind == "feed":
        return list(map(str, root.xpath(f"{_ATOM_LINKS}/@href")))
    if kind in ("rss", "RDF"):
        entries = root.iter("{*}item")
        url_tag = "link"
    elif kind in ("urlset", "sitemapindex"):
        entries = root.iterchildren("*")
        url_tag = "loc"
    else:
        return []
    children = (child for entry in entries for child in entry.iterchildren("*"))
    return [(child.text or "").strip() for child in children if _local_name(child) == url_tag]


def _text_sitemap_entries(body: bytes) -> list[str]:
    _, text = html_to_unicode("charset=utf-8", body)
    lines = map(str.strip, text.splitlines())
    return [line for line in lines if line.lower().startswith(("http://", "https://"))]


def _local_name(element: etree._Element) -> str:
    """Returns an element's name without its namespace, or the prefix of one that is undeclared."""
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]

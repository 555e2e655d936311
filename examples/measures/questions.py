"""The measures in measures.toml that no selector can express. Each takes a page of the algebra."""

from itertools import pairwise
from urllib.parse import urlsplit

VAGUE = {"click here", "here", "more", "read more", "learn more", "link", "this page"}


def vague_links(page):
    """Gives the links whose text does not say where they lead."""
    return [
        link
        for link in page.css("a[href]:not([aria-label], [aria-labelledby])")
        if " ".join(link.text.lower().split()).strip(".…!>» ") in VAGUE
    ]


def skips_a_heading_level(page):
    """Says whether a heading is more than one level below the one before it."""
    levels = [int(heading.name[1]) for heading in page.css("h1, h2, h3, h4, h5, h6")]
    return any(second > first + 1 for first, second in pairwise(levels))


def scripts_from_other_hosts(page):
    """Counts the scripts that come from any host but the page's own."""
    own = urlsplit(page.url).hostname
    hosts = (urlsplit(script.link).hostname for script in page.css("script[src]"))
    return sum(host not in (own, None) for host in hosts)


def link_relations(page):
    """Gives each word of each `rel`, in lower case, as a browser reads it."""
    return [word for rel in page.css("link::attr(rel)").getall() for word in rel.lower().split()]

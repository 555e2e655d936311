"""The real pages of a labelled corpus, as a web archive and as sites of the made-up web."""

import re
import struct
import tarfile
import zlib
from functools import cache
from itertools import islice, product
from string import ascii_lowercase

from benchmarks.census_peers import MAX_PAGES
from tests.madeup import warcs
from tests.madeup.replies import Reply
from tests.madeup.web import Host

_HTML = {"Content-Type": "text/html"}
# Ahead of the page's own links. A <base> of its own would send them elsewhere.
_MENU = b"<base href=/>" + b"".join(b"<a href=/%d></a>" % n for n in range(1, MAX_PAGES))


def read_pages(corpus):
    with tarfile.open(corpus) as files:
        members = (each for each in files if each.isfile() and each.name.endswith(".html"))
        pages = {each.name: files.extractfile(each).read() for each in members}
    return [pages[name] for name in sorted(pages)]


def names(count):
    return ["".join(x) + ".com" for x in islice(product(ascii_lowercase, repeat=4), count)]


def write_archive(path, pages, count):
    """The pages over and over, ten to a site, each in a gzip member as crawlers write them."""
    sites = names(count // MAX_PAGES + 1)
    with path.open("wb") as file:
        for number in range(count):
            url = f"http://{sites[number // MAX_PAGES]}/{number}"
            # Fewer pages than the corpus has are taken from all over it.
            page = pages[number * max(len(pages), count) // count % len(pages)]
            record = warcs.record(url, page, headers=_HTML)
            end = page + b"\r\n\r\n"
            file.write(_gzip_member(record.removesuffix(end), end))
    return path


def _gzip_member(start, end):
    """Of both together. To compress each page again would take longer than the census."""
    packer = zlib.compressobj(wbits=zlib.MAX_WBITS | 16)
    check = struct.pack("<II", zlib.crc32(end, zlib.crc32(start)), len(start) + len(end))
    return packer.compress(start) + packer.flush(zlib.Z_FULL_FLUSH) + _deflated(end) + check


@cache
def _deflated(data):
    return zlib.compress(data, wbits=-zlib.MAX_WBITS)


def hosts(pages, count):
    """Sites by name. Each has ten pages in its menu, and answers any other link with a page too."""
    served = [_MENU + page for page in pages]
    paths = ["/", *(f"/{number}" for number in range(1, MAX_PAGES))]

    async def any_page(hit, writer):
        url = (hit.host + hit.path).encode()
        body = served[zlib.crc32(url) % len(served)] + b"<!--%s-->" % url
        await Reply(body, headers=_HTML)(hit, writer)

    def host(site):
        first = site * MAX_PAGES
        bodies = (served[(first + n) % len(served)] for n in range(MAX_PAGES))
        in_menu = {x: Reply(body, headers=_HTML) for x, body in zip(paths, bodies, strict=True)}
        return Host(in_menu | {"/robots.txt": Reply("", 404), "*": any_page})

    return {name: host(site) for site, name in enumerate(names(count))}


def small_hosts(pages, count, size):
    """Sites of `size` pages under www., with no https."""
    menu = b"<base href=/>" + b"".join(b"<a href=/%d></a>" % n for n in range(1, size))
    paths = ["/", *(f"/{number}" for number in range(1, size))]
    # The pages' own links are disarmed, so that both sides fetch just these.
    served = [menu + re.sub(rb"(?i)\b(href|src)(?=\s*=)", rb"data-\1", page) for page in pages]

    def host(site):
        bodies = (served[(site * size + n) % len(served)] for n in range(size))
        replies = {x: Reply(body, headers=_HTML) for x, body in zip(paths, bodies, strict=True)}
        return Host(replies, https="refused")

    return {f"www.{name}": host(site) for site, name in enumerate(names(count))}

"""Replies that sloppy servers send. Each is a site, and its home page has two tables."""

import asyncio
import gzip
import zlib

import brotli

from tests.madeup.replies import Reply, page, raw, redirect

try:
    from compression import zstd
except ImportError:  # before Python 3.14
    from backports import zstd

HTML = f"<html><body>{page(title='Odd')}</body></html>\n".encode()
UNCLOSED = page(title="Odd").encode() + b"<p>Words. " * 50
GZIPPED = gzip.compress(UNCLOSED)
PACKED = {
    "GZIP": GZIPPED,
    "deflate": zlib.compress(UNCLOSED),
    "br": brotli.compress(UNCLOSED),
    "zstd": zstd.compress(UNCLOSED),
}
TYPE = b"Content-Type: text/html"
LENGTH = b"Content-Length: %d" % len(HTML)
CHUNKED = b"Transfer-Encoding: chunked"
ONE_CHUNK = b"%x\r\n%s\r\n" % (len(HTML), HTML)
RUSSIAN = "Расписание поездов на лето и цены на билеты для всех пассажиров нашего города"
JAPANESE = "これは日本語のページです。時刻表と運賃のご案内をいたします。"


def message(*headers, body=HTML, status=b"HTTP/1.1 200 OK"):
    return b"\r\n".join([status, *headers, b"", body])


def sent(*headers, **options):
    return raw(message(*headers, **options))


def and_silence(data):
    async def reply(hit, writer):
        writer.write(data)
        await asyncio.Future()

    return reply


def paused(first, rest):
    async def reply(hit, writer):
        writer.write(first)
        await asyncio.sleep(3)
        writer.write(rest)

    return reply


def by_way_of(first):
    return {"/": first, "/a/b": HTML}


def typed(*values):
    return sent(*(b"Content-Type: " + value for value in values), LENGTH)


def undeclared(text, encoding):
    html = page(title=text, body=f"<p>{text}" * 5 + "<table></table>" * 2)
    return Reply(html.encode(encoding), headers={"Content-Type": "text/html"})


MOVED = {"status": b"HTTP/1.1 302 Found", "body": b"short"}
TO_A_B = b"Location: /a/b"

SHOWN = {
    "spaces-in-name": sent(b"X Powered By: x", TYPE, LENGTH),
    "space-before-colon": sent(b"Cache-Control : x", TYPE, LENGTH),
    "empty-name": sent(b": x", TYPE, LENGTH),
    "quoted-name": sent("‘x-frame-options’: x".encode(), TYPE, LENGTH),
    "odd-hyphen": sent("X‑Odd: x".encode(), TYPE, LENGTH),
    "folded": sent(b"Content-Type:\r\n text/html", LENGTH),
    "bare-lf": raw(b"HTTP/1.0 200 OK\n" + TYPE + b"\n\n" + HTML),
    "no-reason": sent(TYPE, LENGTH, status=b"HTTP/1.1 200"),
    "http2-status": sent(TYPE, LENGTH, status=b"HTTP/2 200"),
    "early-hints": sent(TYPE, LENGTH, status=b"HTTP/1.1 103 Hints\r\nA: b\r\n\r\nHTTP/1.1 200 OK"),
    "identity": sent(TYPE, b"Transfer-Encoding: identity", LENGTH),
    "chunked-twice": sent(TYPE, CHUNKED + b", chunked", body=ONE_CHUNK + b"0\r\n\r\n"),
    "padded-chunk": sent(TYPE, CHUNKED, body=b"%x  \r\n%s\r\n0\r\n\r\n" % (len(HTML), HTML)),
    "lf-chunk": sent(TYPE, CHUNKED, body=b"%x\n%s\n0\n\n" % (len(HTML), HTML)),
    "no-last-chunk": sent(TYPE, CHUNKED, body=ONE_CHUNK),
    "too-long": sent(TYPE, b"Content-Length: %d" % (len(HTML) + 9)),
    "too-long-kept-open": and_silence(message(TYPE, b"Content-Length: %d" % (len(HTML) + 9))),
    "length-before-gzip": sent(
        TYPE, b"Content-Encoding: gzip", b"Content-Length: 900", body=GZIPPED
    ),
    "odd-transfer-encoding": sent(TYPE, b"Transfer-Encoding: none", LENGTH),
    "chunked-and-a-length": sent(
        TYPE, CHUNKED, b"Content-Length: 9999999999", body=ONE_CHUNK + b"0\r\n\r\n"
    ),
    "gzip-with-no-checksum": sent(TYPE, b"Content-Encoding: gzip", body=GZIPPED[:-8]),
    "goes-on-after-a-pause": paused(
        message(TYPE, b"Content-Length: %d" % (len(HTML) + 14), body=b"<html></html>\n"), HTML
    ),
    "robots-too-long": {
        "/": HTML,
        "/robots.txt": sent(b"Content-Length: 23", body=b"User-agent: *\n"),
    },
    **{
        f"{name.lower()}-to-the-end": sent(TYPE, b"Content-Encoding: " + name.encode(), body=body)
        for name, body in PACKED.items()
    },
    "length-twice": sent(TYPE, LENGTH, LENGTH),
    "empty-length": sent(TYPE, b"Content-Length: "),
    "negative-length": sent(TYPE, b"Content-Length: -1"),
    "unknown-encoding": sent(TYPE, b"Content-Encoding: UTF-8", LENGTH),
    "no-type": typed(),
    "type-is-no-type": typed(b"html"),
    "last-type-counts": typed(b"text/plain", b"text/html"),
    "last-valid-type-counts": typed(b"text/html", b"nonsense", b"*/*"),
    "types-in-one-line": typed(b"text/plain, text/html"),
    "status-203": Reply(HTML, 203),
    "backslashes": by_way_of(redirect("\\a\\b")),
    "redirect-cut-short": by_way_of(sent(TO_A_B, b"Content-Length: 99", **MOVED)),
    "redirect-bad-gzip": by_way_of(sent(TO_A_B, b"Content-Encoding: gzip", **MOVED)),
    "redirect-bad-chunk": by_way_of(sent(TO_A_B, CHUNKED, **MOVED)),
    "redirect-hangs": by_way_of(and_silence(message(TO_A_B, b"Content-Length: 99", **MOVED))),
    "robots-cut-short": {
        "/": HTML,
        "/robots.txt": sent(
            LENGTH, b"Content-Encoding: gzip", status=b"HTTP/1.1 404 No", body=b"x"
        ),
    },
    "refresh-header": by_way_of(Reply("", headers={"Refresh": "0; url=/a/b"})),
    "script": by_way_of("<script>\n<!--\nwindow.location.href = '/a/b';\n//-->\n</script>"),
    "onload": by_way_of("<body onload=\"location.replace('a/b')\"><noscript>Go</noscript>"),
    "windows-1251": undeclared(RUSSIAN, "cp1251"),
    "shift-jis": undeclared(JAPANESE, "shift_jis"),
}
NO_PAGE = {
    "last-type-is-text": typed(b"text/html", b"text/plain"),
    "no-type-but-text": sent(body=b"Hello " + HTML),
    "no-sniffing": sent(b"X-Content-Type-Options: nosniff"),
}
CUT = {
    "cut": sent(TYPE, LENGTH, body=HTML[:-40]),
    "cut-chunk": sent(TYPE, CHUNKED, body=ONE_CHUNK[:-40]),
    **{
        f"cut-{name.lower()}": sent(TYPE, b"Content-Encoding: " + name.encode(), body=body[:-30])
        for name, body in PACKED.items()
    },
    "cut-identity": sent(TYPE, b"Transfer-Encoding: identity", LENGTH, body=HTML[:-40]),
    "cut-odd-length": sent(TYPE, LENGTH.replace(b":", b" :"), body=HTML[:-40]),
    "cut-two-lengths": sent(TYPE, LENGTH, b"Content-Length: ", body=HTML[:-40]),
    "cut-in-script": sent(TYPE, LENGTH, body=b"<script>document.write('</html>"),
}
REFUSED_BY_LIBCURL = {
    "blank-line-first": sent(TYPE, LENGTH, status=b"\r\nHTTP/1.1 200 OK"),
    "two-spaces": sent(TYPE, LENGTH, status=b"HTTP/1.1  200 OK"),
    "version-1-2": sent(TYPE, LENGTH, status=b"HTTP/1.2 200 OK"),
    "no-colon": sent(b"no colon here", TYPE, LENGTH),
}
EVERY = SHOWN | NO_PAGE | CUT | REFUSED_BY_LIBCURL

"""Sites on which the order of answers, an encoding or a redirect could change the result."""

from tests.madeup.replies import Reply, page, redirect
from tests.studies.links.test_checking import needs_cookie, typed

SITE = "http://site.test/"
MISSING = ("broken", "missing")
LATIN = "text/html; charset=iso-8859-1"


def sitemap(*paths):
    entries = "".join(f"<url><loc>{SITE}{path}</loc></url>" for path in paths)
    return typed("application/xml", f"<urlset>{entries}</urlset>")


def test_a_page_that_the_sitemaps_address_redirects_to_is_still_read(virtual):
    pages = {"/": page("hub"), "/hub": Reply(page("/en/"), delay=0.3), "/en/": page("gone")}
    run = virtual.check(pages | {"/sitemap.xml": redirect("/en/")})
    assert run.problems == {f"{SITE}en/gone": MISSING}


def test_a_sitemap_is_read_though_it_has_moved_is_linked_and_fails_at_first(virtual):
    pages = {"/": page("map.xml"), "/map.xml": sitemap("orphan"), "/orphan": page("gone")}
    run = virtual.check(pages | {"/sitemap.xml": [Reply("", 500), redirect("/map.xml")]})
    assert run.problems == {f"{SITE}gone": MISSING}


def test_a_frame_is_read_though_it_is_linked_first(virtual):
    pages = {"/": page("f", body="<iframe src=f></iframe>"), "/f": "<img src=gone>"}
    assert virtual.check(pages, recursive=0).problems == {f"{SITE}gone": MISSING}


def test_depth_is_that_of_the_shortest_way_however_slow(virtual):
    pages = {"/": page("slow", "fast"), "/slow": Reply(page("t"), delay=0.5), "/t": page()}
    run = virtual.check(pages | {"/fast": page("further"), "/further": page("t")}, max_depth=2)
    assert (run.problems, virtual.times("/t")) == ({}, [0.5])


def test_what_a_browser_gets_right_is_not_called_broken(web, charlie):
    xhtml = '<html><script src="/docs/ok"/><p id="s"/><a href="gone">x</a></html>'
    pages = {
        "/": page("x#s", "icons", "latin", "old", "docs/cookie", "untyped", "sniffed"),
        "/x": typed("application/xhtml+xml", xhtml),
        "/icons": '<base href="/"><svg><symbol id="i"/><use href="#i"/></svg>',
        "/latin": typed(LATIN, '<a href="s?q=é">x</a>'.encode("latin-1")),
        "/old": redirect("/café"),
        "/docs/cookie": needs_cookie,
        "/untyped": typed(None, "Hello" + page("unseen")),
        "/sniffed": typed(None, page("gone-too")),
    }
    web.add("site.test", pages | dict.fromkeys(("/docs/ok", "/s?q=%E9", "/caf%E9"), "fine"))
    assert charlie(url=SITE, cookie="session=S").problems == {
        f"{SITE}gone": MISSING,
        f"{SITE}gone-too": MISSING,
        f"{SITE}untyped": ("unverified", "unreadable"),
    }

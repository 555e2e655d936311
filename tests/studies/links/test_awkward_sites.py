"""Sites on which the order of answers, an encoding or a redirect could change the result."""

from tests.madeup.replies import Reply, in_turn, page, redirect
from tests.studies.links.test_checking import needs_cookie, typed

SITE = "http://site.test/"
MISSING = ("broken", "missing")
LATIN = "text/html; charset=iso-8859-1"


def sitemap(*paths):
    entries = "".join(f"<url><loc>{SITE}{path}</loc></url>" for path in paths)
    return typed("application/xml", f"<urlset>{entries}</urlset>")


def test_a_page_that_the_sitemaps_address_redirects_to_is_still_read(web, charlie):
    pages = {"/": page("hub"), "/hub": Reply(page("/en/"), delay=0.3), "/en/": page("gone")}
    web.add("site.test", pages | {"/sitemap.xml": redirect("/en/")})
    assert charlie(url=SITE).problems == {f"{SITE}en/gone": MISSING}


def test_a_sitemap_is_read_though_it_has_moved_is_linked_and_fails_at_first(web, charlie):
    pages = {"/": page("map.xml"), "/map.xml": sitemap("orphan"), "/orphan": page("gone")}
    web.add("site.test", pages | {"/sitemap.xml": in_turn(Reply("", 500), redirect("/map.xml"))})
    assert charlie(url=SITE).problems == {f"{SITE}gone": MISSING}


def test_what_is_found_at_the_last_try_gets_one_too(web, charlie):
    first, second = (in_turn(Reply("", 500), then) for then in (page("second"), page("gone")))
    web.add("site.test", {"/": page("first"), "/first": first, "/second": second})
    assert charlie(url=SITE).problems == {f"{SITE}gone": MISSING}


def test_a_frame_is_read_though_it_is_linked_first(web, charlie):
    web.add("site.test", {"/": page("f", body="<iframe src=f></iframe>"), "/f": "<img src=gone>"})
    assert charlie(url=SITE, recursive=0).problems == {f"{SITE}gone": MISSING}


def test_depth_is_that_of_the_shortest_way_however_slow(web, charlie):
    pages = {"/": page("slow", "fast"), "/slow": Reply(page("t"), delay=0.5), "/t": page()}
    web.add("site.test", pages | {"/fast": page("further"), "/further": page("t")})
    run = charlie(url=SITE, max_depth=2)
    assert (run.problems, "/t" in web.paths("site.test")) == ({}, True)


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


def test_a_circle_of_symbolic_links_is_a_missing_file(tmp_path, charlie):
    (root := tmp_path / "public").mkdir()
    (root / "index.html").write_text(page("loop"))
    (root / "loop").symlink_to("loop")
    assert charlie(root=root).problems == {f"{root.as_uri()}/loop": MISSING}


def test_a_mirror_replaces_no_folder_of_the_users(tmp_path, web, snarf):
    web.add("site.test", {"/": page()})
    (mine := tmp_path / "own" / "site").mkdir(parents=True)
    (mine / "mine.txt").write_text("mine")
    run = snarf(url=SITE, out="own")
    assert (run.status, (mine / "mine.txt").read_text()) == (2, "mine")
    assert "is not a copy that websnarf made" in run.stderr


def test_a_mirror_stays_in_its_directory_and_survives_odd_files(tmp_path, web, snarf, browser):
    start = "<link rel=stylesheet href=bad.css><script src=s.js></script><a href=home>é</a>"
    pages = {
        "/d/": typed(LATIN, start.encode("latin-1")),
        "/d/s.js": typed("text/javascript", 'document.title = "é"'.encode("latin-1")),
        "/d/bad.css": typed("text/css", "a{background:url(x)}" + "a{color:rgb(0,0,0;}" * 700),
        "/d/home": redirect("/"),
        "/": page(),
    }
    web.add("site.test", pages)
    run = snarf(url=f"{SITE}d/", out="copy")
    assert [row["path"] for row in run.rows("files.csv")] == ["d/index.html", "d/bad.css", "d/s.js"]
    tab = browser.new_page()
    tab.goto((tmp_path / "copy/site/d/index.html").as_uri())
    assert tab.title() == "é"

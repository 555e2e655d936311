"""Copies and reports as Chromium shows them. They are in one module so that it starts once."""

from tests.madeup.replies import Reply, page, redirect
from tests.studies.links.test_checking import typed
from tests.studies.links.test_mirror import SVG, sheet


def test_the_copy_works_from_disk(web, snarf, charlie, browser):
    home = (
        '<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 4.01 Transitional//EN"><base href="/docs/sub/">'
        '<link rel=stylesheet href="/style?v=1" integrity="sha256-x" crossorigin><h1>Привет</h1>'
        '<img src="//cdn.test/logo" srcset="//cdn.test/logo 1x, /big,1.svg 2x">'
        '<a href="../old#end">next</a><a href="item?id=1">1</a><a href="item?id=2">2</a>'
        '<a href="/up">up</a><a href="gone">gone</a><a href="/docs/sub">sub</a>'
    )
    pages = {
        "/docs/": Reply(
            home.encode("koi8-r"), headers={"Content-Type": "text/html; charset=koi8-r"}
        ),
        "/style": sheet('@import "/css/more.css";'),
        "/css/more.css": sheet("h1 { color: rgb(1, 2, 3); background: url(../paper.svg) }"),
        "/paper.svg": SVG,
        "/big,1.svg": SVG,
        "/docs/old": redirect("/docs/new.php", 301),
        "/docs/new.php": page("/docs/", title="New", body="<p id=end>"),
        "/docs/sub": page(title="Sub"),
        "/docs/sub/item?id=1": page(title="One"),
        "/docs/sub/item?id=2": page(title="Two"),
    }
    web.add("site.test", pages)
    web.add("cdn.test", {"/logo": SVG})
    run = snarf(url="http://site.test/docs/")
    assert (run.status, run.stderr) == (1, "")
    assert run.problems["http://site.test/docs/sub/gone"] == ("broken", "missing")
    assert len(run.rows("files.csv")) == 10
    assert "/up" not in web.paths("site.test")

    tab = browser.new_page()
    failed = []
    tab.on("requestfailed", lambda request: failed.append(request.url))
    tab.goto((run.folder / "report.html").as_uri())
    assert (tab.title(), tab.locator(".cards dd").all_inner_texts()[:2]) == ("Mirror", ["10", "5"])
    assert "/docs/sub/gone" in tab.inner_text("#targets + details")
    tab.get_by_role("link", name="Open the copy").click()
    tab.wait_for_url("**/docs/index.html")
    assert (tab.inner_text("h1"), tab.evaluate("document.compatMode")) == ("Привет", "BackCompat")
    assert tab.evaluate("getComputedStyle(document.querySelector('h1')).color") == "rgb(1, 2, 3)"
    assert (tab.evaluate("document.images[0].naturalWidth"), failed) == (7, [])
    assert tab.get_attribute("text=up", "href") == "http://site.test/up"
    for text, title in (("next", "New"), ("1", "One"), ("2", "Two"), ("sub", "Sub")):
        with tab.expect_navigation():
            tab.click(f"text={text}")
        assert tab.title() == title
        tab.go_back()

    copy = charlie(root=run.folder / "site", external=0, out="check")
    assert (copy.status, copy.problems, copy.summary["orphans"]) == (0, {}, 0)


def test_assets_on_other_hosts_and_what_a_browser_refuses_from_disk(web, snarf, browser):
    icons = (
        '<svg xmlns="http://www.w3.org/2000/svg"><linearGradient id="g"/><symbol id="i">'
        '<rect width="5" height="5" fill="url(#g)"/></symbol></svg>'
    )
    home = (
        "<meta http-equiv=Content-Security-Policy content=\"default-src site.test 'nonce-a'\">"
        "<link rel=stylesheet href=https://cdn.test/s.css><p>Привет</p>"
        "<img src=//cdn.test/moved><img data-src=//img.test/lazy.svg>"
        "<svg><use href=/icons.svg#i /></svg><a href=//cdn.test/page>page</a>"
        "<script src=//cdn.test/lazy.js></script><iframe src=//img.test/frame></iframe>"
        "<a href=app>app</a>"
    )
    script = "document.title = 'é'; document.images[1].src = document.images[1].dataset.src"
    web.add(
        "site.test",
        {
            "/": Reply(home.encode("cp1251"), headers={"Content-Type": "text/html;charset=cp1251"}),
            "/icons.svg": Reply(icons, headers=SVG.headers),
            "/app": "<script type=module src=//cdn.test/lazy.js></script>",
        },
    )
    rules = "@import '//img.test/more.css'; p::after { content: 'Я'; mask: url(m.svg) }"
    web.add(
        "cdn.test",
        {
            "/s.css": sheet(rules.encode("cp1251")),
            "/m.svg": SVG,
            "/moved": redirect("http://img.test/logo"),
            "/lazy.js": script,  # it is served as a page, as by PHP
        },
    )
    more = sheet("p { color: rgb(1, 2, 3); background: url(/logo) }")
    web.add("img.test", {"/more.css": more, "/frame": "<img src=logo>", "*": SVG})
    run = snarf(url="http://site.test/", cookie="session=secret")
    assert (run.status, "/page" in web.paths("cdn.test")) == (0, False)
    assert {hit.host for hit in web.hits if "cookie" in hit.headers} == {"site.test"}
    rows = run.rows("files.csv")
    assert sum(row["path"].startswith("_hosts/") for row in rows) == 8
    assert [row["path"] for row in rows if row["blocked_on_disk"]] == ["app.html"]
    assert "app.html (module scripts)" in run.stdout

    tab = browser.new_context(offline=True).new_page()
    failed = []
    tab.on("requestfailed", lambda request: failed.append(request.url))
    tab.goto((run.folder / "site" / "index.html").as_uri())
    tab.wait_for_function("[...document.images].every(image => image.naturalWidth == 7)")
    style = "getComputedStyle(document.querySelector('p'), '::after')"
    assert tab.evaluate(f"[{style}.color, {style}.content]") == ["rgb(1, 2, 3)", '"Я"']
    assert (tab.title(), tab.inner_text("p"), failed) == ("é", "Привет", [])
    assert tab.evaluate("document.querySelector('use').getBBox().width") == 5
    assert tab.frames[1].evaluate("document.images[0].naturalWidth") == 7


def test_a_mirror_stays_in_its_directory_and_survives_odd_files(tmp_path, web, snarf, browser):
    start = "<link rel=stylesheet href=bad.css><script src=s.js></script><a href=home>é</a>"
    pages = {
        "/d/": typed("text/html; charset=iso-8859-1", start.encode("latin-1")),
        "/d/s.js": typed("text/javascript", 'document.title = "é"'.encode("latin-1")),
        "/d/bad.css": typed("text/css", "a{background:url(x)}" + "a{color:rgb(0,0,0;}" * 700),
        "/d/home": redirect("/"),
        "/": page(),
    }
    web.add("site.test", pages)
    run = snarf(url="http://site.test/d/", out="copy")
    assert [row["path"] for row in run.rows("files.csv")] == ["d/index.html", "d/bad.css", "d/s.js"]
    tab = browser.new_page()
    tab.goto((tmp_path / "copy/site/d/index.html").as_uri())
    assert tab.title() == "é"


def test_a_report_of_7000_problems(tmp_path, charlie, browser):
    links = "\n".join(f"<a href=gone-{n}>&lt;img src=x&gt;</a>" for n in range(7000))
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "index.html").write_text(links)
    run = charlie(root=tmp_path / "site")
    assert len(run.rows("problems.csv")) == 7000
    tab = browser.new_page(viewport={"width": 360, "height": 700})
    tab.goto((run.folder / "report.html").as_uri())
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    assert (tab.locator("img").count(), tab.locator("*").count() < 15_000) == (0, True)
    tab.locator("#pages + details summary").click()
    assert "and 6,950 more" in tab.locator("#pages + details").inner_text()

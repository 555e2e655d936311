"""`scrapy serve`, in Chromium. These tests are in one module so that they share the browser."""

import re
import signal
import threading

import pytest

from tests.madeup import processes, replies, warcs
from tests.madeup.replies import DATA_TABLE, Reply, page, redirect
from tests.studies.links.test_mirror import SVG, sheet
from tests.studies.search.stand_ins import api
from webstudy.web.highlighter import highlight


def test_the_highlighter_marks_only_what_is_shown_and_leads_back_to_itself(web, serve, browser):
    html = (
        "<!doctype html><title>c++ title</title><link rel=stylesheet href=s.css crossorigin>"
        "<meta http-equiv=Content-Security-Policy content=\"default-src 'self'\">"
        "<script>document.title = 'c++ ran'</script><body onload=\"document.title = 'ran'\">"
        "<h1 title='c++'>Привет C<b>+</b>+, not ccc</h1><img src=i.svg><textarea>c++</textarea>"
        "<a href='next?a=1&b=2#end' target=_blank>next</a>"
    )
    koi8 = Reply(html.encode("koi8-r"), headers={"Content-Type": "text/html; charset=koi8-r"})
    pages = {
        "/": redirect("/d/"),
        "/d/": koi8,
        "/d/next?a=1&b=2": "<p id=end>more c++<img src=i.svg>",
    }
    base = web.serve(pages | {"/d/s.css": sheet("h1 { color: rgb(1, 2, 3) }"), "/d/i.svg": SVG})
    site, tab = serve("--allow-private"), browser.new_page()
    tab.goto(site.url)
    tab.get_by_label("Page", exact=True).fill(base)
    tab.get_by_label("Word", exact=True).fill("c++")
    with tab.expect_navigation():
        tab.get_by_role("button", name="Highlight").click()
    assert "".join(tab.locator("mark").all_inner_texts()) == "C++"
    assert (tab.title(), tab.inner_text("h1")) == ("c++ title", "Привет C++, not ccc")
    assert tab.get_attribute("h1", "title") == tab.input_value("textarea") == "c++"
    facts = "[getComputedStyle(document.querySelector('h1')).color, origin, document.compatMode]"
    assert tab.evaluate(facts) == ["rgb(1, 2, 3)", "null", "CSS1Compat"]
    assert tab.evaluate("document.images[0].naturalWidth") == 7
    with tab.expect_navigation():
        tab.get_by_text("next").click()
    assert (tab.url.startswith(site.url), tab.url.endswith("#end")) == (True, True)
    assert tab.locator("mark").all_inner_texts() == ["c++"]
    assert tab.evaluate("document.images[0].naturalWidth") == 7


def test_a_pasted_census_is_stopped_resumed_and_sampled_without_scripts(web, serve, browser):
    is_back = threading.Event()
    web.add("quick.com", {"/": f"<h1>Quick</h1>{DATA_TABLE}"})
    web.add("slow.com", {"/": replies.once(is_back.is_set, f"<h1>Slow</h1>{DATA_TABLE}")})
    site, tab = serve(), browser.new_page(java_script_enabled=False)
    tab.goto(site.url)
    typed = "\nOne\tTwo\nquick.com\ta.org\n</textarea>\t\nhttps://slow.com/list.txt\tb.org"
    tab.get_by_label("Sites:").fill(typed)
    tab.get_by_role("button", name="Count these sites").click()
    assert "choose, as in column=One" in tab.inner_text("[role=alert]")
    assert tab.get_by_label("Sites:").input_value() == typed
    tab.get_by_label("Column").fill("One")
    tab.get_by_role("button", name="Count these sites").click()
    tab.frame_locator("iframe").get_by_text("1 of 2 names").wait_for()
    tab.get_by_role("button", name="Stop").click()
    assert "It was stopped" in site.outcome(tab).text
    assert "It was stopped" in site.get().text

    is_back.set()
    tab.goto(site.url)
    tab.get_by_role("button", name="Resume the census").click()
    tab.wait_for_url("**/jobs/*")
    tab.goto(site.outcome(tab).url)
    assert "line 4: skipped" in tab.inner_text("nav[aria-label=Site]")
    assert web.paths("quick.com").count("/") == 1
    assert "/list.txt" not in web.paths("slow.com")
    tab.get_by_role("link", name="Draw a sample to label").click()
    tab.get_by_role("button", name="Draw the sample").click()
    tab.wait_for_url("**/label/**")
    frames = [site.get(tab.url.replace(f"{site.url}label", "label-frame"), n=n) for n in (1, 2)]
    assert {re.search("<h1.*?>(.*?)<", each.text)[1] for each in frames} == {"Quick", "Slow"}


def test_the_highlighters_bar_covers_no_menu(browser):
    tab = browser.new_page(viewport={"width": 360, "height": 600})
    for position in ("static", "absolute", "fixed"):
        html = f"<!doctype html><nav style='position: {position}; top: 0'>Menu</nav>"
        tab.set_content(highlight(html.encode(), "text/html", "http://a.test/", "x", "http://us/h"))
        bar, menu = (tab.locator(name).bounding_box() for name in ("webstudy-notice", "nav"))
        assert 0 == bar["y"] < bar["height"] <= menu["y"] < 200


def test_a_check_shows_its_progress_and_then_its_report(web, serve, browser):
    seen = threading.Event()
    web.add("site.test", {"/": page("4"), "/4": replies.once(seen.is_set, page("5"))})
    site, tab = serve(), browser.new_page()
    tab.goto(site.url)
    tab.get_by_label("Start page").fill("http://site.test/")
    tab.get_by_role("button", name="Check").click()
    tab.get_by_role("button", name="Stop").focus()
    tab.get_by_role("status").filter(has_text="URLs").wait_for()
    assert tab.evaluate("document.activeElement.textContent") == "Stop"
    seen.set()
    tab.wait_for_url("**/report.html")
    assert "http://site.test/5" in tab.inner_text("main")
    tab.get_by_role("link", name="The front page").click()
    assert re.search(r"complete .*\s+url=http://site.test/", tab.inner_text(".group:has(.files)"))
    with tab.expect_download() as download:
        tab.get_by_text("problems.csv").click()
    assert "broken,missing,http://site.test/5" in download.value.path().read_text()


def test_a_search_asks_only_the_chosen_engines(tmp_path, web, serve, browser):
    found = api(lambda query: {"hits": [{"title": f"On {query['query']}", "objectID": "7"}]})
    for host in ("hn.algolia.com", "ours.test"):
        web.add(host, {"*": found})
    config = tmp_path / "engines.toml"
    config.write_text('[engines.ours]\nlike = "hackernews"\nurl = "https://ours.test/"')
    site, tab = serve("--engines", config), browser.new_page()
    tab.goto(site.url)
    tab.get_by_label("Query").fill("-s tables=1")
    tab.get_by_label("ours ours.test").uncheck()
    tab.get_by_role("button", name="Search").click()
    assert tab.inner_text("[role=alert]") == "Choose at least one engine."
    for engine in ("ours ours.test", "hackernews hn.algolia.com"):
        tab.get_by_label(engine).check()
    tab.get_by_role("button", name="Search").click()
    tab.wait_for_url("**/report.html")
    assert tab.locator("ol a").all_inner_texts() == ["On -s tables=1"]
    assert tab.locator("tbody th").all_inner_texts() == ["ours", "hackernews"]
    with tab.expect_download() as download:
        tab.get_by_role("link", name="results.csv").click()
    assert "On -s tables=1" in download.value.path().read_text()


def test_a_killed_server_leaves_no_job_and_its_pages_go_on_after_a_restart(web, serve, browser):
    web.add("site.test", {"/": page("slow"), "/slow": replies.hang})
    old, form, progress = serve(), browser.new_page(), browser.new_page()
    form.goto(old.url)
    form.get_by_label("Start page").fill("http://site.test/typed")
    form.get_by_label("Follow links").uncheck()
    job = old.post("check", url="http://site.test/", recursive="on").url
    progress.goto(job)
    processes.wait_until(lambda: "/slow" in web.paths("site.test"))
    old.expected_status = -signal.SIGKILL
    old.process.kill()
    old.process.poll(timeout=60)

    new = serve("--port", old.url.strip("/").rpartition(":")[2])
    progress.get_by_role("link", name="The report, as far as it got").wait_for()
    form.get_by_role("button", name="Check").click()
    assert "out of date" in form.inner_text("[role=alert]")
    assert form.get_by_label("Start page").input_value() == "http://site.test/typed"
    assert not form.get_by_label("Follow links").is_checked()
    assert "Running" not in new.get().text
    form.get_by_role("button", name="Check").click()
    form.wait_for_url("**/jobs/*")
    stale_stop = new.post(job.removeprefix(new.url), token="of the old server")
    assert (stale_stop.status_code, "Send it again" in stale_stop.text) == (403, True)


def test_another_site_starts_no_job_and_reads_no_report(tmp_path, web, serve, browser):
    (run := tmp_path / "reports" / "mine" / "site").mkdir(parents=True)
    for folder in (tmp_path, run.parent, run):
        for name in ("report.html", "summary.json", "links.sqlite"):
            (folder / name).write_text("secret")
    (run.parent / "out.json").symlink_to(tmp_path / "summary.json")
    (copies := run.parent / "pages").mkdir()
    for name in ("copy.html", "chart.svg", "notes.json"):
        (copies / name).write_text("secret")
    (copies / "out.svg").symlink_to(tmp_path / "summary.json")
    site = serve("--allow-private")
    assert site.get("reports/mine/pages/chart.svg").text == "secret"
    assert "sandbox" in site.get("reports/mine/pages/copy.html").headers["Content-Security-Policy"]
    report = "reports/mine/report.html"
    assert site.get(report).text == "secret"
    hidden = (
        "mine/links.sqlite",
        "mine/out.json",
        "mine/site/report.html",
        "mine/pages/out.svg",
        "mine/pages/notes.json",
        "mine/pages/..%2Fsite/report.html",
        "mine%2F..%2F../report.html",
    )
    assert {site.get(f"reports/{path}").status_code for path in hidden} == {404}
    assert site.get(report, headers={"Host": "rebound.test"}).status_code == 403
    assert site.post("search", q="a", token="guess").status_code == 403
    for foreign in (
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
        {"Origin": "http://other.test"},
    ):
        forged = site.post("search", foreign, q="a", token="guess")
        assert (forged.status_code, "<form" in forged.text) == (403, False)

    other = web.serve(
        {
            "/": f"<form method=post action={site.url}search><input name=q value=a></form>"
            f"<iframe src={site.url}{report}></iframe>"
            f"<img src='{site.url}highlight?word=a&url=http://127.0.0.1:{web.ports['http']}/bait'>"
        }
    )
    tab = browser.new_page()
    tab.goto(other)
    assert (
        tab.evaluate("url => fetch(url).then(x => x.text(), () => 'refused')", site.url + report)
        == "refused"
    )
    assert "secret" not in tab.frames[1].content()
    with tab.expect_navigation() as navigation:
        tab.evaluate("document.forms[0].submit()")
    assert navigation.value.status == 403
    assert "/bait" not in [hit.path for hit in web.hits]
    assert "Running" not in site.get().text


def test_marks_move_nothing(browser):
    texts = (
        "one big word after",
        "<i>one big</i> <i>word after</i>",
        "one big <b>word</b> after",
        "one <!-- a comment --> big word after",
    )
    html = "<!doctype html><style>mark { padding: 9px } div { gap: 20px }</style>" + "".join(
        f"<div style='display: {box}'>{text}<u>end</u></div>"
        for box in ("block", "flex", "inline-flex", "grid", "flex; flex-direction: column")
        for text in texts
    )
    marked = highlight(html.encode(), "text/html", "http://a.test/", "big word", "http://us/h")
    tab, places = browser.new_page(), []
    for markup in (html, marked):
        tab.set_content(markup)
        script = "ends => ends.flatMap(end => [end.offsetLeft, end.offsetTop])"
        places.append(tab.locator("u").evaluate_all(script))
    assert tab.locator("mark").count() >= 20
    assert places[1] == pytest.approx(places[0], abs=1)


def test_labelling_by_keyboard(web, census, serve, browser):
    outside = web.serve({"*": "x"})
    hostile = (
        f"<meta http-equiv=refresh content='0;url={outside}/refresh'><script>document.write('ran')"
        f"</script><link rel=stylesheet href={outside}/a.css><img src={outside}/a.png>"
        f"<style>.shut {{ display: none }}</style><a href={outside}/link>link</a>{'<br>' * 200}"
        f"<h2>Context</h2><div class=shut>{DATA_TABLE}</div>"
    )
    archive = census.folder / "a.warc"
    archive.write_bytes(b"".join(warcs.record(f"http://{x}.com/", hostile) for x in "abc"))
    census(source=archive, out="reports/run")
    run = census.report("--sample", 3, out="reports/run")
    site, tab = serve(), browser.new_page()

    def press(key):
        with tab.expect_navigation():
            tab.keyboard.press(key)
        return [row["label"] for row in run.rows("sample.csv")]

    tab.goto(site.url)
    with tab.expect_navigation():
        tab.get_by_role("link", name="Label its sample").click()
    frame = tab.frame_locator("iframe")
    frame.locator("table").wait_for(state="visible")
    assert 0 < frame.locator("table").bounding_box()["y"] < tab.viewport_size["height"]
    assert frame.locator("body").inner_text().split()[:2] == ["link", "Context"]
    frame.locator("table").click()
    tab.locator("h1:focus").wait_for()
    assert press("d") == ["data", "", ""]
    assert press("s") == ["data", "", ""]
    assert press("L") == ["data", "", "layout"]
    assert "1 table still without a label" in tab.inner_text("main")
    press("ArrowRight")
    press("ArrowLeft")
    assert "You labelled it data" in tab.inner_text("main")
    assert press("l") == ["layout", "", "layout"]
    assert web.hits == []

    forged = {"page_id": "a.com#1", "table_index": 0, "label": "data"}
    assert site.post("label/run", token="x", **forged).status_code == 403
    assert site.post("label/run", **forged | {"table_index": 5}).status_code == 409
    assert (
        site.get("label/other").status_code == site.get("label-frame/run", n=9).status_code == 404
    )

    tab.goto(f"{site.url}label/run?n=4")
    press("a")
    assert "Corrected by 2 labelled tables" in tab.inner_text("main")
    copy = tab.locator("a[href^='copies/']").first.get_attribute("href")
    served = site.get(f"reports/run/{copy}")
    assert ("Context" in served.text, "Content-Disposition" in served.headers) == (True, False)
    tab.goto(f"{site.url}label/run?n=1")
    press("d")
    assert ("Corrected by" in run.report(), "corrected" in run.summary) == (False, False)
    assert "Corrected by" in site.post("label-apply/run").text
    sample = run.folder / "sample.csv"
    sample.write_text(sample.read_text().replace("layout", "data"))
    report = site.get("reports/run/report.html").text
    assert ("Corrected by" in report, "sample.csv has changed since" in report) == (False, True)


def test_a_wrapper_differs_from_the_long_table_in_it(census, serve, browser):
    inner = "<table>" + "<tr><td>a<td>1" * 200 + "</table>"
    archive = census.folder / "a.warc"
    archive.write_bytes(warcs.record("http://a.com/", f"<table><tr><td>{inner}</table>"))
    census(source=archive, out="reports/run")
    run = census.report("--sample", 2, out="reports/run")
    site, tab = serve(), browser.new_page(viewport={"width": 360, "height": 640})
    tables = tab.frame_locator("iframe").locator("table")
    looks = "x => [getComputedStyle(x).opacity, getComputedStyle(x.rows[0].cells[0]).outlineStyle]"
    seen = {}
    for number in (2, 1):
        tab.goto(f"{site.url}label/run?n={number}")
        seen[tab.inner_text("p strong")] = [table.evaluate(looks) for table in tables.all()]
    assert seen == {
        "1 row, 1 column, holds another table.": [["1", "dashed"], ["0.35", "none"]],
        "200 rows, 2 columns.": [["1", "none"], ["1", "dashed"]],
    }

    def top_after(key):
        tab.keyboard.press(key)
        return tables.first.bounding_box()["y"]

    assert 640 > top_after("Home") > top_after("ArrowDown") > top_after("PageDown")
    tab.keyboard.down("Tab")
    tab.locator("iframe").focus()
    assert top_after("End") < -2000
    with tab.expect_navigation():
        tab.keyboard.press("l")
    assert run.rows("sample.csv")[0]["label"] == "layout"

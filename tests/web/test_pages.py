"""`scrapy serve`, in Chromium."""

import re
import signal
import threading

from tests.madeup import processes, replies
from tests.madeup.replies import Reply, page, redirect
from tests.studies.links.test_mirror import SVG, sheet
from tests.studies.search.test_searching import api
from webstudy.runs.unfinished import leave_note
from webstudy.web.runs import runs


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


def test_a_check_shows_its_progress_and_then_its_report(web, serve, browser):
    seen = threading.Event()
    # Progress is told with the first page that comes after half a second.
    pages = {"/3": Reply(page("4"), delay=0.7), "/4": replies.once(seen.is_set, page("5"))}
    web.add("site.test", {"/": page("3"), **pages})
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
    old.process.wait()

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


def test_jobs_are_few_and_can_be_stopped(tmp_path, web, serve):
    web.add("site.test", {"/": page("slow"), "/slow": replies.hang})
    site = serve()
    jobs = [site.post("check", url="http://site.test/", recursive="on") for _ in range(3)]
    assert [job.status_code for job in jobs] == [200, 200, 503]
    assert 'value="http://site.test/"' in jobs[2].text
    site.post(jobs[0].url.removeprefix(site.url))
    assert "It was stopped" in site.outcome(jobs[0]).text
    assert site.post("check", url="http://site.test/").status_code == 200
    site.process.send_signal(signal.SIGHUP)
    assert site.process.wait() == 0
    statuses = [run.status for run in runs(tmp_path / "reports")]
    assert (len(statuses), "running" in statuses) == (3, False)


def test_a_job_ends_at_its_time_limit_and_every_run_can_be_reached(tmp_path, web, serve):
    for number in range(120):
        leave_note(tmp_path / "reports" / str(number), {"q": f"query {number}"}, [])
    web.add("site.test", {"/": replies.hang})
    site = serve(WEBSTUDY_JOB_TIMEOUT=2)
    assert "ran out of time" in site.outcome(site.post("check", url="http://site.test/")).text
    shown = [site.get().text]
    while older := re.search(r'page=(\d+)#runs">Older', shown[-1]):
        shown.append(site.get(page=older[1]).text)
    assert sorted(map(int, re.findall(r"query (\d+)", "".join(shown)))) == list(range(120))

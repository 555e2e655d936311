"""The spiders read sloppy replies as Chromium does."""

import shutil

import pytest

from tests.conftest import Runner, missing
from tests.fetching.odd_replies import CUT, EVERY, NO_PAGE, REFUSED_BY_LIBCURL, SHOWN
from tests.madeup.replies import page
from tests.madeup.web import Web

ONLY_OVER_HTTPS = {"br-to-the-end", "zstd-to-the-end"}
UNDECLARED = {"windows-1251", "shift-jis"}  # a frame would take the encoding of its parent
# Each other site is a frame of one page, whose script may read them all. That is far less work
# than a navigation and a process for each.
ONE_RENDERER = ["--disable-site-isolation-trials", "--disable-web-security", "--disable-gpu"]
SHOW_IN_FRAMES = """sites => Promise.all(sites.map(async ([name, selector, count]) => {
    const frame = document.body.appendChild(document.createElement("iframe"));
    const find = selector => frame.contentDocument?.querySelectorAll(selector).length ?? 0;
    // On a busy machine Chromium may be late, or hear of a cut before it has read the body.
    for (const seconds of [6, 12, 24]) {
        if (find(selector) >= count) break;
        frame.src = `http://${name}.test/`;
        for (let tick = 0; tick < 10 * seconds && find(selector) < count; tick++)
            await new Promise(resume => setTimeout(resume, 100));
    }
    return [name, frame.contentDocument?.title, find("table")];
}))"""
LINKED = [
    *(name for name, pages in SHOWN.items() if not isinstance(pages, dict)),
    *(name for name in SHOWN if name.startswith(("redirect", "backslashes"))),
]


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    with Web(folder) as web:
        for name, pages in EVERY.items():
            web.add(f"{name}.test", pages)
        web.add("start.test", page(*(f"http://{name}.test/#gone" for name in LINKED)))
        yield Runner(web, folder)


@pytest.fixture(scope="module")
def runs(odd):
    """Three crawls of the odd sites. They run at once, since each mostly waits for slow replies."""
    names = odd.folder / "odd.txt"
    names.write_text("\n".join(f"{name}.test" for name in EVERY))
    checker = Runner(odd.web, odd.folder, "charliespider")
    started = {
        "direct": odd.start(domains=names, out="direct"),
        "proxied": odd.start(domains=names, proxy=True, out="proxied"),
        "links": checker.start(url="http://start.test/", out="links"),
    }
    return {out: odd.finish(process, out) for out, process in started.items()}


def surveyed(run):
    assert (run.status, run.stderr) == (0, "")
    return {name.removesuffix(".test"): row for name, row in run.sites.items()}


@pytest.fixture(scope="module")
def sites(runs):
    return surveyed(runs["direct"])


@pytest.fixture(scope="module")
def in_chromium(odd):
    """The title and the number of tables that Chromium shows for each site."""
    from playwright.sync_api import sync_playwright

    rules = f"--host-resolver-rules=MAP *.test 127.0.0.1:{odd.web.ports['http']}, MAP * ~NOTFOUND"
    program = shutil.which("chromium") or missing("chromium")
    names = EVERY.keys() - CUT.keys() - ONLY_OVER_HTTPS - UNDECLARED
    awaited = [[name, "pre", 1] if name in NO_PAGE else [name, "table", 2] for name in names]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[rules, *ONE_RENDERER])
        tab = browser.new_page(viewport={"width": 100, "height": 100})
        tab.goto("http://start.test/")
        shown = tab.evaluate(SHOW_IN_FRAMES, awaited)
        for name in UNDECLARED:
            tab.goto(f"http://{name}.test/")
            shown.append(
                (name, tab.title(), tab.evaluate("document.querySelectorAll('table').length"))
            )
        browser.close()
    return {name: (title, tables) for name, title, tables in shown}


def test_the_census_counts_what_chromium_shows(sites, in_chromium):
    ours = {name: (sites[name]["title"], int(sites[name]["tables"])) for name in in_chromium}
    assert {name for name in ours if ours[name] != in_chromium[name]} == set(REFUSED_BY_LIBCURL)
    assert {sites[name]["tables"] for name in SHOWN} == {"2"}


def test_a_reply_that_is_not_counted_gets_the_right_outcome(sites):
    kinds = (
        (SHOWN, "ok"),
        (NO_PAGE, "not_html"),
        (CUT, "reset"),
        (REFUSED_BY_LIBCURL, "http_error"),
    )
    expected = {name: outcome for names, outcome in kinds for name in names}
    assert {name: row["outcome"] for name, row in sites.items()} == expected


def test_the_same_holds_through_a_proxy(runs, sites):
    assert surveyed(runs["proxied"]) == sites


def test_the_link_checker_finds_the_anchors_of_every_page_that_is_shown(runs):
    problems = runs["links"].problems
    assert set(problems.values()) == {("warning", "fragment")}
    assert len(problems) == len(LINKED)


def test_the_link_checker_follows_a_refresh_and_a_script(web, charlie):
    web.add("a.test", {"/": page("/moved"), "/moved": "<script>location = '/gone'</script>"})
    run = charlie(url="http://a.test/")
    assert run.problems == {"http://a.test/gone": ("broken", "missing")}

"""The spiders read sloppy replies as Chromium does."""

import shutil
from contextlib import suppress

import pytest

from tests.conftest import Runner, missing
from tests.fetching.odd_replies import CUT, EVERY, NO_PAGE, REFUSED_BY_LIBCURL, SHOWN
from tests.madeup.replies import page
from tests.madeup.web import Web

ONLY_OVER_HTTPS = {"br-to-the-end", "zstd-to-the-end"}


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    with Web(folder) as web:
        for name, pages in EVERY.items():
            web.add(f"{name}.test", pages)
        yield Runner(web, folder)


def surveyed(run):
    assert (run.status, run.stderr) == (0, "")
    return {name.removesuffix(".test"): row for name, row in run.sites.items()}


@pytest.fixture(scope="module")
def sites(odd):
    return surveyed(odd(names=[f"{name}.test" for name in EVERY]))


@pytest.fixture(scope="module")
def in_chromium(odd):
    """The title and the number of tables that Chromium shows for each site."""
    from playwright.sync_api import Error, sync_playwright

    rules = f"--host-resolver-rules=MAP *.test 127.0.0.1:{odd.web.ports['http']}, MAP * ~NOTFOUND"
    program, shown = shutil.which("chromium") or missing("chromium"), {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[rules])
        tab = browser.new_page()
        for name in EVERY.keys() - CUT.keys() - ONLY_OVER_HTTPS:
            awaited = "pre" if name in NO_PAGE else "table >> nth=1"
            # On a busy machine Chromium may be late, or hear of a cut before it has read the body.
            for seconds in (3, 10, 20):
                with suppress(Error):  # a navigation is interrupted by the page's own
                    tab.goto(f"http://{name}.test/", wait_until="commit")
                with suppress(Error):  # the comparison will name the site
                    tab.wait_for_selector(awaited, state="attached", timeout=1000 * seconds)
                    break
            shown[name] = (tab.title(), tab.locator("table").count())
            tab.goto("about:blank")
        browser.close()
    return shown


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


def test_the_same_holds_through_a_proxy(odd, sites):
    run = odd(names=[f"{name}.test" for name in EVERY], proxy=True, out="proxied")
    assert surveyed(run) == sites


def test_the_link_checker_finds_the_anchors_of_every_page_that_is_shown(odd):
    direct = [name for name, pages in SHOWN.items() if not isinstance(pages, dict)]
    redirected = [name for name in SHOWN if name.startswith(("redirect", "backslashes"))]
    odd.web.add("start.test", page(*(f"http://{name}.test/#gone" for name in direct + redirected)))
    run = Runner(odd.web, odd.folder, "charliespider")(url="http://start.test/", out="links")
    assert set(run.problems.values()) == {("warning", "fragment")}
    assert len(run.problems) == len(direct + redirected)


def test_the_link_checker_follows_a_refresh_and_a_script(web, charlie):
    web.add("a.test", {"/": page("/moved"), "/moved": "<script>location = '/gone'</script>"})
    run = charlie(url="http://a.test/")
    assert run.problems == {"http://a.test/gone": ("broken", "missing")}

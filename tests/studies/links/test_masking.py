"""Different pages that have all become one and the same page are not believed."""

import shutil

import pytest

from tests.madeup.replies import Reply, page, redirect
from tests.studies.links.virtual import SITE, VirtualSite
from webstudy.studies.links.results.changes import compare

NOTICE = "<title>Down for maintenance</title><h1>Back soon</h1>"


def site_of(size):
    pages = {f"/p{n}": page("gone", title=f"Minutes {n}") for n in range(size)}
    return pages | {"/": page(*pages, title="Home")}


def each_of(pages, reply_for):
    return {path: reply_for(number, path) for number, path in enumerate(pages) if path != "/"}


def login(number, path):
    token = f"<input type=hidden value={path}><script>nonce = {number}</script>"
    return f"<title>Log in</title>{token} at 12:0{number}:00, request 7f3a{number}9c21"


WHOLE_SITE = {
    "a notice": lambda pages: {"*": NOTICE},
    "one that names the page": lambda pages: {x: f"{NOTICE} '{x}' is closed" for x in pages},
    "a redirect to one": lambda pages: {"*": redirect("/down"), "/down": NOTICE},
    "a permanent one": lambda pages: {"*": redirect("/down", 301), "/down": NOTICE},
    "only the start redirects": lambda pages: pages | {"/": redirect("/down"), "/down": NOTICE},
}
ALL_BUT_THE_START = {
    "a login": lambda pages: pages | each_of(pages, login),
    "a login elsewhere": lambda pages: (
        pages | each_of(pages, lambda _, path: redirect(f"http://sso.test/in?next={path}"))
    ),
    "a login that is not linked": lambda pages: each_of(pages, login) | {"/": "Welcome"},
    "a notice, and errors behind it": lambda pages: {"/": NOTICE, "*": Reply("", 503)},
}


@pytest.mark.parametrize(
    ("change", "size"),
    [
        *((change, size) for change in WHOLE_SITE for size in (1, 9)),
        *((change, size) for change in ALL_BUT_THE_START for size in (2, 9)),
    ],
)
def test_such_a_check_is_incomplete_and_mends_nothing(tmp_path, change, size):
    pages = site_of(size)
    masked = (WHOLE_SITE | ALL_BUT_THE_START)[change](pages)
    virtual = VirtualSite(tmp_path / "run")
    assert virtual.check(pages, external=0).status == 1
    shutil.copytree(virtual.folder, tmp_path / "old")
    assert [virtual.check(masked, external=0).status for _ in range(2)] == [3, 3]
    VirtualSite(tmp_path / "fresh").check(masked, external=0)
    for new in ("run", "fresh"):
        changes = compare(tmp_path / "old", tmp_path / new).summary
        assert (changes["mended"], changes["unknown"]) == (0, size)
    assert virtual.check(pages, external=0).status == 1


def test_a_few_such_pages_are_unverified_until_they_are_back(virtual):
    pages = site_of(9) | {"/gone": "back"}
    virtual.check(pages)
    for _ in range(2):
        run = virtual.check(pages | {"/p1": NOTICE, "/p2": redirect("/p1")})
        expected = dict.fromkeys([f"{SITE}p1", f"{SITE}p2"], ("unverified", "masked"))
        assert (run.summary["status"], run.problems) == ("complete", expected)
    assert virtual.check(pages).problems == {}


@pytest.mark.parametrize(
    "changed",
    [
        {f"/p{n}": f"Version 2 of page {n}" for n in range(3)},
        {"/p0": redirect("/p2", 301), "/p1": redirect("/p2", 301), "/p2": "All three"},
        {"/p0": redirect("/")},
        {"/p0": redirect("/", 301), "/": page("p0", "p1", "p2", title="Today's news")},
        {"/p0": redirect("/"), "/": page("p0", "p1", "p2", title="Today's news")},
        {"/": redirect("/en", 301), "/p0": redirect("/en", 301), "/en": page("p0", "p1", "p2")},
        {"/": "Nothing is linked now"},
        {"/": page("new"), "/new": "new"} | {f"/p{n}": Reply("", 404) for n in range(3)},
        {"/": redirect("/v2", 301), "/v2": "Moved"},
    ],
)
def test_changes_that_are_believed(virtual, changed):
    virtual.check(site_of(3))
    run = virtual.check(site_of(3) | changed)
    assert (run.summary["status"], run.summary["unverified"]) == ("complete", 0)


def test_pages_that_were_the_same_before_may_change_together(virtual):
    for text in ("Loading", "Please wait"):
        assert virtual.check({"/": page("a", "b", "c"), "*": text}).problems == {}


def test_a_real_check_keeps_the_last_complete_one(web, charlie):
    web.add("site.test", pages := site_of(2))
    charlie(url=SITE)
    pages |= dict.fromkeys(pages, redirect("/down")) | {"/down": NOTICE}
    run = charlie(url=SITE)
    assert (run.status, run.summary["status"]) == (3, "incomplete")
    assert charlie.report(out="run/last-complete").summary["broken"] == 2

"""Running websnarf again into the same folder."""

import signal
import zlib
from pathlib import Path

import pytest
from scrapy import Request
from scrapy.http import Response

from tests.madeup.processes import wait_until
from tests.madeup.replies import Reply, hang, in_turn, page, redirect, reset
from webstudy.runs.arguments import Arguments
from webstudy.studies.links.checking.visiting import VisitResult
from webstudy.studies.links.items import Resource
from webstudy.studies.links.mirror.adoption import listed_files
from webstudy.studies.links.mirror.downloads import (
    Downloads,
    is_inconclusive,
    why_not_a_new_version,
)
from webstudy.studies.links.mirror.site_folder import SiteFolder
from webstudy.studies.links.mirror.store import MirrorStore, StoredResponse
from webstudy.studies.links.plan import CRAWL_ARGUMENTS, read_plan

SITE = "http://site.test/"
BUSY = Reply("", 503)
DATE = "Mon, 01 Jan 2024 00:00:00 GMT"


def files_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def validated(body, sent, by="ETag"):
    """Answers 304 to a request that names this version, and lists in `sent` each body it sends."""
    value, condition = f'"{zlib.crc32(body.encode())}"', "if-none-match"
    if by == "Last-Modified":
        value, condition = DATE, "if-modified-since"

    async def reply(hit, writer):
        if hit.headers.get(condition) == value:
            await Reply("", 304, {"Content-Type": None})(hit, writer)
        else:
            sent.append(hit.path)
            await Reply(body, headers={by: value, "Set-Cookie": "id=from-the-site"})(hit, writer)

    return reply


def test_a_failure_keeps_the_earlier_file_and_what_it_leads_to(web, snarf):
    faults = {
        "/busy": BUSY,
        "/limited": Reply("", 429),
        "/reset": reset,
        "/challenge": "<title>Just a moment...</title>",
        "/detour": redirect("/maintenance"),
        "/circle": redirect("/circle"),
        "/blank": "",
        "/picture.png": redirect("/behind"),
    }
    pages = {path: page(title=path) for path in (*faults, "/gone", "/behind", "/target")}
    pages |= {"/": page(*faults, "/gone", "/moved"), "/busy": page("/behind")}
    pages["/picture.png"] = Reply("picture", headers={"Content-Type": "image/png"})
    web.add("site.test", pages := pages | {"/moved": redirect("/target")})
    first = snarf(url=SITE)
    before = files_of(first.folder / "site")
    assert (first.status, len(before)) == (0, 12)

    pages |= faults | {"/moved": BUSY, "/maintenance": BUSY, "/behind": "new"}
    del pages["/gone"]
    run = snarf(url=SITE)
    after = files_of(run.folder / "site")
    assert after.pop("index.html") == before.pop("index.html").replace(
        b"gone.html", b"http://site.test/gone"
    )
    del before["gone.html"]
    assert (run.status, after) == (1, before | {"behind.html": b"new"})
    kept = {row["url"] for row in run.rows("files.csv") if row["kept_because"]}
    assert kept == {SITE + path[1:] for path in faults}
    assert f"{SITE}busy (503 Service Unavailable)" in run.stdout


@pytest.mark.parametrize(
    "outage",
    [{"/robots.txt": BUSY}, {"/": redirect("/login"), "/login": "Log in"}],
    ids=["robots.txt", "login"],
)
def test_a_start_page_that_fails_keeps_the_whole_copy(web, snarf, outage):
    web.add("site.test", pages := {"/": page("a", "b"), "/a": "a", "/b": "b"})
    site = snarf(url=SITE).folder / "site"
    before = files_of(site)
    pages |= outage
    run = snarf(url=SITE)
    assert (run.status, files_of(site)) == (3, before)
    assert "the earlier copy is kept as it was, all 3 files" in run.stdout


def test_a_rerun_sets_aside_what_it_replaces_or_removes(web, snarf):
    web.add("site.test", pages := {"/": page("a", "b", "c"), "/a": "a", "/b": "b", "/c": "c"})
    folder = snarf(url=SITE).folder
    first = files_of(folder / "site")
    assert (snarf(url=SITE).status, (folder / "replaced").exists()) == (0, False)
    pages |= {"/": page("a", "b"), "/a": "second"}
    snarf(url=SITE)
    pages["/a"] = "third"
    run = snarf(url=SITE)
    earlier, later = sorted((folder / "replaced").iterdir())
    del first["b.html"]
    assert (run.status, files_of(earlier), files_of(later)) == (0, first, {"a.html": b"second"})
    assert str(later / "a.html") in run.stdout
    assert all(f'href="replaced/{x.name}/"' in run.report() for x in (earlier, later))


def test_a_folder_that_holds_another_site_is_refused(web, snarf):
    web.add("old.test", redirect(SITE))
    web.add("site.test", page())
    web.add("other.test", page())
    folder = snarf(url="http://old.test/").folder
    before = {name: data for name, data in files_of(folder).items() if "sqlite" not in name}
    run = snarf(url="http://other.test/")
    assert (run.status, "holds a copy of http://old.test/" in run.stderr) == (2, True)
    assert before.items() <= files_of(folder).items()
    assert snarf(url="https://www.site.test/").status == 0


def test_pages_that_have_all_become_a_login_are_kept_with_what_they_lead_to(web, snarf):
    pages = {"/": page("a", "b", "c"), "/a": page("deep", title="a"), "/b": "b", "/deep": "deep"}
    web.add("site.test", pages := pages | {"/c": "c"})
    site = snarf(url=SITE).folder / "site"
    before = files_of(site)
    pages |= {"/a": "Log in", "/deep": "Log in", "/b": redirect("/a"), "/c": "new"}
    for _ in range(2):
        run = snarf(url=SITE)
        assert (run.status, files_of(site)) == (1, before | {"c.html": b"new"})
    kept = [row["path"] for row in run.rows("files.csv") if row["kept_because"]]
    assert kept == ["a.html", "b.html", "deep.html"]


def test_a_site_that_is_one_notice_replaces_the_copy_only_if_the_user_lets_it(web, snarf):
    web.add("site.test", pages := {"/": page("a"), "/a": "a"})
    site = snarf(url=SITE).folder / "site"
    before = files_of(site)
    pages |= {"/": "Back soon", "/a": "Back soon"}
    run = snarf(url=SITE)
    assert (run.status, files_of(site)) == (3, before)
    assert "are now one and the same page" in run.stderr
    site.rename(site.with_name("away"))
    assert (snarf(url=SITE).status, files_of(site)) == (0, {"index.html": b"Back soon"})


@pytest.mark.parametrize(
    ("was", "status", "now", "body", "why"),
    [
        ("text/html", 202, "text/html", b"wait", "202 Accepted"),
        ("image/png", 206, "image/png", b"P", "206 Partial Content"),
        ("text/css", 200, "text/html", b"<p>", "200, but a page in place of text/css"),
        ("text/html", 200, "text/html", b"", "200, but an empty page"),
        ("text/css", 200, "text/css", b"", ""),
        ("text/plain", 200, "text/html", b"<p>", ""),
        ("image/png", 203, "image/webp", b"W", ""),
    ],
)
def test_when_a_good_status_is_suspect(was, status, now, body, why):
    earlier = StoredResponse(SITE, 200, {"Content-Type": was}, size=9)
    assert why_not_a_new_version(earlier, Resource(SITE, status, media_type=now), body) == why


def test_after_an_outage_in_the_middle_everything_is_fetched_again(web, snarf):
    web.add("site.test", pages := {"/": page("a", "b"), "/a": "first", "/b": "b"})
    copy = snarf(url=SITE).folder / "site" / "a.html"
    pages |= {"/": in_turn(pages["/"], BUSY), "/a": "second", "/b": BUSY}
    assert (snarf(url=SITE).status, copy.read_text()) == (3, "first")
    pages |= {"/": page("a", "b"), "/a": "third", "/b": "b"}
    assert (snarf(url=SITE).status, copy.read_text()) == (0, "third")


def test_only_a_ban_in_robots_txt_is_final():
    assert not is_inconclusive(Resource(SITE, None, "robots", "forbidden by robots.txt"))
    assert is_inconclusive(
        Resource(SITE, None, "robots", "robots.txt gave 503: nothing may be fetched")
    )


def test_a_rerun_downloads_only_changes_and_loses_no_work_of_the_users(web, snarf):
    sent = []
    pages = {
        "/": validated(page("dated", "changed", "edited", "dropped"), sent),
        "/dated": validated("dated", sent, by="Last-Modified"),
        **{f"/{name}": validated(name, sent) for name in ("changed", "edited", "dropped")},
    }
    web.add("site.test", pages)
    login = {"header": "Authorization: Bearer from-the-user", "url": SITE}
    site = snarf(**login).folder / "site"
    (site / "dated.html").unlink()
    (site / "edited.html").write_text("EDITED")
    (site / "notes.txt").write_text("mine")
    pages["/changed"] = validated("new", sent)
    sent.clear()
    run = snarf(exclude="dropped", **login)
    after = files_of(site)
    assert f"{SITE}dropped".encode() in after.pop("index.html")
    assert after == {"dated.html": b"dated", "changed.html": b"new", "edited.html": b"edited"}
    assert (run.status, sent) == (0, ["/changed"])
    (saved,) = (run.folder / "edited").iterdir()
    assert files_of(saved) == {"edited.html": b"EDITED", "notes.txt": b"mine"}
    assert not any(b"from-the-" in data for data in files_of(run.folder).values())


@pytest.mark.parametrize(
    ("headers", "conditions"),
    [
        (
            {"ETag": '"1"', "Last-Modified": DATE},
            {"If-None-Match": '"1"', "If-Modified-Since": DATE},
        ),
        ({"Last-Modified": DATE, "Date": DATE}, {}),
        ({"Last-Modified": DATE, "Date": DATE.replace("2024", "2023")}, {}),
        ({"Last-Modified": "yesterday", "ETag": "é"}, {}),
        ({"ETag": '"1"', "Last-Modified": DATE, "Vary": "Cookie"}, {"If-None-Match": '"1"'}),
    ],
)
def test_a_get_is_conditional_only_on_what_can_be_relied_on(tmp_path, headers, conditions):
    plan = read_plan(Arguments({"url": SITE, "cookie": "id=1"}, CRAWL_ARGUMENTS))
    response = Response(SITE, headers=headers, request=Request(SITE))
    with MirrorStore.open(tmp_path, write=True) as store:
        downloads = Downloads(store, plan, has_copy=True)
        downloads.store(VisitResult(Resource(SITE, 200), response))
        assert downloads.conditions(SITE) == conditions


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_csv_is_read_however_it_was_saved(tmp_path, encoding):
    text = f"url,path,bytes\r\n{SITE}m%C3%BCller,müller.html,7\r\n"
    (tmp_path / "files.csv").write_bytes(text.encode(encoding))
    assert [row["path"] for row in listed_files(tmp_path)] == ["müller.html"]


def test_a_killed_run_goes_on(web, snarf):
    web.add("site.test", pages := {"/": page("a"), "/a": page("b"), "/b": hang})
    process = snarf.start(url=SITE)
    wait_until(lambda: "/b" in web.paths("site.test"))
    process.send_signal(signal.SIGKILL)
    snarf.finish(process)
    pages["/b"] = "b"
    run = snarf(url=SITE)
    assert (run.status, len(run.rows("files.csv")), web.paths("site.test").count("/a")) == (0, 3, 1)
    pages["/a"] = "changed"
    assert (snarf(url=SITE).folder / "site" / "a.html").read_text() == "changed"


@pytest.mark.parametrize(("renames", "left"), [(0, b"old"), (1, b"old"), (2, b"new")])
def test_a_kill_during_the_swap_leaves_one_whole_copy(tmp_path, monkeypatch, renames, left):
    def write(store, body):
        site = SiteFolder(store)
        site.add("index.html", body)
        return site.swap()

    rename, done = Path.rename, []

    def rename_until_killed(path, target):
        if len(done) < renames:
            done.append(rename(path, target))
        if len(done) == renames:
            raise SystemExit

    with MirrorStore.open(tmp_path, write=True) as store:
        write(store, b"old")
        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", rename_until_killed)
            with pytest.raises(SystemExit):
                write(store, b"new")
        SiteFolder(store).clean_up()
        assert files_of(tmp_path / "site") == {"index.html": left}
        assert write(store, b"newer").edited == []  # neither copy is taken for the user's work
        assert b"old" in files_of(tmp_path / "replaced").values()


def test_a_copy_without_a_store_is_adopted(web, snarf):
    pages = {"/d/": page("old"), "/d/old": redirect("a?x"), "/d/a?x": page("sub/é#f", "/up")}
    web.add("site.test", pages := pages | {"/d/sub/%C3%A9": "<form id=f action=..>"})
    folder = snarf(url=f"{SITE}d/").folder
    before = files_of(folder / "site")
    (folder / "mirror.sqlite").unlink()
    pages |= {path: BUSY for path in pages if path != "/d/"}
    run = snarf(url=f"{SITE}d/")
    assert (run.status, files_of(folder / "site")) == (1, before)
    assert not (folder / "edited").exists()

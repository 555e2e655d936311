"""A `user:password@` in a URL is used for the request, and is in no file, store or message."""

import json
import sqlite3
from base64 import b64encode

from tests.madeup import warcs
from tests.madeup.forking import Fork
from tests.madeup.processes import finish
from tests.madeup.replies import Reply, as_reply, in_turn, page, redirect, text
from webstudy.runs.formatting import printable

LOGIN = "kim:hunter2@"
VERBOSE = ("-L", "DEBUG")


def protected(reply, password="hunter2"):
    expected = "Basic " + b64encode(f"kim:{password}".encode()).decode()

    async def answer(hit, writer):
        is_known = hit.headers.get("authorization") == expected
        await as_reply(reply if is_known else Reply("", 401))(hit, writer)

    return answer


def leaks(run, folder=None, but=()):
    """Names the outputs that have the password or the key."""
    files = [path for path in (folder or run.folder).rglob("*") if path.is_file()]
    outputs = {path.name: path.read_bytes() for path in files if path.name not in but}
    outputs["terminal"] = (run.stdout + run.stderr).encode()
    return [name for name, data in outputs.items() if b"hunter2" in data or b"sesame" in data]


def test_text_for_output_loses_its_logins_and_nothing_else():
    assert printable(f"to ftp://{LOGIN}a.com/@me, http://me@b.org:p@w@b.com") == (
        "to ftp://a.com/@me, http://b.com"
    )
    untouched = "see http://a.com: mail me@a.com, http://a.com?to=me@a.com&key=1"
    assert printable(untouched) == untouched


def test_a_census_of_archives_behind_a_login(web, census, tmp_path):
    archive = warcs.compressed([warcs.record(f"http://{LOGIN}a.com/", page())])
    pages = {
        "/a.warc.gz?token=sesame": protected(archive + b"damage"),
        "/all.paths": protected(text("b.warc.gz\nnone.warc.gz\n")),
        "/b.warc.gz": in_turn(Reply("", 503), protected(archive, "changed")),
        "/none.warc.gz": Reply("", 404),
    }
    web.add("files.com", pages)

    def run_with(login):
        source = f"http://{login}files.com/a.warc.gz?token=sesame,http://{login}files.com/all.paths"
        flags = (*VERBOSE, "-O", tmp_path / "run" / "records.jsonl")
        return census(*flags, source=source, by="source", settings={"WEBSTUDY_ARCHIVE_TRIES": 1})

    stopped = run_with(LOGIN)
    assert (stopped.status, leaks(stopped)) == (3, [])
    resumed = run_with("kim:changed@")
    assert [row["url"] for row in resumed.rows("pages.csv")] == ["http://a.com/"] * 2
    assert (resumed.summary["status"], leaks(resumed)) == ("complete", [])


def test_sources_that_fail(web, census):
    web.add("files.com", {"*": Reply("", 403)})
    url = f"http://{LOGIN}files.com/a.warc?token=sesame"
    assert leaks(census(source=url)) == []
    mistyped = census(source=f"{url},http://kim:a/hunter2@files.com/b.warc", out="other")
    assert (mistyped.status, leaks(mistyped)) == (2, [])


def test_the_report_of_a_store_that_has_a_password(web, census):
    web.add("files.com", {"/a.warc": warcs.record("http://a.com/", page())})
    url = f"http://{LOGIN}files.com/a.warc"
    run = census(source=url)
    with sqlite3.connect(run.folder / "census.sqlite") as db:  # as the second release left it
        db.execute("UPDATE facts SET json = replace(json, '://files', ?)", [f"://{LOGIN}files"])
        db.execute("UPDATE sources SET location = ?", [url])
        db.execute("INSERT INTO problems VALUES (NULL, 0, 0, ?, 'damaged')", [url])
    db.close()
    assert leaks(census.report(), but=["census.sqlite"]) == []
    assert census(source=url).summary["status"] == "complete"


def test_a_live_census(web, census):
    def refresh(url):
        return f'<meta http-equiv="refresh" content="0; url={url}">'

    web.add("a.com", {"/": redirect(f"https://{LOGIN}a.com/in"), "/in": protected(page("/x"))})
    web.hosts["a.com"].pages["/x"] = redirect(f"https://{LOGIN}a.com/none")
    web.add("b.com", refresh(f"https://{LOGIN}b.com/none"))
    web.add("c.com", redirect(f"ftp://{LOGIN}c.com/"))
    run = census(*VERBOSE, names=["a.com", "b.com", "c.com"])
    assert run.outcomes["a.com"] == "ok"
    assert leaks(run) == []


def add_site_behind_a_login(web):
    links = ("next", "gone", "/self", "/out", f"https://{LOGIN}b.com/x", f"http://{LOGIN}[")
    pages = {
        "/": redirect(f"https://{LOGIN}a.com/home"),
        "/home": protected(page(*links) + f'<a href="/bad">https://{LOGIN}a.com/bad</a>'),
        "/next": protected(page("https://b.com/open")),
        "/self": redirect(f"https://{LOGIN}b.com/self"),
        "/out": redirect(f"https://{LOGIN}b.com/none"),
        "/bad": redirect(f"file://{LOGIN}a.com/"),
    }
    web.add("a.com", pages)
    again = redirect(f"https://{LOGIN}b.com/again")
    others = {"/x": protected(page()), "/self": protected(page()), "/open": redirect("/again")}
    web.add("b.com", others | {"/again": in_turn(again, protected(page()))})


def test_a_link_check(web, charlie, tmp_path):
    add_site_behind_a_login(web)
    flags = (*VERBOSE, "-O", tmp_path / "records.json")
    run = charlie(*flags, url="https://a.com/", cache=tmp_path / "cache")
    records = json.loads((tmp_path / "records.json").read_text())
    assert {(x["target"], x["kind"]) for x in records if x["severity"] != "warning"} == {
        ("https://a.com/gone", "missing"),
        ("https://a.com/out", "missing"),
        ("https://a.com/bad", "bad_redirect"),
        ("http://[", "invalid"),
    }
    assert leaks(run, tmp_path) == []
    unprotected = [hit for hit in web.hits if hit.path == "/open"]
    assert {hit.headers.get("authorization") for hit in unprotected} == {None}


def test_a_mirror(web, snarf):
    pages = {"/home": protected(page("next", "gone")), "/next": protected(page("home"))}
    web.add("a.com", pages | {"/": redirect(f"https://{LOGIN}a.com/home")})
    run = snarf(url="https://a.com/")
    copied = {row["url"] for row in run.rows("files.csv")}
    assert {"https://a.com/home", "https://a.com/next"} <= copied
    assert leaks(run) == []


def test_the_link_linter(web, tmp_path):
    base = web.serve({"/x": protected(page())}).replace("//", f"//{LOGIN}")
    (tmp_path / "a.md").write_text(f"[a]({base}/x) [b]({base}/none)")
    run = finish(Fork("webstudy", "links", "--format", "json", tmp_path / "a.md"))
    assert run.status == 1
    assert ("/none" in run.stdout, "/x" in run.stdout) == (True, False)
    assert "hunter2" not in run.stdout + run.stderr

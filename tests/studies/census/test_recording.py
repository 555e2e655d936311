"""`record=1` keeps the evidence, from which the census can be repeated."""

import gzip
import shutil

from warcio.archiveiterator import ArchiveIterator

from tests.conftest import missing
from tests.madeup import replies
from tests.madeup.processes import wait_until
from tests.madeup.replies import DATA_TABLE, Reply, in_turn, page, redirect, text

FILES = ("summary.csv", "sites.csv", "tables.csv", "failures.csv", "failed_pages.csv")
SECRET = {"Set-Cookie": "session=SECRET", "X-Auth-Key": "SECRET"}


def files(run):
    return {name: (run.folder / name).read_text() for name in FILES}


def records(folder):
    for path in sorted(folder.glob("archive/*")):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                yield record, record.content_stream().read()


def awkward_sites(web):
    zipped = Reply(
        gzip.compress(page("1", "gone", "old").encode()), 200, {"Content-Encoding": "gzip"}
    )
    latin = Reply(page(title="Crème").encode("cp1252"), 203, {"Content-Type": None, "X Y": "é"})
    flaky = in_turn(Reply("", 500), latin)
    web.add("aaa.com", {"/": zipped, "/1": flaky, "/old": redirect("/2", **SECRET), "/2": page()})
    web.add("aab.com", redirect("https://me:SECRET@www.aaa.com/"))
    web.add("aac.com", "<title>aac.com is for sale</title>" + DATA_TABLE)
    web.add("aad.com", '<meta http-equiv=refresh content="0;url=//www.zzz.org/">' + DATA_TABLE)
    web.add("aae.com", {"/": page(), "/robots.txt": text("User-agent: *\nDisallow: /")})
    web.add("zzz.org", {"*": Reply(page("1", title="See http://a@b"), headers=SECRET)})


def test_a_recording_gives_the_very_figures_of_its_run(web, census):
    awkward_sites(web)
    live = census(range="aaa-aaf", record=1)
    assert list(live.outcomes.values()) == ["ok", "duplicate", "parked", "ok", "robots", "dns"]
    copy = shutil.copytree(live.folder / "archive", census.folder / "sent to a reviewer")
    web.hits.clear()
    again = census(source=copy, out="again")
    assert (again.status, again.stderr, files(again), web.hits) == (0, "", files(live), [])
    for shard in ("1/2", "2/2"):
        census(source=copy, out=shard[0], shard=shard)
    merged = census.report("--merge", census.folder / "1", census.folder / "2", "--out", out="both")
    assert files(merged) == files(live)

    kept = list(records(live.folder))
    assert {record.rec_headers.protocol for record, _ in kept} == {"WARC/1.1"}
    about = {x.rec_headers["WARC-Target-URI"] for x, _ in kept if x.rec_type == "metadata"}
    assert about == {f"urn:webstudy:{name}" for name in live.sites}
    assert kept[0][0].rec_type == "warcinfo"
    statuses = {x.http_headers.get_statuscode() for x, _ in kept if x.rec_type == "response"}
    assert statuses == {"200", "203", "302", "404", "500"}
    assert b"SECRET" not in gzip.decompress(next(copy.iterdir()).read_bytes())


def test_a_recording_survives_kill_9(web, census):
    for letter in "abcdef":
        web.add(f"aa{letter}.com", {"*": page("1", "2")})
    web.hosts["www.aad.com"].pages["/2"] = in_turn(replies.hang, page())
    arguments = {"range": "aaa-aaf", "record": 1, "settings": {"CONCURRENT_REQUESTS": 1}}
    process = census.start(**arguments)
    wait_until(lambda: "/2" in web.paths("aad.com"))
    process.kill()
    census.finish(process)
    (file,) = (census.folder / "run" / "archive").iterdir()
    file.write_bytes(file.read_bytes() * 2 + b"\x1f\x8b")  # as if killed before the store took it

    partial = census(source=file.parent, out="partial")
    assert (partial.status, files(partial)["tables.csv"]) == (
        0,
        files(census.report())["tables.csv"],
    )
    assert "unfinished, and lacks 3 names" in partial.stdout
    assert census(range="aaa-aaf").status == 2  # without record=1 there would be gaps

    resumed = census(**arguments)
    again = census(source=shutil.copytree(file.parent, census.folder / "copy"), out="again")
    assert (again.status, files(again)) == (0, files(resumed))
    assert again.summary["total"]["pages"] == 18


def test_rendered_pages_are_repeated_without_a_browser(web, census):
    shutil.which("chromium") or missing("chromium")
    made = f"<div id=app></div><script>app.innerHTML = `{DATA_TABLE}<a href=1>1</a>`</script>"
    web.add("aaa.com", {"/": made, "/1": page()})
    live = census(range="aaa-aaa", record=1, render="auto")
    again = census(source=live.folder / "archive", out="again")
    assert (files(again), again.summary["rendered"]) == (files(live), 1)
    assert again.summary["total"]["tables"] == 3


def test_a_page_that_was_too_large_is_a_problem_of_the_recording_too(web, census):
    web.add("aaa.com", {"/": page("big"), "/big": "x" * 5000})
    live = census(range="aaa-aaa", record=1, settings={"DOWNLOAD_MAXSIZE": 2000})
    again = census(source=live.folder / "archive", out="again")
    assert (again.status, again.figures()) == (1, live.figures())


def test_an_archive_cannot_be_recorded(census):
    run = census(source="sample", record=1)
    assert (run.status, "record" in run.stderr) == (2, True)

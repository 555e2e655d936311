"""`record=1` keeps the evidence, from which the census can be repeated."""

import gzip
import io
import re
import shutil
import zlib
from functools import partial

import brotli
from warcio.archiveiterator import ArchiveIterator

from tests.conftest import missing
from tests.madeup import replies
from tests.madeup.processes import wait_until
from tests.madeup.replies import DATA_TABLE, Reply, in_turn, page, redirect, text
from webstudy.items import RecordingPart
from webstudy.pages.compression import zstd_module
from webstudy.studies.census.archives.records import read_archive
from webstudy.studies.census.recording.gaps import missing_names

FILES = ("summary.csv", "sites.csv", "tables.csv", "failures.csv", "failed_pages.csv")
CODINGS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": partial(brotli.compress, quality=1),
    "zstd": zstd_module().compress,
    "gzip, gzip": lambda body: gzip.compress(gzip.compress(body)),
}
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
    plain = gzip.decompress(next(copy.iterdir()).read_bytes())
    assert b"SECRET" not in plain
    assert_any_loss_is_noticed(re.split(rb"(?=WARC/1\.1\r\n)", plain)[1:])


def assert_any_loss_is_noticed(whole):
    def gaps(*files):
        found = (x for file in files for x in read_archive(io.BytesIO(b"".join(file)), 10**6))
        return list(missing_names([each for each in found if isinstance(each, RecordingPart)]))

    assert gaps(whole) == gaps(whole[:5], whole) == []
    for at in range(len(whole)):
        assert gaps(whole[:at] + whole[at + 1 :]), at
        assert gaps(whole[: at or 1], whole[: at or 1]), at


def test_a_replay_names_the_shards_that_it_lacks(web, census):
    web.add("aaa.com", page())  # so one shard has no name
    for number in "12":
        census(names=["aaa.com"], record=1, shard=f"{number}/2", out=f"shard-{number}")
    pattern = census.folder / "shard-*" / "archive"
    assert census(source=pattern, out="both").status == 0
    (census.folder / "shard-2" / "archive" / "census-00001.warc.gz").unlink()
    lacking = census(source=pattern, out="lacking")
    assert lacking.summary["faults"] == ["the sources lack the recording of 1 shard: 2/2"]
    alone = census(source=census.folder / "shard-1" / "archive", out="alone")
    assert (alone.status, "is of shard 1/2" in alone.stdout) == (0, True)


def test_a_cut_compressed_page_is_marked_live_and_replayed(web, census):
    body = page(body="".join(f"<p>{n * n}{DATA_TABLE}" for n in range(2000))).encode()
    for name, (coding, pack) in zip("abcde", CODINGS.items(), strict=True):
        web.add(f"aa{name}.com", Reply(pack(body)[:-300], 200, {"Content-Encoding": coding}))
    web.add("aaf.com", Reply(gzip.compress(body), 200, {"Content-Encoding": "gzip"}))
    live = census(range="aaa-aaf", record=1)
    again = census(source=live.folder / "archive", out="again")
    for run in (live, again):
        assert [row["truncated"] for row in run.rows("pages.csv")] == list("111110")
    assert (again.status, files(again)) == (0, files(live))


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

    so_far = census(source=file.parent, out="partial")
    assert (so_far.status, files(so_far)["tables.csv"]) == (
        3,
        files(census.report())["tables.csv"],
    )
    assert "should hold 6 names, but the sources have 3 in full" in so_far.stdout
    assert census(range="aaa-aaf").status == 2  # without record=1 there would be gaps

    resumed = census(**arguments)
    again = census(source=shutil.copytree(file.parent, census.folder / "copy"), out="again")
    assert (again.status, files(again)) == (0, files(resumed))
    assert again.summary["total"]["pages"] == 18

    last = census(source=census.folder / "copy" / "*2.warc.gz", out="last")
    assert (last.status, last.summary["status"]) == (3, "incomplete")
    assert census.report(out="last").summary["faults"] == last.summary["faults"]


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

"""Archives on servers that are busy, slow, or break off."""

import asyncio
import gzip
import random
import time
from collections import defaultdict
from contextvars import copy_context
from dataclasses import replace

import pytest

from tests.conftest import missing
from tests.madeup import nginx, replies, warcs
from tests.madeup.replies import Reply, head, in_turn, raw, redirect
from tests.studies.census.test_sources import archive, pages_by_site, wait_for_progress
from webstudy.fetching.client.messages import ClientOptions, Fault
from webstudy.fetching.client.ranges import ByteRange, FileVersion
from webstudy.fetching.client.streams import MAX_STALLED_ATTEMPTS, UrlOpener
from webstudy.runs.errors import Unreachable
from webstudy.runs.waits import LISTENER, Waits

DATA, OTHER = (random.Random(seed).randbytes(100_000) for seed in (1, 2))
STREAMS = UrlOpener(ClientOptions(), "test", timeout=20, attempts=1000, pause=0)
TAG = {"ETag": '"one"'}
ALONE = {"WEBSTUDY_WORKERS": 1}
BUSY = Reply("SlowDown", 503)
MAINTENANCE = "<!doctype html><title>Down for maintenance</title>"


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def cut(size, headers=None, data=DATA):
    return raw(head(200, {"Content-Length": len(data)} | (headers or {})) + data[:size])


def without_length(data, headers=None):
    return raw(head(200, headers) + data)


def ranges(data=DATA, headers=None, most=None, shift=0):
    """Answers Range but not If-Range, and breaks off after `most` bytes."""

    async def reply(hit, writer):
        start = int(hit.headers.get("range", "bytes=0-")[6:-1]) + shift
        if start >= len(data):
            await Reply("", 416, {"Content-Range": f"bytes */{len(data)}"})(hit, writer)
            return
        fields = {"Content-Length": len(data) - start} | (headers or {})
        if start:
            fields["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        await raw(head(206 if start else 200, fields) + data[start:][:most])(hit, writer)

    return reply


async def trickle(hit, writer):
    writer.write(head(200, {"Content-Length": len(DATA)} | TAG))
    for byte in DATA:
        writer.write(bytes([byte]))
        await asyncio.sleep(0.02)


def fetch(web, *answers, **settings):
    url = web.serve({"/a.warc": in_turn(*answers)}) + "/a.warc"
    with replace(STREAMS, **settings).open(url) as stream:
        return stream.read(), stream.raw.has_length


def asked(web, header="range"):
    return [hit.headers.get(header) for hit in web.hits]


def test_a_transient_status_is_retried_until_the_attempts_run_out(web):
    refusals = [Reply("", status) for status in (408, 429, 500, 502, 503, 504, 520)] * 3
    assert fetch(web, *refusals, DATA) == (DATA, True)
    web.hits.clear()
    with pytest.raises(Unreachable, match=r"answered 503 \(12 tries\)"):
        fetch(web, BUSY, attempts=12)
    assert len(web.hits) == 12


def test_pauses_and_retry_after_are_kept_and_announced(web):
    slept, shown, context = [], [], copy_context()
    context.run(LISTENER.set, Waits(shown.append).note)
    later = Reply("", 503, {"Retry-After": 120})
    context.run(fetch, web, BUSY, later, BUSY, *[raw(b"")] * 2, DATA, pause=1, sleep=slept.append)
    assert slept[:4] == [1, 120, 1, 1]
    assert shown[0] == "waiting for a.warc: the server answered 503 (try 1 of 1,000)"
    assert shown[-1] == ""
    with pytest.raises(Unreachable, match="over an hour"):
        fetch(web, Reply("", 503, {"Retry-After": 86400}))


def test_attempts_that_make_no_progress_are_few(web):
    with (
        pytest.raises(Unreachable, match=f"{MAX_STALLED_ATTEMPTS} tries"),
        STREAMS.open(f"http://127.0.0.1:{web.ports['refused']}/a.warc"),
    ):
        pass
    with pytest.raises(Unreachable, match=f"{MAX_STALLED_ATTEMPTS + 1} tries"):
        fetch(web, cut(5000))
    with pytest.raises(Unreachable, match=r"answered 403$"):
        fetch(web, Reply("", 403))


def test_the_pause_doubles_while_no_progress_is_made(web):
    slept = []
    with pytest.raises(Unreachable):
        fetch(web, cut(5000), pause=1, sleep=slept.append)
    assert slept == [1, 1, 2, 4]


@pytest.mark.parametrize(
    ("status", "content_range", "size", "result"),
    [
        (206, "bytes 10-14/100", 5, 100),
        (206, "Bytes=10-14/100", 5, 100),
        (206, "bytes 10-11/12", 2, "changed"),
        (206, "bytes 10-11/100", 2, "range"),
        (206, "bytes 10-14/100", 4, "range"),
        (206, "bytes 11-15/100", 5, "range"),
        (206, "bytes 10-14/*", 5, "range"),
        (206, "", 5, "range"),
        (200, "bytes 10-14/100", 5, "range"),
    ],
)
def test_a_reply_must_be_the_range_of_the_same_file(status, content_range, size, result):
    wanted = ByteRange(10, 5, FileVersion(size=100))
    header = defaultdict(str, {"content-range": content_range}).__getitem__
    try:
        found = wanted.check(status, header, size)
    except Fault as fault:
        found = fault.kind
    assert (wanted.headers()["Range"], found) == ("bytes=10-14", result)


def test_a_download_goes_on_from_the_byte_where_it_broke(web):
    assert fetch(web, ranges(headers=TAG, most=10_000)) == (DATA, True)
    assert asked(web) == [None, *(f"bytes={n}0000-" for n in range(1, 10))]
    assert set(asked(web, "if-range")[1:]) == {TAG["ETag"]}


@pytest.mark.parametrize(
    "answers",
    [
        pytest.param([cut(5000), ranges()], id="no ETag"),
        pytest.param([cut(10), ranges()], id="less than the overlap"),
        pytest.param([cut(0), ranges()], id="headers alone"),
        pytest.param([cut(5000, TAG), BUSY, ranges(headers=TAG)], id="busy between"),
        pytest.param([cut(5000, TAG), cut(2000), cut(70_000), DATA], id="Range ignored"),
        pytest.param([cut(5000, TAG), Reply("", 501), DATA], id="Range refused"),
        pytest.param([cut(5000, TAG), ranges(shift=7), DATA], id="another range"),
        pytest.param([cut(5000, TAG), Reply(DATA, 206), DATA], id="no Content-Range"),
        pytest.param([cut(5000, TAG), ranges(headers={"ETag": '"2"'})], id="a mirror's ETag"),
        pytest.param([cut(5000, TAG), MAINTENANCE, ranges(headers=TAG)], id="maintenance"),
        pytest.param([without_length(DATA[:5000]), ranges()], id="no length, cut"),
        pytest.param([without_length(DATA), ranges()], id="no length, whole"),
        pytest.param([without_length(DATA, TAG), ranges()], id="no length, 416"),
        pytest.param([without_length(b""), DATA], id="no length, empty"),
    ],
)
def test_the_file_comes_whole(web, answers):
    assert fetch(web, *answers) == (DATA, True)


@pytest.mark.parametrize(
    "answers",
    [
        pytest.param([cut(5000, TAG), OTHER], id="If-Range kept"),
        pytest.param([cut(5000, TAG), ranges(OTHER, {"ETag": '"2"'})], id="If-Range ignored"),
        pytest.param([cut(5000), ranges(OTHER)], id="no ETag"),
        pytest.param([cut(5000, {"ETag": 'W/"1"'}), ranges(OTHER)], id="a weak ETag"),
        pytest.param([cut(5000), ranges(b"x" + DATA[1:] + b"x")], id="another length"),
        pytest.param([cut(5000, TAG), ranges(OTHER[:5000])], id="shorter"),
        pytest.param([cut(5000), Reply("", 404)], id="gone"),
        pytest.param([without_length(DATA[:5000]), Reply("", 403)], id="end unconfirmed"),
    ],
)
def test_a_changed_file_is_never_spliced(web, answers):
    with pytest.raises(Unreachable):
        fetch(web, *answers)


def test_a_failure_never_looks_like_the_end_of_the_file(web):
    url = web.serve({"/a.warc": in_turn(cut(5000), OTHER)}) + "/a.warc"

    def read_twice():
        with STREAMS.open(url) as stream:
            for _ in range(2):
                with pytest.raises(Unreachable):
                    stream.read()

    with pytest.raises(Unreachable, match="changed"):
        read_twice()


def test_the_end_is_known_by_chunks_and_is_unsure_without_them(web):
    chunks = head(200, {"Transfer-Encoding": "chunked"}) + b"3\r\nabc\r\n"
    assert fetch(web, raw(chunks), raw(chunks + b"1\r\nd\r\n0\r\n\r\n")) == (b"abcd", True)
    web.hits.clear()
    assert fetch(web, without_length(DATA[:5000]), without_length(DATA)) == (DATA, False)
    assert len(web.hits) == 3


def test_a_slow_download_is_cut_off_and_retried(web):
    assert fetch(web, trickle, ranges(headers=TAG), timeout=0.3) == (DATA, True)
    with pytest.raises(Unreachable, match=f"{MAX_STALLED_ATTEMPTS} tries"):
        fetch(web, trickle, timeout=0.05)


def test_the_time_of_a_slow_reader_does_not_count(web):
    async def in_two_parts(hit, writer):
        writer.write(head(200, {"Content-Length": len(DATA)}) + DATA[:10])
        await replies.once(lambda: is_back, raw(DATA[10:]))(hit, writer)

    is_back = False
    with replace(STREAMS, timeout=1, attempts=1).open(web.serve({"/": in_two_parts})) as stream:
        start = stream.read(10)
        time.sleep(1.2)
        is_back = True
        assert start + stream.read() == DATA


@pytest.mark.parametrize(("added", "status"), [(b"", "206"), (b"more", "200")])
def test_nginx_gives_the_rest_only_of_the_same_file(web, tmp_path, added, status):
    if not nginx.PROGRAM:
        missing("nginx")
    (file := tmp_path / "a.warc").write_bytes(DATA + added)
    tag = {"ETag": f'"{int(file.stat().st_mtime):x}-{len(DATA):x}"'}
    with nginx.serving(tmp_path, tmp_path) as base:
        assert fetch(web, cut(5000, tag), redirect(f"{base}a.warc")) == (DATA + added, True)
    assert f'" {status} ' in (tmp_path / "access.log").read_text()


@pytest.mark.parametrize("workers", [1, 2])
def test_the_progress_line_says_that_the_server_is_busy(web, census, workers):
    async def busy_until_said(hit, writer):
        await (Reply(archive("b.example")) if is_said else BUSY)(hit, writer)

    is_said = False
    pages = {"/a.warc.gz": archive("a.example"), "/b.warc.gz": busy_until_said}
    base = web.serve(pages | {"/warc.paths": "a.warc.gz\nb.warc.gz\n"})
    settings = {"WEBSTUDY_WORKERS": workers, "WEBSTUDY_PROGRESS_INTERVAL": 0.1}
    process = census.start(source=f"{base}/warc.paths", settings=settings)
    wait_for_progress(process, "waiting for b.warc.gz: the server answered 503")
    is_said = True
    run = census.finish(process)
    assert (run.status, pages_by_site(run)) == (0, {"a.example": 2, "b.example": 2})


@pytest.mark.parametrize(
    "bad", [MAINTENANCE, without_length(archive("a.example")[:-40])], ids=["maintenance", "cut"]
)
def test_what_may_not_be_the_archive_stays_pending(web, census, bad):
    source = web.serve({"/a.warc.gz": bad}) + "/a.warc.gz"
    assert census(source=source).status == 3
    web.serve({"/a.warc.gz": archive("a.example")})
    run = census(source=source)
    assert (run.status, pages_by_site(run)) == (0, {"a.example": 2})


def test_what_may_not_be_the_listing_is_not_kept(web, census):
    for bad in (MAINTENANCE, without_length(b"a.warc.gz\nb.wa")):
        source = web.serve({"/warc.paths": bad}) + "/warc.paths"
        assert census(source=source).status == 3
    web.serve({"/warc.paths": "a.warc.gz", "/a.warc.gz": archive("a.example")})
    run = census(source=source)
    assert (run.status, pages_by_site(run)) == (0, {"a.example": 2})


def test_a_remote_listing_is_streamed_and_resumed_after_a_broken_download(web, census):
    big = warcs.compressed(warcs.record(f"http://b.example/{n}", "<p>") for n in range(900))
    broken = replies.raw(replies.head(200, {"Content-Length": len(big)}) + big[: len(big) // 2])
    paths = [f"crawl-data/CC/segments/{name}.warc.gz" for name in ("a", "b", "gone")]
    base = web.serve(
        {
            "/mirror/crawl-data/CC/warc.paths.gz": gzip.compress("\n".join(paths).encode()),
            f"/mirror/{paths[0]}": replies.in_turn(Reply("", 503), archive("a.example")),
            f"/mirror/{paths[1]}": replies.in_turn(broken, Reply("", 403), big),
        }
    )
    source = f"{base}/mirror/crawl-data/CC/warc.paths.gz"
    first = census(source=source)
    assert (first.status, "b.warc.gz to its end" in first.stderr) == (3, True)
    assert 0 < pages_by_site(first)["b.example"] < 900
    web.hits.clear()
    second = census(source=source, settings=ALONE)
    assert (second.status, pages_by_site(second)) == (1, {"a.example": 2, "b.example": 900})
    assert "gone.warc.gz: cannot be read: the server answered 404" in second.stdout
    assert census(source=source, settings=ALONE).status == 1
    assert [hit.path for hit in web.hits] == [f"/mirror/{paths[1]}"]


def test_a_local_listing_prefers_local_copies(web, census):
    base = web.serve({"/crawl-data/far.warc.gz": archive("far.example")})
    folder = census.folder / "crawl-data"
    folder.mkdir()
    (folder / "near.warc.gz").write_bytes(archive("near.example"))
    listing = b"crawl-data/near.warc.gz\r\ncrawl-data/far.warc.gz\r\n"
    (folder / "warc.paths.gz").write_bytes(gzip.compress(listing))
    run = census(source=folder / "warc.paths.gz", settings={"WEBSTUDY_COMMON_CRAWL_URL": base})
    assert pages_by_site(run) == {"far.example": 2, "near.example": 2}


def test_a_remote_listing_cannot_lead_to_a_file(web, census):
    base = web.serve({"/warc.paths": "file:///etc/passwd"})
    run = census(source=f"{base}/warc.paths")
    assert (run.status, "leads away from its own server" in run.stderr) == (3, True)


def test_a_remote_archive_is_fetched_through_the_same_guard_as_a_page(web, census):
    base = web.serve({"/a.warc.gz": archive("inside.example")})
    moved = {"/in.warc.gz": redirect(f"{base}/a.warc.gz"), "/out.warc.gz": redirect("/a.warc.gz")}
    web.add("files.test", moved | {"/a.warc.gz": archive("a.example")})
    for proxy in (False, True):
        run = census(source="https://files.test/out.warc.gz", out=f"out-{proxy}", proxy=proxy)
        assert (run.status, pages_by_site(run)) == (0, {"a.example": 2})
    led_in = census(source="https://files.test/in.warc.gz", out="in")
    typed = census(source=f"{base}/a.warc.gz", out="typed", settings={"WEBSTUDY_PUBLIC_ONLY": True})
    assert [(x.status, "private address" in x.stderr) for x in (led_in, typed)] == [(3, True)] * 2
    assert web.paths("127.0.0.1") == []


def test_a_403_means_slow_down_only_from_common_crawl(web):
    slept = []
    answers = [*[Reply("", 403)] * 6, DATA]
    base = web.serve({"/cc/a.warc": in_turn(*answers), "/cc-private/a.warc": in_turn(*answers)})
    streams = replace(STREAMS, common_crawl_url=f"{base}/cc", pause=1, sleep=slept.append)
    with streams.open(f"{base}/cc/a.warc") as stream:
        assert stream.read() == DATA
    with pytest.raises(Unreachable, match=r"403$"), streams.open(f"{base}/cc-private/a.warc"):
        pass
    assert slept == [1, 2, 4, 8, 10, 10]
    assert streams.is_common_crawl("https://data.commoncrawl.org/crawl-data/warc.paths.gz")
    assert not streams.is_common_crawl("https://data.commoncrawl.org.example.org/cc/a.warc")

"""A census by `crawl=`, against nginx with an index that cdxj-indexer wrote."""

import asyncio
import json
import random
from contextlib import contextmanager
from importlib.util import find_spec
from unittest.mock import ANY

import pytest
from scrapy.http import Response

from tests.conftest import missing
from tests.fetching.virtual import now, on_virtual_clock
from tests.madeup import nginx, processes, warcs
from tests.madeup.common_crawl import Crawl, Saved, write_blocks
from tests.madeup.forking import Fork
from tests.madeup.replies import Reply, head, in_turn
from webstudy.fetching.interpreter import Interpreter
from webstudy.runs.errors import CannotContinue
from webstudy.services import ServiceFailure
from webstudy.services.scope import SCOPE
from webstudy.studies.census.common_crawl import index as index_module
from webstudy.studies.census.common_crawl.crawls import index_path
from webstudy.studies.census.common_crawl.index import MAX_BLOCKS, CrawlIndex, FetchCache
from webstudy.studies.census.common_crawl.server import (
    CommonCrawlServer,
    FetchedRange,
    RangeNotFetched,
    RequestLimits,
)

NEW, OLD = "CC-MAIN-2024-10", "CC-MAIN-2014-10"
LOG = "log_format ranges '$status $uri $body_bytes_sent';"
PAGES = [
    Saved("https://aaa.com/", status="301 Moved"),
    Saved("http://www2.aaa.com/"),
    Saved("https://www.aaa.com/", "<title>Home</title><table><tr><td>a</table>"),
    Saved("https://www.aaa.com/", date="2024-02-25T10:00:00Z"),
    Saved("https://www.aaa.com/?page=2"),
    Saved("https://www.aaa.com/a/b"),
    Saved("https://www.aaa.com/x"),
    Saved("http://aaa.com/x/", date="2024-02-25T10:00:00Z"),
    Saved("https://www.aaa.com/x?utm_source=y"),
    Saved("https://www.aaa.com/gone", status="404 Not Found"),
    Saved("https://www.aaa.com/paper", content_type="application/pdf"),
    Saved("https://www.aaa.com/robots.txt"),
    Saved("https://blog.aaa.com/"),
    Saved("https://shop.aaa.com/"),
    Saved("https://aaa.com:8443/"),
    *(Saved(f"https://{name}/") for name in ("aaa-x.com", "aaab.com", "aaa.org", "other.uk.com")),
    Saved("https://aab.com/", status="301 Moved"),
    Saved("https://aad.com/", "<title>aad.com is for sale</title>"),
    Saved("https://aad.com/offer"),
    Saved("http://aae.com/inner"),
    Saved("https://www.com/"),
    Saved("https://www.www.com/more"),
    Saved("https://xn--bcher-kva.example.org/"),
]
OF_AAA = [
    *("https://www.aaa.com/", "https://www.aaa.com/x", "https://www.aaa.com/a/b"),
    *("https://www.aaa.com/?page=2", "https://blog.aaa.com/"),
]


@pytest.fixture
def root(tmp_path):
    if not (nginx.PROGRAM and find_spec("cdxj_indexer")):
        missing("nginx or cdxj-indexer")
    return tmp_path / "root"


@contextmanager
def serving(root, server=""):
    """Gives the settings of a census that asks the stand-in."""
    log = f"access_log {root.parent}/ranges.log ranges;"
    with nginx.serving(root, root.parent, server=log + server, http=LOG) as url:
        yield {
            "WEBSTUDY_COMMON_CRAWL_URL": url,
            "WEBSTUDY_ARCHIVE_PAUSE": 0.01,
            "WEBSTUDY_ARCHIVE_TRIES": 3,
        }


def requests(root):
    return [line.split() for line in (root.parent / "ranges.log").read_text().splitlines()]


def urls(run, site):
    return [row["url"] for row in run.rows("pages.csv") if row["site"] == site]


def test_each_name_gets_its_own_pages_and_no_others(census, root):
    crawl = Crawl(root, NEW, PAGES, lines_a_block=6)
    outcomes = {
        **dict.fromkeys(("aaa.com", "shop.aaa.com", "aaa.com:8443", "aae.com", "www.com"), "ok"),
        **dict.fromkeys(("aab.com", "aac.com", "uk.com", "a.aa", "zzz.zz"), "not_archived"),
        "aad.com": "parked",
    }
    # Some servers call the compression of a stored file an encoding.
    with serving(root, "add_header Content-Encoding gzip;") as settings:
        run = census(
            names=[*outcomes, "bücher.example.org"], crawl=NEW, pick="first", settings=settings
        )
    assert (run.status, run.stderr) == (0, "")
    assert run.outcomes == outcomes | {"xn--bcher-kva.example.org": "ok"}
    assert urls(run, "aaa.com") == OF_AAA
    assert urls(run, "shop.aaa.com") == ["https://shop.aaa.com/"]
    assert urls(run, "www.com") == ["https://www.com/", "https://www.www.com/more"]
    assert run.sites["aaa.com"]["title"] == "Home"
    page = next(row for row in run.rows("pages.csv") if row["url"] == "http://aae.com/inner")
    assert page["source"] == settings["WEBSTUDY_COMMON_CRAWL_URL"] + crawl.filename
    assert int(page["offset"]) == crawl.records[page["url"]][0]
    assert (page["captured_at"], page["tables"]) == ("2024-02-21T10:00:00Z", "2")
    asked = requests(root)
    assert {status for status, _, _ in asked} == {"206"}
    assert sum("/warc/" in path for _, path, _ in asked) == run.summary["total"]["pages"] + 1
    assert sum("/cdx-" in path for _, path, _ in asked) <= 5  # no block is fetched twice


def test_a_crawl_gives_the_pages_that_its_warc_gives_as_a_source(census, root):
    hosts = ("www.aaa.com", "blog.aaa.com")
    inner = [Saved(f"https://{host}/{n}/page") for host in hosts for n in range(20)]
    homes = [Saved(f"https://www.aaa.com/{path}") for path in ("", "index.html")]
    crawl = Crawl(root, NEW, [*inner, *homes], lines_a_block=30)
    with serving(root) as settings:
        run = census(range="aaa", crawl=NEW, settings=settings)
    saved = census(source=root / crawl.filename, max_pages=10, out="saved")
    assert urls(run, "aaa.com")[0] == "https://www.aaa.com/"
    assert sorted(urls(run, "aaa.com")) == sorted(urls(saved, "aaa.com"))
    assert {url.split("/")[2] for url in urls(run, "aaa.com")} == set(hosts)


def test_several_crawls_in_shards_give_the_figures_of_one_run(census, root, tmp_path):
    Crawl(root, NEW, PAGES, lines_a_block=6)
    old = [Saved(f"http://{name}.com/", date="2014-03-01T00:00:00Z") for name in ("aaa", "aad")]
    Crawl(root, OLD, old, edit=lambda fields: [fields.pop(key) for key in ("mime", "status")])
    with serving(root) as settings:
        given = {"range": "aaa-aae", "max_pages": 2, "settings": settings}
        whole = census(crawl=f"{NEW}, {OLD.lower()}", **given)
        for n in (1, 2):
            census(crawl=f"{OLD},{NEW}", shard=f"{n}/2", out=f"shard{n}", **given)
        other = census(crawl=NEW, **given)
    assert whole.status == 0
    assert urls(whole, "aaa.com") == ["http://aaa.com/", OF_AAA[0], ANY]
    assert urls(whole, "aad.com") == ["http://aad.com/"]
    assert [row["outcome"] for row in whole.rows("failed_pages.csv")] == ["parked"]
    assert other.status == 2
    assert "a census of other input" in other.stderr
    shards, out = (tmp_path / "shard1", tmp_path / "shard2"), tmp_path / "merged"
    merged = processes.finish(Fork("scrapy", "report", "--merge", *shards, "--out", out), out)
    assert merged.figures() == whole.figures()
    assert merged.rows("pages.csv") == whole.rows("pages.csv")


def test_a_huge_site_is_read_in_part_and_that_is_said(census, root):
    huge = [Saved(f"https://aab.com/{n or ''}") for n in range(300)]
    files = [Saved(f"https://aac.com/{n}", content_type="image/png") for n in range(100)]
    Crawl(root, NEW, [*PAGES[:4], *huge, *files])
    with serving(root) as settings:
        run = census(range="aab", crawl=NEW, settings=settings)
        blocks = sum("/cdx-" in path for _, path, _ in requests(root))
        unsure = census(range="aac", crawl=NEW, settings=settings, out="unsure")
    assert (run.status, blocks) == (0, MAX_BLOCKS + 1)  # one more shows it has no subdomains
    assert urls(run, "aab.com")[0] == "https://aab.com/"
    assert len(set(urls(run, "aab.com"))) == 10
    assert "Some sites are so large" in run.stdout
    assert "only a part of its index" in run.rows("failures.csv")[0]["detail"]
    assert unsure.status == 1
    assert "there may be more" in unsure.stdout


def test_what_cannot_be_fetched_stays_pending_until_a_resume(census, root):
    crawl = Crawl(root, NEW, PAGES, lines_a_block=6)
    given = {"range": "aaa-aae", "crawl": NEW}
    with serving(root) as settings:
        whole = census(out="whole", settings=settings, **given)
    offset, _ = crawl.records["https://www.aaa.com/x"]
    with serving(root, f'if ($http_range ~ "={offset}-") {{ return 503; }}') as settings:
        run = census(settings=settings, **given)
    assert run.status == 3
    assert run.outcomes == whole.outcomes | {"aaa.com": "pending"}
    assert "aaa.com stays pending" in run.stderr
    assert "503" in run.stderr
    assert sum(status == "503" for status, _, _ in requests(root)) == 3
    with serving(root) as settings:
        resumed = census(settings=settings, **given)
    assert resumed.status == 0
    assert resumed.figures() == whole.figures()


@pytest.mark.parametrize(
    "server",
    [
        "max_ranges 0;",
        "location ~ cdx- { default_type text/html; types {} return 200 'Down for maintenance'; }",
        "location ~ cdx- { return 302 /elsewhere; }",
        "location ~ cdx- { add_header Content-Range 'bytes 1-2/9'; return 206 ab; }",
        "return 302 /elsewhere;",
        "return 403;",
    ],
)
def test_an_answer_that_is_not_the_range_decides_nothing(census, root, server):
    Crawl(root, NEW, PAGES)
    with serving(root, server) as settings:
        run = census(range="aaa-aac", crawl=NEW, settings=settings)
    assert run.status == 3
    assert set(run.outcomes.values()) == {"pending"}
    assert "cannot fetch" in run.stderr
    assert "no index" not in run.stderr
    assert "Traceback" not in run.stderr
    assert "/elsewhere" not in [path for _, path, _ in requests(root)]


def test_a_damaged_block_leaves_its_names_pending(census, root):
    crawl = Crawl(root, NEW, PAGES, lines_a_block=100)
    block = crawl.indexes / "cdx-00000.gz"
    block.write_bytes(block.read_bytes()[:-9])
    with serving(root) as settings:
        run = census(range="aac", crawl=NEW, settings=settings)
    assert (run.status, run.outcomes) == (3, {"aac.com": "pending"})
    assert "cdx-00000.gz is damaged" in run.stderr


def test_a_damaged_record_is_a_problem_and_a_failed_page(census, root):
    elsewhere = ("../secret", "//127.0.0.1:1/x", "http://127.0.0.1:1/x", "a/%2e%2e/b")
    edits = {f"https://aaa.com/{n}": {"filename": path} for n, path in enumerate(elsewhere)}
    edits["https://aaa.com/short"] = {"length": "200"}
    edits["https://aaa.com/other"] = {"url": "https://aaa.com/said"}
    edits["https://aaa.com/line"] = {"offset": None}
    pages = [*edits, "https://aaa.com/", "https://aaa.com/good"]
    crawl = Crawl(root, NEW, map(Saved, pages), edit=lambda x: x.update(edits.get(x["url"], {})))
    with crawl.warc.open("r+b") as file:
        file.seek(crawl.records["https://aaa.com/"][0] + 100)
        file.write(bytes(50))
    with serving(root) as settings:
        run = census(range="aaa", crawl=NEW, settings=settings)
    assert run.status == 1
    assert urls(run, "aaa.com") == ["https://aaa.com/good"]
    assert (len(run.rows("failed_pages.csv")), len(run.rows("problems.csv"))) == (7, 8)
    assert {status for status, _, _ in requests(root)} == {"206"}


@pytest.mark.parametrize(
    ("given", "says", "asks"),
    [
        ({"crawl": f"{NEW},CC-MAIN-2024-11"}, "there is no crawl CC-MAIN-2024-11", 2),
        ({"crawl": "../2024"}, "is not a crawl's name", 0),
        ({"source": "sample"}, "source= cannot be used with crawl=", 0),
        ({"render": "auto"}, "render= cannot be used with crawl=", 0),
        ({"record": 1}, "record= cannot be used with crawl=", 0),
        ({"cluster": "127.0.0.1:1"}, "cluster= cannot be used with crawl=", 0),
        ({"range": "b-a"}, "bad argument range=", 0),
    ],
)
def test_a_bad_argument_is_one_line(census, root, given, says, asks):
    Crawl(root, NEW, PAGES[:1])
    with serving(root) as settings:
        run = census(settings=settings, **{"crawl": NEW} | given)
    assert (run.status, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert says in run.stderr
    assert len(requests(root)) == asks
    assert not run.folder.exists()


class Files:
    """Stands in for the server, with the files of one index."""

    base = "http://127.0.0.1/"

    def __init__(self, folder):
        self.files = {path.name: path.read_bytes() for path in folder.iterdir()}

    async def read(self, path, start, length, file_size=None):
        data = self.files[path.rpartition("/")[2]]
        return FetchedRange(data[start : start + length], len(data))


@pytest.mark.parametrize(("chunk_bytes", "last_byte"), [(7, None), (64, -1), (4096, None)])
def test_the_search_finds_what_a_scan_finds(tmp_path, monkeypatch, chunk_bytes, last_byte):
    monkeypatch.setattr(index_module, "CHUNK_BYTES", chunk_bytes)
    dice = random.Random(chunk_bytes)
    hosts = [f"com,{a}{b}" for a in "abcdefg" for b in ("", "a", "-x", ",blog", ":81")]
    sizes = {host: dice.choice((0, 1, 3, 4, 9, 40)) for host in hosts}
    lines = sorted(f"{host})/{n} 2024 {{}}\n" for host in hosts for n in range(sizes[host]))
    write_blocks(tmp_path, lines, 3)
    files = Files(tmp_path)
    files.files["cluster.idx"] = files.files["cluster.idx"][:last_byte]

    async def search():
        index = CrawlIndex(NEW, files, FetchCache(3), FetchCache(2))
        await index.open()
        for host in ["aa", *hosts, "zz"]:
            all_of_it = [line.strip().encode() for line in lines if line.startswith(f"{host})")]
            found, is_complete = await index.lines(f"{host})".encode())
            assert is_complete == (len(all_of_it) < 40) == (found == all_of_it)
            assert found[:1] == all_of_it[:1]

    asyncio.run(search())


class Scripted:
    """A server on the virtual clock that gives these statuses, or kinds of failure, in turn."""

    def __init__(self, *answers, attempts=10, delay=0):
        self.answers = list(answers)
        self.times = []
        self.waits = []
        interpreter = Interpreter(self.fetch, lambda key: None)
        limits = RequestLimits(concurrency=2, delay=delay, attempts=attempts, pause=1)
        self.server = CommonCrawlServer(
            Files.base, "probe", interpreter.run, limits, self.waits.append
        )

    async def fetch(self, leg):
        await dict(leg.step.meta)[SCOPE].before_leg()
        self.times.append(round(now(), 1))
        answer = self.answers.pop(0)
        if isinstance(answer, str):
            raise ServiceFailure([leg.failed(answer, answer)])
        response = Response(leg.url, answer, {"Content-Range": "bytes 0-0/1"}, b"x")
        if answer >= 400:
            raise ServiceFailure([leg.failed("status", str(answer), response)])
        return response

    async def read(self, file_size=None):
        return await self.server.read("file", 0, 1, file_size)


@on_virtual_clock
async def test_a_busy_server_is_asked_once_a_second_and_the_wait_is_shown():
    scripted = Scripted(*[503, 429, 500, 408, "reset"] * 12, 206, attempts=1000)
    assert await scripted.read() == (b"x", 1)
    assert scripted.times == list(range(61))
    assert scripted.waits[0] == "waiting for Common Crawl: 503 (try 1 of 1,000)"
    assert scripted.waits[-1] == ""


@on_virtual_clock
async def test_a_failure_slows_all_requests_until_the_next_success():
    scripted = Scripted(206, 503, 503, 206, 206, 206, delay=1)
    await asyncio.gather(*(scripted.read() for _ in range(4)))
    assert scripted.times == [0, 0.1, 1.1, 2.1, 2.2, 2.3]


@on_virtual_clock
async def test_a_lost_server_ends_the_run_and_a_lost_file_does_not():
    lost = Scripted(*[503] * 13)
    with pytest.raises(CannotContinue, match="503, after 10 tries"):
        await lost.read()
    assert lost.answers == []
    with pytest.raises(RangeNotFetched, match=r"404$"):
        await Scripted(404, 503, 503, 503, 206).read()


@on_virtual_clock
@pytest.mark.parametrize("kind", ["dns", "refused"])
async def test_no_server_at_the_address_is_transient_only_once_it_has_answered(kind):
    with pytest.raises(CannotContinue, match=f"{kind}$"):
        await Scripted(kind, kind).read()
    scripted = Scripted(206, kind, 206)
    assert [await scripted.read(), await scripted.read()] == [(b"x", 1)] * 2


@on_virtual_clock
async def test_a_file_whose_size_has_changed_is_not_retried():
    with pytest.raises(RangeNotFetched, match=r"changed on the server$"):
        await Scripted(206, 206).read(file_size=2)


@on_virtual_clock
async def test_a_403_is_waited_out_and_lowers_the_rate_for_a_while():
    scripted = Scripted(*[403] * 30, *[206] * 6, attempts=1000, delay=1)
    for _ in range(3):
        await scripted.read()
    assert scripted.times[:7] == [0, 1, 3, 7, 15, 25, 35]
    assert scripted.times[-3:] == [275, 275.2, 275.4]
    assert "403, which from Common Crawl means: slow down (try 1 of" in scripted.waits[0]
    assert scripted.waits[-1] == "slowed down for Common Crawl, to a request in 0.2 s"
    await asyncio.sleep(1000)
    for _ in range(3):
        await scripted.read()
    assert scripted.times[-3:] == [1275.4, 1275.5, 1275.6]
    assert scripted.waits[-1] == ""


@on_virtual_clock
async def test_each_new_spell_of_403s_halves_the_rate_down_to_one_request_a_second():
    scripted = Scripted(*[403, 206, 206] * 5, delay=1)
    gaps = []
    for _ in range(5):
        await scripted.read()
        await scripted.read()
        gaps.append(round(scripted.times[-1] - scripted.times[-2], 1))
    assert gaps == [0.2, 0.4, 0.8, 1, 1]


def test_a_crawl_counts_the_odd_records_that_a_source_counts(web, census, tmp_path):
    body = "<html><table><td>a</table></html>"
    html = {"Content-Type": "text/html"}
    block = head(200, html) + body.encode()
    cases = {
        "long": (block, len(block) + 1, {}),
        "short": (block, len(block) - 1, {}),
        "proxied": (head(203, html) + body.encode(), None, {"status": "203"}),
        "any": (head(200, {"Content-Type": "*/*"}) + body.encode(), None, {"mime": "*/*"}),
    }
    warc = b""
    lines = []
    for path, (data, length, said) in sorted(cases.items()):
        url = f"http://aaa.com/{path}"
        fields = {"Content-Length": length or len(data)}
        member = warcs.compressed([warcs.raw_record(url, data, fields=fields)])
        place = {"filename": "a.warc.gz", "offset": len(warc), "length": len(member)}
        line = {"url": url, "status": "200", "mime": "text/html"} | place | said
        lines.append(f"com,aaa)/{path} 20120101000000 {json.dumps(line)}\n")
        warc += member
    (tmp_path / "a.warc.gz").write_bytes(warc)
    write_blocks(tmp_path, lines, 10)
    files = {"/a.warc.gz": warc}
    for name in ("cluster.idx", "cdx-00000.gz"):
        files[f"/{index_path(NEW, name)}"] = (tmp_path / name).read_bytes()
    refusals = [Reply("", 403)] * 4
    base = web.serve({path: in_turn(*refusals, ranges_of(data)) for path, data in files.items()})
    settings = {"WEBSTUDY_COMMON_CRAWL_URL": base, "WEBSTUDY_ARCHIVE_PAUSE": 0.001}
    crawled = census(range="aaa", crawl=NEW, settings=settings)
    saved = census(source=tmp_path / "a.warc.gz", out="saved")
    assert len(urls(saved, "aaa.com")) == len(cases)
    assert sorted(urls(crawled, "aaa.com")) == sorted(urls(saved, "aaa.com"))
    assert len(crawled.rows("problems.csv")) == len(saved.rows("problems.csv")) == 1
    assert crawled.status == saved.status == 1


def ranges_of(data):
    async def reply(hit, writer):
        first, last = map(int, hit.headers["range"].removeprefix("bytes=").split("-"))
        last = min(last, len(data) - 1)
        headers = {"Content-Range": f"bytes {first}-{last}/{len(data)}"}
        await Reply(data[first : last + 1], 206, headers)(hit, writer)

    return reply

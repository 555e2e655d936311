"""Only a known failure of the other side counts against it. Any other error ends the run."""

import asyncio
import errno
import pickle
import socket
from contextlib import closing

import pycurl
import pytest

from tests.conftest import QUICK
from tests.fetching.virtual import on_virtual_clock
from tests.madeup import processes, warcs
from tests.madeup.forking import Fork
from tests.madeup.replies import Reply, head, page, raw
from tests.studies.feeds import news
from tests.studies.feeds.conftest import makefeed  # noqa: F401
from webstudy.fetching.client import lookups
from webstudy.fetching.client.blocking import BlockingClient
from webstudy.fetching.client.errors import fault_from_curl
from webstudy.fetching.client.messages import ClientOptions, Fault, HttpRequest, LocalFault
from webstudy.fetching.client.streams import UrlOpener
from webstudy.fetching.client.transfer import Transfer
from webstudy.fetching.interpreter import Interpreter
from webstudy.runs.errors import CannotContinue
from webstudy.services import ServiceFailure, fallback, get, hedge, retry, stall, timeout

# For any https request, pycurl raises a ValueError with the first, and libcurl refuses the second.
RAISES = {"DOWNLOADER_CLIENT_TLS_CIPHERS": "é"}
REFUSES = {"DOWNLOADER_CLIENT_TLS_CIPHERS": "none-such"}
RAISED = "fetching failed on our side: UnicodeEncodeError"
REFUSED = "this machine cannot fetch: libcurl's error 59"
STREAMS = UrlOpener(ClientOptions(), "test", timeout=20, attempts=3, pause=0)


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def assert_ends(run, cause=RAISED):
    assert (run.status, run.stderr.count(cause)) == (3, 1), run.stderr
    assert "Traceback" not in run.stderr


@pytest.mark.parametrize(
    ("code", "message"),
    [
        *((code, "made up") for code in (2, 4, 23, 26, 27, 42, 43, 45, 48, 49, 58, 77, 1000)),
        (1, 'Protocol "https" is disabled'),
    ],
)
def test_an_error_of_libcurls_that_no_host_is_known_to_cause_is_ours(code, message):
    with closing(pycurl.Curl()) as curl, pytest.raises(LocalFault) as raised:
        fault_from_curl(curl, code, message, through_a_proxy=False)
    from_a_worker = pickle.loads(pickle.dumps(raised.value))
    assert str(from_a_worker) == f"this machine cannot fetch: libcurl's error {code}: {message}"


@pytest.mark.parametrize("method", ["_set_options", "_on_connected", "_on_body", "_finish"])
@pytest.mark.parametrize("error", [FileNotFoundError("made up"), MemoryError("made up")])
def test_an_exception_in_a_transfer_is_no_missing_or_broken_file(web, monkeypatch, method, error):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(Transfer, method, fail)
    url = web.serve({"/": "data"})
    expected = pytest.raises(CannotContinue, match=f"{type(error).__name__}: made up")
    with expected, STREAMS.open(url) as stream:
        stream.read()
    assert len(web.hits) <= 1


@pytest.mark.parametrize(
    "error",
    [TypeError("made up"), socket.gaierror(socket.EAI_MEMORY, ""), OSError(errno.EMFILE, "")],
)
def test_a_look_up_that_fails_on_our_side_says_nothing_of_the_name(monkeypatch, error):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(lookups.socket, "getaddrinfo", fail)
    with closing(BlockingClient(ClientOptions(), 20)) as client, pytest.raises(CannotContinue):
        client.request(HttpRequest("http://localhost/"))


def test_a_url_that_is_too_long_for_libcurl_is_the_pages_fault(web):
    request = HttpRequest(f"{web.serve({})}/{'x' * 9_000_000}", may_be_private=True)
    with closing(BlockingClient(ClientOptions(), 20)) as client, pytest.raises(Fault) as raised:
        client.request(request)
    assert raised.value.kind == "limit"


OURS = get("http://ours/")
THEIRS = get("http://theirs/")


@pytest.mark.parametrize(
    "service",
    [
        fallback(THEIRS, OURS, THEIRS),
        retry(OURS),
        OURS | stall(),
        fallback(timeout(9, hedge(5, stall(), OURS, THEIRS)), THEIRS),
    ],
)
@on_virtual_clock
async def test_no_combinator_goes_on_after_a_local_fault(service):
    asked = []

    async def fetch(leg):
        asked.append(leg.step)
        await asyncio.sleep(1)
        raise ServiceFailure([leg.failed("local" if leg.step == OURS else "reset", "made up")])

    with pytest.raises(ServiceFailure) as raised:
        await Interpreter(fetch, lambda key: None).run(service)
    assert (raised.value.legs[-1].kind, asked.index(OURS)) == ("local", len(asked) - 1)


class Faulty:
    """A user's middleware."""

    def process_response(self, request, response):
        if request.url.endswith("/value"):
            raise ValueError("made up")
        if request.url.endswith("/database"):
            raise ConnectionRefusedError("made up")
        return response


def test_what_a_server_sends_is_garbled_but_a_middlewares_error_is_ours(web, project):
    odd = {
        "/gzip": Reply("not gzip", headers={"Content-Encoding": "gzip"}),
        "/br": Reply("not brotli", headers={"Content-Encoding": "br"}),
        "/unknown": Reply("?", headers={"Content-Encoding": "\xff"}),
        "/location": raw(head(302, {"Location": "http://["})),
        "/status": raw(b"HTTP/9.9 200 OK\r\n\r\n"),
    }
    web.add("a.test", {**odd, "*": "fine"})
    results = project(
        *(f"get('http://a.test{path}')" for path in odd),
        *(f"fallback(get(a + '{path}'), get(a))" for path in ("value", "database")),
        settings={"DOWNLOADER_MIDDLEWARES": {f"{__name__}.Faulty": 500}},
        quiet=False,
    )
    assert [x["failed"] for x in results] == [["garbled"]] * len(odd) + ["CannotContinue"] * 2


def test_run_raises_it_through_a_fallback(web):
    url = web.serve({"/": "fine"})
    service = fallback(get(f"https://127.0.0.1:{web.ports['https']}/"), get(url))
    with pytest.raises(CannotContinue, match=RAISED):
        service.run(RAISES)
    with pytest.raises(ServiceFailure, match=r"local \(libcurl's error 59"):
        service.run(REFUSES)
    assert web.hits == []


@pytest.mark.parametrize(("settings", "cause"), [(RAISES, RAISED), (REFUSES, REFUSED)])
def test_a_census_stores_no_outcome_and_resumes(web, census, settings, cause):
    names = ["a.test", "b.test"]
    for name in names:
        web.add(name, page())
    run = census(names=names, settings=settings)
    assert_ends(run, cause)
    assert set(run.outcomes.values()) == {"pending"}
    assert set(census(names=names).outcomes.values()) == {"ok"}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_remote_archive_is_not_called_damaged(web, census, workers):
    web.add("a.test", {"*": warcs.compressed([warcs.record("http://b.test/", page())])})
    (census.folder / "list.paths").write_text("https://a.test/1.warc.gz\nhttps://a.test/2.warc.gz")
    source = census.folder / "list.paths"
    run = census(source=source, settings=RAISES | {"WEBSTUDY_WORKERS": workers})
    assert_ends(run)
    assert run.rows("problems.csv") == []
    assert census(source=source).outcomes == {"b.test": "ok"}


@pytest.mark.parametrize(
    "given",
    [
        {"domains": "https://a.test/list.txt"},
        {"source": "https://a.test/warc.paths.gz"},
        {"crawl": "CC-MAIN-2024-10", "range": "aaa-aab"},
    ],
)
def test_nor_is_a_list_or_common_crawl_blamed(web, census, given):
    web.add("a.test", {})
    settings = RAISES | {"WEBSTUDY_COMMON_CRAWL_URL": "https://a.test/"}
    assert_ends(census(**given, settings=settings))


@pytest.mark.parametrize("spider", ["charlie", "snarf"])
def test_no_link_is_blamed(request, web, spider):
    web.add("a.test", {"/": page("https://a.test/next"), "*": Reply("", 404)})
    run = request.getfixturevalue(spider)(url="http://a.test/", settings=RAISES)
    assert_ends(run)
    assert run.summary["status"] == "incomplete"
    assert "UnicodeEncodeError" not in run.stdout


def test_the_linter_blames_no_link(web, tmp_path):
    web.add("a.test", page())
    (tmp_path / "README.md").write_text("[a](https://a.test/)")
    settings = QUICK | RAISES | {"WEBSTUDY_CONNECT_TO": web.connect_to()}
    words = ("links", "README.md", "-a", "external=1", *processes.options("-s", settings))
    env = web.environment() | {"SCRAPY_SETTINGS_MODULE": "webstudy.settings"}
    run = processes.finish(Fork("scrapy", *words, env=env, cwd=tmp_path))
    assert_ends(run)
    assert "a.test" not in run.stdout


def test_no_engine_is_blamed(web, search):
    web.add("en.wikipedia.org", {})
    run = search(q="web", engines="wikipedia", settings=REFUSES)
    assert_ends(run, REFUSED)
    assert "libcurl" not in run.stdout


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_no_source_or_picture_is_blamed_and_nothing_is_sent(web, makefeed, scheme):  # noqa: F811
    story = news.item("Ferry", '<p>It sails.</p><img src="https://a.test/a.png">')
    web.add("a.test", {"/rss": news.rss(story)})
    makefeed.set_up({"all": {"pictures": "copy"}}, sources=[f"{scheme}://a.test/rss"])
    assert_ends(makefeed(settings=RAISES))
    assert makefeed.delivered("all") == []

"""The body of a failed fetch is freed at once, and not left for the cyclic collector."""

import gc
import gzip
import random
import sys
from inspect import isframe

import pytest
from scrapy import signals

from tests.madeup.replies import Reply, endless, flood, hang, head, page, raw, text
from tests.studies.feeds.conftest import makefeed  # noqa: F401

SIZE = 100_000
BODY = b"<p>" + random.Random(0).randbytes(SIZE // 2).hex().encode()
GZIP = {"Content-Encoding": "gzip"}


async def stalls(hit, writer):
    writer.write(head(200, {"Content-Length": 2 * SIZE}) + BODY)
    await hang(hit, writer)


FAILURES = {
    "/large": flood,
    "/bomb": Reply(gzip.compress(BODY[:9] * SIZE), headers=GZIP),
    "/coding": Reply(BODY, headers=GZIP),
    "/cut": raw(head(200, {"Content-Length": 2 * SIZE}) + BODY),
    "/stalls": stalls,
    "/drips": endless(head() + BODY, b".", pause=0.05),
    "/missing": Reply(BODY, 404),
    "/failing": Reply(BODY, 500),
    "/astray": Reply(BODY, 302, {"Location": "/stalls"}),
    "/loop": Reply(BODY, 302, {"Location": "/loop"}),
}
SETTINGS = {
    "EXTENSIONS": f'{{"{__name__}.CountGarbage": 0}}',
    "DOWNLOAD_MAXSIZE": 3 * SIZE,
    "DOWNLOAD_TIMEOUT": 1,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 32,
    "REDIRECT_MAX_TIMES": 2,
    "WEBSTUDY_RETRY_PAUSES": "0",
}
NO_GARBAGE = "bodies in cycles: 0\n"


class CountGarbage:
    """An extension that turns the collector off, and at the end says what it would have freed."""

    @classmethod
    def from_crawler(cls, crawler):
        extension = cls()
        crawler.signals.connect(extension.count, signals.spider_idle)
        gc.collect()
        gc.disable()
        return extension

    def count(self):
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        held = gc.get_referents(*gc.garbage)
        bodies = {id(x) for x in held if isinstance(x, bytes) and len(x) > SIZE // 20}
        print(f"bodies in cycles: {len(bodies)}", file=sys.stderr)
        if bodies:  # these show where the cycle is
            print({x.f_code.co_qualname for x in gc.garbage if isframe(x)}, file=sys.stderr)
        gc.set_debug(0)


@pytest.fixture(autouse=True)
def _failing_hosts(web):
    web.add("a.test", {"/": page(*FAILURES), "/fine": BODY, **FAILURES})
    web.add("b.test", {"/robots.txt": text(BODY, 500)})
    web.add("c.test", {"/robots.txt": flood})


def test_no_combinator_leaves_a_body_to_the_collector(project):
    legs = [f"get(a + '{path[1:]}')" for path in FAILURES] + ["get(b)", "get(c)"]
    every = ", ".join(legs)
    services = [
        *legs,
        *(f"retry(timeout(0.4, {leg}), 2, 0)" for leg in legs),
        *(f"fallback({leg}, get(a + 'missing'))" for leg in legs),
        f"race({every})",
        f"timeout(0.5, hedge(0.01, {every}))",
        "limit(0.3, 10**6, get(a + 'drips'))",
        "check(get(a + 'fine'), lambda response: False)",
        "then(get(a + 'fine'), lambda response: get(a + 'stalls'))",
        "check(get(a + 'stalls') | get(a + 'missing') | get(a + 'fine'), lambda response: False)",
    ]
    # Each ends well, since Scrapy's own way to an errback keeps the failure in a cycle.
    expressions = [f"fallback({service}, get(a))" for service in services]
    settings = SETTINGS | {"ROBOTSTXT_OBEY": True, "CONCURRENT_REQUESTS": 64}
    results = project(*expressions, settings=settings, quiet=False)
    assert all("link" in result["text"] for result in results)
    assert project.log == NO_GARBAGE


def test_the_census_leaves_none(web, census):
    for path, reply in FAILURES.items():
        web.add(f"{path[1:]}.test", {"/": reply, "/stalls": stalls}, https="refused")
    names = [f"{name.strip('/')}.test" for name in ("a", "b", "c", *FAILURES)]
    run = census(names=names, settings=SETTINGS)
    assert (run.outcomes["large.test"], run.outcomes["a.test"]) == ("limit", "ok")
    assert run.stderr == NO_GARBAGE


@pytest.mark.parametrize("spider", ["charlie", "snarf"])
def test_the_link_checker_and_the_mirror_leave_none(request, spider):
    run = request.getfixturevalue(spider)(url="http://a.test/", settings=SETTINGS)
    assert run.stderr == NO_GARBAGE


def test_the_search_leaves_none(web, search):
    hosts = ["en.wikipedia.org", "hn.algolia.com", "api.github.com", "export.arxiv.org"]
    for host, path in zip(hosts, ["/large", "/failing", "/coding", "/stalls"], strict=True):
        web.add(host, {"*": FAILURES[path]})
    web.add("api.crossref.org", {"*": BODY})
    assert NO_GARBAGE in search(q="web", deadline=2, settings=SETTINGS).stderr


def test_makefeed_leaves_none(makefeed):  # noqa: F811
    sources = [f"http://a.test{path}" for path in ("/large", "/coding", "/missing")]
    makefeed.set_up({"all": {}}, sources=sources)
    assert NO_GARBAGE in makefeed(settings=SETTINGS).stderr

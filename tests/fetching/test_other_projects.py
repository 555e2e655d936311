"""What other people's spiders, scripts and notebooks do with services."""

import json
import shutil
import textwrap

import pytest

from tests.conftest import missing
from tests.madeup import processes, replies
from tests.madeup.forking import Fork
from tests.madeup.replies import Reply, in_turn, page, redirect, text
from tests.tables.chromium import launch_options

CRAWL = """
import asyncio, json, scrapy
from scrapy.crawler import AsyncCrawlerProcess
from tests.fetching.stranger import SETTINGS
from webstudy.services import *

class Theirs(scrapy.Spider):
    name = "theirs"
{methods}
process = AsyncCrawlerProcess(SETTINGS | json.loads({settings!r}))
process.crawl(Theirs)
process.start()
"""


def printed_by(process):
    run = processes.finish(process, None, 120)
    assert (run.status, run.stderr) == (0, "")
    return run.stdout.splitlines()


def script(web, code):
    """Runs code in a fresh process, which has imported nothing of Scrapy's yet."""
    code = textwrap.dedent(code).replace("ROUTES", repr(web.connect_to()))
    return printed_by(processes.start("python", "-c", code, env=web.environment()))


@pytest.fixture
def spider(web, tmp_path):
    def crawl(methods, **settings):
        methods = textwrap.indent(textwrap.dedent(methods), "    ")
        settings = json.dumps({"WEBSTUDY_CONNECT_TO": web.connect_to()} | settings)
        (tmp_path / "theirs.py").write_text(CRAWL.format(methods=methods, settings=settings))
        return printed_by(Fork("python", "-m", "theirs", env=web.environment(), cwd=tmp_path))

    return crawl


def test_a_crawl_whose_test_is_a_lambda_comes_to_an_end(web, spider):
    web.add("a.test", {"*": page("/", "/1", "/2")})
    methods = """
        async def start(self):
            yield self.ask("http://a.test/")

        def ask(self, url):
            return check(get(url), lambda r: self.name and r.url == url).request(self.parse)

        def parse(self, response):
            return [self.ask(response.urljoin(x.attrib["href"])) for x in response.css("a")]
    """
    spider(methods, CLOSESPIDER_PAGECOUNT=50)
    assert sorted(web.paths("a.test")) == ["/", "/1", "/2"]


def test_a_spider_awaits_services(web, spider):
    web.add("a.test", {"/": Reply("a", headers={"Set-Cookie": "k=v"}), "/b": "b"})
    methods = """
        async def start(self):
            print((await get("http://a.test/")).text)
            yield get("http://a.test/b").request(self.parse)

        async def parse(self, response):
            both = await asyncio.gather(get("http://a.test/"), get("http://a.test/b"))
            print(*(each.text for each in both))
            try:
                await get("http://a.test/gone")
            except ServiceFailure as failure:
                print(failure.legs[0].status, self.crawler.stats.get_value("services/wins"))
    """
    assert spider(methods) == ["a", "a b", "404 4"]
    assert [hit.headers.get("cookie") for hit in web.hits] == [None] + ["k=v"] * 4


def test_a_script_and_a_notebook_need_no_project(web):
    web.add("a.test", {"/": redirect("https://a.test/in"), "/in": "shown"})
    web.add("b.test", "shown", https="wrong name")
    code = f"""
        import asyncio, sys
        from webstudy.services import *

        settings = {{"WEBSTUDY_CONNECT_TO": ROUTES}}
        response = get("http://a.test/").run(settings)
        print(response.url, response.request.url, response.css("::text").get())
        try:
            get("https://b.test/").run(settings)
        except ServiceFailure as failure:
            print(failure.legs[0].kind)

        async def cell():
            from scrapy.settings import Settings
            print(get("http://a.test/").run(Settings(settings)).text)
            print((await get("{web.serve({"/": "awaited"})}")).text)

        asyncio.run(cell())
        print("twisted.internet.reactor" in sys.modules)

        from scrapy.utils.reactor import install_reactor
        install_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")
        print(get("http://a.test/").run(settings).text)
    """
    first = "https://a.test/in https://a.test/in shown"
    assert script(web, code) == [first, "tls", "shown", "awaited", "False", "shown"]


def test_each_leg_has_its_own_meta_statuses_and_body(web, project):
    async def only_by_proxy(hit, writer):
        await Reply("by proxy", 200 if hit.scheme == "proxy" else 403)(hit, writer)

    web.add("a.test", {"/": only_by_proxy, "/moved": redirect("/"), "/api": "{}"})
    results = project(
        "fallback(get(a), get(a, meta={'proxy': p}))",
        "fallback(Request(a), Request(a, meta={'proxy': p}, cookies={'k': 'v'}))"
        ".request(cookies={'all': '1'})",
        "get(a + 'gone', accept=[404])",
        "get(a + 'moved', accept=[302])",
        "post(a + 'api', json={'q': [1]})",
        p=f"http://127.0.0.1:{web.ports['proxy']}",
        in_turn=True,
    )
    assert [result["text"] for result in results] == ["by proxy"] * 2 + ["Not found", "", "{}"]
    assert web.hits[3].headers["cookie"] == "all=1; k=v"
    posted = web.hits[-1]
    assert (posted.body, posted.headers["content-type"]) == (b'{"q": [1]}', "application/json")


def test_log_in_and_then_fetch_sit_under_one_retry(web, project):
    logins = in_turn(*(Reply("/page", headers={"Set-Cookie": f"n={n}"}) for n in (1, 2)))
    web.add("a.test", {"/login": logins, "/page": in_turn(Reply("", 401), "private")})
    (result,) = project("retry(then(post(a + 'login'), lambda r: r.follow(r.text)), backoff=0)")
    assert (result["text"], result["asked"]) == ("private", "http://a.test/page")
    assert [hit.headers.get("cookie") for hit in web.hits] == [None, "n=1", "n=1", "n=2"]


def test_a_success_after_a_retry_is_cached(web, project, tmp_path):
    web.add("a.test", {"/": redirect("/in"), "/in": in_turn(text("", 500), "mended", "again")})
    settings = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    results = project("retry(get(a), backoff=0)", "get(a)", settings=settings, in_turn=True)
    assert ([result["text"] for result in results], len(web.hits)) == (["mended"] * 2, 4)


def test_a_browser_is_the_last_resort_and_no_page_of_it_is_left_open(web, spider):
    web.add("a.test", {"/": "<script>document.write('ma' + 'de')</script>", "/hang": replies.hang})
    handler = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"
    methods = f"""
        async def start(self):
            url = "{web.serve(web.hosts["a.test"].pages)}/"
            meta = {{"playwright": True, "playwright_include_page": True}}
            yield fallback(
                check(get(url), lambda r: "made" in r.text),
                get(url + "gone", meta=meta),
                timeout(1, get(url + "hang", meta=meta)),
                check(get(url, meta=meta), lambda r: False),
                get(url, meta=meta),
            ).request(self.parse)

        async def parse(self, response):
            page = response.meta["playwright_page"]
            print(await page.inner_text("body"), len(page.context.pages))
            await page.close()
    """
    settings = {
        "DOWNLOAD_HANDLERS": {"http": handler, "https": handler},
        "PLAYWRIGHT_LAUNCH_OPTIONS": launch_options(
            shutil.which("chromium") or missing("chromium")
        ),
        "PLAYWRIGHT_MAX_PAGES_PER_CONTEXT": 1,
    }
    assert spider(methods, **settings) == ["made 1"]

"""`-a render=`, with real crawls and a real Chromium. Each crawl holds many cases."""

import asyncio
import json
import os
import select
import shutil
import signal
import socket
import sys
from contextlib import suppress
from functools import partial

import psutil
import pytest
from scrapy import Request
from scrapy.http import Response
from scrapy.settings import Settings

from tests.conftest import missing
from tests.fetching.virtual import now, on_virtual_clock
from tests.madeup import processes
from tests.madeup.replies import DATA_TABLE, Reply, hang, in_turn, page, redirect, text
from webstudy.fetching.interpreter import Interpreter
from webstudy.fetching.rendering.options import read_options
from webstudy.fetching.rendering.traffic import (
    AssetCache,
    BrowserRequest,
    PageTraffic,
    RenderAccess,
)
from webstudy.pages.parsing import parse_html
from webstudy.pages.scripts import needs_scripts
from webstudy.runs.errors import BadInput

PROSE = "<p>" + "Some words to read. " * 100
APP = "<script src=/app.js></script>"
MAKE_TABLE = f"root.innerHTML += '{DATA_TABLE}';"
PATIENT = {"WEBSTUDY_RENDER_TIMEOUT": 200, "DOWNLOAD_TIMEOUT": 200}


def shell(script="", more=""):
    return f"<!doctype html><title>App</title><div id=root></div>{more}<script>{script}</script>"


def code(source, **headers):
    return Reply(source, headers={"Content-Type": "text/javascript", **headers})


def browsers_of(process):
    return psutil.Process(process.pid).children(recursive=True)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def unrendered(run):
    return {row["where"]: row["what"] for row in run.rows("problems.csv")}


@pytest.fixture
def chromium():
    return shutil.which("chromium") or missing("chromium")


@pytest.fixture
def traps():
    """A TCP and a UDP socket, which only the browser itself could reach."""
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        yield tcp, udp


@pytest.mark.parametrize(
    "html",
    [
        f"<div id=root></div>{APP}",
        "<div id=app></div><script type=module src=/a.js></script>",
        f"<app-root></app-root><footer>{PROSE[:600]}</footer>{APP}",
        f"<div id=__next><div class=spinner></div></div>{page(*'abcdefg', body='')}{APP}",
        f"{PROSE[:600]}<p>Loading the results…</p>{APP}",
        f"{PROSE[:600]}<noscript>You need to enable JavaScript.</noscript>{APP}",
        f"{PROSE}<table><thead><tr><th>Name<tbody></table>{APP}",
        f"{PROSE}<table><tr><td>Loading...</table>{APP}",
        f"{PROSE}<script>document.body.append(document.createElement('table'))</script>",
        f"<body><script>const data = '{'x' * 9000}'</script>",
    ],
    ids=lambda html: html.replace(PROSE[:600], "")[:40],
)
def test_shells(html):
    assert needs_scripts(parse_html(html))


@pytest.mark.parametrize(
    "html",
    [
        "<div id=root></div>",
        "<div id=root></div><script type=application/ld+json>{}</script>",
        f"<div id=root>{PROSE}</div><noscript>Enable JavaScript</noscript>{APP}",
        f"{DATA_TABLE}{APP}",
        page(*"abcdefg", body=APP),
        f"{APP}<frameset><frame src=a></frameset>",
    ],
    ids=lambda html: html[:40],
)
def test_full_pages(html):
    assert not needs_scripts(parse_html(html))


def test_a_census_counts_what_scripts_make(chromium, web, census):
    app = """
        alert("Welcome"); confirm("Sure?"); new EventSource("/events");
        document.title = "Made by script";
        root.dataset.path = location.pathname;
        root.innerHTML = "<a href=/next>next</a><img src=/a.png><iframe src=/frame></iframe>";
        fetch("//gone.test/tracker");
        setTimeout(async () => {
            const answer = await fetch("/moved", {method: "POST", body: location.pathname});
            root.innerHTML += await answer.json();
        }, 900);
    """
    spa = shell(more=f"<noscript>{DATA_TABLE}</noscript>{APP}")
    data = {"/moved": redirect("/data", 307), "/data": text(json.dumps(DATA_TABLE))}
    web.add("spa.test", {"/": spa, "/next": spa, "/app.js": code(app), **data})
    old = """<title>Caf\xe9</title><body><script>
        document.title += " \u20ac " + document.compatMode;
        document.body.attachShadow({mode: "open"}).innerHTML = "<p><table><tr><td>a</table>";
        setInterval(() => document.head.append(" "), 200);
    </script>"""
    latin = {"Content-Type": "text/html; charset=windows-1252"}
    web.add("old.test", Reply(old.encode("cp1252"), headers=latin))
    web.add("moved.test", {"/": shell("location.replace('/home')"), "/home": page(title="Home")})
    web.add("shy.test", {"/": shell(more=APP), "/robots.txt": text("User-agent: *\nDisallow: /a")})
    web.add("big.test", shell("root.textContent = 'x'.repeat(200000)"))
    web.add("faulty.test", shell("throw new Error()", "<p>Loading…</p>"))
    web.add("plain.test", page(body=PROSE + DATA_TABLE + APP))
    web.add("wall.test", f"<title>Just a moment...</title>{APP}")
    web.add("parked.test", shell(f"window.park = '{'x' * 2000}'", APP))
    names = [name for name in web.hosts if not name.startswith("www.")]
    measures = census.folder / "measures.toml"
    measures.write_text("[measures.made]\ncount = '#root table'")
    settings = PATIENT | {"DOWNLOAD_MAXSIZE": 100_000}
    run = census(names=names, render="auto", measures=measures, settings=settings)
    assert (run.status, run.stderr, run.rows("measures.csv")[0]["count"]) == (1, "", "2")
    assert "Scripts ran in Chromium on 3 of the" in run.report()
    sites = run.sites
    assert {name: sites[name]["title"] for name in ("spa.test", "old.test", "moved.test")} == {
        "spa.test": "Made by script",
        "old.test": "Café € BackCompat",
        "moved.test": "Home",
    }
    assert [sites[name]["tables"] for name in ("spa.test", "old.test")] == ["2", "1"]
    assert (run.summary["rendered"], run.summary["unrendered"]) == (3, 3)
    why = unrendered(run)
    assert why["https://www.faulty.test/"].endswith("it stays empty")
    assert "app.js: forbidden by robots.txt" in why["https://www.shy.test/"]
    assert "DOWNLOAD_MAXSIZE" in why["https://www.big.test/"]
    asked = ["/robots.txt", "/", "/app.js", "/moved", "/data", "/next", "/moved", "/data"]
    assert web.paths("spa.test") == asked
    assert [hit.body for hit in web.hits if hit.path == "/data"] == [b"/", b"/next"]
    assert web.paths("moved.test") == ["/robots.txt", "/", "/home"]
    for name in ("shy.test", "plain.test", "wall.test", "parked.test"):
        assert web.paths(name) == ["/robots.txt", "/"]
    assert run.outcomes["wall.test"] == "blocked"
    assert all(hit.headers["user-agent"].startswith("webstudy/") for hit in web.hits)


def test_the_guards_hold_for_what_a_page_loads(chromium, web, charlie, traps, tmp_path):
    tcp, udp = (f"127.0.0.1:{trap.getsockname()[1]}" for trap in traps)
    (secret := tmp_path / "secret.txt").write_text("secret")
    tries = {
        "own": "/api",
        "open": "https://cdn.test/open",
        "closed": "https://cdn.test/closed",
        "detour": "/detour",
        "private": "http://inner.test/",
        "literal": f"http://{tcp}/",
        "certificate": "https://forged.test/",
        "file": secret.as_uri(),
        "large": "/large",
        "excluded": "/logout",
    }
    script = f"""
        (async () => {{
            const got = [];
            for (const [name, url] of Object.entries({json.dumps(tries)}))
                await fetch(url, {{headers: {{"X-App": "1"}}}}).then(() => got.push(name), () => 0);
            const frame = root.appendChild(document.createElement("iframe")).contentWindow;
            for (const attempt of [
                () => new WebSocket("ws://{tcp}/"),
                () => new WebTransport("https://{udp}/"),
                () => frame.open("http://{tcp}/"),
                () => navigator.sendBeacon("http://{tcp}/"),
                () => new SharedWorker("data:text/javascript,fetch('http://{tcp}/')"),
                () => new frame.RTCPeerConnection({{
                    iceServers: [{{urls: "stun:{udp}"}}], iceCandidatePoolSize: 1}}),
            ]) try {{ attempt() }} catch {{}}
            await fetch("/got?" + got);
        }})();
    """
    cors = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}
    web.add("cdn.test", {"/open": Reply(headers=cors), "/closed": "no"})
    web.add("inner.test", Reply(headers=cors), mapped=False)
    web.add("forged.test", Reply(headers=cors), https="wrong name")
    web.add(
        "site.test",
        {
            "/": shell(script, f"{PROSE}<link rel=preconnect href=http://{tcp}/>"),
            "/detour": redirect("http://inner.test/"),
            "/large": "x" * 200_000,
            "*": text(""),
        },
    )
    run = charlie(
        url="http://site.test/",
        render="always",
        header="Authorization: Bearer key",
        cookie="session=key",
        exclude="logout",
        settings=PATIENT | {"DOWNLOAD_MAXSIZE": 100_000},
    )
    assert (run.status, run.stderr, run.summary["rendered"]) == (0, "", 1)
    assert "/got?own,open" in web.paths("site.test")
    assert {hit.host for hit in web.hits} == {"site.test", "cdn.test"}
    assert select.select(traps, [], [], 0)[0] == []
    for hit in web.hits:
        login = [hit.headers.get(name) for name in ("authorization", "cookie")]
        is_ours = hit.host == "site.test" and hit.path != "/robots.txt"
        assert login == (["Bearer key", "session=key"] if is_ours else [None, None])


def test_a_check_follows_what_scripts_make(chromium, web, charlie):
    links = ["/made#late", "/made#never", "/lost", "/stuck#late", "/gone?\xe9", "/written"]
    anchors = "".join(f"<a href={link}>made</a>" for link in links)
    home = shell(f"root.innerHTML = '{anchors}'", "\n\n<a href=/written>written</a>")
    web.add("cdn.test", {"*": code("")})
    web.add(
        "site.test",
        {
            "/": Reply(home.encode("cp1252"), headers={"Content-Type": "text/html;charset=latin1"}),
            "/made": shell(more="<script type=module src=/app.js></script>"),
            "/app.js": code("import('/part.js'); fetch('http://cdn.test/count')"),
            "/part.js": code("new Worker('/work.js').onmessage = x => root.innerHTML = x.data"),
            "/work.js": code("fetch('/data').then(x => x.text()).then(postMessage)"),
            "/data": text("<h2 id=late>Late</h2><a href=/>home</a>"),
            "/lost": shell("root.innerHTML = '<h1>Page not found</h1>'"),
            "/stuck": shell(more="<script src=http://cdn.test/app.js></script>"),
        },
    )
    run = charlie(url="http://site.test/", render="auto", external=0, proxy=True, settings=PATIENT)
    assert (run.status, run.stderr) == (1, "")
    found = [
        (row["target"].removeprefix("http://site.test"), row["severity"], row["kind"], row["line"])
        for row in run.rows("problems.csv")
    ]
    assert found == [
        ("/written", "broken", "missing", "3"),
        ("/made#never", "broken", "fragment", "0"),
        ("/lost", "warning", "soft_404", "0"),
        ("/stuck#late", "unverified", "fragment", "0"),
        ("/gone?%E9", "broken", "missing", "0"),
    ]
    assert (run.summary["rendered"], run.summary["unrendered"]) == (3, 1)
    notice = "http://site.test/stuck was checked as served, unrendered: it stays empty without"
    assert notice in run.report()
    assert notice in run.stdout
    assert web.paths("cdn.test") == []
    assert [web.paths("site.test").count(path) for path in ("/", "/made", "/lost")] == [1, 1, 1]
    assert {hit.scheme for hit in web.hits} == {"proxy"}


def test_a_crash_costs_one_page(chromium, web, census):
    def killing(is_meant):
        async def reply(hit, writer):
            for each in browsers_of(process):
                with suppress(psutil.NoSuchProcess):
                    if is_meant(" ".join(each.cmdline())):
                        each.kill()
            await hang(hit, writer)

        return reply

    tab = killing(lambda command: "--type=renderer" in command)
    browser = killing(lambda command: "--remote-debugging" in command and "--type=" not in command)
    pages = {"/": page("/tab", "/browser", "/last"), "/end-tab": tab}
    pages["/end-browser"] = in_turn(browser, browser, "")
    for name in ("tab", "browser", "last"):
        pages[f"/{name}"] = shell(f"{MAKE_TABLE} fetch('/end-{name}')")
    web.add("site.test", pages)
    process = census.start(names=["site.test"], render="auto", settings=PATIENT)
    run = census.finish(process)
    assert (run.status, run.stderr, run.summary["rendered"]) == (1, "", 1)
    assert unrendered(run) == {
        "https://www.site.test/tab": "counted as served, unrendered: it crashed in the browser",
        "https://www.site.test/browser": "counted as served, unrendered: the browser crashed",
    }
    assert run.sites["site.test"]["tables"] == "3"


@on_virtual_clock
async def test_a_dead_tracker_gets_a_third_of_the_pages_time_and_the_page_goes_on():
    async def answer_late(leg):
        await asyncio.sleep(25)
        return Response(leg.url)

    def download(url, service, meta):
        return Interpreter(answer_late, lambda event: None).run(service)

    def request_for(url):
        return BrowserRequest("GET", url, {}, b"", is_static=False, redirected_by=None)

    home = Response("http://site.test/", request=Request("http://site.test/"))
    traffic = PageTraffic(home, RenderAccess(download, ()), AssetCache(), seconds=30)
    assert await traffic.answer(request_for("http://dead.test/")) is None
    assert (now(), traffic.failure) == (10, "")
    assert traffic.missed == ["http://dead.test/: not done after 10 s"]
    assert await traffic.answer(request_for("http://api.site.test/"))


@on_virtual_clock
async def test_the_asset_cache_keeps_the_recently_used_that_fit(monkeypatch):
    monkeypatch.setattr("webstudy.fetching.rendering.traffic.MAX_CACHED_BYTES", 30_000)
    cache = AssetCache()
    fetched = []

    async def fetch(name):
        fetched.append(name)
        return Response(f"http://a.test/{name}", body=bytes(40_000 if name == "huge" else 10_000))

    for name in ("a", "b", "a", "c", "huge", "huge", "a", "b"):
        await cache.get(name, partial(fetch, name))
    assert fetched == ["a", "b", "c", "huge", "huge", "b"]


def test_a_hung_page_is_counted_as_served(chromium, web, census):
    scripts = {"loop": "for (;;);", "dialogs": "for (;;) alert()", "request": "fetch('/never')"}
    for name, script in scripts.items():
        web.add(f"{name}.test", {"/": shell(script, DATA_TABLE), "/never": hang})
    names = [f"{name}.test" for name in scripts]
    run = census(names=names, render="always", settings={"WEBSTUDY_RENDER_TIMEOUT": 2})
    assert (run.status, run.stderr, run.summary["unrendered"]) == (1, "", 3)
    assert [site["tables"] for site in run.sites.values()] == ["1", "1", "1"]
    assert all("not done after 2 s" in why for why in unrendered(run).values())
    assert "0 rendered, 3 unrendered" in run.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_page_is_not_held_up_by_our_delay_and_no_browser_outlives_the_run(
    chromium, web, census, number
):
    parts = "".join(f"<script src=/{number}.js></script>" for number in range(10))
    # The loop waits for the answer, as a page that is already in it may never report its request.
    home = shell("fetch('/begun').then(() => { for (;;); })", parts)
    web.add("site.test", {"/": home, "*": code("")})
    settings = {"WEBSTUDY_RENDER_TIMEOUT": 1000, "DOWNLOAD_TIMEOUT": 1000}
    # If each script had to wait for this delay, the page would not reach /begun in time.
    # It is short because Scrapy counts a host's first delay from when the machine started.
    settings |= {"DOWNLOAD_DELAY": 30, "ROBOTSTXT_OBEY": False, "WEBSTUDY_REQUESTS_PER_ADDRESS": 0}
    group = {"start_new_session": True}
    process = census.start(names=["site.test"], render="auto", settings=settings, popen=group)
    processes.wait_until(lambda: "/begun" in web.paths("site.test"))
    started = browsers_of(process)
    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    run = census.finish(process)
    processes.wait_until(lambda: not any(map(is_running, started)))
    if number == signal.SIGINT:
        assert (run.status, run.stderr, run.outcomes) == (3, "", {"site.test": "pending"})


def test_playwright_is_not_loaded_until_a_page_needs_it(web, census, tmp_path):
    for package in ("playwright", "scrapy_playwright"):
        (tmp_path / f"{package}.py").write_text("raise SystemExit(98)")
    web.add("site.test", page(body=PROSE + APP))
    env = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{processes.environment()['PYTHONPATH']}"}
    settings = {"WEBSTUDY_BROWSER": "false"}
    run = census(names=["site.test"], render="auto", settings=settings, env=env, popen={})
    assert (run.status, run.stderr, run.summary["rendered"]) == (0, "", 0)


def test_a_browser_that_does_not_start_ends_the_run(web, census):
    web.add("site.test", shell())
    run = census(names=["site.test"], render="auto", settings={"WEBSTUDY_BROWSER": "false"})
    assert (run.status, run.outcomes) == (3, {"site.test": "pending"})
    assert "did not start" in run.stderr
    assert run.stderr.count("\n") == 1


def test_the_extra_is_named_if_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "scrapy_playwright", None)
    with pytest.raises(BadInput, match=r"pip install scrapy-playwright"):
        read_options(Settings())


def test_refusals(web, census, charlie, snarf, tmp_path):
    site = {"url": "http://site.test/", "render": "auto"}
    any_browser = {"WEBSTUDY_BROWSER": "false"}
    runs = {
        "apt install chromium": census(names=["site.test"], render="auto", env={"PATH": ""}),
        "/no/chrome is no program": charlie(**site, settings={"WEBSTUDY_BROWSER": "/no/chrome"}),
        "a good value": charlie(**site, settings=any_browser | {"WEBSTUDY_RENDER_PAGES": 0}),
        "serve the folder": charlie(root=tmp_path, render="auto"),
        "leave render= out": snarf(**site),
    }
    for words, run in runs.items():
        assert (run.status, run.stderr.count("\n")) == (2, 1)
        assert words in run.stderr
    assert web.hits == []
    assert not (tmp_path / "run").exists()

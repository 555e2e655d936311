"""`scrapy crawl metasearch`, against made-up engines and a real Omega."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

from tests.conftest import missing
from tests.madeup import replies
from tests.madeup.processes import ROOT, wait_until
from tests.madeup.replies import Reply, redirect
from tests.studies.search.stand_ins import api, arxiv, output_so_far, preprint

OMEGA = Path("/usr/lib/cgi-bin/omega/omega")


def results(run):
    return json.loads((run.folder / "results.json").read_text())


def statuses(run):
    return {x["name"]: x["status"].partition(":")[0] for x in results(run)["engines"]}


def test_a_bad_engine_costs_only_its_own_results(web, search, browser):
    found = {"query": {"search": [{"title": "Web <L>", "snippet": "a <b>b</b> &lt;img src=x&gt;"}]}}
    web.add("en.wikipedia.org", {"*": api(lambda _: found)})
    link = {"url": "http://en.wikipedia.org/wiki/Web_%3CL%3E/", "title": "HN", "objectID": "1"}
    web.add(
        "hn.algolia.com", {"*": api(lambda _: {"hits": [{"title": "Ask", "objectID": "7"}, link]})}
    )
    web.add("api.stackexchange.com", {"*": Reply("", 429)})
    web.add("export.arxiv.org", {"*": replies.hang})
    web.add("api.github.com", {"*": "<p>Maintenance"})
    run = search("-O", search.folder / "rows.json", q="web  & l", deadline=4)
    assert (run.status, run.stderr) == (1, "")
    assert statuses(run) == {
        "wikipedia": "ok",
        "hackernews": "ok",
        "stackexchange": "throttled",
        "arxiv": "timeout",
        "crossref": "dns",
        "github": "garbled",
    }
    first, second = rows = results(run)["results"]
    assert list(first.values())[:6] == [
        *("web & l", 1, "https://en.wikipedia.org/wiki/Web_%3CL%3E", "Web <L>", "a b <img src=x>"),
        ["hackernews", "wikipedia"],
    ]
    assert second["url"] == "https://news.ycombinator.com/item?id=7"
    assert json.loads((search.folder / "rows.json").read_text()) == rows
    assert "Engine arxiv: timeout" in run.stdout
    assert "/robots.txt" not in [hit.path for hit in web.hits]
    tab = browser.new_page()
    tab.goto((run.folder / "report.html").as_uri())
    assert (tab.locator("ol a").all_inner_texts(), tab.locator("img").count()) == (
        ["Web <L>", "Ask"],
        0,
    )


def test_if_all_fail_it_is_not_no_results(search):
    run = search(q="x", engines="github,arxiv")
    assert (run.status, run.summary["status"]) == (3, "incomplete")
    assert "No engine answered" in run.stdout
    assert "no results" not in (run.stdout + run.report()).lower()


def test_paging_a_list_of_queries_and_the_rate_limit(web, search):
    def brave(given):
        start = int(given["offset"]) * int(given["count"])
        hits = [{"url": f"http://a.test/{given['q']}/{n}"} for n in range(start, start + 20)]
        return {"query": {"more_results_available": True}, "web": {"results": hits}}

    web.add("api.search.brave.com", {"*": api(brave)})
    web.add("api.stackexchange.com", {"*": api(lambda _: {"items": [], "backoff": 500})})
    (search.folder / "q.txt").write_text(
        "# mine\r\none\r\n\r\ntwo\r\none\r\n", encoding="utf-8-sig"
    )
    given = {"queries": search.folder / "q.txt", "limit": 30, "engines": "brave,stackexchange"}
    (config := search.folder / "engines.toml").write_text("[engines.brave]\ninterval = 0.2")
    run = search(**given, config=config, env={"BRAVE_API_KEY": "k3y"})
    assert [row["url"] for row in run.rows("results.csv")] == [
        f"http://a.test/{query}/{n}" for query in ("one", "two") for n in range(30)
    ]
    sent = [hit for hit in web.hits if "brave" in hit.host]
    assert (len(sent), sent[-1].at - sent[0].at >= 0.6) == (4, True)
    assert (len(web.paths("api.stackexchange.com")), statuses(run)["stackexchange"]) == (
        1,
        "throttled",
    )


def test_a_large_page_is_read_to_its_end(web, search):
    entries = [preprint(f"2001.{n:05}", summary="word " * 200) for n in range(1100)]
    web.add("export.arxiv.org", {"*": arxiv(entries)})
    run = search(q="markup algebra", engines="arxiv", limit=1050, deadline=120)
    assert (run.status, run.summary["results"], len(web.hits)) == (0, 1050, 1)


def test_keys_reach_no_log_no_report_and_no_other_host(web, search):
    web.add(
        "api.stackexchange.com", {"*": api(lambda given: {"error_message": f"Bad {given['key']}"})}
    )
    web.add("api.search.brave.com", {"*": redirect("https://other.test/")})
    web.add("other.test", {})
    keys = {"STACKEXCHANGE_KEY": "s3cret/(1)", "BRAVE_API_KEY": "s3cret2"}
    run = search("-L", "DEBUG", q="x", engines="stackexchange,brave", env=keys)
    assert "key=HIDDEN" in run.stderr or "Bad HIDDEN" in run.stdout
    assert "s3cret" not in run.stdout + run.stderr + "".join(
        x.read_text() for x in run.folder.iterdir()
    )
    assert (web.paths("other.test"), "s3cret" in web.paths("api.stackexchange.com")[0]) == (
        [],
        True,
    )
    assert "BRAVE_API_KEY" in search(q="x", engines="brave").stderr


def test_the_engines_in_the_manual(web, search):
    config = search.folder / "engines.toml"
    manual = (ROOT / "docs" / "search.md").read_text()
    config.write_text("".join(re.findall("```toml\n(.*?)```", manual, re.DOTALL)))
    wiki = {"query": {"search": [{"title": "A b"}]}}
    web.add("wiki.example.org", {"/w/api.php": api(lambda _: wiki)})
    web.add("search.example.org", {"/find": "garbled"})
    web.add(
        "mirror.example.org",
        {"/find": "<li class=hit><h3><a href=/1>O<b>n</b>e</a></h3><p>Its text"},
    )
    web.add("old.example.org", {"/query": "<b>1.</b> <a href=/2>Two</a><br>An abstract<br>"})
    paper = {"link": "/3", "title": "Three", "date": "2 May 2001", "doi": "doi:10.5555/3"}
    paper |= {"creators": [{"name": "Quill, Ada"}, {"name": "Bo Reed"}], "journal": "Notes"}
    web.add("library.example.org", {"/api": api(lambda _: {"records": [paper]})})
    run = search(q="x", config=config, engines="ourwiki,intranet,old,library")
    cited = list(run.rows("results.csv")[1].values())[7:]
    assert cited == ["Ada Quill; Bo Reed", "2001", "Notes", "10.5555/3"]
    assert (run.status, [list(row.values())[2:5] for row in run.rows("results.csv")]) == (
        0,
        [
            ["https://wiki.example.org/wiki/A_b", "A b", ""],
            ["https://library.example.org/3", "Three", ""],
            ["https://mirror.example.org/1", "One", "Its text"],
            ["https://old.example.org/2", "Two", "An abstract"],
        ],
    )


def test_opensearch_against_a_real_omega(web, search, tmp_path):
    if not (OMEGA.exists() and shutil.which("omindex")):
        missing("xapian-omega")
    (tmp_path / "pages").mkdir()
    for n in range(60):
        (tmp_path / "pages" / f"{n}.html").write_text(
            f"<title>Page {n}</title><p>A web page & more"
        )
    index = ("omindex", "--db", tmp_path / "default", "--url", "/docs/", tmp_path / "pages")
    subprocess.run(index, check=True, capture_output=True)
    templates = next(Path("/usr/share/xapian-omega").glob("**/opensearch")).parent
    (tmp_path / "omega.conf").write_text(f"database_dir {tmp_path}\ntemplate_dir {templates}\n")

    async def cgi(hit, writer):
        variables = {"REQUEST_METHOD": "GET", "QUERY_STRING": hit.path.partition("?")[2]}
        variables["OMEGA_CONFIG_FILE"] = str(tmp_path / "omega.conf")
        output = subprocess.run(OMEGA, env=variables, capture_output=True, check=True).stdout
        await Reply(re.split(rb"\r?\n\r?\n", output, maxsplit=1)[1])(hit, writer)

    template = (
        "/omega?FMT=opensearch&amp;P={searchTerms}&amp;HITSPERPAGE={count?}&amp;TOPDOC={startIndex}"
    )
    description = (
        '<OpenSearchDescription xmlns="http://a9.com/-/spec/opensearch/1.1/"><ShortName>Omega'
        f'</ShortName><Url type="application/rss+xml" indexOffset="0" template="{template}"/>'
        "</OpenSearchDescription>"
    )
    home = '<link rel=search type="application/opensearchdescription+xml" href=os.xml>'
    base = web.serve({"/": home, "/os.xml": description, "/omega": cgi})
    run = search(q="web", opensearch=f"{base}/,{base}/gone.xml", limit=55)
    assert statuses(run) == {"Omega": "ok", f"{base}/gone.xml": "no usable description"}
    rows = run.rows("results.csv")
    assert len({row["url"] for row in rows}) == 55
    assert rows[0]["snippet"].startswith("A web page")
    assert web.looked_up == []


def test_ctrl_c_keeps_the_answers_that_have_come(web, search):
    def next_page_hangs(query):
        web.hosts["hn.algolia.com"].pages["*"] = replies.hang
        hits = [{"title": "A", "objectID": str(n)} for n in range(int(query["hitsPerPage"]))]
        return {"hits": hits, "page": 0, "nbPages": 9}

    web.add("hn.algolia.com", {"*": api(next_page_hangs)})
    process = search.start(q="a", engines="hackernews", limit=1000, deadline=40)
    wait_until(lambda: len(web.paths("hn.algolia.com")) == 2)
    process.send_signal(signal.SIGINT)
    run = search.finish(process)
    assert (run.status, statuses(run)) == (3, {"hackernews": "stopped"})
    assert (run.summary["status"], run.summary["results"] > 0) == ("incomplete", True)


def test_a_list_asks_again_says_that_it_waits_and_can_be_stopped(web, search):
    found = api(lambda _: {"items": [{"link": "https://so.test/1", "title": "A"}]})
    short, long = (Reply("", 429, {"Retry-After": seconds}) for seconds in (1, 250))
    web.add("api.stackexchange.com", {"*": replies.in_turn(short, found, long)})
    (queries := search.folder / "queries.txt").write_text("a\nb\nc\n")
    process = search.start(
        *("-O", search.folder / "hits.ris"),
        queries=queries,
        engines="stackexchange",
        settings={"WEBSTUDY_PROGRESS_INTERVAL": 0},
    )
    wait_until(lambda: re.search(r"waiting 2\d\d s for stackexchange", output_so_far(process)))
    process.send_signal(signal.SIGINT)
    run = search.finish(process)
    assert (run.status, [x["status"][:7] for x in results(run)["engines"]]) == (
        3,
        ["ok", "stopped"],
    )
    assert "Time spent waiting for stackexchange" in run.stdout
    assert "UR  - https://so.test/1" in (search.folder / "hits.ris").read_text()


def test_a_password_in_an_address_is_hidden_and_a_short_value_spoils_no_result(web, search):
    found = {"results": [{"url": "https://en.test/garden", "title": "Open garden"}]}
    web.add("sx.test", {"*": api(lambda _: found)})
    (config := search.folder / "engines.toml").write_text(
        '[engines.mine]\nlike = "searxng"\nheaders = { Accept-Language = "${MY_LANGUAGE}" }'
    )
    env = {"SEARXNG_URL": "https://me:s3cretpw@sx.test", "MY_LANGUAGE": "en"}
    run = search("-L", "DEBUG", q="a", config=config, engines="mine", limit=1, env=env)
    assert ("sx.test" in run.stderr, "s3cretpw" in run.stderr) == (True, False)
    assert run.rows("results.csv")[0]["url"] == "https://en.test/garden"

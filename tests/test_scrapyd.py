"""Deploying, scheduling, cancelling and resuming, on a real daemon, through HTTP."""

import csv
import json
import re
import shutil
import threading

import pytest

from tests.conftest import Runner
from tests.madeup import processes, scrapyd, warcs
from tests.madeup.replies import DATA_TABLE, LAYOUT_TABLE, Reply, once, page
from tests.madeup.web import Web
from tests.studies.feeds import news

ENGINE = """[engines.mine]
url = "http://aaa.com/search"
params = { q = "{query}" }
results = "hits"
fields = { url = "url", title = "title" }
"""


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scrapyd")
    with Web(folder) as web:
        daemon = scrapyd.Daemon(folder / "daemon", web)
        daemon.start()
        try:
            checkout = scrapyd.checkout_in(folder / "checkout")
            daemon.wait_until_up()
            assert daemon.deploy(checkout)["spiders"] == 5
            yield daemon
        finally:
            daemon.kill()


def test_every_spider_runs_from_the_egg(daemon):
    home = daemon.home
    hits = Reply('{"hits": [{"url": "http://a.test/", "title": "A"}]}')
    daemon.web.add("aaa.com", {"/": page(), "/search": hits})
    archive = warcs.compressed(warcs.record(f"http://s{n}.com/", page()) for n in range(300))
    news.put(home, {"a.warc.gz": archive, "engines.toml": ENGINE})
    made = shutil.ignore_patterns("outbox", "*.state")
    shutil.copytree(processes.ROOT / "examples" / "makefeed", home / "news", ignore=made)
    given = {
        "tablecensus": {"source": "a.warc.gz"},
        "charliespider": {"url": "http://aaa.com/"},
        "websnarf": {"url": "http://aaa.com/"},
        "metasearch": {"q": "a", "config": "engines.toml", "engines": "mine"},
        "makefeed": {"config": "news/feeds.toml"},
    }
    jobs = {name: daemon.schedule(name, "WEBSTUDY_WORKERS=2", **given[name]) for name in given}
    summaries = {}
    for name, job in jobs.items():
        assert "shadows" not in daemon.wait_for(job, name)
        folder = f"items/webstudy/{name}/{job}"
        summaries[name] = json.loads(daemon.get(f"{folder}/summary.json"))
        assert summaries[name]["status"] == "complete", name
        assert summaries[name]["versions"]["webstudy"] == scrapyd.VERSION
        assert "<h1>" in daemon.get(f"{folder}/report.html")
    assert summaries["tablecensus"]["total"]["data_tables"] == 300
    assert summaries["metasearch"]["results"] == 1
    assert len(news.editions(home / "news" / "outbox")) == 3


def test_three_months_of_a_series_of_which_one_is_cancelled(daemon):
    """This is the story of docs/scheduling.md."""
    web = daemon.web
    web.signs_pages = True
    names = [f"site{number}.com" for number in range(14)]
    series = "items/webstudy/tablecensus/monthly"

    def set_month(data_tables, refusing=0):
        body = DATA_TABLE * data_tables + LAYOUT_TABLE * (10 - data_tables)
        for number, name in enumerate(names):
            reply = Reply("No", 403) if number < refusing else page(title=name, body=body)
            web.add(name, reply, https="refused")

    def schedule():
        given = {"domains": ",".join(names), "series": "monthly"}
        return daemon.schedule("tablecensus", "WEBSTUDY_PROGRESS_INTERVAL=0", **given)

    def trend():
        return list(csv.DictReader(daemon.get(f"{series}/trend.csv").splitlines()))

    set_month(data_tables=2)
    assert re.search(r"total +14 +14 +14 +140 +28 ", daemon.wait_for(schedule()))

    set_month(data_tables=7)
    go = threading.Event()
    slow = web.hosts[names[-1]].pages
    slow["/"] = once(go.is_set, slow["/"])
    web.hits.clear()
    job = schedule()
    processes.wait_until(lambda: web.hits and "13 of 14 names" in daemon.log(job))
    daemon.post("cancel", job=job)
    assert "series=monthly" in daemon.wait_for(job).partition("To resume")[2]
    assert [row["status"] for row in trend()] == ["complete", "incomplete"]
    go.set()
    web.hits.clear()
    daemon.wait_for(schedule())
    assert {hit.host.removeprefix("www.") for hit in web.hits} == {names[-1]}

    set_month(data_tables=1, refusing=9)
    daemon.wait_for(schedule())
    rows = trend()
    assert [(x["status"], bool(x["doubts"]), x["data_percent"]) for x in rows] == [
        ("complete", False, "20.00"),
        ("complete", False, "70.00"),
        ("complete", True, "10.00"),
    ]
    summary = json.loads(daemon.get(f"{series}/{rows[2]['run']}/summary.json"))
    assert (" ".join(summary["doubts"]), summary["total"]["tables"]) == (rows[2]["doubts"], 50)
    assert daemon.get(f"{series}/{rows[1]['run']}/summary.csv").count("140,98,42,70.00") == 2
    report = daemon.get(f"{series}/report.html")
    assert ("rose from 20% to 70%" in report, "to 10%" in report) == (True, False)
    for link in re.findall(r'<a href="([^"]+)"', report):
        assert daemon.get(f"{series}/{link}")


def test_an_installed_copy_that_shadows_the_egg_is_named(daemon, tmp_path):
    egg = next(daemon.home.glob("eggs/webstudy/*.egg"))
    path = f"{processes.GUARD}:{processes.ROOT}:{egg}"
    census = Runner(daemon.web, tmp_path)
    run = census(source="sample", _job="1", env={"PYTHONPATH": path}, popen={})
    assert (run.status, "shadows the deployed egg" in run.stderr) == (0, True)

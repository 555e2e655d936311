"""Deploying, scheduling, cancelling and resuming, on two real daemons."""

import shutil
import threading

import pytest

from tests.conftest import Runner
from tests.madeup import processes, scrapyd, warcs
from tests.madeup.replies import Reply, once, page, redirect
from tests.madeup.web import Web
from tests.studies.census.test_shards import assert_same, merge
from tests.studies.feeds import news
from webstudy.studies.census.shards import Shard

ENGINE = """[engines.mine]
url = "http://aaa.com/search"
params = { q = "{query}" }
results = "hits"
fields = { url = "url", title = "title" }
"""


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scrapyd")
    with Web(folder) as web:
        both = [scrapyd.Daemon(folder / name, web) for name in ("one", "two")]
        for daemon in both:
            daemon.start()
        try:
            checkout = scrapyd.checkout_in(folder / "checkout")
            for daemon in both:
                daemon.wait_until_up()
                assert daemon.deploy(checkout)["spiders"] == 5
            yield both
        finally:
            for daemon in both:
                daemon.kill()


def test_every_spider_runs_from_the_egg(daemons):
    daemon, home = daemons[0], daemons[0].home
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
    runs = {name: daemon.wait_for(job, f"runs/{name}/*") for name, job in jobs.items()}
    for name, run in runs.items():
        assert run.summary["status"] == "complete", name
        assert run.summary["versions"]["webstudy"] == scrapyd.VERSION
        assert "<h1>" in run.report()
        assert "shadows" not in run.stderr
    assert runs["tablecensus"].summary["total"]["data_tables"] == 300
    assert runs["metasearch"].summary["results"] == 1
    assert len(news.editions(home / "news" / "outbox")) == 3


def test_two_shards_of_which_one_is_cancelled_and_one_killed(daemons, tmp_path):
    web, go = daemons[0].web, threading.Event()
    web.signs_pages = True
    names = [f"site{number}.com" for number in range(24)]
    for name in names[:16]:
        web.add(name, {"*": page("1")}, https="refused")
    for number, name in enumerate(names[16:]):
        web.add(name, redirect(f"http://site{number % 3}.com/"), https="refused")
    held = [next(name for name in reversed(names[:16]) if Shard(k, 2).has(name)) for k in (1, 2)]
    for name in held:
        web.hosts[name].pages["/1"] = once(go.is_set, page())
    (tmp_path / "names.txt").write_text("\n".join(names))

    def schedule(number):
        given = {"domains": tmp_path / "names.txt", "shard": f"{number + 1}/2", "out": "shard"}
        return daemons[number].schedule("tablecensus", "CONCURRENT_REQUESTS=1", **given)

    jobs = [schedule(0), schedule(1)]
    processes.wait_until(lambda: all("/1" in web.paths(name) for name in held), seconds=200)
    daemons[1].kill()
    daemons[1].start()
    daemons[0].post("cancel", job=jobs[0])
    cancelled = daemons[0].wait_for(jobs[0], "shard").summary
    assert (cancelled["status"], cancelled["outcomes"]["ok"] > 0) == ("incomplete", True)

    go.set()
    daemons[1].wait_until_up()
    web.hits.clear()
    jobs = [schedule(0), schedule(1)]
    shards = [daemon.wait_for(job, "shard") for daemon, job in zip(daemons, jobs, strict=True)]
    assert [len(shard.summary["runs"]) for shard in shards] == [2, 2]
    assert web.paths("site5.com") == []
    census = Runner(web, tmp_path)
    assert_same(census(names=names), merge(census, *(shard.folder for shard in shards)))


def test_an_installed_copy_that_shadows_the_egg_is_named(daemons, tmp_path):
    egg = next(daemons[0].home.glob("eggs/webstudy/*.egg"))
    path = f"{processes.GUARD}:{processes.ROOT}:{egg}"
    census = Runner(daemons[0].web, tmp_path)
    run = census(source="sample", _job="1", env={"PYTHONPATH": path}, popen={})
    assert (run.status, "shadows the deployed egg" in run.stderr) == (0, True)

"""A run ends when its work is done, and not at the next of Scrapy's five-second heartbeats."""

import asyncio
import json

import pytest
from scrapy import signals

from tests.conftest import Runner
from tests.madeup import processes
from tests.madeup.replies import Reply, page
from tests.studies.feeds import news


class NoHeartbeat:
    """An extension that takes the heartbeat away, and keeps each item busy after its pipelines."""

    @classmethod
    def from_crawler(cls, crawler):
        def stop_the_heart():
            assert crawler.engine._SLOT_HEARTBEAT_INTERVAL
            crawler.engine._SLOT_HEARTBEAT_INTERVAL = 24 * 60 * 60

        async def linger():
            await asyncio.sleep(0.1)

        crawler.signals.connect(stop_the_heart, signals.engine_started, weak=False)
        crawler.signals.connect(linger, signals.item_scraped, weak=False)
        return cls()


@pytest.mark.parametrize("spider", ["makefeed", "tablecensus", "charliespider", "metasearch"])
def test_a_run_ends_without_a_heartbeat(web, tmp_path, spider):
    files = {"feeds.toml": news.toml({"acme": {}}), "stories/a": news.wire("A", "x")}
    news.put(tmp_path, files | {"site/index.html": page()})
    web.add("a.test", page())
    nothing = Reply('{"hits": []}', headers={"Content-Type": "application/json"})
    web.add("hn.algolia.com", {"*": nothing})
    arguments = {
        "makefeed": {"config": tmp_path / "feeds.toml"},
        "tablecensus": {"names": ["a.test"]},
        "charliespider": {"root": tmp_path / "site"},
        "metasearch": {"q": "tables", "engines": "hackernews"},
    }
    settings = {"EXTENSIONS": json.dumps({f"{__name__}.NoHeartbeat": 0})}
    process = Runner(web, tmp_path, spider).start(settings=settings, **arguments[spider])
    run = processes.finish(process, tmp_path / "run")
    assert (run.status, run.stderr, run.summary["status"]) == (0, "", "complete")

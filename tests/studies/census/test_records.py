"""A census as a Scrapy developer sees it: its items, its stats, and a monitor on them."""

import json
import os
import signal
import threading
from pathlib import Path

import pytest
from scrapy import signals

from tests.madeup import processes
from tests.madeup.replies import DATA_TABLE, LAYOUT_TABLE, once, page, redirect

NAMES = [f"{letter}.com" for letter in "abcdefghijkl"]

MONITORS = """
from spidermon import Monitor, MonitorSuite

class Reach(Monitor):
    def test_most_sites_are_reached(self):
        stats = self.data.stats
        self.assertGreater(stats["census/outcome/ok"], stats["census/names"] / 2)

    def test_the_run_is_good(self):
        stats = self.data.stats
        self.assertEqual((stats["census/status"], stats["census/doubts"]), ("complete", 0))

class Suite(MonitorSuite):
    monitors = [Reach]
"""


class Watch:
    """An extension that logs each item with the stats of that moment, and then the last stats."""

    @classmethod
    def from_crawler(cls, crawler):
        watch = cls()
        watch.stats = crawler.stats
        crawler.signals.connect(watch.log, signals.item_scraped)
        crawler.signals.connect(watch.log, signals.spider_closed)
        return watch

    def log(self, item=None):
        with Path(os.environ["WATCHED"]).open("a") as file:
            print(json.dumps([item, self.stats.get_stats()], default=str), file=file)


def test_records_and_stats_come_as_sites_end_and_a_resume_gives_the_stored_first(web, census):
    go = threading.Event()
    web.add("a.com", {"/": page("/more", body=DATA_TABLE), "/more": page(body=LAYOUT_TABLE)})
    web.add("b.com", once(go.is_set, page(body=DATA_TABLE)))
    web.add("alias.com", redirect("https://b.com/"))
    log = census.folder / "watched.jsonl"
    log.touch()

    def start():
        log.write_text("")
        settings = {"EXTENSIONS": json.dumps({f"{__name__}.Watch": 1})}
        names = ["b.com", "alias.com", "a.com", "dead.com"]
        return census.start(names=names, settings=settings, env={"WATCHED": str(log)})

    def watched():
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]]

    first = start()
    processes.wait_until(lambda: len(watched()) == 2)
    _, running = watched()[-1]
    assert (running["census/group/a/tables"], running["census/data_percent"]) == (2, 50)
    assert (running["census/outcome/ok"], "census/status" in running) == (1, False)
    first.send_signal(signal.SIGINT)
    assert census.finish(first).status == 3
    assert watched()[-1][1]["census/status"] == "incomplete"

    go.set()
    run = census.finish(start())
    *records, (_, stats) = watched()
    assert [record["page_id"] for record, _ in records] == ["a.com#1", "a.com#2", "b.com#1"]
    assert {record["run_started_at"] for record, _ in records} == {
        run.summary["runs"][0]["started"]
    }
    expected = {"names": 4, "pages": 3, "tables": 3, "data_tables": 2, "data_percent": 66.67}
    expected |= {"outcome/ok": 2, "outcome/duplicate": 1, "outcome/dns": 1, "group/a/tables": 2}
    expected |= {"status": "complete", "doubts": 0}
    assert {key: stats[f"census/{key}"] for key in expected} == expected
    assert stats["item_scraped_count"] == 3


@pytest.mark.parametrize("kind", ["summary", "sites", "pages", "tables"])
def test_an_export_has_the_rows_of_its_file(census, kind):
    run = census("-O", census.folder / "run" / "x.csv", source="sample", export=kind)
    exported = run.rows("x.csv")
    rows = run.rows(f"{kind}.csv")
    assert list(exported[0])[-1] == "run_started_at"
    if kind == "pages":
        assert ",".join(exported[0]).startswith(
            "site,group,url,tables,data_tables,data_tables_2005"
        )

    def comparable(row):
        return [
            row[key].rstrip("0").rstrip(".") if "." in row[key] else row[key] for key in rows[0]
        ]

    assert sorted(map(comparable, exported)) == sorted(map(comparable, rows))


@pytest.mark.parametrize(("reached", "verdict"), [(2, "FAILED (failures=1)"), (12, "OK")])
def test_a_spidermon_monitor_sees_how_many_sites_were_reached(web, census, reached, verdict):
    for name in NAMES[:reached]:
        web.add(name, page(body=DATA_TABLE))
    (census.folder / "monitors.py").write_text(MONITORS)
    settings = {
        "SPIDERMON_ENABLED": 1,
        "SPIDERMON_SPIDER_CLOSE_MONITORS": "monitors.Suite",
        "EXTENSIONS": '{"spidermon.contrib.scrapy.extensions.Spidermon": 500}',
    }
    path = os.pathsep.join([processes.environment()["PYTHONPATH"], str(census.folder)])
    run = census("-L", "INFO", names=NAMES, settings=settings, env={"PYTHONPATH": path}, popen={})
    assert "[Spidermon] 2 monitors in" in run.stderr
    assert f"[Spidermon] {verdict}\n" in run.stderr.partition("FINISHED ACTIONS")[0]

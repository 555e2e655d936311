"""A pipeline of the user's runs beside ours."""

import csv
import json
import os

import pytest
from itemadapter import ItemAdapter
from scrapy.exceptions import DropItem, NotConfigured

from tests.conftest import Runner
from tests.madeup import processes, warcs
from tests.madeup.replies import page


class Log:
    """Written as for older Scrapy, with the spider as an argument."""

    def open_spider(self, spider):
        self.seen = []

    def process_item(self, item, spider):
        self.seen.append(ItemAdapter(item).asdict())
        return item

    def close_spider(self, spider):
        with open(os.environ["SEEN"], "w") as file:  # noqa: PTH123
            json.dump(self.seen, file)


class Edit:
    async def process_item(self, item):
        record = ItemAdapter(item)
        if record["url"].endswith("0"):
            raise DropItem("round")
        record["tables"] = 99
        record["remark"] = "=mine"
        return item


class Crash:
    def process_item(self, item):
        if item["url"].endswith(("/130", "/131")):
            raise RuntimeError("a mistake")
        return item


class ReturnsNothing:
    def process_item(self, item):
        pass


class CrashesAtTheEnd:
    def close_spider(self):
        raise RuntimeError("a mistake")


class Off:
    def __init__(self):
        raise NotConfigured


class LosesABatch:
    """An extension that makes the store miss one batch."""

    @classmethod
    def from_crawler(cls, crawler):
        store = crawler.spider.run.store
        add_batch = store.add_batch
        store.add_batch = lambda batch: batch.start == 128 or add_batch(batch)
        return cls()


def using(*names, **others):
    paths = {f"{__name__}.{name}": 100 + number for number, name in enumerate(names)}
    return {"ITEM_PIPELINES": json.dumps(paths | others)}


def exported(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def archive(tmp_path):
    records = (warcs.record(f"http://s{n % 40}.example/{n}", page()) for n in range(400))
    (tmp_path / "a.warc.gz").write_bytes(warcs.compressed(records))
    return tmp_path / "a.warc.gz"


@pytest.mark.parametrize(
    "spider", ["tablecensus", "charliespider", "websnarf", "metasearch", "makefeed"]
)
def test_it_gets_each_record_of_the_export_once(web, tmp_path, spider):
    web.add("aaa.com", {"/": page("/a", "/gone"), "/a": page()})
    hits = [{"url": "https://a.test/", "title": "A"}]
    web.add("hn.algolia.com", {"*": json.dumps({"hits": hits})})
    (tmp_path / "feeds.toml").write_text(
        f"sources = ['{processes.ROOT}/examples/makefeed/stories']\n[topics.all]\nnone = ['zzz']\n"
        "[feeds.acme]\ntopics = ['all']\ndeliver = 'outbox/'\n"
    )
    arguments = {
        "tablecensus": {"range": "aaa-aaa"},
        "metasearch": {"q": "a", "engines": "hackernews"},
        "makefeed": {"config": tmp_path / "feeds.toml"},
    }.get(spider, {"url": "http://aaa.com/"})
    seen, export = tmp_path / "seen.json", tmp_path / "export.json"
    run = Runner(web, tmp_path, spider)(
        "-O", export, **arguments, settings=using("Log", "Off"), env={"SEEN": str(seen)}
    )
    assert (run.summary["status"], run.stderr) == ("complete", "")
    assert json.loads(seen.read_text()) == json.loads(export.read_text()) != []


def test_its_changes_show_in_the_export_and_not_in_the_figures(census, archive):
    settings = using("Edit")
    run = census("-O", census.folder / "x.csv", source=archive, settings=settings)
    rows = exported(census.folder / "x.csv")
    assert (run.status, len(rows), "dropped 40 records" in run.stdout) == (0, 360, True)
    assert {(row["tables"], row["remark"]) for row in rows} == {("99", "'=mine")}
    assert run.figures() == census(source=archive, out="plain").figures()


@pytest.mark.parametrize(
    ("pipeline", "message", "records"),
    [
        ("Crash", "failed on 2 records", 398),
        ("ReturnsNothing", "must return the item", 0),
        ("CrashesAtTheEnd", "a mistake", 400),
    ],
)
def test_if_it_raises_the_run_fails_and_nothing_is_lost(
    census, archive, pipeline, message, records
):
    export = census.folder / "x.csv"
    run = census("-O", export, source=archive, settings=using(pipeline))
    assert (run.status, run.summary["status"], run.summary["total"]["pages"]) == (
        3,
        "incomplete",
        400,
    )
    assert (message in run.stderr, run.stderr.count("Traceback")) == (True, 1)
    assert "Everything is counted, but" in run.report()
    assert len(exported(export)) == records
    again = census("-O", export, source=archive)
    assert (again.status, again.summary["total"]["pages"], len(exported(export))) == (0, 400, 400)


def test_no_checkpoint_is_stored_past_a_lost_batch(census, archive):
    losing = {"EXTENSIONS": json.dumps({f"{__name__}.LosesABatch": 1})}
    run = census(source=archive, settings=losing)
    assert (run.status, run.summary["total"]["pages"]) == (3, 128)
    assert census(source=archive).summary["total"]["pages"] == 400


def test_it_may_be_named_in_a_settings_module(census):
    (census.folder / "my_settings.py").write_text(
        f"from webstudy.settings import *\nITEM_PIPELINES = {{'{__name__}.Edit': 1}}\n"
    )
    path = os.pathsep.join([processes.environment()["PYTHONPATH"], str(census.folder)])
    env = {"SCRAPY_SETTINGS_MODULE": "my_settings", "PYTHONPATH": path}
    run = census("-O", census.folder / "x.csv", source="sample", env=env, popen={})
    assert run.status == 0
    assert {row["tables"] for row in exported(census.folder / "x.csv")} == {"99"}


def test_one_that_cannot_be_found_is_refused_with_one_line(census):
    run = census(source="sample", settings={"ITEM_PIPELINES": '{"nowhere.Pipeline": 1}'})
    assert (run.status, run.stderr.count("\n"), run.folder.exists()) == (2, 1, False)
    assert "No module named 'nowhere'" in run.stderr


@pytest.mark.parametrize(
    ("fields", "header"), [("site,url", "site,url"), ('{"url": "Address"}', "Address")]
)
def test_the_exports_columns_can_be_chosen(census, fields, header):
    census("-O", census.folder / "x.csv", source="sample", settings={"FEED_EXPORT_FIELDS": fields})
    assert (census.folder / "x.csv").read_text().splitlines()[0] == header

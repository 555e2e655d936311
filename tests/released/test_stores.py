"""What a release has stored opens whole today: it reports, merges or resumes to its end."""

import gzip
import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.conftest import Runner
from tests.madeup import processes
from tests.madeup.forking import Fork
from tests.madeup.processes import Run
from tests.madeup.replies import DATA_TABLE, Reply
from tests.released.sites import LINKS, RANGE, add_sites
from webstudy.studies.census.store import READER_VERSION, CensusStore
from webstudy.tables import read_tables

CENSUS_FILES = ("summary.csv", "sites.csv", "tables.csv", "accessibility.csv", "problems.csv")
CORRECTED = ("data_percent_low", "data_percent_high")  # 567488a's intervals were too narrow
RELEASES = sorted(Path(__file__).parent.glob("*.tar.xz"))
SINCE_91EDAD4 = [path for path in RELEASES if not path.name.startswith(("567488a", "8393be4"))]
later_releases = pytest.mark.parametrize(
    "old", SINCE_91EDAD4, indirect=True, ids=lambda path: path.name[:7]
)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name[:7])
def old(request, web, tmp_path):
    """Runs the census among the frozen folders. `expected/` has them as they were."""
    for folder in (tmp_path, tmp_path / "expected"):
        with tarfile.open(request.param) as frozen:
            for member in filter(tarfile.TarInfo.isfile, frozen):
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                (folder / member.name).write_bytes(frozen.extractfile(member).read())
    for report in tmp_path.glob("*/*"):
        is_made = report.parent.name not in ("mirror", "news", "jobdir")
        if is_made and report.suffix in (".csv", ".json", ".jsonl", ".html", ".xml"):
            report.unlink()
    add_sites(web)
    return Runner(web, tmp_path)


def assert_same(run, name, files=CENSUS_FILES):
    """Columns may have been added at the end, and a later model may give other probabilities."""
    expected = Run(0, "", "", run.folder.parent / "expected" / name)
    is_judged_anew = run.summary.get("classifier") != expected.summary.get("classifier")
    for file in files:
        then, now = expected.rows(file), run.rows(file)
        assert len(now) == len(then), file
        for old_row, row in zip(then, now, strict=True):
            if is_judged_anew and "probability" in old_row:
                old_row["probability"] = row["probability"]
            for name in CORRECTED:
                assert bool(row.pop(name, "")) == bool(old_row.pop(name, ""))
            assert list(row.items())[: len(old_row)] == list(old_row.items()), file


def pick_of(old):
    """Returns the rule that chose the frozen pages. The releases without `pick=` took the first."""
    summary = Run(0, "", "", old.folder / "expected" / "finished").summary
    return "first" if summary["runs"][0]["versions"]["webstudy"] == "0.1.0" else "spread"


def extracts(folder):
    return list(map(json.loads, (folder / "tables.jsonl").read_text().splitlines()))


def test_a_finished_census_reports_and_runs_again_without_a_request(web, old):
    store = old.folder / "finished" / "census.sqlite"
    before = store.read_bytes()
    run = old.report(out="finished")
    assert (run.status, run.summary["status"], store.read_bytes()) == (0, "complete", before)
    assert_same(run, "finished")
    then, now = extracts(old.folder / "expected" / "finished"), extracts(run.folder)
    assert [row | old_row for old_row, row in zip(then, now, strict=True)] == now != []
    again = old(**RANGE, extract=1, out="finished")
    assert (again.status, web.hits) == (0, [])
    assert_same(again, "finished")


def test_a_finished_census_is_grouped_and_sampled(old):
    run = old.report("--by", "tld,year", "--sample", 5, out="finished")
    assert (run.status, len(run.rows("sample.csv"))) == (0, 5)
    assert run.rows("by-tld.csv")[0] | {"group": "total"} == run.rows("summary.csv")[-1]
    is_unknown = run.rows("by-year.csv")[0]["group"] == "unknown"
    assert ("kept no year" in run.stdout) == is_unknown


def test_a_killed_crawl_resumes(web, old):
    outcomes = old.report(out="killed-live").outcomes
    surveyed = {name for name, outcome in outcomes.items() if outcome == "ok"} - {"www.aaw.com"}
    assert (len(surveyed) > 5, list(outcomes.values()).count("pending") > 5) == (True, True)
    pick = pick_of(old)
    refused = old(**RANGE, pick="spread" if pick == "first" else "first", out="killed-live")
    assert (refused.status, f"was begun with pick={pick}" in refused.stderr) == (2, True)
    old.signs_pages = pick != "first"  # the releases without pick= go on counting copies
    run = old(**RANGE, out="killed-live")
    assert (run.status, surveyed & {hit.host for hit in web.hits}) == (0, set())
    assert_same(run, "unbroken-live")


def test_a_killed_archive_resumes(old):
    assert 0 < old.report(out="killed-archive").summary["total"]["pages"] < 3000
    with closing(sqlite3.connect(old.folder / "killed-archive" / "census.sqlite")) as store, store:
        reader = store.execute("SELECT json FROM facts WHERE key = 'reader'").fetchone()
        if reader != (
            str(READER_VERSION),
        ):  # an earlier reader of archives may have found fewer records
            store.execute("UPDATE sources SET checkpoint = checkpoint - 5")
    run = old(source=old.folder / "pages.warc.gz", out="killed-archive")
    assert run.status == 0
    assert_same(run, "unbroken-archive")


def test_shards_merge_also_with_one_of_today(old):
    assert old(**RANGE, shard="2/2", pick=pick_of(old), out="today").status == 0
    for second in ("shard-2", "today"):
        shards = (old.folder / "shard-1", old.folder / second)
        run = old.report("--merge", *shards, "--out", out=f"with-{second}")
        assert run.status == 0
        mixes_rules = second == "today" and pick_of(old) == "first"
        assert ("earlier release" in str(run.summary["notes"])) == mixes_rules
        assert_same(run, "unbroken-live")


def test_a_link_check_reports_and_its_cache_is_used(web, old):
    files = ("problems.csv", "pages.csv")
    assert_same(old.report(out="links"), "links", files)
    with closing(sqlite3.connect(old.folder / "cache" / "link-cache.sqlite")) as db, db:
        db.execute("UPDATE answers SET expires = 1e12")  # or the test would age
    run = Runner(web, old.folder, "charliespider")(**LINKS, cache=old.folder / "cache", out="new")
    assert_same(run, "links", files)
    assert "/" not in web.paths("other.test")
    compared = old.report("--compare", old.folder / "links", out="new")
    assert (compared.status, compared.stderr) == (0, "")


@later_releases
def test_a_mirror_keeps_its_files_and_makefeed_sends_nothing_again(web, old):
    web.hosts["site.test"].pages["/a"] = Reply("", 503)
    copy = Runner(web, old.folder, "websnarf")(**LINKS, out="mirror")
    assert [row["path"] for row in copy.rows("files.csv") if row["kept_because"]] == ["a.html"]
    news = Runner(web, old.folder, "makefeed")(config=old.folder / "news" / "feeds.toml")
    assert {row["result"] for row in news.rows("feeds.csv")} == {"unchanged"}


@later_releases
def test_a_recording_replays_without_a_request(web, old):
    run = old(source=old.folder / "recorded" / "archive", out="replayed")
    assert (run.status, run.summary["status"], web.hits) == (0, "complete", [])
    assert_same(run, "recorded")
    (file,) = (old.folder / "recorded" / "archive").iterdir()
    moved = old.folder / "moved.warc.gz"
    shutil.copy(file, moved)
    assert old(source=moved, out="moved").status == 0
    plain = gzip.decompress(file.read_bytes())
    last_name = plain.rindex(b"WARC/1.1\r\n", 0, plain.rindex(b"urn:webstudy:"))
    file.write_bytes(gzip.compress(plain[:last_name]))
    assert old(source=file, out="cut").summary["status"] == "incomplete"  # its store knows


@later_releases
def test_a_baseline_excuses_the_links_that_it_lists_and_no_others(old):
    def lint():
        words = ("links", "handbook", "--baseline", "baseline.json")
        return processes.finish(Fork("webstudy", *words, cwd=old.folder))

    assert lint().status == 0
    (old.folder / "handbook" / "new.md").write_text("[a page](lost.md)")
    run = lint()
    assert (run.status, "lost.md" in run.stdout, "gone.md" in run.stdout) == (1, True, False)


@later_releases
def test_the_services_queued_in_a_jobdir_run(web, old, project):
    web.add("a.test", {"*": DATA_TABLE})
    results = project(settings={"JOBDIR": str(old.folder / "jobdir")})
    paths = ("retry", "check", "race", "hedge")
    assert [result["url"] for result in results] == [f"http://a.test/{path}" for path in paths]


def test_a_model_still_gives_its_labels(old):
    model = old.folder / "model.json"
    assert read_tables(DATA_TABLE, model=model)[0].label == "layout"
    run = old(source=old.folder / "labelled" / "pages", model=model, out="own-model")
    assert (run.status, run.summary["notes"]) == (0, [])
    assert_same(run, "own-model", ["summary.csv"])


def test_a_migrated_store_has_the_columns_of_a_new_one(old):
    def columns(folder):
        with CensusStore.open(folder, write=True) as store:
            query = "SELECT s.name, c.* FROM sqlite_schema s, pragma_table_info(s.name) c"
            return sorted(store.db.execute(query))

    assert columns(old.folder / "finished") == columns(old.folder / "new")


@pytest.fixture
def next_release(tmp_path):
    """The environment of a copy of the package with another model and a new column of tables."""
    package = tmp_path / "next" / "webstudy"
    shutil.copytree(processes.ROOT / "webstudy", package)
    model = json.loads((package / "tables" / "model.json").read_text())
    model["trees"].append(0.0)
    (package / "tables" / "model.json").write_text(json.dumps(model))
    version = CensusStore.format.version + 1
    column = f"    remark: Annotated[str | None, Column(since={version})] = '=new'\n"
    before, after = (package / "items.py").read_text().split("class CountedTable(", 1)
    after = after.replace("\n\n\n", f"\n{column}\n\n", 1)
    (package / "items.py").write_text(f"{before}class CountedTable({after}")

    return {"PYTHONPATH": str(package.parent)}


def test_a_later_release_with_another_classifier_and_a_new_column(old, next_release):
    def report_with(*words, out):
        return processes.finish(processes.start("scrapy", "report", *words, env=next_release), out)

    finished, killed, merged = (old.folder / x for x in ("finished", "killed-live", "merged"))
    before = (finished / "census.sqlite").read_bytes()
    report = report_with(finished, out=finished)
    assert (report.status, (finished / "census.sqlite").read_bytes()) == (0, before)
    assert "The classifier has changed since this census" in report.report()
    assert_same(report, "finished")

    resumed = old(**RANGE, out="killed-live", popen={}, env=next_release)
    assert resumed.status == 0
    for text in (resumed.stdout, resumed.report(), resumed.summary["notes"][0]):
        assert "The classifier has changed during this census" in text
    assert_same(resumed, "unbroken-live")
    assert {row["remark"] for row in resumed.rows("tables.csv")} == {"", "'=new"}

    shards = (old.folder / "shard-1", old.folder / "shard-2")
    assert_same(report_with("--merge", *shards, "--out", merged, out=merged), "unbroken-live")
    assert "upgrade webstudy" in processes.finish(Fork("scrapy", "report", killed)).stderr

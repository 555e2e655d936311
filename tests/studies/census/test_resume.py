"""Nothing is lost, and nothing is counted twice."""

import os
import resource
import signal
import sqlite3
import string
from functools import partial
from types import SimpleNamespace

import pytest

from tests.conftest import Runner
from tests.madeup import replies, warcs
from tests.madeup.processes import wait_until
from tests.madeup.replies import Reply, page, redirect
from tests.madeup.web import Web

RANGE = {"range": "aaa-aaz", "max_pages": 3}
FEW_AT_ONCE = {"CONCURRENT_REQUESTS": 3}


def populate(web):
    for number, letter in enumerate(string.ascii_lowercase):
        name = f"www.aa{letter}.com"
        body = replies.DATA_TABLE * (number % 4) + replies.LONG_LAYOUT_TABLE * (number % 3)
        if number % 10 == 3:
            web.add(name, redirect("https://www.aaw.com/"))
        elif number % 10 != 7:
            web.add(name, {"*": Reply(page("1", "2", "3", body=body), delay=0.02)})


def exported(path):
    """The records without their times, whatever the order in which they became final."""
    return sorted(line.split(",")[:7] for line in path.read_text().splitlines())


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """A run that nothing interrupted, and how many requests it made."""
    folder = tmp_path_factory.mktemp("unbroken")
    with Web(folder) as web:
        populate(web)
        # Not forked, so that it has a hash seed of its own.
        run = Runner(web, folder)("-O", folder / "pages.csv", **RANGE, popen={})
    assert run.summary["total"]["data_percent_low"] is not None
    return SimpleNamespace(
        figures=run.figures(), export=exported(folder / "pages.csv"), requests=len(web.hits)
    )


def stop_midway(web, census, how, after_hits):
    def on_hit(hit):
        web.hits.append(hit)
        if len(web.hits) == last:
            os.kill(process.pid, how)

    last = len(web.hits) + after_hits
    web.on_hit = on_hit
    process = census.start(**RANGE, settings=FEW_AT_ONCE)
    return census.finish(process)


def test_interrupted_and_killed_runs_end_with_the_figures_of_an_unbroken_one(web, census, unbroken):
    populate(web)
    interrupted = stop_midway(web, census, signal.SIGINT, 24)
    assert (interrupted.status, interrupted.stderr) == (3, "")
    assert interrupted.summary["status"] == "incomplete"
    assert " && scrapy crawl tablecensus -a range=aaa-aaz" in interrupted.stdout
    assert "-s WEBSTUDY_CONNECT_TO=" in interrupted.stdout.replace("'", "")
    pending = interrupted.summary["outcomes"]["pending"]
    assert 0 < pending < 26

    assert stop_midway(web, census, signal.SIGKILL, 30).status == -signal.SIGKILL
    report = census.report()
    assert (report.status, report.summary["status"]) == (0, "incomplete")
    assert 0 < report.summary["outcomes"]["pending"] < pending
    assert "This census is incomplete" in (report.folder / "report.html").read_text()

    before = len(web.hits)
    resumed = census("-O", census.folder / "resumed.csv", **RANGE)
    assert (resumed.status, resumed.summary["status"]) == (0, "complete")
    assert len(web.hits) - before < unbroken.requests - 15
    assert resumed.figures() == unbroken.figures
    assert exported(census.folder / "resumed.csv") == unbroken.export

    before = len(web.hits), len(web.looked_up)
    again = census("-O", census.folder / "again.csv", **RANGE)
    assert (again.status, len(web.hits), len(web.looked_up)) == (0, *before)
    assert exported(census.folder / "again.csv") == unbroken.export


def small_disk(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def test_a_full_disk_stops_a_crawl_that_then_resumes(web, census, unbroken):
    populate(web)
    full = census(**RANGE, popen=small_disk(300_000))
    assert full.status == 3
    assert "cannot write to" in full.stderr
    assert "Traceback" not in full.stderr
    assert census(**RANGE).figures() == unbroken.figures


def test_a_full_disk_stops_an_archive_that_then_resumes_within_the_file(census):
    archive = census.folder / "many.warc.gz"
    records = (warcs.record(f"http://s{n % 40}.example/{n}", page()) for n in range(1500))
    archive.write_bytes(warcs.compressed(records))
    read = partial(census, source=archive, settings={"WEBSTUDY_WORKERS": 1})
    assert read(popen=small_disk(300_000)).status == 3
    assert 0 < census.report().summary["total"]["pages"] < 1500
    resumed = read()
    assert resumed.summary["total"]["pages"] == 1500
    unbroken = read(out="unbroken")
    assert resumed.figures() == unbroken.figures()
    first, second = (run.report().replace(str(run.folder), "") for run in (resumed, unbroken))
    assert first.partition("<h2>")[2] == second.partition("<h2>")[2]


def test_other_input_is_refused_and_harms_nothing(web, census):
    web.add("aaa.com", page())
    first = census(names=["aaa.com", "aab.com"])
    figures, export = first.figures(), census.folder / "kept.csv"
    export.write_text("kept")
    for other in (
        {"names": ["aaa.com", "aac.com"]},
        {"names": ["aaa.com", "aab.com"], "max_pages": 2},
        {"source": "sample"},
    ):
        refused = census("-O", export, **other)
        assert refused.status == 2
        assert "holds a census of other input" in refused.stderr
    assert (first.figures(), export.read_text()) == (figures, "kept")
    assert census(names=["# the same names", "AAB.com", "www.aaa.com"]).status == 0


def test_a_second_process_is_refused_and_a_stop_does_not_wait_for_a_slow_host(web, census):
    web.add("aaa.com", {"/": replies.hang})
    patient = {"range": "aaa-aaa", "settings": {"DOWNLOAD_TIMEOUT": 600}}
    first = census.start(**patient)
    wait_until(lambda: "/" in web.paths("aaa.com"))
    second = census(**patient)
    assert (second.status, "in use by another process" in second.stderr) == (2, True)
    first.terminate()
    stopped = census.finish(first)
    assert (stopped.status, stopped.outcomes) == (3, {"aaa.com": "pending"})


def test_scrapys_own_stop_conditions_leave_a_run_that_resumes(web, census, unbroken):
    populate(web)
    run = census(**RANGE, settings=FEW_AT_ONCE | {"CLOSESPIDER_PAGECOUNT": 30})
    assert (run.status, run.stderr) == (3, "")
    assert set(run.outcomes.values()) <= {"ok", "duplicate", "dns", "pending"}
    assert census(**RANGE).figures() == unbroken.figures


def test_a_store_of_a_later_format_or_none_is_refused(census):
    store = census(source="sample").folder / "census.sqlite"
    with sqlite3.connect(store) as connection:
        connection.execute("PRAGMA user_version = 99")
    connection.close()
    assert "format version 99" in census.report().stderr
    store.write_text("not a database at all, but a note")
    assert "cannot be read" in census(source="sample").stderr
    assert census.report(out="nothing").status == 2

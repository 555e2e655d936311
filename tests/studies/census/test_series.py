"""`-a series=DIR` and `scrapy report --trend`. tests/test_scrapyd.py has a series on Scrapyd."""

import csv
import re
import shutil
import threading
from contextlib import ExitStack

import pytest

from tests.madeup import processes, warcs
from tests.madeup.replies import DATA_TABLE, LAYOUT_TABLE, Reply, once, page
from webstudy.runs.errors import BadInput
from webstudy.runs.folders import NOTE, running_in
from webstudy.studies.census.series.command import report_trend
from webstudy.studies.census.series.folder import claimed, unfinished_run, why_no_trend_in
from webstudy.studies.census.store import CensusStore

NAMES = [f"site{number}.com" for number in range(12)]


def tables(data):
    return DATA_TABLE * data + LAYOUT_TABLE * (10 - data)


def rows_in(folder):
    return list(csv.DictReader((folder / "trend.csv").read_text().splitlines()))


def set_start(folder, day):
    with CensusStore.open(folder, write=True) as store, store.transaction():
        store.note(runs=[store.fact("runs")[0] | {"started": f"{day}T02:00:00+00:00"}])


def lines_of_the_first_chart(folder):
    """Gives the number of points on each solid line."""
    chart = (folder / "report.html").read_text().partition('class="key"')[0]
    return [x.count(",") for x in re.findall(r'<polyline class="interval" points="(.*?)"', chart)]


@pytest.fixture
def job(census, tmp_path):
    """Starts a job of the series in the folder `series`, and gives its process."""

    def start(names=NAMES, **given):
        return census.start(names=names, out=None, series=tmp_path / "series", **given)

    for name in NAMES:
        census.web.add(name, page(title=name, body=tables(3)), https="refused")
    return start


def test_a_trend_of_any_runs(census, tmp_path, capsys):
    (tmp_path / "measures.toml").write_text('[measures.cells]\ntitle = "<Cells>"\ncount = "td"')

    def count(out, day, shares, **given):
        records = (warcs.record(f"http://{site}/", tables(data)) for site, data in shares.items())
        (tmp_path / "pages.warc").write_bytes(b"".join(records))
        run = census(source=tmp_path / "pages.warc", out=out, **given)
        set_start(run.folder, day)
        return run

    steady = {name: 1 + number % 2 for number, name in enumerate(NAMES)}
    newcomers = {f"new{number}.com": 10 for number in range(40)}
    first = count("z", "2026-01-01", steady)
    second = count("a", "2026-03-01", steady | newcomers, measures=tmp_path / "measures.toml")
    cut_off = shutil.copytree(first.folder, tmp_path / "other" / "a")
    (cut_off / "summary.json").unlink()
    set_start(cut_off, "2026-02-01")
    given = [second.folder, first.folder, cut_off]
    run = census.report("--trend", *given, first.folder, "--out", out="trend")
    assert (run.status, run.stderr) == (0, "")
    old, middle, new = run.rows("trend.csv")
    assert list(old.values())[:4] == ["z", "2026-01-01T02:00:00+00:00", "complete", ""]
    assert (middle["run"], middle["status"]) == (str(cut_off), "incomplete")
    for row, counted in ((old, first), (new, second)):
        total = counted.rows("summary.csv")[-1]
        assert list(row.items())[4 : 4 + len(total)] == list(total.items())
    shares = [column for column in total if "percent" in column]
    assert [new[f"panel_{column}"] for column in shares] == [old[column] for column in shares]
    assert (new["panel_sites"], middle["panel_data_percent"]) == ("12", "")
    for text in ("rose from 15% to 80%", "On the panel the change may be chance", "40 came"):
        assert text in run.stdout
        assert text in run.report()
    assert "&lt;Cells&gt;, % over all pages" in run.report()
    assert lines_of_the_first_chart(run.folder) == [2]
    chart = run.folder / "charts" / "trend-measures-cells.percent.svg"
    assert chart.read_text().strip() in run.report()

    other_rule = count("rule", "2026-04-01", dict.fromkeys(NAMES, 9), max_pages=3)
    report_trend([*given, other_rule.folder], run.folder)
    said = capsys.readouterr().out
    assert ("differ in the rule that chooses" in said, "than chance" in said) == (True, False)
    assert lines_of_the_first_chart(run.folder) == [2, 1]
    report_trend([first.folder, other_rule.folder], run.folder)
    assert (chart.exists(), chart.with_name("trend-data_percent.svg").exists()) == (False, True)
    with pytest.raises(BadInput, match="folder of a single run"):
        report_trend(given, first.folder)
    with pytest.raises(BadInput, match=r"holds no census\.sqlite"):
        report_trend([*given, tmp_path / "other"], run.folder)


def test_a_lasting_refusal_stays_doubtful(census, job, tmp_path):
    series = tmp_path / "series"
    assert census.finish(job()).status == 0
    for name in NAMES[:7]:
        census.web.add(name, Reply("No", 403), https="refused")
    assert [census.finish(job()).status for _ in range(2)] == [1, 1]
    good, *refused = rows_in(series)
    assert (good["doubts"], good["panel_sites"]) == ("", "12")
    for row in refused:
        own = processes.Run(0, "", "", series / row["run"])
        assert own.summary["doubts"] == [row["doubts"]]
        assert "refuse" in own.report().partition("What share")[0]
    assert "begin a new series" in (series / "report.html").read_text()
    assert lines_of_the_first_chart(series) == [1]

    for row in refused:  # as if they had been made with out=
        with CensusStore.open(series / row["run"], write=True) as store:
            store.keep_doubts([])
    assert report_trend(sorted(series.glob("[!.]*"), reverse=True), tmp_path / "again") == 1
    assert rows_in(tmp_path / "again") == rows_in(series)


def test_a_series_goes_on_whatever_it_finds(census, job, tmp_path):
    series = tmp_path / "series"
    web = census.web
    never_begun = series / "2020-01-01T000000Z"
    never_begun.mkdir(parents=True)
    (never_begun / "census.sqlite").touch()
    (series / "notes").mkdir()
    go = threading.Event()
    web.add("slow.com", once(go.is_set, page()), https="refused")
    killed = job([*NAMES, "slow.com"])
    processes.wait_until(lambda: "/" in web.paths("slow.com"))
    second = census.finish(job([*NAMES, "slow.com"]))
    assert (second.status, "another job is at work" in second.stderr) == (2, True)
    killed.kill()
    census.finish(killed)

    edited = census.finish(job())
    assert (edited.status, "left alone: notes." in edited.stdout) == (0, True)
    assert f"{never_begun.name} cannot be resumed" in edited.stdout
    left, new = rows_in(series)
    assert (left["run"], left["status"], left["sites"]) == (never_begun.name, "incomplete", "13")

    (series / new["run"] / "summary.json").unlink()  # as if killed while the reports were written
    (never_begun / "census.sqlite").write_text("damaged" * 1000)
    web.hits.clear()
    resumed = census.finish(job())
    assert (resumed.status, web.hits, rows_in(series)) == (0, [], [new])
    assert f"The run {never_begun.name} is left out" in resumed.stdout

    (series / new["run"] / "summary.json").unlink()
    with (series / new["run"] / "census.sqlite").open("r+b") as store:
        store.seek(4 * 4096)
        store.write(b"damaged" * 1000)
    assert census.finish(job()).status == 0
    assert rows_in(series)[-1]["run"] != new["run"]


def test_only_the_newest_run_is_resumed_and_only_if_it_did_not_end(tmp_path):
    older, newest = (tmp_path / f"2026-0{month}-01T020000Z" for month in (1, 2))
    older.mkdir()
    newest.mkdir()
    for status, expected in (("incomplete", newest), ("complete", None)):
        (newest / "summary.json").write_text(f'{{"status": "{status}"}}')
        assert unfinished_run(tmp_path) == expected
    (newest / NOTE).touch()  # killed between its reports and the trend
    assert unfinished_run(tmp_path) == newest
    with running_in(newest), pytest.raises(BadInput, match="another job"):
        unfinished_run(tmp_path)
    with claimed(tmp_path), pytest.raises(BadInput, match="another job"), ExitStack() as second:
        second.enter_context(claimed(tmp_path))


@pytest.mark.parametrize(
    "name", ["trend.csv", "report.html", "census.sqlite", "charts", "charts/trend-pages.svg"]
)
def test_a_trend_writes_over_nothing_else(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert why_no_trend_in(tmp_path)


@pytest.mark.parametrize("given", [{"out": "run"}, {"shard": "1/2"}, {"max_pages": "x"}])
def test_bad_arguments_leave_no_series(census, tmp_path, given):
    run = census.finish(census.start(series=tmp_path / "series", **{"out": None} | given))
    assert (run.status, f"{next(iter(given))}=" in run.stderr) == (2, True)
    assert not (tmp_path / "series").exists()

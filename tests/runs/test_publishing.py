"""`-a publish=URI`, and what a failed copy or export does to a run's status."""

import json
import re
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from scrapy.settings import Settings

from tests.madeup import processes
from tests.madeup.replies import page
from tests.studies.feeds.customers import PASSWORD, files_in, ftp_server
from webstudy.runs.arguments import Arguments
from webstudy.runs.errors import BadInput
from webstudy.runs.publishing import PUBLISH, Publisher
from webstudy.studies.census.schema import CENSUS_FILES


def reports_of(run):
    files = files_in(run.folder)
    return {name: files[name] for name in files if "sqlite" not in name and name[0] != "."}


def test_to_a_folder_with_the_time(census, tmp_path):
    run = census(source="sample", publish=f"{tmp_path.as_uri()}/a%20b/%(name)s/%(time)s")
    [copy] = tmp_path.glob("a b/tablecensus/*")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\+00-00", copy.name)
    assert (run.status, files_in(copy)) == (0, reports_of(run))


def test_every_spider_takes_it(web, charlie, tmp_path):
    web.add("aaa.com", page())
    run = charlie(url="http://aaa.com/", publish=tmp_path / "copy")
    assert files_in(tmp_path / "copy") == reports_of(run)


def test_by_ftp_with_a_series(web, census, tmp_path):
    web.add("aaa.com", page())
    series = tmp_path / "series"

    def job(user):
        uri = f"ftp://{user}:{quote(PASSWORD, '')}@127.0.0.1:{ftp.port}/new/"
        run = census.finish(census.start(range="aaa-aaa", out=None, series=series, publish=uri))
        [run.folder] = series.glob("2*")
        written = b"".join(files_in(series).values()) + (run.stdout + run.stderr).encode()
        assert not re.search(f"{user}:[^@]+@".encode(), written)
        assert f",{run.summary['status']}," in (series / "trend.csv").read_text()
        return run

    (tmp_path / "ftp").mkdir()
    with ftp_server(tmp_path / "ftp", ["plain", "nowrite"]) as ftp:
        refused = job("nowrite")
        assert (refused.status, refused.summary["status"]) == (3, "incomplete")
        assert "cannot publish" in refused.summary["faults"][0]
        web.hits.clear()
        run = job("plain")
        assert ftp.commands("plain")[-1][-1] == "summary.json"
    copy = files_in(tmp_path / "ftp" / "plain" / "new")
    assert (run.status, web.hits) == (0, [])
    assert copy.pop("trend.csv") == (series / "trend.csv").read_bytes()
    trend = copy.pop("trend.html").decode()
    assert "/report.html" not in trend
    charts = {name: copy.pop(name) for name in re.findall('href="(charts/.*?)"', trend)}
    assert (len(charts), charts.items() <= files_in(series).items()) == (7, True)
    assert copy == reports_of(run)


def test_a_copy_that_lacks_a_file_says_so_itself(census, tmp_path):
    copy = tmp_path / "copy"
    (copy / "sites.csv").mkdir(parents=True)
    (copy / "summary.json").write_text('{"status": "complete"}')
    run = census(source="sample", publish=copy)
    assert (run.status, "Published" in run.stdout) == (3, False)
    assert json.loads((copy / "summary.json").read_text()) == run.summary
    assert run.summary["status"] == "incomplete"


def test_a_failed_upload_of_a_feed_makes_the_run_incomplete(census):
    uri = f"ftp://me:opensesame@127.0.0.1:{processes.free_port()}/pages.csv"
    run = census("-O", f"{uri}:csv", source="sample")
    assert (run.status, run.summary["status"]) == (3, "incomplete")
    assert "opensesame" not in run.stderr + json.dumps(run.summary)


@pytest.mark.parametrize(
    ("uri", "why"),
    [
        ("https://me:opensesame@host/", "begin with one of file, ftp"),
        ("stdout:", "begin with one of"),
        ("s3:///reports", "a host or a bucket"),
        ("ftp://host:port/", "Port could not be cast"),
        ("copy/%(month)s", r"but not %\(month\)s"),
        ("mine", r"files of yours \(report.html\)"),
        ("mine/report.html", "not a folder"),
        ("run", "the folder of a run"),
    ],
)
def test_a_place_that_cannot_be_used_is_refused_at_the_start(tmp_path, monkeypatch, uri, why):
    monkeypatch.chdir(tmp_path)
    for path in (tmp_path / "mine" / "report.html", tmp_path / "run" / "census.sqlite"):
        path.parent.mkdir()
        path.touch()
    crawler = SimpleNamespace(settings=Settings(), spidercls=SimpleNamespace(name="tablecensus"))
    with pytest.raises(BadInput, match=why) as refusal:
        Publisher(crawler, Arguments({"publish": uri}, PUBLISH), CENSUS_FILES)
    assert "opensesame" not in str(refusal.value)

"""`run_census`, `open_census` and the frames."""

import csv
import json
import shutil
import signal
import sys
import warnings

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from tests.madeup import processes, warcs
from tests.madeup.processes import ROOT, wait_until
from tests.madeup.replies import DATA_TABLE, Reply, page
from webstudy import open_census, run_census
from webstudy.notebook.running import _as_text
from webstudy.runs.folders import is_running

FILES = ("summary", "sites", "pages", "tables", "measures")


@pytest.fixture
def guarded(web, monkeypatch, tmp_path):
    """Keeps the children of this process on the made-up web."""
    for name, value in processes.environment(web.environment()).items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(processes.GUARD)
    monkeypatch.chdir(tmp_path)


def test_importing_the_package_imports_nothing_else():
    code = "import sys, webstudy; print(sorted(x for x in sys.modules if 'webstudy.' in x))"
    assert processes.finish(processes.start("python", "-c", code)).stdout == "[]\n"


def test_the_frames_have_the_files_values_with_their_types(guarded, tmp_path, capsys):
    records = [
        warcs.record(
            "http://a.com/", page(title="=1+1"), fields={"WARC-Date": "2008-04-30T20:48:25Z"}
        ),
        warcs.record("http://b.com/", f"<html lang=nan><title>'Tis</title>{DATA_TABLE}"),
    ]
    (tmp_path / "a.warc").write_bytes(b"".join(records))
    (tmp_path / "m.toml").write_text('[measures.cells]\ncount = "td"')
    with warnings.catch_warnings(action="error"):
        census = run_census(source=tmp_path / "a.warc", measures="m.toml", by=["year"], out=None)
    assert (census.status, census.doubts) == ("complete", [])
    assert census.folder.parent == tmp_path / "reports" / "tablecensus"
    assert "Counted 2 pages" in capsys.readouterr().err
    frames = {name: getattr(census, name) for name in FILES} | {"by-year": census.by("year")}
    for name, frame in frames.items():
        header, *rows = csv.reader((census.folder / f"{name}.csv").read_text().splitlines())
        assert (list(frame.columns), len(frame)) == (header, len(rows))
        from_file = pd.read_csv(census.folder / f"{name}.csv")
        for column in frame.select_dtypes(["number", "bool", "boolean"]):
            assert frame[column].astype(float).equals(from_file[column].astype(float)), column
    assert list(census.sites["title"]) == ["=1+1", "'Tis"]
    assert census.pages["captured_at"][0] == pd.Timestamp("2008-04-30 20:48:25", tz="UTC")
    assert census.pages["lang"][1] == "nan"
    dtypes = census.tables.dtypes[["rows", "has_forms", "matches", "probability", "label"]]
    assert list(map(str, dtypes)) == ["int64", "bool", "boolean", "float64", "string"]
    assert list(census.by("tld")["group"]) == ["com", "total"]
    assert not (census.folder / "by-tld.csv").exists()
    with pytest.raises(ValueError, match="did you mean year"):
        census.by("yeer")


def test_bad_input_raises_and_leaves_no_folder(guarded, tmp_path):
    with pytest.raises(ValueError, match=r"^bad argument max_pages=0: .* a good value is"):
        run_census(source="sample", max_pages=0)
    assert list((tmp_path / "reports" / "tablecensus").iterdir()) == []
    with pytest.raises(ValueError, match=r"holds no census\.sqlite"):
        open_census(tmp_path)
    (tmp_path / "a.warc").write_text("no archive")
    with pytest.raises(ValueError, match=r"^no page was counted: .*a\.warc"):
        run_census(source="a.warc", series="monthly")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (pd.Series(["a.com", "b.com"]), "a.com,b.com"),
        ((0.5, 1), "0.5,1"),
        (True, "True"),
        ({ROOT: {"format": "csv"}}, json.dumps({str(ROOT): {"format": "csv"}})),
    ],
)
def test_values_as_they_would_be_typed(value, text):
    assert _as_text("x", value) == text


@pytest.mark.parametrize("value", [pd.DataFrame({"a.com": [1]}), b"a", object(), ["a.com", None]])
def test_a_value_that_has_no_such_form(value):
    with pytest.raises(TypeError, match="domains takes text"):
        _as_text("domains", value)


def test_a_doubtful_census_and_a_failed_export_warn(web, census, tmp_path):
    names = [f"site{number}.com" for number in range(30)]
    for name in names:
        web.add(name, Reply("", 403))
    run = census("-O", tmp_path / "names.txt" / "no.csv", names=names)
    with pytest.warns(UserWarning, match="census in") as caught:
        opened = open_census(run.folder)
    assert (opened.status, opened.doubts) == ("incomplete", run.summary["doubts"])
    assert [("is doubtful" in str(x.message), x.filename) for x in caught] == [
        (False, __file__),
        (True, __file__),
    ]
    assert opened.pages.empty
    assert "This census is doubtful" in opened._repr_html_()


def test_an_interrupt_stops_the_census_and_keeps_its_work(web, tmp_path):
    web.add("a.com", page())
    web.add("b.com", Reply(page(), delay=1000))
    settings = {"WEBSTUDY_CONNECT_TO": web.connect_to(), "DOWNLOAD_DELAY": 0}
    names = ["http://a.com/?from=list", "b.com"]  # as one text, this would be the URL of a list
    call = f"run_census(domains={names}, out='run', settings={settings})"
    code = f"from webstudy import run_census; {call}"
    script = processes.start("python", "-c", code, env=web.environment(), cwd=tmp_path)
    wait_until(lambda: "/" in web.paths("b.com"))
    script.send_signal(signal.SIGINT)
    assert "call run_census again with out='run'" in processes.finish(script).stderr
    assert not is_running(tmp_path / "run")
    with pytest.warns(UserWarning, match="is incomplete"):
        sites = open_census(tmp_path / "run").sites
    assert sites["outcome"][1] == "pending"


def test_the_example_notebook_in_a_real_kernel(guarded, tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples" / "notebook" / "2006.warc.gz", tmp_path)
    for name in ("JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    notebook = nbformat.read(ROOT / "examples" / "notebook" / "change.ipynb", 4)
    again = 'import sys; sys.executable, run_census(source="sample", max_pages=1).pages.shape[0]'
    notebook.cells.append(nbformat.v4.new_code_cell(again))
    NotebookClient(notebook, timeout=200).execute()
    chart, figures, sites, second = (x.outputs[-1].data for x in notebook.cells if "outputs" in x)
    assert "The first year is 2006, and the last is 2026" in chart["text/html"]
    assert "<polyline" in chart["text/html"]
    assert "24.88" in figures["text/plain"]
    assert "change" in sites["text/plain"]
    assert second["text/plain"] == repr((sys.executable, 24))

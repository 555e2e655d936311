"""What the list of runs says of each, and what a report says of a run that failed."""

import json
import re
import shutil

import pytest

from tests.madeup import processes, replies
from tests.studies.search.stand_ins import api
from webstudy.runs.folders import leave_note
from webstudy.web.runs import list_runs, run_at


def test_a_run_from_a_terminal_is_listed_while_it_runs_and_once_it_is_killed(
    tmp_path, web, charlie
):
    web.add("site.test", {"/": replies.hang})
    process = charlie.start(url="http://me:secret@site.test/", cookie="a=secret", out="a/b/c")
    processes.wait_until(lambda: "/" in web.paths("site.test"))
    (run,) = list_runs(tmp_path)
    assert (run.name, run.status, run.input) == ("a/b/c", "running", {"url": "http://site.test/"})
    assert b"secret" not in b"".join(path.read_bytes() for path in run.folder.glob(".unf*"))
    process.kill()
    charlie.finish(process)
    (run,) = list_runs(tmp_path)
    assert (run.status, "killed" in run.faults[0]) == ("failed", True)
    (run.folder / ".unfinished.json").unlink()  # an earlier release left only its store
    (run,) = list_runs(tmp_path)
    assert (run.status, run.input) == ("failed", {"url": "http://site.test/"})


def test_an_earlier_report_does_not_pass_for_that_of_a_rerun(tmp_path):
    folder = tmp_path / "run"
    folder.mkdir()
    (folder / "report.html").touch()
    (folder / "summary.json").write_text(
        json.dumps({"status": "complete", "arguments": {"q": "a"}})
    )
    run = run_at(tmp_path, "run")
    assert (run.status, run.input, run.faults) == ("complete", {"q": "a"}, [])
    leave_note(folder, {"q": "b"}, ["the disk is full"])
    run = run_at(tmp_path, "run")
    assert (run.status, run.input, run.faults) == ("failed", {"q": "b"}, ["the disk is full"])


def test_a_run_may_hold_runs_but_a_mirrors_files_are_none(tmp_path):
    mirrored = ("run/site", "run/edited/then", "run/replaced/then")
    for name in ("site", "run", "run/changes", *mirrored, "run/.draft"):
        leave_note(tmp_path / name, {}, [])
    (tmp_path / "link").symlink_to(tmp_path / "run")
    assert {run.name for run in list_runs(tmp_path)} == {"site", "run", "run/changes"}


def test_a_series_shows_its_trend_and_a_copied_run_keeps_its_date(tmp_path, census, serve):
    census(source="sample", series=tmp_path / "monthly", out="")
    shutil.copytree(tmp_path / "monthly", tmp_path / "reports" / "monthly")
    old = tmp_path / "reports" / "old"
    old.mkdir()
    summary = {"status": "complete", "references": 1, "times": {"started": "2005-01-02T03:04Z"}}
    (old / "summary.json").write_text(json.dumps(summary))
    assert [run.kind for run in list_runs(old.parent)] == ["series", "census", "link check"]
    site = serve()
    checks, series = site.get(kind="link check").text, site.get(kind="series").text
    assert ("2005-01-02 03:04 UTC" in checks, "monthly" in checks) == (True, False)
    assert re.search(r'(?s)"/reports/monthly/report.html">The trend.*<strong>\d+%', series)
    assert "Table census over time" in site.get("reports/monthly/report.html").text


@pytest.mark.parametrize(
    ("facts", "labels"),
    [
        ({"doubts": [], "failures": 0, "results": 3, "notices": ["no sitemap"], "total": 1}, []),
        ({"doubts": ["No name turned out to be a site."]}, ["doubtful"]),
        ({"results": {"delivered": 1, "failed": 1}}, ["feeds not delivered"]),
    ],
)
def test_what_is_not_plainly_complete(tmp_path, facts, labels):
    (tmp_path / "summary.json").write_text(json.dumps({"status": "complete", **facts}))
    assert [each.label for each in run_at(tmp_path.parent, tmp_path.name).caveats] == labels


def test_a_cut_check_and_a_search_with_a_failed_engine_say_so(tmp_path, web, charlie, search):
    web.add("site.test", {"*": replies.page("a", "b")})
    web.add("hn.algolia.com", {"*": api(lambda query: {"hits": []})})
    cut = charlie.start(url="http://site.test/", max_pages=2, out="cut")
    started = search(q="tables", engines="hackernews,arxiv").summary["started"]
    charlie.finish(cut)
    (limit,), (failure,) = (run_at(tmp_path, name).caveats for name in ("cut", "run"))
    assert (limit.label, "max_pages" in limit.sentence) == ("cut at a limit", True)
    assert (failure.label, "from arxiv (dns" in failure.sentence) == ("engines failed", True)
    assert run_at(tmp_path, "run").time.isoformat() == started


def test_a_failed_search_says_why_and_links_only_to_its_files(tmp_path, search):
    run = search(q="tables", engines="arxiv")
    assert re.search("Why it did not complete:.* no engine answered", run.report())
    assert run_at(tmp_path, "run").faults == ["no engine answered"]
    linked = set(re.findall('<a href="(.*?)"', run.report()))
    assert linked == {path.name for path in run.folder.iterdir()} - {"report.html"}

"""What the list of runs says of each, and what a report says of a run that failed."""

import json
import re

from tests.madeup import processes, replies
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
    for name in ("site", "run", "run/changes", "run/site", "run/edited/then", "run/.draft"):
        leave_note(tmp_path / name, {}, [])
    (tmp_path / "link").symlink_to(tmp_path / "run")
    assert {run.name for run in list_runs(tmp_path)} == {"site", "run", "run/changes"}


def test_a_failed_search_says_why_and_links_only_to_its_files(tmp_path, search):
    run = search(q="tables", engines="arxiv")
    assert re.search("Why it did not complete:.* no engine answered", run.report())
    assert run_at(tmp_path, "run").faults == ["no engine answered"]
    linked = set(re.findall('<a href="(.*?)"', run.report()))
    assert linked == {path.name for path in run.folder.iterdir()} - {"report.html"}

import json

import pytest

from webstudy import __version__
from webstudy.runs.errors import CannotContinue
from webstudy.runs.status import RunStatus, writing_reports


@pytest.mark.parametrize(
    ("status", "name", "exit_status"),
    [
        (RunStatus(), "complete", 0),
        (RunStatus(has_findings=True), "complete", 1),
        (RunStatus(has_findings=True, had_no_valid_input=True), "complete", 2),
        (RunStatus(["disk full"], has_findings=True, had_no_valid_input=True), "incomplete", 3),
    ],
)
def test_the_gravest_thing_decides(status, name, exit_status):
    assert (status.name, status.exit_status) == (name, exit_status)


def test_the_summary_is_written_only_after_the_other_reports(tmp_path):
    summary = RunStatus().summary({"pages": 3}, store=4)
    with pytest.raises(CannotContinue), writing_reports(tmp_path, summary):
        (tmp_path / "missing" / "report.html").write_text("")
    assert not (tmp_path / "summary.json").exists()
    with writing_reports(tmp_path, summary):
        pass
    assert json.loads((tmp_path / "summary.json").read_text()) == {
        "status": "complete",
        "pages": 3,
        "versions": {"webstudy": __version__, "store": 4},
        "faults": [],
    }

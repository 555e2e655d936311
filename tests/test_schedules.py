"""The examples for cron and systemd, run as those would run them."""

import configparser
import json
import shlex
import shutil
import subprocess

import pytest

from tests.conftest import missing
from tests.madeup import processes
from tests.madeup.replies import page

EXAMPLES = processes.ROOT / "examples"


@pytest.fixture
def run(web, tmp_path):
    made = shutil.ignore_patterns("outbox", "*.state")
    shutil.copytree(EXAMPLES / "makefeed", tmp_path / "studies", ignore=made)
    (tmp_path / "webstudy").mkdir()
    (tmp_path / "webstudy" / ".venv").symlink_to(processes.BIN.parent)
    (tmp_path / "studies" / "domains.txt").write_text(web.serve({"/": page()}))

    def run(command, variable, cwd=tmp_path):
        env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", **dict([variable.split("=")])}
        result = processes.finish(processes.start(*command, cwd=cwd, env=env))
        assert (result.status, result.stderr) == (0, "")
        return result.stdout

    return run


def assert_a_series(web, home):
    [folder] = home.glob("studies/monthly/2*")
    assert folder.name in (folder.parent / "trend.csv").read_text()
    assert json.loads((folder / "summary.json").read_text())["total"]["pages"] == 1
    assert "+you@example.org" in web.hits[-1].headers["user-agent"]


def test_cron(web, run, tmp_path):
    lines = (EXAMPLES / "schedule" / "crontab").read_text().splitlines()
    variable, *jobs = (line for line in lines if line and not line.startswith("#"))
    assert "%" not in "".join(jobs)  # cron would end the command there
    census, on_scrapyd, feeds = (("/bin/sh", "-c", job.split(None, 5)[5]) for job in jobs)
    assert run(census, variable) == run(feeds, variable) == ""
    assert_a_series(web, tmp_path)
    assert len(list(tmp_path.glob("studies/outbox/*"))) == 3

    daemon = web.serve({"/schedule.json": json.dumps({"status": "ok"})})
    assert run([x.replace("http://localhost:6800", daemon) for x in on_scrapyd], variable) == ""
    assert b"series=monthly" in web.hits[-1].body


def test_systemd(web, run, tmp_path):
    program = shutil.which("systemd-analyze") or missing("systemd-analyze")
    units = [tmp_path / "census.service", tmp_path / "census.timer"]
    for path in units:
        text = (EXAMPLES / "schedule" / path.name).read_text()
        path.write_text(text.replace("%h", str(tmp_path)))
    verified = subprocess.run([program, "verify", *units], capture_output=True, text=True)
    assert (verified.returncode, "census." in verified.stderr) == (0, False), verified.stderr
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(units[0])
    service = unit["Service"]
    command = shlex.split(service["ExecStart"])
    run(command, service["Environment"], service["WorkingDirectory"])
    assert_a_series(web, tmp_path)

"""Every command that is printed works where it is pasted."""

import re
import subprocess
import sys
import sysconfig
from html import unescape
from pathlib import Path

import pytest

from tests.madeup import processes
from tests.madeup.forking import Fork
from webstudy.runs.formatting import printable
from webstudy.runs.launching.program import command, shell_line


@pytest.mark.parametrize("name", ["a   b", "it's  $HOME `id` *", "é  \n\t'\\1\xa0", "-x"])
def test_a_path_survives_the_terminal_and_the_shell(name):
    line = printable(shell_line(["printf", "%s", Path(name)]))
    assert subprocess.check_output(["bash", "-c", line], text=True) == str(Path.cwd() / name)


@pytest.mark.parametrize("started", ["bin/scrapy", "lib/scrapy/__main__.py", "notebook.py"])
def test_scrapy_is_never_named_as_it_needs_a_project(started, monkeypatch):
    monkeypatch.setattr(sys, "argv", [started])
    monkeypatch.setenv("PATH", str(processes.BIN))
    assert command("report") == "webstudy report"
    monkeypatch.setenv("PATH", "/nowhere")
    assert command("report") == f"{processes.BIN}/webstudy report"


def test_a_checkout_that_is_not_installed_is_found(monkeypatch, tmp_path):
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(tmp_path))
    assert command() == f"env PYTHONPATH={processes.ROOT} {sys.executable} -m webstudy"


def test_the_help_names_the_program_that_was_started():
    for words in (["report", "-h"], ["crawl", "tablecensus", "-h"], ["train"], ["reprot"]):
        run = processes.finish(Fork("webstudy", *words))
        said = run.stdout + run.stderr
        assert "webstudy " in said
        assert not re.search(r'scrapy( crawl| report| train|")', said)


def test_the_command_in_a_report_is_pasted_in_another_folder(census, web, tmp_path):
    run = census(source="sample", out="it's  a $run")
    html = (run.folder / "report.html").read_text()
    pasted = unescape(re.search("<code>([^<]*--sample 400)</code>", html)[1])
    shell = ["bash", "-c", " ".join(pasted.split())]
    environment = processes.environment(web.environment())
    printed = subprocess.check_output(shell, cwd=tmp_path, env=environment, text=True)
    assert run.rows("sample.csv")
    assert "with: webstudy serve -s " in printed
    assert f"Then run: webstudy report {shell_line([run.folder])} --labels" in printed

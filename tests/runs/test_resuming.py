"""The command that a stopped run prints."""

import json
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest
from scrapy.settings import Settings

from webstudy.runs.arguments import Argument, Arguments
from webstudy.runs.launching.resuming import OPTIONS, Launch
from webstudy.runs.launching.scrapyd import Daemon, job_folder

KNOWN = dict.fromkeys(("match", "source", "series", "out"), Argument("", ""))
KNOWN["cookie"] = Argument("", "", is_secret=True)


def launch(*options, settings=None, **given):
    return Launch.of("x", Arguments(given, KNOWN), Settings({OPTIONS: options} | (settings or {})))


def words_of(command):
    """What a shell makes of the command."""
    crawl = command.partition(" && ")[2]
    printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {crawl}"], text=True)
    return printed.split("\0")[:-1]


@pytest.mark.parametrize("match", ["a  b", "it's $HOME `id` *", "é\n\t'\\1\x1b"])
def test_a_shell_gets_back_what_was_typed(match):
    command = launch(("-O", "a b.csv"), ("--nolog", ""), match=match, out="o").command(Path("run"))
    assert command.isprintable()
    expected = [
        "x",
        "-a",
        f"match={match}",
        "-a",
        f"out={Path.cwd()}/run",
        "-O",
        "a b.csv",
        "--nolog",
    ]
    assert words_of(command)[-8:] == expected


def test_secrets_are_left_out_and_named():
    made = launch(
        ("-s", "AWS_SECRET_ACCESS_KEY=sesame"),
        ("-s", 'DEFAULT_REQUEST_HEADERS={"X-Api-Key": "sesame"}'),
        ("-s", "COOKIES_ENABLED=0"),
        ("-o", "ftp://me:sesame@host/a.csv"),
        source="https://me:sesame@host/a.warc",
        cookie="id=sesame",
    )
    assert "sesame" not in json.dumps(asdict(made))
    command, secrets = made.advice(Path("/run")).splitlines()
    assert command.endswith("host/a.warc -a out=/run -s COOKIES_ENABLED=0 -o ftp://host/a.csv")
    assert secrets.endswith(
        "Add back the login or key in source=, cookie=, the setting AWS_SECRET_ACCESS_KEY, "
        "the setting DEFAULT_REQUEST_HEADERS, the login or key in -o."
    )


def test_staging_rules_are_kept_wherever_they_were_set():
    made = launch(settings={"WEBSTUDY_CONNECT_TO": ["::a:1", "::b:2"]}, series="s")
    assert made.command(Path("run")).endswith("series=s -s WEBSTUDY_CONNECT_TO=::a:1,::b:2")


def test_a_stored_launch_goes_back_to_its_folder_and_program(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["venv/bin/webstudy"])
    monkeypatch.chdir(tmp_path)
    stored = json.loads(json.dumps(asdict(launch())))
    monkeypatch.chdir(tmp_path.parent)
    command = Launch.from_stored(stored).command(Path("run"))
    program = f"{tmp_path}/venv/bin/webstudy"
    assert command == f"cd {tmp_path} && {program} crawl x -a out={tmp_path.parent}/run"


def test_on_scrapyd_it_is_a_request():
    made = launch(("-s", "A=1"), match="a+&b\n", _version="7")
    command = replace(made, daemon=Daemon("http://h:1", "p", False)).command(Path("/run"))
    assert command == (
        "curl http://h:1/schedule.json -d project=p -d spider=x -d match=a%2B%26b%0A "
        "-d _version=7 -d out=/run -d setting=A=1"
    )


def test_a_jobs_folder_is_beside_its_feed():
    settings = Settings({"FEEDS": '{"file:///my%20items/p/x/7.jl": {}, "s3://b/p/x/8.jl": {}}'})
    folders = [job_folder(settings, job) for job in ("7", "8", "")]
    assert folders == [Path("/my items/p/x/7"), None, None]

"""Starts real `scrapy` processes that can reach nothing but the made-up web."""

import csv
import json
import os
import re
import socket
import subprocess
import sys
import time
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
_PROGRESS = re.compile(r"^[\d,]+ of [\d,]+ \w+.*\n", re.MULTILINE)
GUARD = Path(__file__).parent / "site"


@cache
def guard_for_c():
    """Compiles loopback.c once for each version of it. Without a compiler no process starts."""
    source = GUARD / "loopback.c"
    library = ROOT / "build" / f"loopback-{zlib.crc32(source.read_bytes()):08x}.so"
    if not library.exists():
        library.parent.mkdir(exist_ok=True)
        draft = library.with_suffix(f".{os.getpid()}")
        subprocess.run(["cc", "-shared", "-fPIC", "-O2", "-o", draft, source, "-ldl"], check=True)
        draft.replace(library)
    return library


def environment(extra=None):
    kept = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
    kept.pop("PYTHONDONTWRITEBYTECODE", None)  # each of many processes would compile anew
    for name in ("SEARXNG_URL", "BRAVE_API_KEY", "GITHUB_TOKEN", "STACKEXCHANGE_KEY"):
        kept.pop(name, None)
    path = os.pathsep.join([str(BIN), kept["PATH"]])
    guards = {"PYTHONPATH": f"{GUARD}{os.pathsep}{ROOT}", "LD_PRELOAD": str(guard_for_c())}
    return kept | guards | {"PATH": path} | (extra or {})


def options(flag, values):
    return [word for key, value in values.items() for word in (flag, f"{key}={value}")]


def start(*command, env=None, cwd=ROOT, **popen):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(list(map(str, command)), cwd=cwd, env=environment(env), **pipes | popen)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    folder: Path | None

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def sites(self):
        return {row["site"]: row for row in self.rows("sites.csv")}

    @property
    def outcomes(self):
        return {site: row["outcome"] for site, row in self.sites.items()}

    @property
    def problems(self):
        return {row["target"]: (row["severity"], row["kind"]) for row in self.rows("problems.csv")}

    def rows(self, name):
        with (self.folder / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def figures(self):
        names = ("summary.csv", "sites.csv", "tables.csv", "problems.csv")
        return {name: (self.folder / name).read_text() for name in names}

    def report(self):
        return (self.folder / "report.html").read_text()


def finish(process, folder=None, seconds=240):
    try:
        stdout, stderr = process.communicate(timeout=seconds)
    finally:
        process.kill()
    stderr = stderr and _PROGRESS.sub("", stderr)  # how many such lines come depends on speed
    return Run(process.returncode, stdout, stderr, folder)

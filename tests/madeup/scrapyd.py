"""A real Scrapyd whose Python has the dependencies, but not webstudy."""

import json
import os
import shutil
import signal
import subprocess
import sysconfig
import venv

import requests

from tests.madeup import processes

VERSION = "9.9"
"""Of the deployed code, to tell it from the checkout's."""


def checkout_in(folder):
    shutil.copytree(processes.ROOT / "webstudy", folder / "webstudy")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(processes.ROOT / name, folder)
    (folder / "webstudy" / "__init__.py").write_text(f'__version__ = "{VERSION}"')
    return folder


class Daemon:
    def __init__(self, home, web):
        self.home, self.web, self.port = home, web, processes.free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._client = requests.Session()
        self._client.trust_env = False
        venv.create(home / "venv", symlinks=True)
        # A folder named in a .pth file is searched, but its own .pth files, ours too, are not.
        packages = next((home / "venv").glob("lib/*/site-packages"))
        (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        options = f"http_port = {self.port}\npoll_interval = 0.2\nmax_proc = 8\nitems_dir = items"
        (home / "scrapyd.conf").write_text(f"[scrapyd]\n{options}\n")

    def start(self):
        self._process = processes.start(
            *(self.home / "venv/bin/python", "-c", "from scrapyd.__main__ import main; main()"),
            cwd=self.home,
            env=self.web.environment() | {"PYTHONPATH": str(processes.GUARD)},
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )

    def wait_until_up(self):
        def is_up():
            assert self._process.poll() is None, self._process.stderr.read()
            return processes.is_listening(self.port)

        processes.wait_until(is_up)

    def kill(self):
        """With its jobs, as a power cut would."""
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()

    def deploy(self, checkout):
        config = (processes.ROOT / "scrapy.cfg").read_text()
        (checkout / "scrapy.cfg").write_text(config.replace("http://localhost:6800", self.url))
        return json.loads(processes.finish(processes.start("scrapyd-deploy", cwd=checkout)).stdout)

    def post(self, action, **fields):
        answer = self._client.post(f"{self.url}/{action}.json", {"project": "webstudy"} | fields)
        assert answer.json()["status"] == "ok", answer.text
        return answer.json()

    def schedule(self, spider, *settings, **given):
        routes = f"WEBSTUDY_CONNECT_TO={self.web.connect_to()}"
        settings = [routes, "DOWNLOAD_DELAY=0", "DOWNLOAD_TIMEOUT=120", *settings]
        return self.post("schedule", spider=spider, setting=settings, **given)["jobid"]

    def get(self, path):
        answer = self._client.get(f"{self.url}/{path}")
        answer.raise_for_status()
        return answer.content.decode()

    def log(self, job, spider="tablecensus"):
        return self.get(f"logs/webstudy/{spider}/{job}.log")

    def wait_for(self, job, spider="tablecensus"):
        """Gives the job's log, once it has ended."""

        def is_finished():
            return json.loads(self.get(f"status.json?job={job}"))["currstate"] == "finished"

        processes.wait_until(is_finished, seconds=200)
        log = self.log(job, spider)
        assert "Traceback" not in log, log
        return log

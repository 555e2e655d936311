"""Deploys to a real Scrapyd whose Python has the dependencies, but not webstudy."""

import json
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest
import requests

from tests.madeup import processes
from tests.madeup.replies import page


@pytest.fixture
def scrapyd(tmp_path, web):
    home = tmp_path / "daemon"
    venv.create(home / "venv")
    # A folder named in a .pth file is searched, but its own .pth files, ours among them, are not.
    packages = next((home / "venv").glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    port = processes.free_port()
    (home / "scrapyd.conf").write_text(f"[scrapyd]\nhttp_port = {port}\npoll_interval = 0.2\n")
    env = web.environment() | {"PYTHONPATH": str(processes.GUARD)}
    daemon = processes.start(
        *(home / "venv/bin/python", "-c", "from scrapyd.__main__ import main; main()"),
        cwd=home,
        env=env,
        stdout=subprocess.DEVNULL,
    )

    def is_up():
        assert daemon.poll() is None, daemon.stderr.read()
        return processes.is_listening(port)

    try:
        processes.wait_until(is_up)
        yield f"http://127.0.0.1:{port}", home
    finally:
        daemon.terminate()
        processes.finish(daemon)


def test_a_scheduled_census_writes_its_reports(scrapyd, tmp_path, web):
    url, home = scrapyd
    checkout = tmp_path / "checkout"
    shutil.copytree(processes.ROOT / "webstudy", checkout / "webstudy")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(processes.ROOT / name, checkout)
    config = (processes.ROOT / "scrapy.cfg").read_text()
    (checkout / "scrapy.cfg").write_text(config.replace("http://localhost:6800", url))
    (checkout / "webstudy" / "__init__.py").write_text('__version__ = "9.9"')
    deployed = processes.finish(processes.start("scrapyd-deploy", cwd=checkout))
    assert json.loads(deployed.stdout)["spiders"] >= 1, deployed

    web.add("aaa.com", page())
    client = requests.Session()
    client.trust_env = False
    job = {"project": "webstudy", "spider": "tablecensus"}
    routes = f"WEBSTUDY_CONNECT_TO={web.connect_to()}"
    for given in ({"source": "sample"}, {"range": "aaa-aab", "out": "live", "setting": routes}):
        assert client.post(f"{url}/schedule.json", job | given).json()["status"] == "ok"
    check = {"spider": "charliespider", "url": "http://aaa.com/", "out": "links", "setting": routes}
    client.post(f"{url}/schedule.json", job | check)
    processes.wait_until(lambda: client.get(f"{url}/daemonstatus.json").json()["finished"] == 3)
    assert json.loads((home / "links" / "summary.json").read_text())["status"] == "complete"

    (sample,) = Path(home).glob("reports/tablecensus/*")
    for folder, pages in ((sample, 106), (home / "live", 1)):
        summary = json.loads((folder / "summary.json").read_text())
        assert (summary["status"], summary["total"]["pages"]) == ("complete", pages)
        assert summary["versions"]["webstudy"] == "9.9"  # the egg's code, not the checkout's
        assert "Table census" in (folder / "report.html").read_text()

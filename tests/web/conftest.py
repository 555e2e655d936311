import re

import pytest
import requests

from tests.madeup import processes


class Served:
    def __init__(self, process):
        self.expected_status = 0
        self.process, self.session = process, requests.Session()
        self.session.trust_env = False
        self.url = re.search(r"http://\S+/", process.stdout.readline())[0]

    def get(self, path="", headers=None, **query):
        return self.session.get(self.url + path, params=query, headers=headers, timeout=60)

    def post(self, path, headers=None, **form):
        token = re.search(r'name="token" value="(.+?)"', self.get().text)[1]
        return self.session.post(self.url + path, {"token": token} | form, headers=headers)

    def outcome(self, started):
        """The last page of a job."""
        path = started.url.removeprefix(self.url)
        if path.startswith("jobs/"):
            processes.wait_until(lambda: "Refresh" not in self.get(f"{path}/progress").headers)
        return self.get(path)


@pytest.fixture
def serve(web, tmp_path):
    started = []

    def start(*flags, proxy=False, **settings):
        settings |= {"WEBSTUDY_CONNECT_TO": web.connect_to(), "DOWNLOAD_DELAY": 0}
        settings["WEBSTUDY_REPORTS_DIR"] = tmp_path / "reports"
        command = ("scrapy", "serve", "--port", 0, *flags, *processes.options("-s", settings))
        started.append(Served(processes.start(*command, env=web.environment(proxy))))
        return started[-1]

    yield start
    for site in started:
        site.process.terminate()
        run = processes.finish(site.process)
        assert (run.status, run.stderr) == (site.expected_status, "")

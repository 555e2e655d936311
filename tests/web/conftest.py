import re

import pytest
import requests

from tests.madeup import processes
from tests.madeup.forking import Fork
from tests.studies.search.stand_ins import output_so_far


class Served:
    def __init__(self, process):
        self.expected_status = 0
        self.process, self.session = process, requests.Session()
        self.session.trust_env = False
        self.url = processes.wait_until(lambda: re.search(r"http://\S+/", output_so_far(process)))[
            0
        ]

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
        started.append(Served(Fork(*command, env=web.environment(proxy))))
        return started[-1]

    yield start
    for site in started:
        site.session.close()
        site.process.terminate()
        run = processes.finish(site.process)
        assert (run.status, run.stderr) == (site.expected_status, "")

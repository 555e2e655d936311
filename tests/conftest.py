import os
import shutil
from pathlib import Path

import pytest

from tests.fetching.project import Project
from tests.madeup import processes
from tests.madeup.forking import Fork
from tests.madeup.web import Web
from tests.tables.chromium import launch_options

QUICK = {"DOWNLOAD_DELAY": 0, "DOWNLOAD_TIMEOUT": 20, "WEBSTUDY_RETRY_PAUSES": "0.05,0.1,0.2"}
QUICK |= {"WEBSTUDY_ARCHIVE_PAUSE": 0.01}
SLOWEST = (
    "tests/fetching/test_rendering.py",
    "tests/studies/census/test_transient_failures.py",
    "tests/studies/census/test_one_server.py",
    "tests/test_scrapyd.py",
    "tests/studies/feeds/test_delivery.py",
    "tests/studies/census/test_resume.py",
    "tests/test_docs.py",
    "tests/studies/census/test_workers.py",
    "tests/studies/links/test_sqlite_docs.py",
    "tests/fetching/test_stopping.py",
    "tests/studies/census/test_reports.py",
    "tests/studies/census/test_outcomes.py",
    "tests/fetching/test_like_a_browser.py",
    "tests/fetching/test_other_projects.py",
    "tests/web/",
)


def pytest_collection_modifyitems(items):
    """The slowest modules go first, so that no worker begins one when the others are done."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOWEST))


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")


class Runner:
    """Runs `scrapy crawl` against a made-up web: forked, unless `popen` gives Popen's options."""

    signs_pages = True

    def __init__(self, web, folder, spider="tablecensus"):
        self.web, self.folder, self.spider, self.started = web, folder, spider, []

    def start(
        self,
        *flags,
        names=None,
        out="run",
        settings=None,
        proxy=False,
        popen=None,
        env=None,
        **given,
    ):
        if names is not None:
            given["domains"] = self.folder / "names.txt"
            given["domains"].write_text("\n".join(names), encoding="utf-8")
        self.web.signs_pages = self.signs_pages and self.spider == "tablecensus"
        routes = {} if proxy else {"WEBSTUDY_CONNECT_TO": self.web.connect_to()}
        launch = Fork if popen is None else processes.start
        process = launch(
            *("scrapy", "crawl", self.spider, *flags),
            *processes.options("-a", ({"out": self.folder / out} if out else {}) | given),
            *processes.options("-s", QUICK | routes | (settings or {})),
            env=self.web.environment(proxy) | (env or {}),
            **popen or {},
        )
        self.started.append(process)
        return process

    def finish(self, process, out="run"):
        return processes.finish(process, self.folder / out)

    def __call__(self, *flags, out="run", **options):
        return self.finish(self.start(*flags, out=out, **options), out)

    def report(self, *flags, out="run"):
        return self.finish(Fork("scrapy", "report", *flags, self.folder / out), out)


@pytest.fixture
def web(tmp_path_factory):
    with Web(tmp_path_factory.mktemp("web")) as web:
        yield web


def runner_of(spider):
    @pytest.fixture
    def runner(web, tmp_path):
        runner = Runner(web, tmp_path, spider)
        yield runner
        for process in runner.started:
            process.kill()

    return runner


census, charlie, snarf, search = map(
    runner_of, ("tablecensus", "charliespider", "websnarf", "metasearch")
)


@pytest.fixture
def project(web, tmp_path):
    project = Project(web, tmp_path)
    yield project
    for process in project.started:
        process.kill()


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the repository."""
    if os.environ.get("WEBSTUDY_SHARED") == "none":
        pytest.skip("WEBSTUDY_SHARED=none leaves out the tests on real data")
    folder = Path(os.environ.get("WEBSTUDY_SHARED", processes.ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        missing(f"the real data ({folder}, or the folder in WEBSTUDY_SHARED)")
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or missing("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(**launch_options(program))
        yield browser
        browser.close()

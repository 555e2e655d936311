"""Scrapy's own commands make ordinary requests, which must reach the staging server too."""

import pytest

from tests.madeup import processes
from tests.madeup.replies import page, redirect


@pytest.mark.parametrize(
    "words",
    [
        ("shell", "-c", "response.text"),
        ("fetch",),
        ("parse", "--spider", "titles", "-s", "SPIDER_MODULES=mine"),
    ],
)
def test_they_obey_connect_to(web, tmp_path, words):
    (tmp_path / "mine.py").write_text(
        "import scrapy\n"
        "class Titles(scrapy.Spider):\n"
        "    name = 'titles'\n"
        "    def parse(self, response): yield {'title': response.css('title::text').get()}"
    )
    web.add("a.com", {"/": redirect("https://a.com/b"), "/b": page(title="Staging")})
    settings = {"WEBSTUDY_CONNECT_TO": web.connect_to(), "DOWNLOAD_DELAY": 0}
    command = ("webstudy", *words, *processes.options("-s", settings), "http://a.com/")
    path = {"PYTHONPATH": f"{processes.GUARD}:{processes.ROOT}:{tmp_path}"}
    run = processes.finish(processes.start(*command, env=web.environment() | path, cwd=tmp_path))
    assert (run.status, run.stderr, "Staging" in run.stdout) == (0, "", True)
    assert (web.paths("a.com")[0], web.looked_up) == ("/robots.txt", [])

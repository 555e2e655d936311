"""Thirty fetches in a `Session`, its opening and closing included, against `requests.Session`.

python -m benchmarks.session
"""

import statistics
import tempfile
import time
from pathlib import Path

import requests

from benchmarks.measure import verdict
from tests.madeup import nginx
from webstudy.services import Session, get

FETCHES = 30
ROUNDS = 41
PAGE = "<p>A paragraph of a made-up page.</p>" * 500


def with_ours(urls):
    with Session() as session:
        return [session.run(get(url)).body for url in urls]


def with_requests(urls):
    with requests.Session() as session:
        return [session.get(url).content for url in urls]


def seconds_for(fetch, urls):
    began = time.perf_counter()
    bodies = fetch(urls)
    seconds = time.perf_counter() - began
    assert bodies == [PAGE.encode()] * FETCHES
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "page.html").write_text(PAGE)
        with nginx.serving(folder, folder) as base:
            urls = [f"{base}page.html?{number}" for number in range(FETCHES)]
            rounds = [
                (seconds_for(with_ours, urls), seconds_for(with_requests, urls))
                for _ in range(ROUNDS)
            ]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"the median session: {ours * 1000:.0f} ms, and {theirs * 1000:.0f} ms with requests")
    print(f"the first of the process, which imports the crawler: {rounds[0][0] * 1000:.0f} ms")
    verdict({f"at most twice the time of requests: {ours / theirs:.2f}": ours <= 2 * theirs})

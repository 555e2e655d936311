"""How well ten pages stand for a site: real manuals, each surveyed under many names.

python -m benchmarks.sampling [--root FOLDER] [--names N] [--crawl N]
Needs the packages of Debian 12 in `MANUALS`, installed or unpacked (dpkg-deb -x) under the root.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import NamedTuple
from urllib.parse import quote

from benchmarks.measure import measure, verdict
from tests.madeup import processes
from tests.madeup.replies import Reply
from tests.madeup.web import Host, Web
from webstudy.pages.urls import web_url
from webstudy.studies.census.live.frontier import FirstLinks, SpreadLinks
from webstudy.studies.census.pages import Analysis, PageReader
from webstudy.tables.classifier.model import bundled_model

MANUALS = {
    "apache2-doc": "doc/apache2-doc/manual/en/index.html",
    "cmake-doc": "doc/cmake-data/html/index.html",
    "debian-handbook": "doc/debian-handbook/html/en-US/index.html",
    "exim4-doc-html": "doc/exim4-doc-html/spec_html/index.html",
    "gimp-help-en": "gimp/2.0/help/en/index.html",
    "git-doc": "doc/git-doc/git.html",
    "gnuplot-doc": "doc/gnuplot/htmldocs/index.html",
    "maxima-doc": "doc/maxima-doc/html/maxima_toc.html",
    "postfix-doc": "doc/postfix/html/index.html",
    "postgresql-doc-15": "doc/postgresql-doc-15/html/index.html",
    "python-django-doc": "doc/python-django-doc/html/index.html",
    "python3.11-doc": "doc/python3.11/html/index.html",
    "sqlite3-doc": "doc/sqlite3/index.html",
}
MAX_PAGES = 10
GOAL = 8


class ManualPage(NamedTuple):
    body: bytes
    references: list
    has_data_table: bool


def read_manual(home):
    """The pages that links lead to from the home page, by path."""
    reader = PageReader(Analysis(bundled_model()))
    files = {f"/{quote(str(x.relative_to(home.parent)))}": x for x in home.parent.rglob("*.html")}
    files["/"] = home
    pages = {}
    waiting = ["/"]
    while waiting:
        path = waiting.pop()
        if path in pages or path not in files or not files[path].is_file():
            continue
        body = files[path].read_bytes()
        url = f"http://manual.test{path}"
        read = reader.read("manual.test", url, body, "text/html")
        references = list(dict.fromkeys(x.partition("#")[0] for x in read.references()))
        pages[path] = ManualPage(body, references, any(x.is_data for x in read.page.tables))
        links = filter(None, (web_url(each, url) for each in references))
        waiting += (link.removeprefix("http://manual.test") for link in links)
    return pages


def share_of(pages):
    """The percentage of pages that have a data table. Copies count once."""
    return 100 * mean({page.body: page.has_data_table for page in pages}.values())


def simulate(pages, name, pick):
    """The share among the pages that a survey of the manual would count under this name."""
    origin = f"http://{name}"
    visited = set()

    def is_wanted(url):
        return url not in visited and url.removeprefix(origin) in pages

    frontier = SpreadLinks(name, is_wanted) if pick == "spread" else FirstLinks(is_wanted)
    counted = {}
    url = f"{origin}/"
    while url and len(counted) < MAX_PAGES:
        visited.add(url)
        page = pages[url.removeprefix(origin)]
        if page.body not in counted:
            counted[page.body] = page
            frontier.add_page(url, url, page.references)
        url = frontier.next_link()
    return share_of(counted.values())


def crawl(manuals, count):
    """For each manual, the share under each of its names in a real census."""
    hosts = {}
    for number, pages in enumerate(manuals.values()):
        replies = {path: Reply(page.body) for path, page in pages.items()}
        hosts |= {f"manual{number}-{n}.test": Host(replies) for n in range(count)}
    with tempfile.TemporaryDirectory() as name, Web(name, hosts.get, keep_hits=False) as web:
        folder = Path(name)
        listed = folder / "sites.txt"
        listed.write_text("".join(f"http://{host}:{web.ports['http']}/\n" for host in hosts))
        cost = measure(
            *("scrapy", "crawl", "tablecensus", "-s", "DOWNLOAD_DELAY=0"),
            *processes.options("-a", {"domains": listed, "out": folder / "run"}),
            env=web.environment(),
            stdout=sys.stderr,
        )
        found = defaultdict(list)
        for row in processes.Run(cost.status, "", "", folder / "run").rows("pages.csv"):
            found[row["site"].partition(".")[0]].append(row["data_tables"] != "0")
    return {
        package: [100 * mean(found[f"manual{number}-{n}"]) for n in range(count)]
        for number, package in enumerate(manuals)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default="/", metavar="FOLDER")
    parser.add_argument("--names", type=int, default=100, help="of each manual, in the simulation")
    parser.add_argument("--crawl", type=int, default=30, help="names of each, in the real crawl")
    given = parser.parse_args()
    homes = {package: given.root / "usr/share" / home for package, home in MANUALS.items()}
    if missing := [package for package, home in homes.items() if not home.exists()]:
        sys.exit(f"First run: apt-get install --no-install-recommends {' '.join(missing)}")
    manuals = {package: read_manual(home) for package, home in homes.items()}
    crawled = crawl(manuals, given.crawl)
    errors = defaultdict(list)
    print(f"{'% of pages with a data table':28} pages  whole  first spread crawled")
    for package, pages in manuals.items():
        whole = share_of(pages.values())
        shares = {
            "first": [simulate(pages, "site.test", "first")],
            "spread": [simulate(pages, f"site{n}.test", "spread") for n in range(given.names)],
            "crawled": crawled[package],
        }
        for rule, each in shares.items():
            errors[rule].append((abs(mean(each) - whole), mean(abs(x - whole) for x in each)))
        means = "".join(f"{mean(each):7.1f}" for each in shares.values())
        print(f"{package:28}{len(pages):6}{whole:7.1f}{means}", flush=True)
    for rule, pairs in errors.items():
        over_names, one_name = map(mean, zip(*pairs, strict=True))
        print(f"{rule}: off by {over_names:.1f} points over the names, {one_name:.1f} under one")
    error = mean(over_names for over_names, _ in errors["crawled"])
    verdict({f"within {GOAL} points of the whole site: {error:.1f}": error <= GOAL})


if __name__ == "__main__":
    main()

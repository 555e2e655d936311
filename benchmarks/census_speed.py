"""The census beside its peers, on real pages. Ours is always the whole `scrapy crawl` process.

python -m benchmarks.census_speed [live] [proxy] [archive] [cores] [sites] [size]
"""

import argparse
import os
import shutil
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import median

from benchmarks import census_inputs as inputs
from benchmarks.census_peers import MAX_PAGES
from benchmarks.measure import measure, verdict
from tests.madeup import processes
from tests.madeup.web import Web

JUDGED = "wang-hu-2002"
SMALL_SITES = 156
SMALL_SITE_PAGES = 5
ARCHIVE_PAGES = 10_000
NO_DELAY = {"DOWNLOAD_DELAY": 0}


class Bench:
    """Each row yields its targets, with whether they are met."""

    def __init__(self, corpus, folder, rounds):
        self.pages = inputs.read_pages(corpus)
        self.folder = folder
        self.rounds = rounds
        self.warc = cache(lambda n: inputs.write_archive(folder / f"{n}.warc.gz", self.pages, n))
        # Every page about twice, or the start of the process would be most of the cost.
        self.site_count = 2 * len(self.pages) // MAX_PAGES

    def live(self):
        ours, plain = self.in_turn(
            lambda: self.crawl(self.site_count), lambda: self.crawl(self.site_count, plain=True)
        )
        share = show("live census", ours) / show("the plain spider", plain)
        yield f"live, at most 0.25 of the plain spider's CPU: {share:.2f}", share <= 0.25

    def proxy(self):
        ours, plain = self.in_turn(self.crawl_by_proxy, lambda: self.crawl_by_proxy(plain=True))
        share = show("small sites by proxy", ours) / show("the plain spider", plain)
        yield f"small sites by proxy, at most 0.45 of that CPU: {share:.2f}", share <= 0.45

    def archive(self):
        whole = self.warc(ARCHIVE_PAGES)
        once = self.warc(len(self.pages))
        ours, pandas = self.in_turn(
            lambda: self.census(source=whole), lambda: self.peer("pandas", once, less_start=True)
        )
        cpu = show("census of an archive", ours)
        times = show("warcio and pandas, start-up aside", pandas) / cpu
        yield f"6 times the pages per CPU second of pandas: {times:.1f}", times >= 6

    def cores(self):
        warc = self.warc(ARCHIVE_PAGES)
        one, two = self.in_turn(
            lambda: self.census_on(1, source=warc), lambda: self.census_on(2, source=warc)
        )
        show("1 core", one)
        show("2 cores", two)
        times = one.seconds / two.seconds
        yield f"2 cores 1.7 times as fast as 1: {times:.2f}", times >= 1.7

    def sites(self):
        yield from tenfold("sites", self.crawl(self.site_count), self.crawl(10 * self.site_count))

    def size(self):
        small, large = (self.warc(n * len(self.pages)) for n in (5, 50))
        yield from tenfold("archive", self.census(source=small), self.census(source=large))

    def in_turn(self, *runs):
        """So that a change in the machine's speed falls on all alike. Gives the medians."""
        rounds = [[run() for run in runs] for _ in range(self.rounds)]
        return [
            replace(
                costs[0],
                cpu=median(cost.cpu for cost in costs),
                seconds=median(cost.seconds for cost in costs),
            )
            for costs in zip(*rounds, strict=True)
        ]

    def crawl(self, count, plain=False):
        hosts = inputs.hosts(self.pages, count)
        with Web(self.folder, hosts.get, keep_hits=False) as web:
            # With a port in the name both sides ask one host over plain http, and do no TLS.
            urls = [f"http://{name}:{web.ports['http']}/" for name in hosts]
            if plain:
                return self.peer("spider", self.listed(urls), env=web.environment())
            return self.census(NO_DELAY, web.environment(), domains=self.listed(urls))

    def crawl_by_proxy(self, plain=False):
        """The census has only the names, and tries https first. The peer is told the URLs."""
        hosts = inputs.small_hosts(self.pages, SMALL_SITES, SMALL_SITE_PAGES)
        with Web(self.folder, hosts.get, keep_hits=False) as web:
            environment = web.environment(proxy=True)
            if plain:
                urls = [f"http://{name}/" for name in hosts]
                return self.peer("spider", self.listed(urls), env=environment)
            names = [name.removeprefix("www.") for name in hosts]
            return self.census(NO_DELAY, environment, domains=self.listed(names))

    def listed(self, lines):
        path = self.folder / "sites.txt"
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    def census_on(self, cores, **arguments):
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, sorted(allowed)[:cores])
        try:
            return self.census(**arguments)
        finally:
            os.sched_setaffinity(0, allowed)

    def census(self, settings=None, env=None, **arguments):
        out = self.folder / "run"
        shutil.rmtree(out, ignore_errors=True)
        cost, _ = self.run(
            *("scrapy", "crawl", "tablecensus"),
            *processes.options("-a", arguments | {"out": out}),
            *processes.options("-s", settings or {}),
            env=env,
        )
        sites = processes.Run(cost.status, "", "", out).sites
        return replace(cost, pages=sum(int(row["pages"]) for row in sites.values()))

    def peer(self, name, path, env=None, less_start=False):
        cost, said = self.run(sys.executable, "-m", "benchmarks.census_peers", name, path, env=env)
        start = self.peer(name, self.warc(0)).cpu if less_start else 0
        return replace(cost, pages=int(said.split()[-1]), cpu=cost.cpu - start)

    def run(self, *command, env):
        log = self.folder / "log.txt"
        with log.open("w") as file:
            cost = measure(*command, env=env, stdout=file, stderr=file)
        if cost.status:
            sys.exit(f"{command} ended with status {cost.status}:\n{log.read_text()}")
        return cost, log.read_text()


def show(what, cost):
    """Prints a line, and gives the CPU time of a page."""
    each = cost.cpu / cost.pages
    print(
        f"  {what:34}{cost.pages:7,} pages {1000 * each:6.2f} CPU ms a page"
        f" {cost.seconds:6.1f} s {cost.megabytes:4.0f} MB",
        flush=True,
    )
    return each


def tenfold(what, small, large):
    show(what, small)
    show(f"ten times the {what}", large)
    time = large.seconds / small.seconds
    memory = large.megabytes / small.megabytes
    yield f"ten times the {what}, at most 11 times the time: {time:.1f}", time <= 11
    yield f"ten times the {what}, at most 1.5 times the memory: {memory:.2f}", memory <= 1.5


def main():
    rows = ["live", "proxy", "archive", "cores", "sites", "size"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(rows)}")
    parser.add_argument("--corpus", default="*", help=f"{JUDGED} or modern; by default both")
    parser.add_argument("--data", type=Path, default="../shared/data/tables", metavar="FOLDER")
    parser.add_argument("--rounds", type=int, default=1, help="of each pair; medians are taken")
    given = parser.parse_args()
    if unknown := set(given.rows) - set(rows):
        parser.error(f"there is no row {unknown.pop()}")
    if not (corpora := sorted(given.data.glob(f"{given.corpus}.tar.xz"), reverse=True)):
        parser.error(f"there is no {given.corpus}.tar.xz in {given.data}")
    checks = {}
    for corpus in corpora:
        print(name := corpus.name.removesuffix(".tar.xz"), flush=True)
        with tempfile.TemporaryDirectory(prefix="census-speed-") as folder:
            bench = Bench(corpus, Path(folder), given.rounds)
            found = dict(check for row in given.rows or rows for check in getattr(bench, row)())
        if name == JUDGED:
            checks = found
        else:
            print(*(f"  for comparison only: {target}" for target in found), sep="\n")
    verdict(checks)


if __name__ == "__main__":
    main()

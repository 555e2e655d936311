"""All 17,576 hosts on the made-up web, in the situations that could make a census miscount.

A third of the names are on three servers with a rate limit, and a third of the others are dead or
slow. For part of the run, the network is down one second in three. `ulimit -n` is 1024.

python -m benchmarks.broad_crawl [RANGE [DOWNLOAD_DELAY]]

tests/studies/census/simulation.py has the same web on the virtual clock.
"""

import random
import resource
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path

from scrapy.resolver import CachingThreadedResolver

from benchmarks.measure import measure, verdict
from tests.madeup import processes, replies
from tests.madeup.replies import RateLimit, Reply, page
from tests.madeup.web import REFUSING, Host, Web
from webstudy.studies.census.names import letter_range

TIMEOUT = 10
MARKET = "sav.com"  # which sells domains, so that the census never takes its own page for parked
FLAPS_FROM = 60
FLAPS_FOR = 120
PROSE = "<p>Some words, <b>some bold</b>, to give the parser work.</p>" * 150
TITLE_WORDS = ("ash", "beech", "birch", "elm", "fir", "lime", "oak", "pine", "willow", "yew")
SHARED = ["127.0.3.1", "127.0.3.2", "127.0.3.3"]
ORDINARY = [f"127.0.{4 + n // 250}.{1 + n % 250}" for n in range(1000)]
# Of 450 names: what they do, and the outcome that they must get.
BEHAVIOURS = {
    "parked on a shared server": (100, "parked"),
    "live on a shared server": (50, "ok"),
    "live": (190, "ok"),
    "fails once": (10, "ok"),
    "slow": (20, "ok"),
    "slow look-up": (10, "ok"),
    "no address": (25, "dns"),
    "no address, slowly": (25, "dns"),
    "refuses": (10, "refused"),
    "resets": (5, "reset"),
    "hangs": (3, "timeout"),
    "trickles": (2, "timeout"),
}


class LoopbackResolver(CachingThreadedResolver):
    """Scrapy's own. Naming one of ours tells the census that loopback addresses are meant."""


class BroadWeb:
    """Makes up each name's site, and notes when each address was asked."""

    def __init__(self, delay):
        self.limit = 10 / delay
        # The first allows twice our limit, and the others less than it, so they must slow us down.
        self.limits = {
            SHARED[0]: RateLimit(2 * self.limit, Reply("", 503)),
            SHARED[1]: RateLimit(0.8 * self.limit, Reply("", 503)),
            SHARED[2]: RateLimit(0.8 * self.limit, Reply("", 429, {"Retry-After": "1"})),
        }
        self.asked_at = defaultdict(list)
        self._has_failed = set()
        self.site = lru_cache(maxsize=8192)(self._site)

    def host(self, name):
        return self.site(name.removeprefix("www."))[1]

    def note(self, hit):
        self.asked_at[self.host(hit.host).address].append(hit.at)

    def most_in(self, seconds):
        """The most requests that any address got within so many seconds."""
        most = 0
        for times in self.asked_at.values():
            first = 0
            for last, at in enumerate(times):
                while at - times[first] >= seconds:
                    first += 1
                most = max(most, last - first + 1)
        return most

    def _site(self, name):
        """The behaviour, the host, and the counts that sites.csv must show."""
        dice = random.Random(name)
        (behaviour,) = dice.choices(list(BEHAVIOURS), [weight for weight, _ in BEHAVIOURS.values()])
        if name == MARKET:
            behaviour = "live"
        is_shared = "shared" in behaviour
        address = dice.choice(SHARED if is_shared else ORDINARY)
        pages = dice.randint(1, 4 if is_shared else 14)
        data, long = dice.choices(range(3), k=2)
        tables = replies.DATA_TABLE * data + replies.LONG_LAYOUT_TABLE * long + replies.LAYOUT_TABLE
        # Without words of its own, a site has a home page that many names share: a placeholder.
        title = " ".join(dice.choices(TITLE_WORDS, k=12))
        html = page(*(f"/{number}" for number in range(1, pages)), title=title, body=tables + PROSE)
        robots = {"/robots.txt": replies.text("User-agent: *\nDisallow: /x")}
        served, options = {
            "parked on a shared server": (f"<title>{name} is for sale</title>{tables}", {}),
            "fails once": (self._failing_once(name, html), {}),
            "slow": (Reply(html, delay=1), {}),
            "slow look-up": (html, {"dns_delay": 3}),
            "no address": (None, {"address": ""}),
            "no address, slowly": (None, {"address": "", "dns_delay": 5}),
            "refuses": (None, {"address": REFUSING}),
            "resets": (replies.reset, {}),
            "hangs": (replies.hang, {}),
            "trickles": (replies.endless(replies.head(), b".", pause=1), {}),
        }.get(behaviour, (html, {}))
        served = {"*": self.limits[address](served) if is_shared else served}
        host = Host(
            served | (robots if behaviour == "live" else {}), **{"address": address} | options
        )
        counted = min(pages, 10) if BEHAVIOURS[behaviour][1] == "ok" else 0
        return behaviour, host, [*(counted * n for n in (1, data + long + 1, data, long)), 0]

    def _failing_once(self, name, html):
        async def reply(hit, writer):
            is_first = (name, hit.path) not in self._has_failed
            self._has_failed.add((name, hit.path))
            await Reply(html, 500 if is_first else 200)(hit, writer)

        return reply


def limit_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


def flap(web):
    time.sleep(FLAPS_FROM)
    with web.flapping():
        time.sleep(FLAPS_FOR)


def crawl(sites, span, delay, folder):
    with Web(folder, sites.host) as web:
        web.on_hit = sites.note
        web.signs_pages = True
        for address in SHARED + ORDINARY:
            web.also_listen_on(address)
        threading.Thread(target=flap, args=[web], daemon=True).start()
        settings = {
            "WEBSTUDY_CONNECT_TO": web.connect_to(),
            "TWISTED_DNS_RESOLVER": "benchmarks.broad_crawl.LoopbackResolver",
            "DOWNLOAD_DELAY": delay,
            "DOWNLOAD_TIMEOUT": TIMEOUT,
        }
        return measure(
            *("scrapy", "crawl", "tablecensus", "-a", f"range={span}", "-a", f"out={folder}"),
            *processes.options("-s", settings),
            env=web.environment(),
            preexec_fn=limit_files,
        )


def main(span="aaa-zzz", delay="1"):
    folder = Path(tempfile.mkdtemp(prefix="broad-crawl-"))
    sites = BroadWeb(float(delay))
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 16384), hard))  # for the web's side
    cost = crawl(sites, span, delay, folder)
    rows = processes.Run(cost.status, "", "", folder).sites
    columns = ("pages", "tables", "data_tables", "data_tables_2005", "pages_failed")
    wrong = []
    behaviours = Counter()
    for label in letter_range(span):
        behaviour, _, counts = sites.site(f"{label}.com")
        row = rows[f"{label}.com"]
        behaviours[behaviour] += 1
        if (row["outcome"], [int(row[key]) for key in columns]) != (
            BEHAVIOURS[behaviour][1],
            counts,
        ):
            wrong.append(f"{behaviour}, {counts}: {row}")
    pages = sum(int(row["pages"]) for row in rows.values())
    print(f"\n{len(rows):,} names: {dict(behaviours.most_common())}", *wrong[:10], sep="\n")
    print(f"{pages:,} pages in {cost.seconds:.0f} s, {1000 * cost.cpu / pages:.2f} CPU ms a page")
    refused = (f"{x.refused:,} of {len(sites.asked_at[a]):,}" for a, x in sites.limits.items())
    print(f"The shared servers refused {', '.join(refused)} requests")
    in_one = sites.most_in(1)
    in_ten = sites.most_in(10)
    verdict(
        {
            f"exit status 0: {cost.status}": cost.status == 0,
            f"exact outcomes and counts: {len(wrong)} names differ": not wrong,
            f"at most {sites.limit:g} requests to an address in a second: {in_one}": (
                in_one <= sites.limit
            ),
            f"at most {10 * sites.limit:g} in ten seconds: {in_ten}": in_ten <= 10 * sites.limit,
            f"under 400 MB: {cost.megabytes:.0f} MB": cost.megabytes < 400,
        }
    )


if __name__ == "__main__":
    main(*sys.argv[1:])

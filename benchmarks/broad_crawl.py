"""All 17,576 hosts on the made-up web, a third of them dead or slow, at `ulimit -n 1024`.

python -m benchmarks.broad_crawl [RANGE]
"""

import random
import resource
import sys
import tempfile
from collections import Counter
from functools import lru_cache
from pathlib import Path

from scrapy.resolver import CachingThreadedResolver

from benchmarks.measure import measure, verdict
from tests.madeup import processes, replies
from tests.madeup.replies import Reply, page
from tests.madeup.web import REFUSING, Host, Web
from webstudy.census.names import letter_range

TIMEOUT = 10
PROSE = "<p>Some words, <b>some bold</b>, to give the parser work.</p>" * 150
# Of 300 names: what they do, and the outcome that they must get.
FATES = {
    "live": (200, "ok"),
    "slow": (20, "ok"),
    "slow look-up": (10, "ok"),
    "no address": (25, "dns"),
    "no address, slowly": (25, "dns"),
    "refuses": (10, "refused"),
    "resets": (5, "reset"),
    "hangs": (3, "timeout"),
    "drips": (2, "timeout"),
}


class Resolver(CachingThreadedResolver):
    """Scrapy's own. Naming one of ours tells the census that loopback addresses are meant."""


@lru_cache(maxsize=4096)
def site(name):
    """The fate, the host, and the counts that sites.csv must show."""
    dice = random.Random(name)
    (fate,) = dice.choices(list(FATES), [weight for weight, _ in FATES.values()])
    pages, data, long = dice.randint(1, 14), dice.randint(0, 2), dice.randint(0, 2)
    tables = replies.DATA_TABLE * data + replies.LONG_LAYOUT_TABLE * long + replies.LAYOUT_TABLE
    html = page(*(f"/{number}" for number in range(1, pages)), body=tables + PROSE)
    host = {
        "live": Host({"*": html, "/robots.txt": replies.text("User-agent: *\nDisallow: /x")}),
        "slow": Host({"*": Reply(html, delay=1)}),
        "slow look-up": Host({"*": html}, dns_delay=3),
        "no address": None,
        "no address, slowly": Host(address="", dns_delay=5),
        "refuses": Host(address=REFUSING),
        "resets": Host({"*": replies.reset}),
        "hangs": Host({"*": replies.hang}),
        "drips": Host({"*": replies.endless(replies.head(), b".", pause=1)}),
    }[fate]
    counted = min(pages, 10) if FATES[fate][1] == "ok" else 0
    return fate, host, [counted * n for n in (1, data + long + 1, data, long)]


def limit_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


def main(span="aaa-zzz"):
    folder = Path(tempfile.mkdtemp(prefix="broad-crawl-"))
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))  # for the web's side
    with Web(folder, lambda name: site(name.removeprefix("www."))[1], keep_hits=False) as web:
        settings = {
            "WEBSTUDY_CONNECT_TO": web.connect_to(),
            "TWISTED_DNS_RESOLVER": "benchmarks.broad_crawl.Resolver",
            "DOWNLOAD_DELAY": 0,
            "DOWNLOAD_TIMEOUT": TIMEOUT,
        }
        cost = measure(
            *("scrapy", "crawl", "tablecensus", "-a", f"range={span}", "-a", f"out={folder}"),
            *processes.options("-s", settings),
            env=web.environment(),
            preexec_fn=limit_files,
        )
    rows = processes.Run(cost.status, "", "", folder).sites
    wrong, fates = Counter(), Counter()
    for label in letter_range(span):
        fate, _, counts = site(f"{label}.com")
        row = rows[f"{label}.com"]
        found = [int(row[key]) for key in ("pages", "tables", "data_tables", "data_tables_2005")]
        fates[fate] += 1
        wrong["dead"] += FATES[fate][1] == "ok" and row["outcome"] != "ok"
        wrong["any"] += (row["outcome"], found) != (FATES[fate][1], counts)
    pages = sum(int(row["pages"]) for row in rows.values())
    print(f"\n{len(rows):,} names: {dict(fates.most_common())}")
    print(f"{pages:,} pages in {cost.seconds:.0f} s, {1000 * cost.cpu / pages:.2f} CPU ms a page")
    verdict(
        {
            f"exit status 0: {cost.status}": cost.status == 0,
            f"exact outcomes and counts: {wrong['any']} names differ": not wrong["any"],
            f"no live host recorded as dead: {wrong['dead']}": not wrong["dead"],
            f"under 400 MB: {cost.megabytes:.0f} MB": cost.megabytes < 400,
        }
    )


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Services beside stock Scrapy: on two flaky mirrors, and in CPU time on a healthy server.

python -m benchmarks.mirrors
"""

import json
import random
import statistics
import tempfile

from benchmarks.measure import verdict
from tests.madeup import processes, replies
from tests.madeup.replies import Reply, page
from tests.madeup.web import Web

FETCHES = 5000
CPU_ROUNDS = 5
PAGE = Reply(page())


def flaky(seed):
    dice = random.Random(seed)

    async def reply(hit, writer):
        (does,) = dice.choices([replies.hang, replies.reset, PAGE], [1, 1, 8])
        await does(hit, writer)

    return reply


def crawl(web, policy, at_once, a, b=""):
    web.hits.clear()
    arguments = (policy, FETCHES, at_once, a, b)
    process = processes.start("python", "-m", "benchmarks.mirrors_spider", *arguments)
    report = json.loads(processes.finish(process, seconds=900).stdout)
    return report | {"requests": len(web.hits) / FETCHES}


def on_flaky_mirrors(web):
    """The mirrors have host names of their own, so that Scrapy gives each its own queue."""
    web.add("localhost", {"*": flaky("b")})
    urls = web.serve({"*": flaky("a")}), f"http://localhost:{web.ports['http']}"
    print(f"{'':10}{'fetched':>9}{'requests':>10}{'median':>9}{'99th':>9}")
    for policy in ("stock", "hedged"):
        run = crawl(web, policy, 0, *urls)
        cuts = statistics.quantiles(run["seconds"], n=100)
        share = run["fetched"] / FETCHES
        slow = cuts[98]
        print(f"{policy:10}{share:9.2%}{run['requests']:10.2f}{cuts[49]:8.3f}s{slow:8.2f}s")
        yield share, run["requests"], slow


def cpu_ratio(web):
    url = web.serve({"*": PAGE})
    ratios = []
    for _ in range(CPU_ROUNDS):
        plain, timed = (crawl(web, policy, 16, url) for policy in ("stock", "timeout"))
        assert plain["fetched"] == timed["fetched"] == FETCHES
        ratios.append(timed["cpu"] / plain["cpu"])
        each = [1000 * run["cpu"] / FETCHES for run in (plain, timed)]
        print("CPU ms a request: plain {:.2f}, timeout(get()) {:.2f}".format(*each))
    return statistics.median(ratios)


def main():
    with tempfile.TemporaryDirectory() as folder, Web(folder) as web:
        (_, _, stock_slow), (share, requests, slow) = on_flaky_mirrors(web)
        cpu = cpu_ratio(web)
    tail = slow / stock_slow
    verdict(
        {
            f"99.9% fetched: {share:.2%}": share >= 0.999,
            f"99th percentile at most 0.2 of stock Scrapy's: {tail:.3f}": tail <= 0.2,
            f"at most 1.5 requests a fetch: {requests:.2f}": requests <= 1.5,
            f"at most 1.25 times the CPU of a plain request: {cpu:.2f}": cpu <= 1.25,
        }
    )


if __name__ == "__main__":
    main()

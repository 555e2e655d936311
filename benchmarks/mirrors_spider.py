"""The crawler that benchmarks.mirrors times.

On the mirrors fetches begin at a steady rate; for CPU time, a new one begins when one ends.
"""

import asyncio
import json
import sys
import time

from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerProcess

from webstudy.services import get, hedge, retry, timeout

TIMEOUT = 10
INTERVAL = 0.01


def recommended(a, b):
    return retry(timeout(TIMEOUT, hedge(0.5, get(a), get(b), get(a), get(b))))


POLICIES = {
    "stock": lambda a, b, **options: Request(a, **options),
    "timeout": lambda a, b, **options: timeout(TIMEOUT, get(a)).request(**options),
    "hedged": lambda a, b, **options: recommended(a, b).request(**options),
}


class Fetcher(Spider):
    name = "fetcher"

    async def start(self):
        self.numbers = iter(range(self.fetches))
        self.seconds = []
        self.fetched = 0
        self.cpu = time.process_time()
        for _ in range(self.at_once or self.fetches):
            yield self.another()
            await asyncio.sleep(0 if self.at_once else INTERVAL)

    def another(self):
        if (number := next(self.numbers, None)) is None:
            return None
        urls = (f"{mirror}/{number}" for mirror in self.mirrors)
        meta = {"began": time.monotonic()}
        return POLICIES[self.policy](*urls, callback=self.parse, errback=self.failed, meta=meta)

    def parse(self, response):
        self.fetched += 1
        return self.ended(response.request)

    def failed(self, failure):
        return self.ended(failure.request)

    def ended(self, request):
        self.seconds.append(time.monotonic() - request.meta["began"])
        return self.another() if self.at_once else None

    def closed(self, reason):
        cpu = time.process_time() - self.cpu
        print(json.dumps({"cpu": cpu, "fetched": self.fetched, "seconds": self.seconds}))


def main(policy, fetches, at_once, *mirrors):
    settings = {
        "ADDONS": {} if policy == "stock" else {"webstudy.fetching.Services": 100},
        "CONCURRENT_REQUESTS": int(at_once) or 500,
        "CONCURRENT_REQUESTS_PER_DOMAIN": int(at_once) or 500,
        "DOWNLOAD_TIMEOUT": TIMEOUT,
        "LOG_LEVEL": "CRITICAL",
        "REMOTE_CONTROL_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
    }
    process = AsyncCrawlerProcess(settings)
    counts = {"fetches": int(fetches), "at_once": int(at_once)}
    process.crawl(Fetcher, policy=policy, mirrors=mirrors, **counts)
    process.start()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Somebody else's Scrapy project, with Scrapy's defaults and the one line.

Takes a job as JSON, runs each expression in it as a request, and prints what came of them.
"""

import asyncio
import gc
import json
import os
import sys
import time

import scrapy
from scrapy.crawler import AsyncCrawlerProcess

from webstudy import services
from webstudy.fetching.pacing import RateLimiter
from webstudy.services.scope import SCOPE, Scope

SETTINGS = {
    "ADDONS": {"webstudy.fetching.Services": 100},
    "LOG_LEVEL": "ERROR",
    "REMOTE_CONTROL_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
}


def has_table(response):
    return bool(response.css("table"))


class Stranger(scrapy.Spider):
    name = "stranger"

    async def start(self):
        self.results = []
        self.answered = asyncio.Event()
        names = vars(services) | {"Request": scrapy.Request, "has_table": has_table}
        names |= {"RateLimiter": RateLimiter, "SCOPE": SCOPE, "Scope": Scope}
        for number, expression in enumerate(self.job["expressions"]):
            made = eval(expression, names | self.job["names"])
            request = made.request(self.parse) if isinstance(made, services.Service) else made
            request.cb_kwargs["number"] = number
            yield request.replace(callback=self.parse, errback=self.failed, dont_filter=True)
            if self.job["in_turn"]:
                await self.answered.wait()
                self.answered.clear()
            if self.job["in_turn"] and self.job["audit"]:
                await asyncio.sleep(0.1)
                self.results[-1]["files"] = len(os.listdir("/dev/fd"))  # noqa: PTH208

    def parse(self, response, number):
        seen = {"url": response.url, "asked": response.request.url, "meta": list(response.meta)}
        self.note(number, text=response.text, **seen)

    def failed(self, failure):
        legs = getattr(failure.value, "legs", None)
        kinds = [leg.kind for leg in legs] if legs else type(failure.value).__name__
        self.note(failure.request.cb_kwargs["number"], failed=kinds, text=str(failure.value))

    def note(self, number, **result):
        self.results.append({"number": number, "at": time.monotonic()} | result)
        self.answered.set()

    async def closed(self, reason):
        await asyncio.sleep(0.2 if self.job["audit"] else 0.01)
        gc.collect()  # which also logs any exception that was never retrieved
        slots = self.crawler.engine.downloader.slots.values()
        kinds = (scrapy.Request, scrapy.http.Response, asyncio.Task, services.Service)
        report = {
            "results": sorted(self.results, key=lambda result: result["number"]),
            "stats": self.crawler.stats.get_stats(),
            "in_slots": sum(len(s.active) + len(s.queue) + len(s.transferring) for s in slots),
            "files": len(os.listdir("/dev/fd")),  # noqa: PTH208
            "live_objects": sum(issubclass(type(thing), kinds) for thing in gc.get_objects()),
            "all_objects": len(gc.get_objects()),
        }
        print(json.dumps(report, default=str))


if __name__ == "__main__":
    with open(sys.argv[1]) as file:  # noqa: PTH123
        job = json.load(file)
    process = AsyncCrawlerProcess(SETTINGS | job["settings"])
    process.crawl(Stranger, job=job)
    process.start()

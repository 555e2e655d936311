"""Fetches one page from whichever of two mirrors is working.

scrapy runspider examples/mirrors.py -a a=URL -a b=URL -O page.json
"""

import scrapy

from webstudy.services import get, hedge, retry, timeout


class Mirrors(scrapy.Spider):
    name = "mirrors"
    custom_settings = {"ADDONS": {"webstudy.fetching.Services": 100}}

    async def start(self):
        a = self.a
        b = self.b
        service = retry(timeout(10, hedge(0.5, get(a), get(b), get(a), get(b))))
        yield service.request(callback=self.parse, errback=self.failed)

    def parse(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}

    def failed(self, failure):
        for leg in failure.value.legs:
            self.logger.error("%s", leg)

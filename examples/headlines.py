"""The first link after each heading of a page: the combinators and the algebra together.

scrapy runspider examples/headlines.py -a url=URL -O headlines.json
"""

import scrapy

from webstudy.algebra import Page
from webstudy.services import get, retry, timeout


class Headlines(scrapy.Spider):
    name = "headlines"
    custom_settings = {"ADDONS": {"webstudy.fetching.Services": 100}}

    async def start(self):
        yield retry(timeout(10, get(self.url))).request(callback=self.parse)

    def parse(self, response):
        page = Page.from_response(response)
        headings = page.css("h1, h2, h3")
        for link in page.css("a[href]").directly_after(headings):
            yield {"heading": headings.before(link)[-1].text, "link": link.link}

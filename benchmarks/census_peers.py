"""What benchmarks.census_speed sets the census against. Each prints the pages that it read.

python -m benchmarks.census_peers expert|pandas WARC
python -m benchmarks.census_peers spider FILE_OF_URLS
"""

import io
import re
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

MAX_PAGES = 10


def bodies(warc):
    from warcio.archiveiterator import ArchiveIterator

    with Path(warc).open("rb") as file:
        for record in ArchiveIterator(file):
            if record.rec_type == "response":
                yield record.content_stream().read()


def expert(warc):
    """FastWARC, a search of the bytes, Resiliparse for the pages with tables, and the 2005 rule."""
    from fastwarc.warc import ArchiveIterator, WarcRecordType
    from resiliparse.parse.encoding import detect_encoding
    from resiliparse.parse.html import HTMLTree

    pages = 0
    has_table = re.compile(rb"<table", re.IGNORECASE).search
    counts = Counter()
    with Path(warc).open("rb") as file:
        for record in ArchiveIterator(file, record_types=WarcRecordType.response):
            pages += 1
            body = record.reader.read()
            if has_table(body):
                tree = HTMLTree.parse_from_bytes(body, record.http_charset or detect_encoding(body))
                for table in tree.document.get_elements_by_tag_name("table"):
                    counts[len(table.get_elements_by_tag_name("tr")) > 10] += 1
    return pages


def pandas(warc):
    from pandas import read_html

    pages = 0
    for body in bodies(warc):
        pages += 1
        # It raises for a page with no table, and for some with odd ones.
        with suppress(ValueError, IndexError):
            read_html(io.BytesIO(body), flavor="lxml")
    return pages


def spider(urls):
    from scrapy import Spider
    from scrapy.crawler import AsyncCrawlerProcess
    from scrapy.linkextractors import LinkExtractor

    asked = Counter()
    counted = Counter()

    class Plain(Spider):
        name = "plain"
        start_urls = Path(urls).read_text().split()
        extractor = LinkExtractor()
        seen = set(start_urls)

        def parse(self, response):
            host = urlsplit(response.url).netloc
            counted[host] += 1
            rows = [len(table.css("tr")) for table in response.css("table")]
            yield {"url": response.url, "tables": len(rows), "data": sum(n > 10 for n in rows)}
            for link in self.extractor.extract_links(response):
                is_new = urlsplit(link.url).netloc == host and link.url not in self.seen
                if is_new and asked[host] < MAX_PAGES - 1:
                    asked[host] += 1
                    self.seen.add(link.url)
                    yield response.follow(link)

    settings = {
        "DOWNLOAD_DELAY": 0,
        "FEEDS": {Path(urls).with_name("plain.csv"): {"format": "csv", "overwrite": True}},
        "LOG_LEVEL": "ERROR",
        "REMOTE_CONTROL_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
    }
    process = AsyncCrawlerProcess(settings)
    process.crawl(Plain)
    process.start()
    return counted.total()


if __name__ == "__main__":
    print({"expert": expert, "pandas": pandas, "spider": spider}[sys.argv[1]](sys.argv[2]))

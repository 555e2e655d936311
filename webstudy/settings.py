"""The project's Scrapy settings. docs/running.md explains those that users change."""

import os

BOT_NAME = "webstudy"
SPIDER_MODULES = ["webstudy.spiders"]
SPIDER_LOADER_CLASS = "webstudy.spider_loader.LazySpiderLoader"
COMMANDS_MODULE = "webstudy.commands"
ADDONS = {"webstudy.fetching.Services": 100}
# Pipelines of your own go here. Each spider names the project's pipelines itself, and they run too.
ITEM_PIPELINES: dict[str, int] = {}
FEED_EXPORTERS = {
    "csv": "webstudy.exports.InertCsvItemExporter",
    "parquet": "webstudy.parquet.ParquetExporter",
    "bib": "webstudy.studies.search.references.exporters.BibTeXExporter",
    "ris": "webstudy.studies.search.references.exporters.RisExporter",
}
FEED_EXPORT_ENCODING = "utf-8"
LOG_LEVEL = "ERROR"

WEBSTUDY_ARCHIVE_PAUSE = 1
WEBSTUDY_ARCHIVE_TRIES = 1000
WEBSTUDY_COMMON_CRAWL_URL = "https://data.commoncrawl.org/"
WEBSTUDY_CONTACT = os.environ.get("WEBSTUDY_CONTACT", "")
WEBSTUDY_JOB_TIMEOUT = 1800
WEBSTUDY_NETWORK_CHECK = True
WEBSTUDY_PAGE_MEGABYTES = 2000
WEBSTUDY_PAGE_SECONDS = 300
WEBSTUDY_PROGRESS_INTERVAL = 10
WEBSTUDY_REPORTS_DIR = os.environ.get("WEBSTUDY_REPORTS_DIR") or "reports"
WEBSTUDY_RETRY_PAUSES = [1, 3, 8]
WEBSTUDY_SIGNS = ""
WEBSTUDY_WORKERS = 0

# In other projects the add-on changes the cookies of legs alone.
_WEBSTUDY_STRICT_COOKIES = True

ROBOTSTXT_OBEY = True
DOWNLOAD_DELAY = 1
CONCURRENT_REQUESTS = 200
CONCURRENT_REQUESTS_PER_DOMAIN = 2

DNS_TIMEOUT = 20
DOWNLOAD_TIMEOUT = 30
DOWNLOAD_MAXSIZE = 20 * 1024 * 1024
DOWNLOAD_WARNSIZE = 0
DOWNLOAD_VERIFY_CERTIFICATES = True

# Threads start on demand. One must be free for every look-up, abandoned ones included,
# or a live host times out while it waits behind dead ones.
REACTOR_THREADPOOL_MAXSIZE = 4096
CONCURRENT_ITEMS = 1
SCHEDULER_PRIORITY_QUEUE = "scrapy.pqueues.ScrapyPriorityQueue"
RETRY_ENABLED = False
METAREFRESH_ENABLED = False
REMOTE_CONTROL_ENABLED = False
TELNETCONSOLE_ENABLED = False

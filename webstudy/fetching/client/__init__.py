"""The project's one HTTP client, on libcurl. It does not use Scrapy, so any worker can run it."""

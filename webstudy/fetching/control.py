"""What a spider may ask of the fetcher, besides running services."""

from scrapy.crawler import Crawler

from webstudy.fetching.legs import Legs
from webstudy.fetching.scrapy_internals import drop_cookie_jar
from webstudy.pages.urls import host_of, without_port


class FetchControl:
    """Reads and resets the state of a crawl's fetcher. `middlewares.fetch_control` gives one."""

    def __init__(self, crawler: Crawler, legs: Legs) -> None:
        self._crawler = crawler
        self._legs = legs

    def held_for(self, url: str) -> float:
        """Returns the seconds for which the URL's host wants no request, as by its Retry-After."""
        return self._legs.queues.hosts.held_for(host_of(url))

    def waiting_for_servers(self) -> int:
        """Returns how many requests wait under WEBSTUDY_REQUESTS_PER_ADDRESS."""
        servers = self._legs.queues.servers
        return 0 if servers is None else servers.waiting

    def forget_address(self, url: str) -> None:
        """Drops the URL's host from the DNS cache, so that the next request looks it up again."""
        self._legs.transport.client.dns_cache.forget(without_port(host_of(url)))

    def forget_cookies(self, cookiejar: str) -> None:
        """Frees the cookies that were collected under this `meta["cookiejar"]`."""
        drop_cookie_jar(self._crawler, cookiejar)

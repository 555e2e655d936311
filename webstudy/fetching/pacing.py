"""When a host may next be asked, by its own wish: `Retry-After` and `Crawl-delay`."""

import time

from scrapy.http import Response

from webstudy.pages.headers import retry_after

_SWEEP_FROM = 1024


class Pacing:
    def __init__(self, max_retry_after: float, max_crawl_delay: float) -> None:
        self._max_retry_after = max_retry_after
        self._max_crawl_delay = max_crawl_delay
        self._not_before: dict[str, float] = {}
        self._sweep_at = _SWEEP_FROM

    def wait(self, host: str) -> float:
        return max(0, self._not_before.get(host, 0) - time.monotonic())

    def asked(self, host: str, crawl_delay: float) -> None:
        self._hold(host, min(crawl_delay, self._max_crawl_delay))

    def answered(self, host: str, response: Response) -> None:
        if response.status >= 400:
            self._hold(host, min(retry_after(response), self._max_retry_after))

    def _hold(self, host: str, seconds: float) -> None:
        if not seconds > self.wait(host):
            return
        now = time.monotonic()
        self._not_before[host] = now + seconds
        if len(self._not_before) > self._sweep_at:
            self._not_before = {key: at for key, at in self._not_before.items() if at > now}
            self._sweep_at = 2 * len(self._not_before) + _SWEEP_FROM

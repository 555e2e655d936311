"""Reads what a response's headers say of an engine's rate limit."""

import re
import time

from scrapy.http import Response

from webstudy.pages.headers import header, http_time, retry_after

_SPELLINGS = ("X-RateLimit-", "X-Rate-Limit-", "RateLimit-")
_NUMBER = re.compile(r"(?:^|,)\s*(\d{1,15}(?:\.\d+)?)")
_INTERVAL = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|)")
_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}
_EPOCH_SECONDS = 1e9
_EPOCH_MILLISECONDS = 1e12


def hold_of(response: Response) -> float:
    """Gives the seconds for which the headers ask us to send no request.

    An engine may have several quotas, as Brave has for the second and the month. Each header then
    has a number for each, and only the quotas that are used up count.
    """
    resets = [_seconds_until(reset, response) for reset in _numbers(response, "Reset")]
    remaining = _numbers(response, "Remaining")
    limits = _numbers(response, "Limit")
    unlimited = {position for position, limit in enumerate(limits) if limit == 0}
    waits = [
        reset
        for position, (reset, left) in enumerate(zip(resets, remaining, strict=False))
        if left == 0 and position not in unlimited
    ]
    asked = max([0, retry_after(response), *waits])
    if not asked and response.status == 429:  # the shortest window is the likeliest to be full
        return max(0, min(resets, default=0)) or _window(response)
    return asked


def interval_of(response: Response) -> float:
    """Gives the seconds between requests at the rate that the headers allow, or 0 if none."""
    limits = _numbers(response, "Limit")
    return _window(response) / limits[0] if limits and limits[0] else 0


def _window(response: Response) -> float:
    interval = _INTERVAL.fullmatch(_header(response, "Interval").strip())
    return float(interval[1]) * _SECONDS[interval[2]] if interval else 0


def _seconds_until(reset: float, response: Response) -> float:
    """A reset is a number of seconds from now, or else a time on the server's clock."""
    if reset < _EPOCH_SECONDS:
        return reset
    now = http_time(header(response, "Date")) or time.time()
    return (reset if reset < _EPOCH_MILLISECONDS else reset / 1000) - now


def _numbers(response: Response, name: str) -> list[float]:
    return list(map(float, _NUMBER.findall(_header(response, name))))


def _header(response: Response, name: str) -> str:
    return next(filter(None, (header(response, start + name) for start in _SPELLINGS)), "")

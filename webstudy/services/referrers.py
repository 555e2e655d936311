"""The Referer and Origin headers that a browser sends with a request which a page has caused."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from scrapy import Request
from scrapy.spidermiddlewares import referer

from webstudy.pages.urls import origin_of

_DEFAULT = "strict-origin-when-cross-origin"
_POLICIES: dict[str, referer.ReferrerPolicy] = {
    _DEFAULT: referer.StrictOriginWhenCrossOriginPolicy(),
    "no-referrer": referer.NoReferrerPolicy(),
    "no-referrer-when-downgrade": referer.NoReferrerWhenDowngradePolicy(),
    "origin": referer.OriginPolicy(),
    "origin-when-cross-origin": referer.OriginWhenCrossOriginPolicy(),
    "same-origin": referer.SameOriginPolicy(),
    "strict-origin": referer.StrictOriginPolicy(),
    "unsafe-url": referer.UnsafeUrlPolicy(),
    # Older names, which browsers still know.
    "always": referer.UnsafeUrlPolicy(),
    "never": referer.NoReferrerPolicy(),
    "origin-when-crossorigin": referer.OriginWhenCrossOriginPolicy(),
}
_MAX_LENGTH = 4096


@dataclass(frozen=True, slots=True)
class Referrer:
    """A page's URL, and the name of its referrer policy."""

    url: str
    policy: str

    @classmethod
    def of(cls, url: str, policies: Iterable[str]) -> Self:
        """The last policy that is known applies, or else the default of browsers."""
        names = (name.strip().lower() for name in policies)
        return cls(url, [_DEFAULT, *(name for name in names if name in _POLICIES)][-1])

    def headers_for(self, request: Request) -> dict[str, str | None]:
        """Returns the two headers for a request or a redirect, with None for one to leave out."""
        origin = origin_of(self.url)
        route = [*request.meta.get("redirect_urls", ()), request.url]
        told: str | None = self.url
        for url in route:  # what was withheld from one host is not told to the next
            told = told and _POLICIES[self.policy].referrer(told, url)
        if told and len(told) > _MAX_LENGTH:
            told = f"{origin}/"
        if request.method != "POST":
            return {"Referer": told, "Origin": None}
        # A site that passes the request on to another must not speak in the page's name.
        is_tainted = len(set(map(origin_of, route))) > 1
        return {"Referer": told, "Origin": origin if told and not is_tainted else "null"}

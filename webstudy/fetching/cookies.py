"""A cookie jar that gives a cookie only to the hosts that RFC 6265 allows.

Scrapy's own sends one with no `Domain` to subdomains too. It also downloads the Public Suffix List,
and if that fails uses an old one.
"""

from collections.abc import Sequence
from http.cookiejar import Cookie, DefaultCookiePolicy

from scrapy import Request
from scrapy.http import Response
from scrapy.http.cookies import CookieJar

from webstudy.pages.urls import host_of, is_public_suffix, without_port

IS_LEG = "_webstudy_is_leg"
"""The key in `request.meta` that tells a leg from a project's ordinary requests."""


class StrictCookieJar(CookieJar):
    """With `legs_only`, it treats a project's ordinary requests as Scrapy's jar would."""

    def __init__(self, legs_only: bool = False) -> None:
        self._policy = DefaultCookiePolicy()
        self._legs_only = legs_only
        super().__init__(self._policy)

    def add_cookie_header(self, request: Request) -> None:
        rule = DefaultCookiePolicy.DomainStrictNonDomain
        self._policy.strict_ns_domain = rule if self._is_strict(request) else 0
        super().add_cookie_header(request)

    def make_cookies(self, response: Response, request: Request) -> Sequence[Cookie]:
        """Stores the cookies itself, and so leaves none for the middleware to judge by its list."""
        cookies = super().make_cookies(response, request)
        if not self._is_strict(request):
            return cookies
        hostname = without_port(host_of(request.url))
        for cookie in cookies:
            domain = cookie.domain.removeprefix(".")
            if cookie.domain_specified and is_public_suffix(domain):
                if domain != hostname:
                    continue
                # Such a host may set a cookie for itself alone. Python adds .local to a lone label.
                cookie.domain = hostname if "." in hostname else f"{hostname}.local"
                cookie.domain_specified = False
            self.set_cookie_if_ok(cookie, request)
        return ()

    def _is_strict(self, request: Request) -> bool:
        return not self._legs_only or IS_LEG in request.meta

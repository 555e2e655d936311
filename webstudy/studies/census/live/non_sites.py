"""Recognises the pages that are nobody's site: parked names and hosting placeholders."""

from contextlib import suppress
from typing import NamedTuple

from turbohtml import Document

from webstudy.pages.signs import Evidence, HeaderValues, Sign, signs_of
from webstudy.pages.urls import host_of, site_of, without_port

_OUTCOMES = ("parked", "placeholder")


class NonSite(NamedTuple):
    """Why a home page is not counted as a site."""

    outcome: str
    """Either `parked` or `placeholder`."""
    detail: str
    """The name of the sign that showed it."""


def detect_non_site(
    document: Document, title: str, body: bytes, url: str, name: str
) -> NonSite | None:
    """Tests the page at `url`, where `name` has led, and returns None if it is a real site.

    The response may have any status, and `document` need not have its scripts any more.
    """
    market = _market_at(url, name)
    if market:
        return NonSite("parked", market.name)
    if _is_a_market(name):
        return None  # a market's own pages are full of offers
    max_text = max(signs_of(outcome).max_text for outcome in _OUTCOMES)
    page = Evidence(document, body, max_text, title, url, spellings_of(name, host_of(url)))
    for outcome in _OUTCOMES:
        sign = signs_of(outcome).first_on(page)
        if sign:
            return NonSite(outcome, sign.name)
    return None


def non_site_by_headers(values_of: HeaderValues, name: str) -> NonSite | None:
    """Tests the headers of the response that `name` has led to. They outweigh whatever it says."""
    for outcome in _OUTCOMES:
        sign = signs_of(outcome).first_in_headers(values_of)
        if sign and not _is_a_market(name):
            return NonSite(outcome, sign.name)
    return None


def is_domain_market(url: str, name: str) -> bool:
    """True if `url` is on a site that sells domain names, other than the site of `name` itself."""
    return _market_at(url, name) is not None


def _is_a_market(name: str) -> bool:
    return any(site_of(name) in sign.site for sign in signs_of("market"))


def _market_at(url: str, name: str) -> Sign | None:
    site = site_of(host_of(url))
    if site == site_of(name):
        return None
    for sign in signs_of("market"):
        if site in sign.site or sign.fits_url(url):
            return sign
    return None


def spellings_of(name: str, host: str) -> list[str]:
    """Returns the ways in which a page may write its own domain name, the longest first."""
    names = {name, without_port(host), site_of(host)}
    for each in tuple(names):
        with suppress(UnicodeError):
            names.add(each.encode().decode("idna"))
    return sorted(names, key=len, reverse=True)

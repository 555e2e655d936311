"""Recognises the pages that stand where a site would be: parked names and placeholders."""

from contextlib import suppress
from typing import NamedTuple

from turbohtml import Document

from webstudy.pages.signs import Evidence, Sign, signs_of
from webstudy.pages.urls import host_of, site_of, without_port

_OUTCOMES = ("parked", "placeholder")


class StandIn(NamedTuple):
    """A page that stands where a site would be."""

    outcome: str
    """Either `parked` or `placeholder`."""
    detail: str
    """The name of the sign that showed it."""


def stand_in_of(document: Document, title: str, body: bytes, url: str, name: str) -> StandIn | None:
    """Says what stands in for a site at `url`, where `name` has led, or None for a real site.

    The response may have any status, and `document` need not have its scripts any more.
    """
    market = _market_at(url, name)
    if market:
        return StandIn("parked", market.name)
    if any(site_of(name) in sign.site for sign in signs_of("market")):
        return None  # a market's own pages are full of offers
    max_text = max(signs_of(outcome).max_text for outcome in _OUTCOMES)
    page = Evidence(document, body, max_text, title, url, _spellings(name, host_of(url)))
    for outcome in _OUTCOMES:
        sign = signs_of(outcome).first_on(page)
        if sign:
            return StandIn(outcome, sign.name)
    return None


def is_market(url: str, name: str) -> bool:
    """Says whether `url` is on a site that sells names, other than the site of `name` itself."""
    return _market_at(url, name) is not None


def _market_at(url: str, name: str) -> Sign | None:
    site = site_of(host_of(url))
    if site == site_of(name):
        return None
    return next((x for x in signs_of("market") if site in x.site or x.fits_url(url)), None)


def _spellings(name: str, host: str) -> list[str]:
    """Gives the names by which a page may call the site that it stands in for."""
    names = {name, without_port(host), site_of(host)}
    for each in tuple(names):
        with suppress(UnicodeError):
            names.add(each.encode().decode("idna"))
    return sorted(names, key=len, reverse=True)

"""Recognises names that are parked or for sale."""

import re
from typing import NamedTuple

from turbohtml import Document

from webstudy.pages.parsing import short_text
from webstudy.pages.urls import host_of, site_of

# Sites that do nothing but park and sell names. A name that leads there is for sale.
_MARKETS = frozenset(
    """
    above.com afternic.com atom.com bodis.com brandbucket.com brandpa.com buydomains.com dan.com
    domainagents.com domaineasy.com domainmarket.com domainnamesales.com efty.com hugedomains.com
    mediaoptions.com parkingcrew.net parklogic.com perfectdomain.com sav.com saw.com sedo.com
    sedoparking.com squadhelp.com undeveloped.com uniregistry.com venture.com
    """.split()  # noqa: SIM905
)
_REGISTRAR_PAGES = re.compile(
    r"https?://(?:forsale\.(?:godaddy|dynadot)\.com/|(?:www\.)?godaddy\.com/forsale/"
    r"|(?:www\.)?dynadot\.com/market/|parkingpage\.namecheap\.com/|(?:www\.)?namecheap\.com/market/)"
)
_PARKING_CODE = re.compile(
    rb"sedoparking\.com|parkingcrew\.net|parklogic\.com|\.bodis(?:cdn)?\.com|wsimg\.com/parking-lander"
    rb"|google\.com/adsense/domains/caf\.js|parkingpage\.namecheap\.com|data-adblockkey="
    rb"|window\.park\s*=|location(?:\.href)?\s*=\s*[\"']/lander[\"']",
    re.IGNORECASE,
)
_THE_NAME = r"(?:(?:this|the) (?:premium )?domain(?: name)?(?: {name})?|{name})"
_OFFERS = (
    rf"{_THE_NAME} (?:is|may be|might be) (?:now |currently |available )?for (?:sale|purchase)",
    rf"{_THE_NAME} (?:is|has been) (?:currently )?parked",
    rf"{_THE_NAME} (?:has|is) expired",
    r"(?:buy|purchase|make an offer on|inquire about) this domain\b",
    r"this (?:web ?)?page is parked",
    r"^(?:domain(?: name)? (?:is )?(?:for sale|parked)|parked domain|domain parking page)\b",
    r"(?:diese domain|{name}) (?:steht zum verkauf|kann gekauft werden)",
    r"(?:ce (?:nom de )?domaine|{name}) est (?:à vendre|en vente)",
    r"(?:este dominio|{name}) está (?:a la|en) venta",
)
_OFFER = re.compile("|".join(_OFFERS).replace("{name}", "\0"))

_SCANNED_BYTES = 200_000


class StandIn(NamedTuple):
    """A page that stands where a site would be: its outcome, and the sign that showed it."""

    outcome: str
    detail: str


def stand_in_of(document: Document, title: str, body: bytes, url: str, name: str) -> StandIn | None:
    """Says what stands in for a site at `url`, where `name` has led, or None for a real site."""
    names = {name, site_of(host_of(url))}
    if any(_is_parked(document, title, body, each) for each in names):
        return StandIn("parked", "a parking page")
    return None


def is_market(url: str, name: str) -> bool:
    """Says whether `url` is on a site that sells names, other than the site of `name` itself."""
    site = site_of(host_of(url))
    return site != site_of(name) and (site in _MARKETS or bool(_REGISTRAR_PAGES.match(url)))


def _is_parked(document: Document, title: str, body: bytes, name: str) -> bool:
    """Says whether the page is a placeholder that calls `name` parked, expired or for sale.

    A page with much text of its own is judged only by its title, which must refer to the name.
    """
    if site_of(name) in _MARKETS:
        return False
    if _offers(title, name, must_name_it=True):
        return True
    text = short_text(document)
    return text is not None and (
        _offers(title, name)
        or _offers(text, name)
        or bool(_PARKING_CODE.search(body, 0, _SCANNED_BYTES))
    )


def _offers(text: str, name: str, must_name_it: bool = False) -> bool:
    """Looks for an offer. The name is replaced by NUL, so that one pattern serves all names."""
    text = re.sub(r"[\w.-]+\.\w+", lambda word: _mark(word[0], name), text.lower())
    offer = _OFFER.search(text)
    return offer is not None and (
        not must_name_it or "\0" in text or offer[0].startswith("this domain")
    )


def _mark(word: str, name: str) -> str:
    return "\0" if word.removeprefix("www.") == name else word

"""Recognises home pages that are not the site: parking pages, and walls against robots."""

import re
from collections.abc import Mapping

from webstudy.census.pages import Reading
from webstudy.urls import host_of, site_of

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
# A page with more to say than this merely mentions such things.
_SHORT_TEXT = 1500

_WALL_TITLE = re.compile(
    r"just a moment\.*|attention required!.*|access denied|ddos-guard|pardon our interruption"
    r"|checking your browser.*|are you a (?:robot|human)\??|(?:bot|human) verification"
    r"|one moment, please\.*|vercel security checkpoint",
    re.IGNORECASE,
)
_WALL_CODE = re.compile(
    rb"window\._cf_chl_opt|Incapsula incident ID|captcha-delivery\.com/|id=\"px-captcha\""
    rb"|/\.well-known/sgcaptcha/|sucuri_cloudproxy_js|id=\"anubis_challenge\""
)
_WALL_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated")
_WALL_STATUSES = frozenset({401, 403, 429, 451})
_SCANNED_BYTES = 200_000


def is_market(url: str, name: str) -> bool:
    """Whether `url` is where names are sold, and not the very site that was asked for."""
    site = site_of(host_of(url))
    return site != site_of(name) and (site in _MARKETS or bool(_REGISTRAR_PAGES.match(url)))


def is_parked(reading: Reading, body: bytes, name: str) -> bool:
    if site_of(name) in _MARKETS:
        return False
    if _offers(reading.page.title, name, must_name_it=True):
        return True
    text = _short_text(reading)
    return text is not None and (
        _offers(reading.page.title, name)
        or _offers(text, name)
        or bool(_PARKING_CODE.search(body, 0, _SCANNED_BYTES))
    )


def is_refusal(status: int, headers: Mapping[str, object], body: bytes) -> bool:
    return (
        status in _WALL_STATUSES
        or any(header in headers for header in _WALL_HEADERS)
        or (status != 200 and bool(_WALL_CODE.search(body, 0, _SCANNED_BYTES)))
    )


def is_wall(reading: Reading, body: bytes) -> bool:
    """A challenge that comes with status 200."""
    return _short_text(reading) is not None and bool(
        _WALL_TITLE.fullmatch(reading.page.title) or _WALL_CODE.search(body, 0, _SCANNED_BYTES)
    )


def _offers(text: str, name: str, must_name_it: bool = False) -> bool:
    text = re.sub(r"[\w.-]+\.\w+", lambda word: _mark(word[0], name), text.lower())
    offer = _OFFER.search(text)
    return offer is not None and (
        not must_name_it or "\0" in text or offer[0].startswith("this domain")
    )


def _mark(word: str, name: str) -> str:
    return "\0" if word.removeprefix("www.") == name else word


def _short_text(reading: Reading) -> str | None:
    body = reading.document.find("body")
    words, length = [], 0
    for piece in body.stripped_strings if body else ():
        words += piece.split()
        length += len(piece)
        if length > _SHORT_TEXT:
            return None
    return " ".join(words)

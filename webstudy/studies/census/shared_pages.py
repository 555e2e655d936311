"""Finds the home pages that many unrelated names share, such as a web filter's or a parking page.

A survey stores a hash of each home page that may be one. The names are compared only when the store
is read, so the result does not depend on the order of the crawl, on shards or on resumes.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import unquote

from turbohtml import Document

from webstudy.pages.parsing import texts_within, title_of
from webstudy.pages.urls import registered_domain, without_port

MIN_OWNERS = 5
"""A home page is a placeholder if the names of at least this many owners have it."""
MAX_TEXT = 20_000

SHARED_DETAIL = "many unrelated names have this same home page"

_OWN_NAME = "\0"
_ASCII_WORD = re.compile(r"[\0!-~]+")  # a script without spaces must not be one long word
_VARIES = re.compile(
    rf"""{_OWN_NAME}
    | \d:\d\d | \d[-./]\d+[-./]\d | :[\da-f]{{0,4}}:  # a time, a date or an IP address
    | \d[a-z]*\d[a-z]*\d[a-z\d]{{3}} | [\da-f]{{8}} | [a-z\d]{{24}}  # an id
    """,
    re.VERBOSE,
)
_LABELLED_ID = re.compile(
    r"\b(?:(?:id|ref|reference|request|incident|ticket|event|session|no|number)\b[ :#=.-]+)+"
    r"(?:(?<=[:#=])|(?<=[:#=] )|(?<=id )|(?=[!-~]{0,40}\d))[!-~]+"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE_IN_WORDS = re.compile(
    rf"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}},? )?(?:\d\d? {_MONTH}|{_MONTH} \d\d?)\b"
    r"|\b[ap]m\b"
)


class HashedHome(NamedTuple):
    """A name whose home page may be shared."""

    name: str
    landing_site: str
    home_hash: str


def hash_page(document: Document, spellings: Sequence[str]) -> str | None:
    """Hashes a page's elements, text and addresses, or returns None if it has much text.

    It leaves out what a filter or a parking service fills in: the name in any of its `spellings`,
    which come longest first, and times, IP addresses and ids.

    The result is two hashes with a space between. The second also leaves out the name without its
    suffix. That one alone would not do, since `the` of the.com is a word on many pages.
    """
    texts = texts_within(document, MAX_TEXT)
    if texts is None:
        return None
    elements = document.select("*")
    addresses = (each.attr("href") or each.attr("src") or "" for each in elements)
    paths = (address.partition("?")[0][:MAX_TEXT] for address in addresses)
    # A URL within another one may be encoded twice.
    text = unquote(unquote(" ".join([title_of(document), *texts, *paths]))).lower()
    text = _any_of(spellings).sub(_OWN_NAME, text)
    text = _LABELLED_ID.sub("", _DATE_IN_WORDS.sub("", text))
    text = _ASCII_WORD.sub(lambda word: "" if _VARIES.search(word[0]) else word[0], text)
    without_brand = _any_of(map(owner_of, spellings)).sub("", text)
    tags = [element.tag for element in elements]
    return " ".join(_hash([*tags, *each.split()]) for each in (text, without_brand))


def is_same_page(one: str, other: str | None) -> bool:
    """True if two results of `hash_page` are of one page."""
    return not set(one.split()).isdisjoint((other or "").split())


def owner_of(name: str) -> str:
    """Returns what related names have in common: `acme` for shop.acme.com and for acme.co.uk."""
    hostname = without_port(name)
    domain = registered_domain(hostname)
    return domain.partition(".")[0] if domain else hostname


def with_many_owners(homes: Iterable[HashedHome]) -> set[str]:
    """Returns the names whose home page is that of at least `MIN_OWNERS` owners.

    A name that redirects to another name with the same page is an alias, and no further owner.
    """
    by_hash = defaultdict[str, list[HashedHome]](list)
    for home in homes:
        for each in set(home.home_hash.split()):
            by_hash[each].append(home)
    shared: set[str] = set()
    for sharers in by_hash.values():
        if len(sharers) < MIN_OWNERS:
            continue
        names = {home.name for home in sharers}
        sites = (x.landing_site if x.landing_site in names else x.name for x in sharers)
        if len(set(map(owner_of, sites))) >= MIN_OWNERS:
            shared |= names
    return shared


def _any_of(words: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z\d])(?:{'|'.join(map(re.escape, words))})(?![a-z\d])")


def _hash(words: list[str]) -> str:
    return blake2b(" ".join(words).encode(errors="replace"), digest_size=8).hexdigest()

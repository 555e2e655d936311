"""Recognises bot challenges, parked domains and placeholder pages by their signs.

A sign is a signature: a set of conditions on a page, such as a pattern for its title. The built-in
ones are in `signs.toml`, which also explains the format.
"""

import hashlib
import json
import math
import re
import tomllib
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import resources
from pathlib import Path
from typing import Any, AnyStr

from turbohtml import Document

from webstudy.pages.parsing import SHORT_TEXT, parse_html, texts_in, texts_within, title_of
from webstudy.pages.patterns import TimedPattern
from webstudy.pages.urls import host_of, site_of, web_url
from webstudy.runs.errors import BadInput
from webstudy.runs.user_files import read_toml

_PATTERNS = ("url", "title", "text", "says", "only", "code")
_SELECTORS = ("has", "lacks")
_SINGLE_VALUED = ("name", "max_text", "max_links")

_MAX_LINKS = 10
_MAX_TITLE = 300
_SCANNED_BYTES = 200_000
_NAME = "\0"  # stands for the site's name in a text, so that one pattern serves all names
_SHORTHANDS = {
    "{name}": _NAME,
    "{domain}": rf"(?:{_NAME}|(?<![\w.-])(?:[\w-]{{1,63}}\.){{1,3}}[a-z]{{2,24}})",
    "{gap}": r"(?: [^ .,;:!?]{1,30}){0,4} ",
    "’": "'",
}
_QUOTATION = "_"
_QUOTED = r"""["“„«][^"“”«»]{1,300}["“”»]|(?<!\w)'[^']{1,300}'(?!\w)"""
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

HeaderValues = Callable[[str], list[str]]
"""Gives the values of a response's header, by its name in lower case."""


@dataclass(frozen=True)
class Sign:
    """One signature. A page fits if, for each field that is given, one of its values matches."""

    name: str
    header: tuple[str, ...] = ()
    site: tuple[str, ...] = ()
    url: tuple[str, ...] = ()
    title: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    says: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    code: tuple[str, ...] = ()
    has: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()
    max_text: float = SHORT_TEXT
    max_links: float = _MAX_LINKS
    is_users: bool = field(default=False, compare=False)

    def fits(self, page: "Evidence") -> bool:
        """Says whether the page shows this sign. The cheapest conditions are tried first."""
        if self.header or page.length > self.max_text:
            return False
        if self.url and not self.fits_url(page.url):
            return False
        if self.title and not self._is_title(page.title):
            return False
        if self.max_links < math.inf and page.own_links > self.max_links:
            return False
        if self.text and not self._is_in(self.text, page.text):
            return False
        if self.says and not (
            self._is_in(self.says, page.title) or self._is_in(self.says, page.text)
        ):
            return False
        if self.only and not self._is_all_of(f"{page.title} {page.text}"):
            return False
        if self.code and not self.fits_code(page.source):
            return False
        if self.has and not any(map(page.document.select_one, self.has)):
            return False
        return not any(map(page.document.select_one, self.lacks))

    def fits_url(self, url: str) -> bool:
        return self._is_in(self.url, url.lower())

    def fits_code(self, source: bytes) -> bool:
        start = source[:_SCANNED_BYTES]
        return any(self._limited(_code(each)).search(start) for each in self.code)

    def fits_headers(self, values_of: HeaderValues) -> bool:
        for name, pattern in map(_header, self.header):
            values = values_of(name)
            if values and (not pattern or any(map(self._limited(pattern).fullmatch, values))):
                return True
        return False

    def _is_title(self, title: str) -> bool:
        return any(self._limited(_pattern(each)).fullmatch(title) for each in self.title)

    def _is_in(self, patterns: Iterable[str], text: str) -> bool:
        return any(self._limited(_pattern(each)).search(text) for each in patterns)

    def _is_all_of(self, text: str) -> bool:
        for each in self.only:
            text = self._limited(_pattern(each)).sub(" ", text)
        return not re.search(r"\w", text)

    def _limited(self, pattern: re.Pattern[AnyStr]) -> re.Pattern[AnyStr] | TimedPattern[AnyStr]:
        """Puts a time limit on a user's pattern, which may then raise `RunawayPattern`."""
        return TimedPattern(pattern) if self.is_users else pattern


class Signs:
    """The signs of one kind, in the order in which they are tried."""

    def __init__(self, signs: Iterable[Sign]) -> None:
        self._signs = tuple(signs)
        self._for_headers = tuple(sign for sign in self._signs if sign.header)
        limits = {sign.max_text for sign in self._signs}
        self.max_text = max(limits - {math.inf}, default=SHORT_TEXT)
        """The most text that any of the signs needs to have read."""
        self._for_long_pages = tuple(sign for sign in self._signs if sign.max_text == math.inf)

    def __iter__(self) -> Iterator[Sign]:
        return iter(self._signs)

    def first_on(self, page: "Evidence") -> Sign | None:
        """Gives the first sign that the page shows."""
        signs = self._for_long_pages if page.length == math.inf else self._signs
        return next((sign for sign in signs if sign.fits(page)), None)

    def first_in_headers(self, values_of: HeaderValues) -> Sign | None:
        """Gives the first sign that a response's headers show."""
        return next((sign for sign in self._for_headers if sign.fits_headers(values_of)), None)


class Evidence:
    """The parts of a page that signs are matched against. Each is computed when first needed.

    Text beyond `max_text` characters is not read. `names` are those that `{name}` stands for.
    """

    def __init__(
        self,
        document: Document,
        source: bytes,
        max_text: float,
        title: str | None = None,
        url: str = "",
        names: Collection[str] = (),
    ) -> None:
        self.document = document
        self.source = source
        self.url = url
        self._title = title
        self._names = names
        self._texts = texts_within(document, max_text)
        self.length = math.inf if self._texts is None else sum(map(len, self._texts))
        """The number of characters of text, which is infinite if there are over `max_text`."""

    @cached_property
    def title(self) -> str:
        title = title_of(self.document) if self._title is None else self._title
        return self._plain(title[:_MAX_TITLE])

    @cached_property
    def text(self) -> str:
        """The page's own words: what it merely quotes is left out."""
        texts = self._texts
        if texts is None:  # only a sign with no limit asks for the text of a long page
            texts = texts_within(self.document, math.inf) or []
        text = " ".join(texts)
        for element in self.document.select("blockquote, code, pre, q, samp, textarea"):
            quotation = " ".join(texts_in(element, without=()))
            if " " in quotation and quotation != text:
                text = text.replace(quotation, _QUOTATION, 1)
        return self._plain(text)

    @cached_property
    def own_links(self) -> int:
        """The number of pages on its own site that the page links to, not counting queries."""
        base = self.url or "http://page.invalid/"
        urls = (web_url(link.attr("href") or "", base) for link in self.document.select("a[href]"))
        site = site_of(host_of(base))
        return len({url.partition("?")[0] for url in urls if url and site_of(host_of(url)) == site})

    def _plain(self, text: str) -> str:
        text = unicodedata.normalize("NFC", text).lower().replace("’", "'").replace("‘", "'")
        text = text.replace("…", "...").replace(_NAME, "")
        if any(name.partition(".")[0] in text for name in self._names):
            text = self._name_pattern.sub(_NAME, text)
        text = re.sub(r" (?=[.,!?:])", "", text)
        return re.sub(_QUOTED, lambda quoted: _unless_name(quoted[0]), text)

    @cached_property
    def _name_pattern(self) -> re.Pattern[str]:
        # A name that is drawn in two colours is in two elements, and so has a space in it.
        names = "|".join(re.escape(name).replace(r"\.", r" ?\. ?") for name in self._names)
        return re.compile(rf"(?<![a-z0-9.@-])(?:www\.)?(?:{names})(?![a-z0-9-]|\.[a-z0-9])")


_Tables = dict[str, list[dict[str, Any]]]
_users: _Tables = {}


def use_signs(path: str) -> None:
    """Adds the signs in a user's file to the built-in ones, for this process.

    They replace those of any earlier call, and "" leaves only the built-in ones. A file that
    cannot be used raises `BadInput` and changes nothing.
    """
    tables = _read(path) if path else {}
    _users.clear()
    _users.update(tables)
    signs_of.cache_clear()


def digest() -> str:
    """Gives a short hash of the user's signs, whatever their layout, or "" if there are none."""
    if not _users:
        return ""
    return hashlib.sha256(json.dumps(_users, sort_keys=True).encode()).hexdigest()[:12]


@cache
def signs_of(kind: str) -> Signs:
    """Gives the signs of a `challenge`, `market`, `parked` or `placeholder`, the user's first."""
    users = [Sign(**table, is_users=True) for table in _users.get(kind, ())]
    return Signs(users + [Sign(**table) for table in _built_in()[kind]])


@cache
def _built_in() -> _Tables:
    # Their patterns are compiled when first needed. A test sees to it that all of them can be.
    text = (resources.files(__package__) / "signs.toml").read_text("utf-8")
    return _tables(tomllib.loads(text))


def _read(path: str) -> _Tables:
    from webstudy.pages.sign_schema import SignsFile  # workers start sooner without pydantic
    from webstudy.runs.validation import validated

    try:
        document = read_toml(Path(path))
        validated(SignsFile, document)
        tables = _tables(document)
        for kind, signs in tables.items():
            for sign in signs:
                _compile(sign, f"[[{kind}]] {sign['name']!r}")
    except OSError as error:
        raise BadInput(f"WEBSTUDY_SIGNS={path}: it cannot be read ({error.strerror})") from None
    except ValueError as error:
        raise BadInput(f"WEBSTUDY_SIGNS={path}: {error}") from None
    return tables


def _tables(document: dict[str, Any]) -> _Tables:
    """Turns each table of a valid file into the arguments of a `Sign`."""
    return {
        kind: [{key: _argument(key, table[key]) for key in table} for table in tables]
        for kind, tables in document.items()
    }


def _argument(key: str, value: Any) -> Any:
    if key in _SINGLE_VALUED:
        return value
    values = value if isinstance(value, list) else [value]
    if key == "header":  # lower case would change what a value's pattern means
        return tuple(each if ":" in each else each.lower() for each in values)
    return tuple(map(str.lower, values)) if key == "site" else tuple(values)


def _compile(sign: dict[str, Any], where: str) -> None:
    """Raises `ValueError` for a bad pattern or selector now, and not in the middle of a crawl."""
    for key in _PATTERNS:
        for each in sign.get(key, ()):
            try:
                fits_all = _code(each).search(b"") if key == "code" else _pattern(each).search("")
            except (re.error, OverflowError) as error:
                raise ValueError(f"{where}: {each!r} is no regular expression: {error}") from None
            if fits_all and key != "title" and not each.startswith("^"):
                raise ValueError(f"{where}: {key} = {each!r} would fit every page")
    for each in sign.get("header", ()):
        try:
            name, _ = _header(each)
        except (re.error, OverflowError) as error:
            raise ValueError(f"{where}: {each!r} has no regular expression: {error}") from None
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError(f"{where}: {each!r} is no header, such as 'Server: Parking/1.0'")
    for key in _SELECTORS:
        for each in sign.get(key, ()):
            try:
                parse_html("").select_one(each)
            except ValueError as error:
                raise ValueError(f"{where}: {each!r} is no CSS selector: {error}") from None
    for site in sign.get("site", ()):
        if not re.fullmatch(r"[a-z0-9.-]+", site) or site_of(site) != site:
            raise ValueError(f"{where}: {site!r} is no registered domain, such as example.com")


@cache
def _pattern(pattern: str) -> re.Pattern[str]:
    # Texts are in lower case already, and a search that need not ignore case is far faster.
    letters = re.sub(r"\\.", "", pattern)
    flags = re.NOFLAG if letters == letters.lower() else re.IGNORECASE
    for shorthand, meaning in _SHORTHANDS.items():
        pattern = pattern.replace(shorthand, meaning)
    return re.compile(pattern, flags)


@cache
def _code(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode())


@cache
def _header(written: str) -> tuple[str, re.Pattern[str] | None]:
    """Reads `Name` or `Name: value`. The value fits as it is written, or as a pattern."""
    name, _, value = map(str.strip, written.partition(":"))
    if not value:
        return name.lower(), None
    return name.lower(), re.compile(f"{value}|{re.escape(value)}", re.IGNORECASE)


def _unless_name(quoted: str) -> str:
    return _NAME if quoted[1:-1].strip() == _NAME else _QUOTATION

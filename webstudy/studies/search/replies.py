"""Reads an engine's replies: their results, errors and rate limits, and whether more follow."""

import re
import time
from typing import Any, NamedTuple
from urllib.parse import quote

from scrapy.http import Response

from webstudy.items import Author, Hit
from webstudy.pages.challenges import has_challenge_header, is_challenge, is_refusal
from webstudy.pages.headers import header, http_time, retry_after
from webstudy.pages.parsing import parse_html
from webstudy.pages.patterns import RunawayPattern
from webstudy.pages.urls import absolute_url
from webstudy.runs.formatting import printable
from webstudy.studies.search.authors import authors_in
from webstudy.studies.search.engine import FIELDS, Engine
from webstudy.studies.search.selectors import ReplyDocument
from webstudy.studies.search.works import doi_in, doi_of_url, group_by_work
from webstudy.tables.text import visible_text

OK = "ok"

_WAIT_IN_A_MESSAGE = re.compile(r"\bin (\d{1,9}) seconds?\b")
_MAX_STATUS_LENGTH = 200
_SMALL_PAGE = 20

_YEAR = re.compile(r"(?<!\d)(?:1[4-9]|20)\d\d(?!\d)")
_ESCAPED_HIGHLIGHT = re.compile("</?strong>")
_ESCAPED_MARKUP = re.compile(r"</(?:i|b|em|sub|sup|scp|p)>|&(?:amp|lt|gt|#\d+);", re.IGNORECASE)
_NO_TAG = re.compile(r"<(?![^<>]*>)")
_NAMESPACE = re.compile(r"(</?)(?:jats|mml):")
_LEADING_HEADING = re.compile(r"^\s*<title>\s*(?:abstract|summary)\W*</title>", re.IGNORECASE)

_HEADER_PREFIXES = ("X-RateLimit-", "X-Rate-Limit-", "RateLimit-")
_NUMBER = re.compile(r"(?:^|,)\s*(\d{1,15}(?:\.\d+)?)")
_INTERVAL = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|)")
_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}
_EPOCH_SECONDS = 1e9
_EPOCH_MILLISECONDS = 1e12


class ResultPage(NamedTuple):
    """The outcome of a request for one page. `status` is "ok", or says what went wrong."""

    status: str
    hits: tuple[Hit, ...] = ()
    entries: int = 0
    """How many results the reply had, usable or not."""
    unread: int = 0
    """How many of those were skipped, because the reply had more than was to be read."""
    has_more: bool | None = None
    """Whether it says that another page follows. It is None if the engine never says."""
    total: int | None = None
    is_incomplete: bool = False
    retry_after: float = 0
    """The pause that the engine asks for, in its headers or its body, in seconds."""
    interval: float = 0
    """The seconds between requests that its headers allow, or 0 if they do not say."""

    @property
    def is_throttled(self) -> bool:
        return self.status.startswith("throttled")


_CHALLENGED = ResultPage("blocked: a challenge page")


def read_reply(engine: Engine, response: Response, max_entries: int | None = None) -> ResultPage:
    """Reads one page of results, or its first `max_entries` entries.

    A challenge page is reported as such, never as "no results".
    """
    try:
        page = _read_page(engine, response, max_entries)
    except RunawayPattern as error:
        why = printable(f"error: {error} on its page of results")
        page = ResultPage(why, retry_after=requested_pause(response))
    return page._replace(interval=announced_interval(response))


def _read_page(engine: Engine, response: Response, max_entries: int | None) -> ResultPage:
    pause = requested_pause(response)
    # Results in JSON or XML may quote a challenge, so only their headers are judged up front.
    is_blocked = is_challenge if engine.format == "html" else has_challenge_header
    if response.status < 400 and is_blocked(response):
        return _CHALLENGED
    if response.status in engine.throttled_statuses:
        return _page_of_error(response, "", True, pause)
    if engine.throttled_text and response.body.lstrip().startswith(engine.throttled_text.encode()):
        return _page_of_error(response, engine.throttled_text, True, pause)
    try:
        document = ReplyDocument(engine, response)
        pause = max(pause, float(document.text(engine.backoff) or 0))
        error = document.text(engine.error)
        is_throttled = bool(document.select(engine.throttled))
        if response.status >= 400 or error or is_throttled:
            return _page_of_error(response, error, is_throttled, pause)
        return _page_of_results(engine, document, response.url, max_entries)._replace(
            retry_after=pause
        )
    except RunawayPattern:
        raise
    except (ValueError, RecursionError) as error:
        if response.status >= 400:
            return _page_of_error(response, "", False, pause)
        if is_challenge(response):
            return _CHALLENGED
        return ResultPage(printable(f"garbled: {error}")[:_MAX_STATUS_LENGTH], retry_after=pause)


def _page_of_results(
    engine: Engine, document: ReplyDocument, base: str, max_entries: int | None
) -> ResultPage:
    found = document.select(engine.results)
    entries = found if isinstance(found, list) else []
    is_known_empty = bool(document.select(engine.empty)) or (
        engine.format == "json" and found == []
    )
    if not entries and not is_known_empty:
        raise ValueError("it has no results, and does not say that there are none")
    to_read = entries[:max_entries]
    candidates = (_read_hit(engine, document, entry, base) for entry in to_read)
    hits = tuple(filter(None, candidates))
    if entries and not hits:
        raise ValueError("none of its results has a URL")
    total = document.text(engine.total).strip()
    return ResultPage(
        OK,
        hits,
        len(entries),
        unread=len(entries) - len(to_read),
        has_more=bool(document.select(engine.more)) if engine.more else None,
        total=int(total) if total.isdecimal() else None,
        is_incomplete=bool(document.select(engine.incomplete)),
    )


def _page_of_error(response: Response, error: str, is_throttled: bool, pause: float) -> ResultPage:
    status = response.status
    bad_status = f"status {status}" if status >= 400 else ""
    why = printable(", ".join(filter(None, (bad_status, error))))[:_MAX_STATUS_LENGTH]
    if is_throttled or status == 429 or (pause and status in (403, 503)):
        named = _WAIT_IN_A_MESSAGE.search(error)  # as Stack Exchange does for its daily quota
        if named and not pause:
            pause = int(named[1])
        return ResultPage(f"throttled: {why}", retry_after=pause)
    kind = "blocked" if is_refusal(response) else "error"
    return ResultPage(f"{kind}: {why}", retry_after=pause)


def _read_hit(engine: Engine, document: ReplyDocument, entry: Any, base: str) -> Hit | None:
    """Reads an entry's fields as plain text. Returns None if the entry has no web address."""
    if entry is None:
        return None
    selectors = {name: engine.fields.get(name, "") for name in FIELDS}
    author_values = document.values(selectors.pop("authors"), entry)
    texts = {name: document.text(selector, entry) for name, selector in selectors.items()}
    doi = printable(doi_in(texts.pop("doi")))

    def plain(name: str, text: str) -> str:
        if name not in engine.html:
            return printable(text)
        text = _strip_markup(text)
        if doi and _ESCAPED_MARKUP.search(text):  # many publishers escape their markup twice
            text = _strip_markup(text)
        return printable(text)

    address = texts.pop("url")
    address = plain("url", address) if "url" in engine.html else address.strip()
    url = _result_url(engine, address, base)
    if url is None:
        return None
    authors: list[Author] = []
    for value in author_values:
        if isinstance(value, dict):
            parts = {key: plain("authors", x) for key, x in value.items() if isinstance(x, str)}
            authors += authors_in(parts)
        elif isinstance(value, str):
            authors += authors_in(plain("authors", value))
    year = _YEAR.search(texts.pop("year"))
    others: dict[str, Any] = {name: plain(name, text) for name, text in texts.items()}
    others["title"] = _join_subtitle(others["title"], others.pop("subtitle")) or url
    return Hit(
        url,
        doi=doi or printable(doi_of_url(url)),
        authors=tuple(authors),
        year=int(year[0]) if year else None,
        **others,
    )


def _join_subtitle(title: str, subtitle: str) -> str:
    if title.casefold().endswith(subtitle.casefold()):
        return title
    is_closed = not title or title.endswith((":", "?", "!", "."))
    return f"{title} {subtitle}".lstrip() if is_closed else f"{title}: {subtitle}"


def _result_url(engine: Engine, address: str, base: str) -> str | None:
    """Makes a result's absolute http(s) URL, through the engine's `link` template if it has one."""
    if address and engine.link:
        written = {"{url}": address, "{url_}": address.replace(" ", "_")}
        address = re.sub(r"\{url_?\}", lambda x: quote(written[x[0]], "/:(),;!*@$'"), engine.link)
    url = absolute_url(address, base) if address else None
    return url if url and url.startswith(("http://", "https://")) else None


def _strip_markup(markup: str) -> str:
    """Turns HTML into plain text, and also the JATS and MathML that publishers write."""
    if "<" not in markup and "&" not in markup:
        return markup
    markup = _NAMESPACE.sub(r"\1", _NO_TAG.sub("&lt;", markup))
    markup = re.sub(r"(</?)title>", r"\1h4>", _LEADING_HEADING.sub("", markup))
    body = parse_html(f"<body>{markup}")
    body.remove("script, style, alternatives:has(math) > tex-math")
    # Xapian's Omega escapes its highlighting twice.
    return _ESCAPED_HIGHLIGHT.sub("", visible_text(body.root) if body.root else "")


def requested_pause(response: Response) -> float:
    """Returns the seconds for which the headers ask us to send no request.

    An engine may have several quotas, as Brave has for the second and the month. Each header then
    has a number for each, and only the quotas that are used up count.
    """
    resets = [_seconds_until(reset, response) for reset in _rate_limit_numbers(response, "Reset")]
    remaining = _rate_limit_numbers(response, "Remaining")
    limits = _rate_limit_numbers(response, "Limit")
    unlimited = {position for position, limit in enumerate(limits) if limit == 0}
    waits = [
        reset
        for position, (reset, left) in enumerate(zip(resets, remaining, strict=False))
        if left == 0 and position not in unlimited
    ]
    asked = max([0, retry_after(response), *waits])
    if not asked and response.status == 429:  # the shortest window is the likeliest to be full
        return max(0, min(resets, default=0)) or _window_seconds(response)
    return asked


def announced_interval(response: Response) -> float:
    """Returns the seconds between requests at the rate that the headers allow, or 0 if none."""
    limits = _rate_limit_numbers(response, "Limit")
    if not limits or not limits[0]:
        return 0
    return _window_seconds(response) / limits[0]


def _window_seconds(response: Response) -> float:
    """Returns the length of the rate limit's window, or 0 if the headers do not give it."""
    interval = _INTERVAL.fullmatch(_rate_limit_header(response, "Interval").strip())
    return float(interval[1]) * _SECONDS[interval[2]] if interval else 0


def _seconds_until(reset: float, response: Response) -> float:
    """A reset is a number of seconds from now, or else a time on the server's clock."""
    if reset < _EPOCH_SECONDS:
        return reset
    now = http_time(header(response, "Date")) or time.time()
    reset_at = reset if reset < _EPOCH_MILLISECONDS else reset / 1000
    return reset_at - now


def _rate_limit_numbers(response: Response, name: str) -> list[float]:
    return list(map(float, _NUMBER.findall(_rate_limit_header(response, name))))


def _rate_limit_header(response: Response, name: str) -> str:
    return next(filter(None, (header(response, start + name) for start in _HEADER_PREFIXES)), "")


class Paginator:
    """Collects one engine's hits for one query, and decides which page to ask for next, if any."""

    def __init__(self, engine: Engine, limit: int) -> None:
        self._engine = engine
        self.limit = limit
        self.hits: dict[Hit, None] = {}
        """The hits so far, in order. Several may be of one work."""
        self._urls: set[str] = set()
        self._count = min(limit, engine.page_size, engine.max_results)
        self._pages = 0
        self._entries = 0

    def placeholders(self) -> dict[str, int]:
        """Returns the values that ask for the next page."""
        return {
            "count": self._count,
            "offset": self._engine.first_offset + self._entries,
            "page": self._engine.first_page + self._pages,
        }

    def add(self, page: ResultPage) -> str:
        """Takes in a page, and returns the final status, or "" if the next page is needed."""
        engine = self._engine
        urls_before = len(self._urls)
        self.hits |= dict.fromkeys(page.hits)
        self._urls.update(hit.url for hit in page.hits)
        self._pages += 1
        self._entries += page.entries
        missing = self.limit - len(group_by_work(list(self.hits)))
        if page.is_incomplete:
            return "truncated: it says that its results are incomplete"
        if missing <= 0:
            return OK
        if page.unread:
            return f"truncated: the last {page.unread:,} entries of its reply were not read"
        if not self._has_more(page):
            if page.total is not None and self._entries < page.total:
                return f"truncated: it says that it has {page.total:,} results, but gives no more"
            return OK
        if not page.entries:
            return "truncated: it gave an empty page, but says that it has more"
        if not (engine.uses("offset") or engine.uses("page")):
            is_cut = page.has_more or page.total or self._is_full_page(page)
            return "truncated: it cannot be asked for a further page" if is_cut else OK
        if len(self._urls) == urls_before:
            is_cut = page.total or self._is_full_page(page)
            return "truncated: its next page repeated earlier results" if is_cut else OK
        by_page = engine.uses("page")
        passed = self._entries
        if by_page and engine.uses("count"):  # a short page uses up as many places as a full one
            passed = max(passed, self._pages * self._count)
        if passed >= engine.max_results:
            return f"truncated: it gives at most {engine.max_results:,} results for a query"
        if not by_page:  # numbered pages must all be of one size
            self._count = min(self._count, max(missing, _SMALL_PAGE), engine.max_results - passed)
        return ""

    def _has_more(self, page: ResultPage) -> bool:
        if page.total is not None and self._entries >= page.total:
            return False
        if not page.entries:
            return page.total is not None
        if page.has_more is not None:
            return page.has_more
        # An engine may cut a page short, and then only its total shows that more follow.
        return (
            page.total is not None or page.entries >= self._count or not self._engine.uses("count")
        )

    def _is_full_page(self, page: ResultPage) -> bool:
        """True if the page has as many entries as were asked for, and `limit` wants more."""
        return self._engine.uses("count") and page.entries >= self._count < self.limit

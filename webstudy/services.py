"""Service combinators: immutable values that describe a fetch. See docs/services.md.

    yield retry(timeout(10, get(a) | get(b)), attempts=3).request(callback=self.parse)

The functions, `Service`, `ServiceFailure` and `FailedLeg` are public; the node classes are not.
"""

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias
from urllib.parse import urlencode
from weakref import WeakSet

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from webstudy.pages.failures import FailedLeg, ServiceFailure
from webstudy.pages.urls import web_url

__all__ = [
    "FailedLeg",
    "Service",
    "ServiceFailure",
    "check",
    "fail",
    "fallback",
    "get",
    "head",
    "hedge",
    "limit",
    "post",
    "race",
    "retry",
    "stall",
    "timeout",
]

Fields: TypeAlias = Mapping[str, Any] | Iterable[tuple[str, Any]]
FailureTest: TypeAlias = Callable[[ServiceFailure], object]

EACH_LEG_DECIDES = "each leg is checked for itself"
CRAWLERS_WITH_MIDDLEWARE: WeakSet[Crawler] = WeakSet()

_ATTEMPTS = 3
_BACKOFF = 0.5
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SET_BY_THE_SERVICE = frozenset({"url", "method", "body"})


@dataclass(frozen=True, slots=True, repr=False)
class Service:
    """A fetch that, when run, gives a response, fails, or goes on for ever."""

    def request(
        self,
        callback: Callable[..., Any] | None = None,
        errback: Callable[..., Any] | None = None,
        **options: Any,
    ) -> Request:
        """The request to yield. Other options are Scrapy's, and apply to every leg."""
        if taken := _SET_BY_THE_SERVICE & options.keys():
            raise TypeError(f"request() takes no {min(taken)}: give it to get(), post() or head()")
        _require_middleware(callback or errback)
        return ServiceRequest(
            self._first_url() or "data:,",
            callback=callback,
            errback=errback,
            meta={"allow_offsite": EACH_LEG_DECIDES, **(options.pop("meta", None) or {})},
            # Never sent: it lets the duplicate filter tell services with one first URL apart.
            body=hashlib.blake2b(repr(_essence(self)).encode(), digest_size=16).hexdigest(),
            service=self,
            **options,
        )

    def __or__(self, other: "Service") -> "Service":
        if not isinstance(other, Service):
            return NotImplemented
        left = self.services if isinstance(self, Race) and self.infix else (self,)
        return Race((*left, other), infix=True)

    def __bool__(self) -> bool:
        raise TypeError("a service is not true or false: write fallback(S, T) or S | T, not `or`")

    def _first_url(self) -> str | None:
        return None


class ServiceRequest(Request):
    __slots__ = ("scheduled", "service")
    attributes = (*Request.attributes, "service", "scheduled")

    def __init__(
        self, *arguments: Any, service: Service, scheduled: bool = False, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
        self.service, self.scheduled = service, scheduled


@dataclass(frozen=True, slots=True, repr=False)
class Fetch(Service):
    method: str
    url: str
    body: bytes
    headers: tuple[tuple[str, str], ...]
    written: str = field(compare=False)

    def _first_url(self) -> str:
        return self.url

    def __repr__(self) -> str:
        return self.written


@dataclass(frozen=True, slots=True, repr=False)
class Stall(Service):
    def __repr__(self) -> str:
        return "stall()"


@dataclass(frozen=True, slots=True, repr=False)
class Fail(Service):
    def __repr__(self) -> str:
        return "fail()"


@dataclass(frozen=True, slots=True, repr=False)
class _Choice(Service):
    services: tuple[Service, ...]

    def _first_url(self) -> str | None:
        return next(filter(None, (service._first_url() for service in self.services)), None)


@dataclass(frozen=True, slots=True, repr=False)
class Fallback(_Choice):
    when: FailureTest | None

    def __repr__(self) -> str:
        return _call("fallback", *self.services, when=self.when)


@dataclass(frozen=True, slots=True, repr=False)
class Race(_Choice):
    infix: bool = field(default=False, compare=False)

    def __repr__(self) -> str:
        if not self.infix:
            return _call("race", *self.services)
        return " | ".join(
            f"({service!r})" if isinstance(service, Race) and service.infix else repr(service)
            for service in self.services
        )


@dataclass(frozen=True, slots=True, repr=False)
class Hedge(_Choice):
    delay: float

    def __repr__(self) -> str:
        return _call("hedge", self.delay, *self.services)


@dataclass(frozen=True, slots=True, repr=False)
class _Wrapper(Service):
    service: Service

    def _first_url(self) -> str | None:
        return self.service._first_url()


@dataclass(frozen=True, slots=True, repr=False)
class Timeout(_Wrapper):
    seconds: float

    def __repr__(self) -> str:
        return _call("timeout", self.seconds, self.service)


@dataclass(frozen=True, slots=True, repr=False)
class Limit(_Wrapper):
    startup: float
    bytes_per_second: float

    def __repr__(self) -> str:
        return _call("limit", self.startup, self.bytes_per_second, self.service)


@dataclass(frozen=True, slots=True, repr=False)
class Check(_Wrapper):
    test: Callable[[Response], object]

    def __repr__(self) -> str:
        return _call("check", self.service, self.test)


@dataclass(frozen=True, slots=True, repr=False)
class Retry(_Wrapper):
    attempts: int | None
    backoff: float
    when: FailureTest | None

    def __repr__(self) -> str:
        return _call(
            "retry",
            self.service,
            attempts=None if self.attempts == _ATTEMPTS else _Source(self.attempts),
            backoff=None if self.backoff == _BACKOFF else self.backoff,
            when=self.when,
        )


def get(
    url: str, params: Fields | None = None, headers: Mapping[str, str] | None = None
) -> Service:
    """One GET, redirects followed. Fails on a network error, a status from 400, or robots.txt."""
    return _fetch("get", url, None, params, headers)


def head(
    url: str, params: Fields | None = None, headers: Mapping[str, str] | None = None
) -> Service:
    """Like `get`, with HEAD."""
    return _fetch("head", url, None, params, headers)


def post(
    url: str,
    data: Fields | str | bytes | None = None,
    params: Fields | None = None,
    headers: Mapping[str, str] | None = None,
) -> Service:
    """Like `get`, with POST. Fields are sent as a form; text and bytes as they are."""
    return _fetch("post", url, data, params, headers)


def fallback(*services: Service, when: FailureTest | None = None) -> Service:
    """Each service in turn until one succeeds, or until `when(failure)` is false."""
    return Fallback(_services("fallback", *services), when and _function("fallback", when))


def race(*services: Service) -> Service:
    """All at once: the first success wins and the others are stopped. Also written `S | T`."""
    return Race(_services("race", *services))


def hedge(delay: float, *services: Service) -> Service:
    """A race in which each starts when the one before has failed or has run for `delay`."""
    return Hedge(_services("hedge", *services), _amount("hedge", "delay", delay))


def timeout(seconds: float, service: Service) -> Service:
    """The service, stopped and failed after `seconds`. Time in our own queues does not count."""
    seconds = _amount("timeout", "seconds", seconds)
    return Timeout(_services("timeout", service)[0], seconds)


def limit(startup: float, bytes_per_second: float, service: Service) -> Service:
    """The service, failed once its transfer rate is below the given one after `startup`."""
    startup = _amount("limit", "startup", startup)
    rate = _amount("limit", "bytes_per_second", bytes_per_second)
    return Limit(_services("limit", service)[0], startup, rate)


def retry(
    service: Service,
    attempts: int | None = _ATTEMPTS,
    backoff: float = _BACKOFF,
    when: FailureTest | None = None,
) -> Service:
    """The service again after each failure that `when` accepts. `attempts=None` is endless."""
    _services("retry", service)
    if attempts is not None and (isinstance(attempts, bool) or not isinstance(attempts, int)):
        raise TypeError(f"retry(): attempts is a whole number or None, not {attempts!r}")
    if attempts is not None and attempts < 1:
        raise ValueError(f"retry(): attempts counts the first try, so it is 1 or more: {attempts}")
    backoff = _amount("retry", "backoff", backoff)
    return Retry(service, attempts, backoff, when and _function("retry", when))


def check(service: Service, test: Callable[[Response], object]) -> Service:
    """The service, failed where `test(response)` is false."""
    return Check(_services("check", service)[0], _function("check", test))


def stall() -> Service:
    """Never ends."""
    return Stall()


def fail() -> Service:
    """Fails at once."""
    return Fail()


def _fetch(
    name: str,
    url: str,
    data: Fields | str | bytes | None,
    params: Fields | None,
    headers: Mapping[str, str] | None,
) -> Fetch:
    if not isinstance(url, str):
        raise TypeError(f"{name}() takes a URL as a string, not {url!r}")
    target = web_url(url)
    if target is None:
        raise ValueError(f"{name}() takes a URL such as 'https://example.org/', not {url!r}")
    if isinstance(params, str | bytes):
        raise TypeError(f"{name}(): params is a mapping such as {{'q': 'word'}}, not {params!r}")
    params = _copied(params)
    if params:
        target += ("&" if "?" in target else "?") + urlencode(params, doseq=True)
    sent = {_header_text(key): _header_text(value) for key, value in (headers or {}).items()}
    for key, value in sent.items():
        if not _HEADER_NAME.fullmatch(key) or "\n" in value or "\r" in value:
            raise ValueError(f"{name}(): the header {key!r} has a bad name or a line break")
    if isinstance(data, str | bytes):
        body = data.encode() if isinstance(data, str) else data
    else:
        data = _copied(data)
        body = urlencode(data or (), doseq=True).encode()
        if data is not None and "content-type" not in map(str.lower, sent):
            sent["Content-Type"] = "application/x-www-form-urlencoded"
    written = _call(name, url, data=data, params=params, headers=headers)
    return Fetch(name.upper(), target, body, tuple(sent.items()), written)


def _header_text(value: object) -> str:
    if not isinstance(value, str | bytes | int):
        raise TypeError(f"a header's name and value are text, not {value!r}")
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _copied(pairs: Fields | None) -> dict[str, Any] | list[tuple[str, Any]] | None:
    if pairs is None:
        return None
    return dict(pairs) if isinstance(pairs, Mapping) else list(pairs)


def _services(name: str, *services: Service) -> tuple[Service, ...]:
    if not services:
        raise ValueError(f"{name}() needs at least one service, such as get(url)")
    for service in services:
        if not isinstance(service, Service):
            raise TypeError(f"{name}() takes services such as get(url), not {service!r}")
    return services


def _amount(name: str, argument: str, value: float) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{name}(): {argument} is a number and comes first, not {value!r}")
    if not 0 <= value < math.inf:
        raise ValueError(f"{name}(): {argument} is a finite number, 0 or more, not {value!r}")
    return value


def _function(name: str, test: Callable[[Any], object]) -> Callable[[Any], object]:
    if not callable(test):
        raise TypeError(f"{name}() takes a function as its test, not {test!r}")
    return test


def _essence(value: object) -> object:
    """What a service does, however it was spelt, in a form that is the same in every process."""
    if isinstance(value, Fetch):
        return value.method, value.url, value.body, value.headers
    if isinstance(value, Service):
        return [type(value).__name__, *(_essence(getattr(value, f.name)) for f in fields(value))]
    if isinstance(value, tuple):
        return [_essence(part) for part in value]
    name = getattr(value, "__qualname__", "<")
    return value if "<" in name else name


def _require_middleware(callback: Callable[..., Any] | None) -> None:
    crawler = getattr(getattr(callback, "__self__", None), "crawler", None)
    if crawler and crawler.crawling and crawler not in CRAWLERS_WITH_MIDDLEWARE:
        raise RuntimeError(
            'services need this in the settings: ADDONS = {"webstudy.fetching.Services": 100}'
        )


@dataclass(frozen=True)
class _Source:
    """A value that is printed even if it is None."""

    value: object

    def __repr__(self) -> str:
        return repr(self.value)


def _call(name: str, /, *arguments: object, **keywords: object) -> str:
    written = [_written(argument) for argument in arguments]
    written += [f"{key}={_written(value)}" for key, value in keywords.items() if value is not None]
    return f"{name}({', '.join(written)})"


def _written(value: object) -> str:
    return getattr(value, "__name__", None) or repr(value)

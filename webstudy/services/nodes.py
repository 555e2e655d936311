"""The nodes of a service's expression tree, which the combinators build.

A JOBDIR holds them as pickles, so their class names and fields must stay as they are.
"""

from collections.abc import Callable, Generator, Mapping
from copy import copy
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias

from scrapy import Request
from scrapy.http import Response

from webstudy.pages.urls import web_url
from webstudy.services import running
from webstudy.services.failures import ServiceFailure
from webstudy.services.identity import digest_of

FailureTest: TypeAlias = Callable[[ServiceFailure], object]
RetryListener: TypeAlias = Callable[[ServiceFailure, int, float], object]
"""Is given a failure, the number of the attempt that failed, and the pause that follows."""

ATTEMPTS = 3
BACKOFF = 0.5
MAX_BACKOFF = 10.0
OFFSITE_PER_LEG = "each leg is checked for itself"
"""The `allow_offsite` of a service's request, whose own URL is never fetched."""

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
        """Makes the request to yield. Other options are Scrapy's, and apply to every leg."""
        if taken := _SET_BY_THE_SERVICE & options.keys():
            raise TypeError(f"request() takes no {min(taken)}: give it to get(), post() or head()")
        running.require_add_on(getattr(callback or errback, "__self__", None))
        return ServiceRequest(
            self.first_url() or "data:,",
            callback=callback,
            errback=errback,
            meta={"allow_offsite": OFFSITE_PER_LEG, **(options.pop("meta", None) or {})},
            # Never sent: it lets the duplicate filter tell services with one first URL apart.
            body=digest_of(_canonical_form(self)),
            service=self,
            **options,
        )

    def run(self, settings: Mapping[str, Any] | None = None) -> Response:
        """Runs the service in a `Session` of its own with these settings, and gives its response.

        It raises `ServiceFailure` if the service fails.
        """
        with running.Session(settings) as session:
            return session.run(self)

    def __await__(self) -> Generator[Any, None, Response]:
        """Runs the service in the session or the crawl that awaits it, or else as `run` does."""
        return running.coroutine_for(self).__await__()

    def __or__(self, other: "Service | Request") -> "Service":
        if not isinstance(other, Service | Request):
            return NotImplemented
        left = self.services if isinstance(self, Race) and self.infix else (self,)
        return Race((*left, as_service(other, "race")), infix=True)

    def __ror__(self, other: Request) -> "Service":
        return as_service(other, "race") | self if isinstance(other, Request) else NotImplemented

    def __bool__(self) -> bool:
        raise TypeError("a service is not true or false: write fallback(S, T) or S | T, not `or`")

    def first_url(self) -> str | None:
        """Returns the URL that would be asked for first. It is not public."""
        return None


class ServiceRequest(Request):
    """The request that carries a service to the middleware. Its own URL is never fetched.

    `scheduled` says that it came through the scheduler, which can take it back at a shutdown.
    """

    __slots__ = ("scheduled", "service")
    attributes = (*Request.attributes, "service", "scheduled")

    def __init__(
        self, *arguments: Any, service: Service, scheduled: bool = False, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
        self.service = service
        self.scheduled = scheduled


# It has no slots, so that a pickle from before its last three fields gets their defaults.
@dataclass(frozen=True, repr=False)
class Fetch(Service):
    """A `get`, `head` or `post`."""

    method: str
    url: str
    body: bytes
    headers: tuple[tuple[str, str], ...]
    written: str = field(compare=False)
    """The call that made it, which is its `repr`."""
    meta: tuple[tuple[str, Any], ...] = field(default=(), hash=False)
    accept: tuple[int, ...] = ()
    original: Request | None = field(default=None, compare=False)
    """The Scrapy request that stands here as a service, if one does."""

    def first_url(self) -> str:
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
class _ChoiceNode(Service):
    """A combinator of several services."""

    services: tuple[Service, ...]

    def first_url(self) -> str | None:
        return next(filter(None, (service.first_url() for service in self.services)), None)


@dataclass(frozen=True, slots=True, repr=False)
class Fallback(_ChoiceNode):
    when: FailureTest | None

    def __repr__(self) -> str:
        return written_call("fallback", *self.services, when=self.when)


@dataclass(frozen=True, slots=True, repr=False)
class Race(_ChoiceNode):
    infix: bool = field(default=False, compare=False)
    """Whether it was written `S | T`."""

    def __repr__(self) -> str:
        if not self.infix:
            return written_call("race", *self.services)
        return " | ".join(
            f"({service!r})" if isinstance(service, Race) and service.infix else repr(service)
            for service in self.services
        )


@dataclass(frozen=True, slots=True, repr=False)
class Hedge(_ChoiceNode):
    delay: float

    def __repr__(self) -> str:
        return written_call("hedge", self.delay, *self.services)


@dataclass(frozen=True, slots=True, repr=False)
class _WrapperNode(Service):
    """A combinator of one service."""

    service: Service

    def first_url(self) -> str | None:
        return self.service.first_url()


@dataclass(frozen=True, slots=True, repr=False)
class Timeout(_WrapperNode):
    seconds: float

    def __repr__(self) -> str:
        return written_call("timeout", self.seconds, self.service)


@dataclass(frozen=True, slots=True, repr=False)
class Limit(_WrapperNode):
    startup: float
    bytes_per_second: float

    def __repr__(self) -> str:
        return written_call("limit", self.startup, self.bytes_per_second, self.service)


@dataclass(frozen=True, slots=True, repr=False)
class Check(_WrapperNode):
    test: Callable[[Response], object]

    def __repr__(self) -> str:
        return written_call("check", self.service, self.test)


@dataclass(frozen=True, slots=True, repr=False)
class Then(_WrapperNode):
    following: Callable[[Response], Service | Request]

    def __repr__(self) -> str:
        return written_call("then", self.service, self.following)


@dataclass(frozen=True, slots=True, repr=False)
class Retry(_WrapperNode):
    attempts: int | None
    backoff: float
    when: FailureTest | None

    def __repr__(self) -> str:
        return written_call("retry", self.service, **self.written_options())

    def written_options(self) -> dict[str, object]:
        """Returns the keywords to print, with None for those that have their defaults."""
        return {
            "attempts": None if self.attempts == ATTEMPTS else _Verbatim(self.attempts),
            "backoff": None if self.backoff == BACKOFF else self.backoff,
            "when": self.when,
        }


@dataclass(frozen=True, slots=True, repr=False)
class TunedRetry(Retry):
    """A `Retry` with the options that were added later, which old pickles of `Retry` lack."""

    max_backoff: float
    on_retry: RetryListener | None

    def __repr__(self) -> str:
        return written_call(
            "retry",
            self.service,
            **self.written_options(),
            max_backoff=None if self.max_backoff == MAX_BACKOFF else self.max_backoff,
            on_retry=self.on_retry,
        )


def as_service(value: object, combinator: str) -> Service:
    """Returns the service that a value stands for. `combinator` is named in error messages."""
    if isinstance(value, Service):
        return value
    if isinstance(value, ServiceRequest):
        if value.headers or value.cookies or value.meta.keys() - {"allow_offsite"}:
            raise TypeError(
                f"{combinator}(): give the options of request() to get() or post() instead"
            )
        return value.service
    if not isinstance(value, Request):
        raise TypeError(f"{combinator}() takes services such as get(url), not {value!r}")
    url = web_url(value.url)
    if url is None:
        raise ValueError(
            f"{combinator}() takes a request for an http or https URL, not {value.url!r}"
        )
    decoded = value.headers.to_unicode_dict()
    headers = tuple((str(name), str(text)) for name, text in decoded.items())
    accepts_all = value.meta.get("handle_httpstatus_all")
    accept = range(300, 1000) if accepts_all else value.meta.get("handle_httpstatus_list", ())
    return Fetch(
        value.method,
        url,
        value.body,
        headers,
        f"{type(value).__name__}({value.url!r})",
        tuple(value.meta.items()),
        tuple(accept),
        value.replace(callback=None, errback=None, cb_kwargs=None, cookies=copy(value.cookies)),
    )


def _canonical_form(value: object) -> object:
    """Returns what a service does as plain values, which are equal however it was written."""
    if isinstance(value, Fetch):
        cookies = value.original.cookies if value.original else None
        request = value.method, value.url, value.body, value.headers
        return *request, value.meta, value.accept, cookies or None
    if isinstance(value, Service):
        parts = (getattr(value, each.name) for each in fields(value) if each.compare)
        return type(value).__name__, *map(_canonical_form, parts)
    return tuple(map(_canonical_form, value)) if isinstance(value, tuple) else value


@dataclass(frozen=True)
class _Verbatim:
    """A keyword's value that `written_call` prints even if it is None."""

    value: object

    def __repr__(self) -> str:
        return repr(self.value)


def written_call(name: str, /, *arguments: object, **keywords: object) -> str:
    """Formats a call as its author wrote it, without the keywords that are None."""
    written = [_written(argument) for argument in arguments]
    written += [f"{key}={_written(value)}" for key, value in keywords.items() if value is not None]
    return f"{name}({', '.join(written)})"


def _written(value: object) -> str:
    return getattr(value, "__name__", None) or repr(value)

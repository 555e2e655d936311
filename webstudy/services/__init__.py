"""Service combinators: immutable values that describe a fetch. See docs/services.md.

    yield retry(timeout(10, get(a) | get(b)), attempts=3).request(callback=self.parse)

The names in `__all__` are public. The node classes are not, but a JOBDIR may hold pickles that
name them as attributes of this module, so they stay here.
"""

import json as json_module
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar
from urllib.parse import urlencode

from scrapy import Request
from scrapy.http import Response

from webstudy.pages.urls import web_url
from webstudy.services.failures import FailedLeg, ServiceFailure
from webstudy.services.nodes import (
    ATTEMPTS,
    BACKOFF,
    MAX_BACKOFF,
    Check,
    Fail,
    FailureTest,
    Fallback,
    Fetch,
    Hedge,
    Limit,
    Race,
    Retry,
    RetryListener,
    Service,
    Stall,
    Then,
    Timeout,
    TunedRetry,
    as_service,
    written_call,
)
from webstudy.services.nodes import ServiceRequest as ServiceRequest
from webstudy.services.running import Session
from webstudy.services.scope import SCOPE

__all__ = [
    "FailedLeg",
    "Service",
    "ServiceFailure",
    "Session",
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
    "submit",
    "then",
    "timeout",
]

Fields: TypeAlias = Mapping[str, Any] | Iterable[tuple[str, Any]]
Function = TypeVar("Function", bound=Callable[..., object])

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def get(
    url: str,
    params: Fields | None = None,
    headers: Mapping[str, str] | None = None,
    *,
    meta: Mapping[str, Any] | None = None,
    accept: Iterable[int] = (),
) -> Service:
    """Makes one GET, and follows its redirects.

    It fails on a network error, on robots.txt, and on a status from 400 that is not in `accept`.
    `meta` is Scrapy's, and is for this leg alone.
    """
    return _fetch("get", url, params, headers, meta, accept)


def head(
    url: str,
    params: Fields | None = None,
    headers: Mapping[str, str] | None = None,
    *,
    meta: Mapping[str, Any] | None = None,
    accept: Iterable[int] = (),
) -> Service:
    """Does what `get` does, with HEAD."""
    return _fetch("head", url, params, headers, meta, accept)


def post(
    url: str,
    data: Fields | str | bytes | None = None,
    params: Fields | None = None,
    headers: Mapping[str, str] | None = None,
    *,
    json: object = None,
    meta: Mapping[str, Any] | None = None,
    accept: Iterable[int] = (),
) -> Service:
    """Does what `get` does, with POST.

    Fields in `data` are sent as a form, and text and bytes as they are. `json` is sent as JSON.
    """
    if data is not None and json is not None:
        raise TypeError("post() takes data or json, not both")
    return _fetch("post", url, params, headers, meta, accept, data, json)


def submit(
    form: object,
    values: Mapping[str, object] | None = None,
    headers: Mapping[str, str] | None = None,
    *,
    meta: Mapping[str, Any] | None = None,
    accept: Iterable[int] = (),
) -> Service:
    """Sends a form as a browser would, with `values` filled in. The rest is as for `get`.

    `form` is a `Piece` of a page, or a set of just one. A value is text, a list for several
    choices, or a truth value for a box. Naming a submit button presses it, in place of the first.
    A name or a choice that the form lacks raises `ValueError`.
    """
    from webstudy.services.forms.submission import submission_of  # the parser is slow to import

    if not isinstance(values, Mapping | None):
        raise TypeError(f"submit(): values is a mapping such as {{'user': 'kim'}}, not {values!r}")
    request = submission_of(_checked_form(form), values or {})
    fetch = _fetch("submit", request.url, None, request.headers | dict(headers or {}), meta, accept)
    # The values are left out, as one is often a password.
    written = f"submit(<form for {request.method} {request.url.partition('?')[0]}>)"
    own_meta = ((SCOPE, request.scope), *fetch.meta)
    return replace(fetch, method=request.method, body=request.body, written=written, meta=own_meta)


def fallback(*services: Service | Request, when: FailureTest | None = None) -> Service:
    """Runs each service in turn until one succeeds, or until `when(failure)` is false."""
    choices = _checked_services("fallback", *services)
    return Fallback(choices, when and _checked_function("fallback", when))


def race(*services: Service | Request) -> Service:
    """Runs all at once: the first success wins and the others are stopped. Also written `S | T`."""
    return Race(_checked_services("race", *services))


def hedge(delay: float, *services: Service | Request) -> Service:
    """Runs a race in which each starts when the one before has failed or has run for `delay`."""
    return Hedge(_checked_services("hedge", *services), _checked_number("hedge", "delay", delay))


def timeout(seconds: float, service: Service | Request) -> Service:
    """Stops the service and fails after `seconds`. Time in our own queues does not count."""
    seconds = _checked_number("timeout", "seconds", seconds)
    return Timeout(as_service(service, "timeout"), seconds)


def limit(startup: float, bytes_per_second: float, service: Service | Request) -> Service:
    """Stops the service and fails once its transfer rate is too low, after `startup` seconds."""
    startup = _checked_number("limit", "startup", startup)
    rate = _checked_number("limit", "bytes_per_second", bytes_per_second)
    return Limit(as_service(service, "limit"), startup, rate)


def retry(
    service: Service | Request,
    attempts: int | None = ATTEMPTS,
    backoff: float = BACKOFF,
    when: FailureTest | None = None,
    *,
    max_backoff: float = MAX_BACKOFF,
    on_retry: RetryListener | None = None,
) -> Service:
    """Runs the service again after each failure that `when` accepts. `attempts=None` is endless.

    The pause starts at `backoff` and doubles up to `max_backoff`, with jitter. Before each pause,
    `on_retry(failure, attempt, seconds)` is called with the number of the attempt that failed.
    """
    if attempts is not None and (isinstance(attempts, bool) or not isinstance(attempts, int)):
        raise TypeError(f"retry(): attempts is a whole number or None, not {attempts!r}")
    if attempts is not None and attempts < 1:
        raise ValueError(f"retry(): attempts counts the first too, so it is 1 or more: {attempts}")
    backoff = _checked_number("retry", "backoff", backoff)
    max_backoff = _checked_number("retry", "max_backoff", max_backoff)
    service = as_service(service, "retry")
    when = when and _checked_function("retry", when)
    if max_backoff == MAX_BACKOFF and on_retry is None:
        return Retry(service, attempts, backoff, when)
    on_retry = on_retry and _checked_function("retry", on_retry)
    return TunedRetry(service, attempts, backoff, when, max_backoff, on_retry)


def check(service: Service | Request, test: Callable[[Response], object]) -> Service:
    """Runs the service, and fails if `test(response)` is false."""
    return Check(as_service(service, "check"), _checked_function("check", test))


def then(service: Service | Request, following: Callable[[Response], Service | Request]) -> Service:
    """Runs the service, and then the one that `following(response)` returns."""
    return Then(as_service(service, "then"), _checked_function("then", following))


def stall() -> Service:
    """Never ends."""
    return Stall()


def fail() -> Service:
    """Fails at once."""
    return Fail()


def _fetch(
    name: str,
    url: str,
    params: Fields | None,
    headers: Mapping[str, str] | None,
    meta: Mapping[str, Any] | None,
    accept: Iterable[int],
    data: Fields | str | bytes | None = None,
    json: object = None,
) -> Fetch:
    """Checks the arguments of `get`, `head` or `post`, which is `name`, and builds its node."""
    if not isinstance(url, str):
        raise TypeError(f"{name}() takes a URL as a string, not {url!r}")
    target = web_url(url)
    if target is None:
        raise ValueError(f"{name}() takes a URL such as 'https://example.org/', not {url!r}")
    if isinstance(params, str | bytes):
        raise TypeError(f"{name}(): params is a mapping such as {{'q': 'word'}}, not {params!r}")
    params = _copy_fields(params)
    if params:
        target += ("&" if "?" in target else "?") + urlencode(params, doseq=True)
    sent = _checked_headers(name, headers or {})
    if not isinstance(meta, Mapping | None):
        raise TypeError(f"{name}(): meta is a mapping such as {{'proxy': url}}, not {meta!r}")
    data = data if isinstance(data, str | bytes) else _copy_fields(data)
    body, content_type = _encode_body(data, json)
    if content_type and "content-type" not in map(str.lower, sent):
        sent["Content-Type"] = content_type
    statuses = _checked_statuses(name, accept)
    options = {"headers": headers, "json": json, "meta": meta, "accept": statuses or None}
    written = written_call(name, url, data=data, params=params, **options)
    own_meta = tuple((meta or {}).items())
    return Fetch(
        name.upper(), target, body, tuple(sent.items()), written, own_meta, tuple(statuses)
    )


def _encode_body(data: Any, json: object) -> tuple[bytes, str]:
    """Returns the body of a POST, and the Content-Type that goes with it, if one does."""
    if json is not None:
        return json_module.dumps(json, allow_nan=False).encode(), "application/json"
    if data is None or isinstance(data, bytes):
        return data or b"", ""
    if isinstance(data, str):
        return data.encode(), ""
    return urlencode(data, doseq=True).encode(), "application/x-www-form-urlencoded"


def _checked_form(form: object) -> object:
    """Returns the piece. The algebra lies above this package, so its classes cannot be named."""
    wanted = "submit() takes one form of a Page, such as page.elem('form')[0]"
    if not hasattr(form, "page"):
        raise TypeError(f"{wanted}, not {form!r:.80}")
    pieces = list(form) if isinstance(form, Iterable) else [form]
    if len(pieces) != 1 or getattr(pieces[0], "name", None) != "form":
        raise ValueError(f"{wanted}, not {form!r:.200}")
    return pieces[0]


def _checked_statuses(name: str, accept: Iterable[int]) -> list[int]:
    statuses = list(accept) if isinstance(accept, Iterable) else None
    if statuses is None or not all(isinstance(x, int) and 100 <= x <= 999 for x in statuses):
        raise TypeError(f"{name}(): accept is a list of statuses such as [404], not {accept!r}")
    return sorted(set(map(int, statuses)))


def _checked_headers(name: str, headers: Mapping[str, str]) -> dict[str, str]:
    checked = {_header_text(key): _header_text(value) for key, value in headers.items()}
    for key, value in checked.items():
        if not _HEADER_NAME.fullmatch(key) or "\n" in value or "\r" in value:
            raise ValueError(f"{name}(): the header {key!r} has a bad name or a line break")
    return checked


def _header_text(value: object) -> str:
    if not isinstance(value, str | bytes | int):
        raise TypeError(f"a header's name and value are text, not {value!r}")
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _copy_fields(pairs: Fields | None) -> dict[str, Any] | list[tuple[str, Any]] | None:
    if pairs is None:
        return None
    return dict(pairs) if isinstance(pairs, Mapping) else list(pairs)


def _checked_services(name: str, *services: Service | Request) -> tuple[Service, ...]:
    if not services:
        raise ValueError(f"{name}() needs at least one service, such as get(url)")
    return tuple(as_service(service, name) for service in services)


def _checked_number(name: str, argument: str, value: float) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{name}(): {argument} is a number and comes first, not {value!r}")
    if not 0 <= value < math.inf:
        raise ValueError(f"{name}(): {argument} is a finite number, 0 or more, not {value!r}")
    return value


def _checked_function(name: str, test: Function) -> Function:
    if not callable(test):
        raise TypeError(f"{name}() takes a function, not {test!r}")
    return test

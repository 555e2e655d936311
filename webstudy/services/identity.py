"""Tells Scrapy's duplicate filter when two services are the same, functions and all.

A function that is made anew for each request, as a lambda is, must count as the same function,
or a crawl never ends. Two that differ in what they hold must not, or a request is lost. So a
function is known by its code and by the values that it holds.
"""

import hashlib
import io
import pickle
import re
import threading
import uuid
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from cachetools import LRUCache
from parsel import Selector
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response

POSTED = "webstudy_posted"
"""The key in `response.meta` for a digest of what the winning leg has sent, if anything."""

_PLAIN = (str, bytes, int, float, complex, bool, type(None))
# An object keeps the digest that it first had, so a test that counts its calls stays one test.
# It is held here too, since its id could otherwise pass to another.
_first_seen: LRUCache[int, tuple[object, str]] = LRUCache(1024)
_first_seen_lock = threading.Lock()  # services may be built in several threads


def digest_of(value: object) -> str:
    """Returns a short text that is equal for values which hold and do the same."""
    return _hash(repr(_describe(value, ())).encode())


def _describe(value: object, ancestors: tuple[object, ...]) -> object:
    """Returns a value as nested lists of plain values, whose `repr` can be hashed.

    `ancestors` holds the values that are being described, since a function may refer to itself.
    """
    if type(value) in _PLAIN:
        return value
    if type(value) is tuple:
        return [_describe(part, ancestors) for part in value]
    if any(value is outer for outer in ancestors):
        return "itself"
    parts = _parts_of(value)
    if parts is None:
        return _state_digest(value, ancestors)
    return _describe(parts, (*ancestors, value))


def _parts_of(value: object) -> tuple[object, ...] | None:
    """Returns what makes up a value that cannot be pickled, or should not be."""
    match value:
        case FunctionType():
            keywords = tuple((value.__kwdefaults__ or {}).items())
            held = value.__defaults__, keywords, value.__closure__
            return value.__module__, value.__qualname__, value.__code__, held
        case CodeType():
            return value.co_code, value.co_consts, value.co_names
        case CellType():
            return () if value == CellType() else (value.cell_contents,)
        case MethodType():
            return value.__func__, value.__self__
        case partial():
            return value.func, value.args, tuple(value.keywords.items())
        case type():
            return value.__module__, value.__qualname__
        case frozenset():
            return tuple(sorted(map(digest_of, value)))
        case ModuleType():
            return (value.__name__,)
        case Spider():
            return "spider", value.name
        case Crawler():
            return ("crawler",)
        case Response():
            return "response", value.url, value.request
        case Request():
            # The body of a service's request is a digest of all that it holds, such as a response.
            posted = value.meta.get(POSTED) if hasattr(value, "service") else value.body
            return "request", value.url, posted
        case re.Match():
            return value.re.pattern, value[0], value.groups()
        case Selector():
            return "selector", value.get()
    return None


def _state_digest(value: object, ancestors: tuple[object, ...]) -> str:
    """Returns the digest of an object's pickled state, as it was when first seen."""
    with _first_seen_lock:
        cached = _first_seen.get(id(value))
    if cached:
        return cached[1]
    state = io.BytesIO()
    try:
        _StatePickler(state, (*ancestors, value)).dump(value)
        digest = _hash(state.getvalue())
    except Exception:  # it holds such a thing as a lock, so it is the same only as itself
        digest = uuid.uuid4().hex
    with _first_seen_lock:
        _first_seen[id(value)] = value, digest
    return digest


class _StatePickler(pickle.Pickler):
    """Pickles an object, with a description in place of each part that `_parts_of` knows."""

    def __init__(self, file: io.BytesIO, ancestors: tuple[object, ...]) -> None:
        super().__init__(file)
        self._within = ancestors
        self.fast = True  # or the bytes would depend on which equal parts are one object

    def persistent_id(self, part: Any) -> object:
        is_special = type(part) not in _PLAIN and _parts_of(part) is not None
        return repr(_describe(part, self._within)) if is_special else None


def _hash(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=16).hexdigest()

"""Tells Scrapy's duplicate filter when two services are the same, functions and all.

A function that is made anew for each request, as a lambda is, must count as the same function,
or a crawl never ends. Two that differ in what they hold must not, or a request is lost. So a
function is known by its code and by the values that it holds.
"""

import hashlib
import io
import pickle
import re
import uuid
from collections import OrderedDict
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from parsel import Selector
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response

POSTED = "webstudy_posted"
"""The key in `response.meta` for a digest of what the winning leg has sent, if anything."""

_PLAIN = (str, bytes, int, float, complex, bool, type(None))
_REMEMBERED = 1024
# An object keeps the digest that it first had, so a test that counts its calls stays one test.
# It is held here too, since its id could otherwise pass to another.
_first_seen: OrderedDict[int, tuple[object, str]] = OrderedDict()


def digest_of(value: object) -> str:
    """Gives a short text that is equal for values which hold and do the same."""
    return _hashed(repr(_described(value, ())).encode())


def _described(value: object, within: tuple[object, ...]) -> object:
    """`within` holds the functions that are being described, since one may refer to itself."""
    if type(value) in _PLAIN:
        return value
    if type(value) is tuple:
        return [_described(part, within) for part in value]
    if any(value is outer for outer in within):
        return "itself"
    parts = _parts_of(value)
    if parts is None:
        return _state_of(value, within)
    return _described(parts, (*within, value))


def _parts_of(value: object) -> tuple[object, ...] | None:
    """Gives what makes up a value that cannot be pickled, or should not be."""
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


def _state_of(value: object, within: tuple[object, ...]) -> str:
    if id(value) in _first_seen:
        _first_seen.move_to_end(id(value))
        return _first_seen[id(value)][1]
    state = io.BytesIO()
    try:
        _StatePickler(state, (*within, value)).dump(value)
        digest = _hashed(state.getvalue())
    except Exception:  # it holds such a thing as a lock, so it is the same only as itself
        digest = uuid.uuid4().hex
    _first_seen[id(value)] = value, digest
    if len(_first_seen) > _REMEMBERED:
        _first_seen.popitem(last=False)
    return digest


class _StatePickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, within: tuple[object, ...]) -> None:
        super().__init__(file)
        self._within = within
        self.fast = True  # or the bytes would depend on which equal parts are one object

    def persistent_id(self, part: Any) -> object:
        is_special = type(part) not in _PLAIN and _parts_of(part) is not None
        return repr(_described(part, self._within)) if is_special else None


def _hashed(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=16).hexdigest()

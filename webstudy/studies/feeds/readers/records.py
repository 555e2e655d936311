"""Looks into JSON whose values are not always of the type that their standard gives them."""

import json
from typing import Any, TypeAlias

from webstudy.studies.feeds.cleanup import plain
from webstudy.studies.feeds.story import Unreadable

Record: TypeAlias = dict[str, Any]


def parsed(text: str) -> object:
    """Parses JSON, with its keys in lower case, since the versions of ninjs differ in that."""
    try:
        return json.loads(text, strict=False, object_hook=_in_lower_case)
    except ValueError as error:
        raise Unreadable(f"it is not well-formed JSON: {error}") from None


def _in_lower_case(record: Record) -> Record:
    return {key.lower(): value for key, value in record.items()}


def raw(record: Record, key: str) -> str:
    """Returns a string as it is, a number as a string, and an empty text for anything else."""
    value = record.get(key)
    return str(value) if isinstance(value, str | int | float) and value is not False else ""


def value(record: Record, *keys: str) -> str:
    """Returns the first of these properties that has a text, as one line."""
    return next(filter(None, (" ".join(names(record, key)) for key in keys)), "")


def names(record: Record, *keys: str) -> list[str]:
    """Returns the texts of properties that hold strings or named things, one or several."""
    things = (thing for key in keys for thing in _listed(record.get(key)))
    texts = (raw(x if isinstance(x, dict) else {"name": x}, "name") for x in things)
    return list(filter(None, map(plain, texts)))


def records(record: Record, key: str) -> list[Record]:
    """Returns the objects of a list, or those of an object that holds them under their names."""
    found = record.get(key)
    if isinstance(found, dict):
        return [{"name": name} | each for name, each in found.items() if isinstance(each, dict)]
    return [each for each in _listed(found) if isinstance(each, dict)]


def _listed(found: object) -> list[object]:
    return found if isinstance(found, list) else [found]

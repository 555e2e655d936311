"""Reads JSON whose values are not always of the type that their standard gives them."""

import json
from typing import Any, TypeAlias

from webstudy.studies.feeds.cleanup import clean_line
from webstudy.studies.feeds.story import Unreadable

JsonObject: TypeAlias = dict[str, Any]


def parse_json(text: str) -> object:
    """Parses JSON, with its keys in lower case, since the versions of ninjs differ in that."""
    try:
        return json.loads(text, strict=False, object_hook=_in_lower_case)
    except ValueError as error:
        raise Unreadable(f"it is not well-formed JSON: {error}") from None


def _in_lower_case(record: JsonObject) -> JsonObject:
    return {key.lower(): each for key, each in record.items()}


def raw_string(record: JsonObject, key: str) -> str:
    """Returns a string as it is, a number as a string, and an empty text for anything else."""
    scalar = record.get(key)
    return str(scalar) if isinstance(scalar, str | int | float) and scalar is not False else ""


def first_string(record: JsonObject, *keys: str) -> str:
    """Returns the first of these properties that has a text, as one line."""
    return next(filter(None, (" ".join(names_in(record, key)) for key in keys)), "")


def names_in(record: JsonObject, *keys: str) -> list[str]:
    """Returns the texts of properties that hold a string, an object with a `name`, or a list."""
    things = (thing for key in keys for thing in _listed(record.get(key)))
    texts = (raw_string(x if isinstance(x, dict) else {"name": x}, "name") for x in things)
    return list(filter(None, map(clean_line, texts)))


def objects_in(record: JsonObject, key: str) -> list[JsonObject]:
    """Returns the objects in a list or a mapping. Those in a mapping get their key as `name`."""
    result = record.get(key)
    if isinstance(result, dict):
        return [{"name": name} | each for name, each in result.items() if isinstance(each, dict)]
    return [each for each in _listed(result) if isinstance(each, dict)]


def _listed(result: object) -> list[object]:
    return result if isinstance(result, list) else [result]

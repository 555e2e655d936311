"""Reads configurations and front matter as plain data, and fills in templates from them."""

import datetime
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from webstudy.studies.links.linting.generators.javascript import literals

_FIELD = re.compile(r"\{([^{}]+)\}")

_Key = tuple[str, ...]


def parse_settings(text: str, extension: str) -> Any:
    """Parses TOML, JSON, YAML or JavaScript. Raises `ValueError` for a mistake in the text."""
    try:
        if extension == ".toml":
            return tomllib.loads(text)
        if extension == ".json":
            return json.loads(text)
        return _parse_yaml(text) if extension in (".yml", ".yaml") else literals(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _parse_yaml(text: str) -> Any:
    import yaml  # only a project that has YAML pays for this

    try:
        # This loader makes only strings, lists and dictionaries, whatever a tag asks for.
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


class SettingLayers:
    """Layers of settings, of which the first that has a key counts. See `rules` for the syntax."""

    def __init__(self, *layers: Any, outer: "SettingLayers | None" = None) -> None:
        self._layers = layers
        self._outer = outer
        self._texts: dict[_Key, str | None] = {}

    def within(self, layer: Any) -> "SettingLayers":
        return SettingLayers(layer, outer=self)

    def find(self, key: str) -> Iterator[tuple[str, Any]]:
        """Yields the name and the value of all that a key matches."""
        parts = self._parts(key)
        scope: SettingLayers | None = self
        while scope:
            yield from scope._find_here(parts)
            scope = scope._outer

    def text(self, key: str) -> str | None:
        """Returns the first value of a key that is a string, a number, a date or a truth value."""
        return self._text(self._parts(key))

    def _parts(self, key: str) -> _Key:
        parts = (self.text(part[1:]) or "" if part[0] == "$" else part for part in key.split("."))
        return tuple(map(str.lower, parts))

    def _find_here(self, parts: _Key) -> Iterator[tuple[str, Any]]:
        for layer in self._layers:
            yield from _find("", layer, parts, set())

    def _text(self, parts: _Key) -> str | None:
        # Every page asks the same of the outer layers, which are the large ones.
        if parts not in self._texts:
            texts = (_as_text(value) for _, value in self._find_here(parts))
            text = next((text for text in texts if text is not None), None)
            self._texts[parts] = self._outer._text(parts) if text is None and self._outer else text
        return self._texts[parts]

    def texts(self, keys: Iterable[str]) -> list[str]:
        """Returns all strings that these keys have, alone or in a list."""
        values = (value for key in keys for _, value in self.find(key))
        lists = (value if isinstance(value, list) else [value] for value in values)
        return [item for items in lists for item in items if isinstance(item, str)]

    def each(self, keys: Iterable[str]) -> Iterator["SettingLayers"]:
        """Yields a scope for each match of the keys: its own settings, its `key` and `value`."""
        for key in keys:
            for name, value in self.find(key):
                yield self.within({"key": name, "value": value}).within(value)

    def fill(self, template: str) -> str | None:
        pieces = _FIELD.split(template)
        for index in range(1, len(pieces), 2):
            choices = pieces[index].split("|")
            values = (each[1:] if each[0] == "=" else self.text(each) for each in choices)
            value = next((value for value in values if value is not None), None)
            if value is None:
                return None
            pieces[index] = value
        return "".join(pieces)

    def meets(self, conditions: Mapping[str, str]) -> bool:
        """True if the value of each template matches its expression. No value is an empty one."""
        return all(re.fullmatch(x, self.fill(key) or "") for key, x in conditions.items())


def _find(
    name: str, data: Any, parts: Sequence[str], seen: set[tuple[int, int]]
) -> Iterator[tuple[str, Any]]:
    if not parts:
        yield name, data
        return
    # YAML's aliases can make a circle, or very many paths to one value.
    if not isinstance(data, Mapping | list) or (id(data), len(parts)) in seen:
        return
    seen.add((id(data), len(parts)))
    part, *rest = parts
    if part == "**":
        yield from _find(name, data, rest, seen)
        for child in data.values() if isinstance(data, Mapping) else data:
            yield from _find("", child, parts, seen)
    elif isinstance(data, Mapping):
        for key in data:
            if key.lower() == part or ("*" in part and fnmatchcase(key.lower(), part)):
                yield from _find(key, data[key], rest, seen)
    else:
        # A list of plug-ins holds names, and names with their settings.
        for item in data:
            is_name = isinstance(item, str)
            if part == "*":
                yield from _find(item if is_name else "", item, rest, seen)
            elif is_name and not rest and fnmatchcase(item.lower(), part):
                yield item, item
            else:
                yield from _find("", item, parts, seen)


def _as_text(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float | datetime.date) else None

"""Reads a file of measures."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from webstudy.runs.user_files import read_toml
from webstudy.studies.census.measuring.functions import Function, find_function
from webstudy.studies.census.measuring.selectors import Selector, read_selector

MAX_MEASURES = 100

_NAME = re.compile(r"[^\W\d][\w-]{0,49}")
_KEYS = ("count", "of", "title")

Counter = Selector | Function


class Definition(NamedTuple):
    """A measure as it is written, which is what the store keeps of it."""

    name: str
    count_: str
    of: str
    title: str
    code: str
    """A digest of the modules of its functions, if it has any."""

    @property
    def method(self) -> list[str]:
        """All that decides its counts."""
        return [self.name, self.count_, self.of, self.code]

    @property
    def wholes(self) -> str:
        """Words for what its percentage is a share of."""
        return f"any {self.of}" if self.of else "measured pages"

    def headings(self, taken: tuple[str, ...] = ()) -> list[str]:
        """Names its columns in pages.csv, whose other columns are `taken`."""
        first = f"{self.name}.count" if self.name in taken else self.name
        return [first, f"{self.name}_of"] if self.of else [first]


@dataclass(frozen=True)
class Measure:
    """One question: what to count on each page, and perhaps what that is a part of."""

    definition: Definition
    counters: tuple[Counter, ...]
    """The one for `count`, and then any for `of`."""


def read_measures(path: Path) -> tuple[Measure, ...]:
    """Reads and tries each measure, or raises ValueError or OSError with the reason."""
    document = read_toml(path)
    tables = document.pop("measures", None)
    if document or not tables or not isinstance(tables, dict):
        stray = f", and not {next(iter(document))}" if document else ""
        raise ValueError(f"it must consist of tables such as [measures.alt]{stray}")
    if len(tables) > MAX_MEASURES:
        raise ValueError(f"it has {len(tables):,} measures, and the limit is {MAX_MEASURES}")
    measures = tuple(_measure(name, table, path.parent) for name, table in tables.items())
    _check_names([measure.definition for measure in measures])
    return measures


def _measure(name: str, table: Any, folder: Path) -> Measure:
    if not _NAME.fullmatch(name):
        raise ValueError(f"the name {name!r} must be a word of at most 50 letters, digits, _ or -")
    if not isinstance(table, dict) or "count" not in table:
        raise ValueError(f'[measures.{name}] must be a table with a line such as count = "img"')
    for key, value in table.items():
        if key not in _KEYS:
            raise ValueError(f"[measures.{name}] has {key}, and may have only count, of and title")
        if not isinstance(value, str) or not value.strip():
            raise ValueError(f"{key} in [measures.{name}] must be text in quotes, and not empty")
    count, of, title = (table.get(key, "").strip() for key in _KEYS)
    counters = []
    for key, text in (("count", count), ("of", of))[: 2 if of else 1]:
        try:
            counters.append(_counter(text, folder))
        except ValueError as error:
            raise ValueError(f"{key} = {text!r} in [measures.{name}]: {error}") from None
    code = " ".join(each.module.digest for each in counters if isinstance(each, Function))
    return Measure(Definition(name, count, of, title, code), tuple(counters))


def _counter(text: str, folder: Path) -> Counter:
    if text.startswith("py:"):
        return find_function(text.removeprefix("py:"), folder)
    return read_selector(text)


def _check_names(definitions: list[Definition]) -> None:
    """Each name is a column and a part of a file's name, whose letter case may not count."""
    seen: dict[str, str] = {}
    for definition in definitions:
        name = definition.name
        for heading in definition.headings():
            other = seen.setdefault(heading.lower(), name)
            if other != name:
                raise ValueError(f"{other} and {name} would share a column: rename one of them")

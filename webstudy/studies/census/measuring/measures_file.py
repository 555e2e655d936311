"""Reads and checks the TOML file of `measures=`.

This is apart from `measures.py` because the workers import that, and start sooner without pydantic.
"""

import re
from pathlib import Path
from typing import Self

from pydantic import Field, field_validator, model_validator

from webstudy.runs.user_files import read_toml
from webstudy.runs.validation import InvalidKey, Schema, Text, validated
from webstudy.studies.census.measuring.functions import MeasureFunction, find_function
from webstudy.studies.census.measuring.measures import Measure, MeasureDefinition, MeasureQuery
from webstudy.studies.census.measuring.selectors import read_selector, read_value_selector

MAX_MEASURES = 100

_NAME = re.compile(r"[^\W\d][\w-]{0,49}")


class MeasureTable(Schema):
    """One `[measures.NAME]` table."""

    count: Text = Field(default="", examples=['"img[alt]"'])
    of: Text = Field(default="", examples=['"img"'])
    values: Text = Field(default="", examples=['"input::attr(type)"'])
    title: Text = Field(default="", examples=['"Pictures with alt text"'])

    @model_validator(mode="after")
    def _check_has_query(self) -> Self:
        if not self.count and not self.values:
            examples = 'count = "img[alt]", or else values = "input::attr(type)"'
            raise InvalidKey("count", f"it is missing, as in {examples}")
        return self


class MeasuresFile(Schema):
    """The whole file."""

    measures: dict[str, MeasureTable] = {}

    @field_validator("measures")
    @classmethod
    def _check_names(cls, measures: dict[str, MeasureTable]) -> dict[str, MeasureTable]:
        if len(measures) > MAX_MEASURES:
            raise ValueError(f"there are {len(measures):,}, and the limit is {MAX_MEASURES}")
        for name in measures:
            if not _NAME.fullmatch(name):
                raise ValueError(
                    f"the name {name!r} must be a word of at most 50 letters, digits, _ or -"
                )
        return measures

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if not self.measures:
            raise InvalidKey("measures", "the file needs a table such as [measures.alt]")
        return self


def read_measures(path: Path) -> tuple[Measure, ...]:
    """Reads the measures, and tries each selector and loads each function.

    Raises `OSError` if the file cannot be read, and `ValueError` that names the key at fault.
    """
    tables = validated(MeasuresFile, read_toml(path)).measures
    measures = tuple(_build_measure(name, table, path.parent) for name, table in tables.items())
    _check_distinct_columns([measure.definition for measure in measures])
    return measures


def _build_measure(name: str, table: MeasureTable, folder: Path) -> Measure:
    texts = {"count": table.count, "of": table.of, "values": table.values}
    queries = {key: _read_query(name, key, text, folder) for key, text in texts.items() if text}
    functions = (query for query in queries.values() if isinstance(query, MeasureFunction))
    code = " ".join(function.module.digest for function in functions)
    definition = MeasureDefinition(name, table.count, table.of, table.title, code, table.values)
    return Measure(definition, **queries)


def _read_query(name: str, key: str, text: str, folder: Path) -> MeasureQuery:
    try:
        if text.startswith("py:"):
            return find_function(text.removeprefix("py:"), folder)
        return read_value_selector(text) if key == "values" else read_selector(text)
    except ValueError as error:
        raise ValueError(f"measures.{name}.{key} = {text!r}: {error}") from None


def _check_distinct_columns(definitions: list[MeasureDefinition]) -> None:
    """Ignores letter case, since a name is also a part of a file's name."""
    owners: dict[str, str] = {}
    for definition in definitions:
        name = definition.name
        for heading in definition.headings():
            other = owners.setdefault(heading.lower(), name)
            if other != name:
                raise ValueError(f"{other} and {name} would share a column: rename one of them")

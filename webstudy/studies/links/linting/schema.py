"""What the linter's file of settings may hold.

It is imported only if there is such a file, as pydantic takes as long to load as a small check.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, create_model, model_validator

from webstudy.runs.arguments import Argument
from webstudy.runs.validation import Schema, Text, Texts, validated
from webstudy.studies.links.linting.ignoring import IgnoreRule


def _as_typed(value: object) -> object:
    """Turns a whole number or a boolean into the text that one would type for it."""
    return str(value) if isinstance(value, int) else value


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


_Value = Annotated[Text, BeforeValidator(_as_typed)]
_Values = Annotated[list[_Value], BeforeValidator(_as_list)]


class IgnoreEntry(Schema):
    """An entry of `ignore`. One that is not a table is short for its `target`."""

    target: Texts = Field([], min_length=1, examples=['"https://example.org/private/*"'])
    fragment: Texts = Field([], min_length=1, examples=['"tab-*"'])
    source: Texts = Field([], min_length=1, examples=['"CHANGELOG.md"'])
    reason: Any = None

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, entry: object) -> object:
        return entry if isinstance(entry, dict) else {"target": entry}

    @model_validator(mode="after")
    def _require_a_glob(self) -> Self:
        if not (self.target or self.fragment or self.source):
            raise ValueError("it needs a target, a fragment or a source")
        return self

    def rules(self) -> Iterator[IgnoreRule]:
        """Yields a rule for each target, since each may have a fragment of its own."""
        fragments = tuple(glob.removeprefix("#") for glob in self.fragment)
        sources = tuple(glob.removeprefix("./").replace("\\", "/") for glob in self.source)
        if not self.target:
            yield IgnoreRule((), fragments, sources)
        for written in self.target:
            # A target may be written with its fragment, as a failure shows it.
            target, _, fragment = written.removeprefix("./").partition("#")
            if target or fragment:
                yield IgnoreRule(
                    target=(target,) if target else (),
                    fragment=(fragment,) if fragment else fragments,
                    source=sources,
                )


class _IgnoreSetting(Schema):
    """The one setting that is not also an option. `_settings_schema` adds the others."""

    ignore: Annotated[list[IgnoreEntry], BeforeValidator(_as_list)] = Field([])


def read_settings(
    table: dict[str, Any], known: Mapping[str, Argument]
) -> tuple[list[tuple[str, str]], list[IgnoreRule]]:
    """Returns a table's options as they would be typed, and its rules, or raises `ValueError`.

    Only keys and types are checked here. The values are checked later, with the typed ones.
    """
    # As in `Arguments`, a name that begins with an underscore is ignored.
    written = {key.replace("-", "_"): value for key, value in table.items()}
    written = {key: value for key, value in written.items() if not key.startswith("_")}
    settings = validated(_settings_schema(known), written)
    given = settings.model_dump(exclude_unset=True, exclude={"ignore"})
    options = [(key, value) for key, setting in given.items() for value in _as_list(setting)]
    return options, [rule for entry in settings.ignore for rule in entry.rules()]


def _settings_schema(known: Mapping[str, Argument]) -> type[_IgnoreSetting]:
    """Builds the schema of the settings from the options, so that each is listed once."""
    fields: dict[str, Any] = {}
    for name, option in known.items():
        example = json.dumps(option.example.strip("'"))
        fields[name] = (_Values if option.separator else _Value, Field(None, examples=[example]))
    return create_model("LinterSettings", __base__=_IgnoreSetting, **fields)

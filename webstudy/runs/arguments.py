"""Checks a spider's `-a` arguments before any request is made.

pydantic is imported only to read a number, since `webstudy links` must start quickly.
"""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from webstudy.runs.errors import BadInput
from webstudy.runs.folders import local_path
from webstudy.runs.secrets import without_secrets

RENDER_MODES = ("never", "auto", "always")
"""The values of `render=`, which the census and the link checker both take."""
HIDDEN = "(hidden)"
"""Stands for the value of a secret argument."""

_TRUE = ("1", "true", "t", "yes", "y", "on")
_FALSE = ("0", "false", "f", "no", "n", "off")


class Argument(NamedTuple):
    """What `scrapy crawl NAME -h` and the error messages say of one argument."""

    example: str
    meaning: str
    separator: str = ""
    """If the argument is a list, the text between its items. A list may be given more than once."""
    is_secret: bool = False
    """Whether its value must be kept out of reports, stores and messages."""


def joined(pairs: Iterable[tuple[str, str]], known: Mapping[str, Argument]) -> dict[str, str]:
    """Merges repeated arguments: the values of a list are joined, and otherwise the last wins."""
    given: dict[str, str] = {}
    for key, value in pairs:
        separator = known[key].separator if key in known else ""
        given[key] = f"{given[key]}{separator}{value}" if separator and key in given else value
    return given


class Arguments:
    """The arguments of one run. Each method that reads one raises `BadInput` if it is wrong."""

    def __init__(self, given: Mapping[str, object], known: Mapping[str, Argument]) -> None:
        self._examples = examples = {key: argument.example for key, argument in known.items()}
        self.scrapyds = {key: str(value) for key, value in given.items() if key.startswith("_")}
        """The arguments that Scrapyd adds, such as `_job`."""
        self.typed = {key: str(value) for key, value in given.items() if key not in self.scrapyds}
        """The user's arguments exactly as they came, secrets included."""
        self.given: dict[str, str] = {}
        """The same without passwords and keys, for whatever is shown or stored."""
        for key, value in self.typed.items():
            if key not in examples:
                raise BadInput(f"unknown argument {key}: {self._suggestion(key)}")
            is_hidden = known[key].is_secret and value.strip()
            self.given[key] = HIDDEN if is_hidden else without_secrets(value)
            if not value.strip():
                raise self.bad(key, "it is empty")

    def bad(self, key: str, why: str) -> BadInput:
        """Makes the error for a bad value, with an example of a good one."""
        return BadInput(
            f"bad argument {key}={self.given.get(key, '')}: {without_secrets(why)}; "
            f"a good value is {key}={self._examples[key]}"
        )

    def get(self, key: str, default: str = "") -> str:
        return self.typed.get(key, default).strip()

    def folder(self, key: str) -> Path | None:
        """Reads the path of a folder on this machine, which need not exist yet."""
        return local_path(self.get(key), f"{key}=") if key in self.given else None

    def value(self, key: str, kind: Any, default: object) -> Any:
        """Reads a value of any type that pydantic knows, whatever the case of its letters."""
        if key not in self.given:
            return default
        from webstudy.runs.validation import parsed

        try:
            return parsed(kind, self.get(key).lower())
        except ValueError as error:
            raise self.bad(key, str(error)) from None

    def count(self, key: str, default: int) -> int:
        """Reads a whole number of 1 or more."""
        if key not in self.given:
            return default
        from webstudy.runs.validation import Count

        return int(self.value(key, Count, default))

    def flag(self, key: str, default: bool = False) -> bool:
        """Reads 1 or 0, which may also be written as true or false, or as yes or no."""
        word = self.get(key, str(default)).lower()
        if word not in _TRUE + _FALSE:
            raise self.bad(key, "it must be 1 or 0")
        return word in _TRUE

    def choice(self, key: str, *choices: str) -> str:
        """Reads one of several words, of which the first is the default."""
        word = self.get(key, choices[0]).lower()
        if word not in choices:
            listed = " or ".join(filter(None, (", ".join(choices[:-1]), choices[-1])))
            raise self.bad(key, f"it must be {listed}")
        return word

    def exclude(self, key: str, *others: str) -> None:
        """Refuses `key` together with any of the others."""
        for other in others:
            if key in self.given and other in self.given:
                raise BadInput(f"{other}= cannot be used with {key}=: leave one of them out")

    def _suggestion(self, key: str) -> str:
        close = difflib.get_close_matches(key.lower(), self._examples, n=1)
        if close:
            return f"did you mean {close[0]}, as in {close[0]}={self._examples[close[0]]}?"
        return "there are " + ", ".join(f"{key}={value}" for key, value in self._examples.items())

"""Checks a spider's `-a` arguments and `-s` settings before any request is made."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field
from scrapy.settings import BaseSettings

from webstudy.runs.errors import BadInput
from webstudy.runs.folders import local_path
from webstudy.runs.secrets import without_secrets
from webstudy.runs.validation import parsed

HIDDEN = "(hidden)"
"""Stands for the value of a secret argument."""

_Count = Annotated[int, Field(ge=1, le=999_999_999)]
_WholeNumber = Annotated[int, Field(ge=0)]
_Number = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Timeout = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_SETTINGS = {
    "CONCURRENT_REQUESTS": _WholeNumber,
    "DOWNLOAD_DELAY": _Number,
    "DOWNLOAD_MAXSIZE": _WholeNumber,
    "DOWNLOAD_TIMEOUT": _Timeout,
    "WEBSTUDY_ARCHIVE_PAUSE": _Number,
    "WEBSTUDY_ARCHIVE_TRIES": _WholeNumber,
    "WEBSTUDY_DELIVERY_TIMEOUT": _Timeout,
    "WEBSTUDY_EDITION_MEGABYTES": _WholeNumber,
    "WEBSTUDY_JOB_TIMEOUT": _Timeout,
    "WEBSTUDY_KEEP_DAYS": _Number,
    "WEBSTUDY_MAX_CRAWL_DELAY": _Number,
    "WEBSTUDY_MAX_RETRY_AFTER": _Number,
    "WEBSTUDY_PAGE_MEGABYTES": _WholeNumber,
    "WEBSTUDY_PAGE_SECONDS": _Number,
    "WEBSTUDY_PICTURES_TIMEOUT": _Timeout,
    "WEBSTUDY_PICTURE_MEGABYTES": _WholeNumber,
    "WEBSTUDY_PROGRESS_INTERVAL": _Number,
    "WEBSTUDY_REQUESTS_PER_ADDRESS": _WholeNumber,
    "WEBSTUDY_STORY_PICTURES": _Number,
    "WEBSTUDY_WORKERS": _WholeNumber,
}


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
        try:
            return parsed(kind, self.get(key).lower())
        except ValueError as error:
            raise self.bad(key, str(error)) from None

    def count(self, key: str, default: int) -> int:
        """Reads a whole number of 1 or more."""
        return int(self.value(key, _Count, default))

    def flag(self, key: str, default: bool = False) -> bool:
        """Reads 1 or 0, which may also be written as true or false, or as yes or no."""
        return bool(self.value(key, bool, default))

    def choice(self, key: str, *choices: str) -> str:
        """Reads one of several words, of which the first is the default."""
        return str(self.value(key, Literal[choices], choices[0]))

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


def check_numeric_settings(settings: BaseSettings) -> None:
    """Raises `BadInput` for a number that is malformed or out of range."""
    for name in sorted(_SETTINGS.keys() & settings.keys()):
        try:
            value = parsed(_SETTINGS[name], str(settings[name]))
        except ValueError as error:
            example = f"a good value is {name}=10"
            raise BadInput(f"bad setting {name}={settings[name]}: {error}; {example}") from None
        if isinstance(value, int):  # Scrapy's getint() would fail on "10.0"
            settings.set(name, value, settings.getpriority(name) or 0)

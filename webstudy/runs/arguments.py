"""Checks a spider's `-a` arguments and `-s` settings before any request is made.

Every run does this, so it does without pydantic, whose import would slow every start.
"""

import difflib
import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from webstudy.runs.errors import BadInput

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings

_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_WHOLE_NUMBERS = (
    "CONCURRENT_REQUESTS",
    "DOWNLOAD_MAXSIZE",
    "WEBSTUDY_ARCHIVE_TRIES",
    "WEBSTUDY_EDITION_MEGABYTES",
    "WEBSTUDY_PAGE_MEGABYTES",
    "WEBSTUDY_PICTURE_MEGABYTES",
    "WEBSTUDY_REQUESTS_PER_ADDRESS",
    "WEBSTUDY_WORKERS",
)
_TIMEOUTS = (
    "DOWNLOAD_TIMEOUT",
    "WEBSTUDY_DELIVERY_TIMEOUT",
    "WEBSTUDY_JOB_TIMEOUT",
    "WEBSTUDY_PICTURES_TIMEOUT",
)
_OTHER_NUMBERS = (
    "DOWNLOAD_DELAY",
    "WEBSTUDY_ARCHIVE_PAUSE",
    "WEBSTUDY_KEEP_DAYS",
    "WEBSTUDY_MAX_CRAWL_DELAY",
    "WEBSTUDY_MAX_RETRY_AFTER",
    "WEBSTUDY_PAGE_SECONDS",
    "WEBSTUDY_PROGRESS_INTERVAL",
    "WEBSTUDY_STORY_PICTURES",
)


class Argument(NamedTuple):
    """What `scrapy crawl NAME -h` and the error messages say of one argument."""

    example: str
    meaning: str
    separator: str = ""
    """If the argument is a list, the text between its items. A list may be given more than once."""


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
        # Scrapyd adds arguments of its own, such as _job.
        self.given = {key: str(value) for key, value in given.items() if not key.startswith("_")}
        for key, value in self.given.items():
            if key not in examples:
                raise BadInput(f"unknown argument {key}: {self._suggestion(key)}")
            if not value.strip():
                raise self.bad(key, "it is empty")

    def bad(self, key: str, why: str) -> BadInput:
        """Makes the error for a bad value, with an example of a good one."""
        return BadInput(
            f"bad argument {key}={self.given.get(key, '')}: {why}; "
            f"a good value is {key}={self._examples[key]}"
        )

    def get(self, key: str, default: str = "") -> str:
        return self.given.get(key, default).strip()

    def count(self, key: str, default: int) -> int:
        """Reads a whole number of 1 or more."""
        text = self.get(key, str(default))
        if not (text.isdecimal() and len(text) < 10 and int(text) > 0):
            raise self.bad(key, "it must be a whole number, 1 or more")
        return int(text)

    def flag(self, key: str, default: bool = False) -> bool:
        """Reads 1 or 0, which may also be written as true or false, or as yes or no."""
        text = self.get(key, str(default)).lower()
        if text not in _FLAGS:
            raise self.bad(key, "it must be 1 or 0")
        return _FLAGS[text]

    def choice(self, key: str, *choices: str) -> str:
        """Reads one of several words, of which the first is the default."""
        text = self.get(key, choices[0]).lower()
        if text not in choices:
            raise self.bad(key, f"it must be {', '.join(choices[:-1])} or {choices[-1]}")
        return text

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


def check_numeric_settings(settings: "BaseSettings") -> None:
    """Raises `BadInput` for a number that is malformed, negative, infinite or a timeout of 0."""
    for name in (*_WHOLE_NUMBERS, *_TIMEOUTS, *_OTHER_NUMBERS):
        if name in settings and not _is_usable(settings, name):
            raise BadInput(f"bad setting {name}={settings[name]}: a good value is {name}=10")


def _is_usable(settings: "BaseSettings", name: str) -> bool:
    try:
        value = settings.getint(name) if name in _WHOLE_NUMBERS else settings.getfloat(name)
    except ValueError:
        return False
    is_too_small = value <= 0 if name in _TIMEOUTS else value < 0
    return math.isfinite(value) and not is_too_small

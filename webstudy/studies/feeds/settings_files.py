"""Checks the values in MakeFeed's TOML files. The message for a mistake names its key."""

import difflib
import re
from collections.abc import Collection, Iterable
from typing import Any

MAX_NAME = 100


class Table:
    """A TOML table whose values are checked as they are read."""

    def __init__(self, key: str, values: Any, known: Collection[str]) -> None:
        if not isinstance(values, dict):
            raise ValueError(f"{key} must be a table, as in [{key}]")
        self.prefix = f"{key}." if key else ""
        self.values = values
        for name in values:
            if name not in known:
                raise self.mistake(name, f"there is no such key; {choices(name, known)}")

    def mistake(self, key: str, why: object) -> ValueError:
        return ValueError(f"{self.prefix}{key}: {why}")

    def text(self, key: str, example: str, default: str | None = None) -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str) or not value.strip():
            why = "it is missing" if value is None else "it must be a text"
            raise self.mistake(key, f'{why}, as in {key} = "{example}"')
        return value.strip()

    def texts(self, key: str, example: str, *, required: bool = False) -> list[str]:
        value = self.values.get(key, [])
        texts = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) and text.strip() for text in texts):
            raise self.mistake(key, f'it must be a list of texts, as in {key} = ["{example}"]')
        if required and not texts:
            raise self.mistake(key, f'it needs at least one, as in {key} = ["{example}"]')
        return list(dict.fromkeys(text.strip() for text in texts))

    def number(self, key: str, least: int | None = None) -> int | None:
        value = self.values.get(key)
        if value is not None and (type(value) is not int or (least and value < least)):
            rule = f", {least} or more" if least else ""
            raise self.mistake(key, f"it must be a whole number{rule}, as in {key} = 10")
        return value

    def tables(self, key: str, known: Collection[str]) -> list[tuple[str, str, "Table"]]:
        """Returns each table under `key` with its name, and that name made fit for a file."""
        tables = self.values.get(key)
        if not isinstance(tables, dict) or not tables:
            raise self.mistake(key, f"it needs at least one table, named like [{key}.NAME]")
        slugs = {name: re.sub(r"[^\w-]+", "-", name).strip("-") for name in tables}
        taken: dict[str, str] = {}
        for name, slug in slugs.items():
            if not slug or len(slug.encode()) > MAX_NAME:
                raise ValueError(f"{key}.{name}: a name needs letters, at most {MAX_NAME}")
            other = taken.setdefault(slug.casefold(), name)
            if other != name:
                raise ValueError(f"{key}.{name}: its files would be named like those of {other}")
        return [(x, slugs[x], Table(f"{key}.{x}", tables[x], known)) for x in tables]


def choices(wrong: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(wrong.lower(), known, n=1)
    if close:
        return f"did you mean {close[0]}?"
    more = " and more" if len(known) > 10 else ""
    return f"there are {', '.join(known[:10])}{more}"

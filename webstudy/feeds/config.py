"""Reads feeds.toml. The message for a mistake names its key."""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webstudy.feeds.addresses import Address
from webstudy.feeds.cleanup import one_line
from webstudy.feeds.formats import Format, load_format
from webstudy.feeds.packing import ARCHIVES
from webstudy.feeds.topics import Topic, term_of
from webstudy.runs.errors import BadInput

MAX_NAME = 100

_TOPIC_KEYS = ("title", "any", "all", "none", "categories")
_FEED_KEYS = (
    *("title", "topics", "sources", "format", "archive", "deliver", "priority", "max_stories"),
)


@dataclass(frozen=True, slots=True)
class Feed:
    """One customer's order: which topics, in what format, and where to deliver them."""

    name: str
    slug: str
    title: str
    topics: tuple[Topic, ...]
    sources: tuple[Address, ...]
    """The sources that it draws on. If this is empty, it draws on all."""
    format: Format
    archive: str
    deliver: Address
    priority: int
    max_stories: int | None


@dataclass(frozen=True, slots=True)
class Config:
    """The whole of feeds.toml, read and checked."""

    path: Path
    sources: tuple[Address, ...]
    topics: tuple[Topic, ...]
    feeds: tuple[Feed, ...]

    def has_source_for(self, origin: str) -> bool:
        return any(source.holds(origin) for source in self.sources)


class _Table:
    """A TOML table whose values are checked as they are read."""

    def __init__(self, key: str, values: Any, known: Collection[str]) -> None:
        if not isinstance(values, dict):
            raise ValueError(f"{key} must be a table, as in [{key}]")
        self.prefix = f"{key}." if key else ""
        self.values = values
        for name in values:
            if name not in known:
                raise self.mistake(name, f"there is no such key; {_choices(name, known)}")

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

    def tables(self, key: str, known: Collection[str]) -> list[tuple[str, str, "_Table"]]:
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
        return [(x, slugs[x], _Table(f"{key}.{x}", tables[x], known)) for x in tables]


def load_config(path: Path) -> Config:
    """Reads and checks a configuration.

    It raises `OSError` if the file cannot be read, and `BadInput` for a mistake in it.
    """
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return _Reader(Path(os.path.abspath(path))).config(document)  # noqa: PTH100
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not in UTF-8: save it as that") from None
    except tomllib.TOMLDecodeError as error:
        is_about_a_backslash = re.search(r"\\|hex", str(error))
        hint = "; write a path with / or in 'single quotes'" if is_about_a_backslash else ""
        raise BadInput(f"{path} is not TOML: {error}{hint}") from None
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._formats: dict[str, Format] = {}

    def config(self, document: dict[str, Any]) -> Config:
        top = _Table("", document, ("sources", "topics", "feeds"))
        self._sources = self._sources_in(top, required=True)
        if not any(source.is_remote or source.path.exists() for source in self._sources):
            raise top.mistake("sources", f"there is no {self._sources[0].path}")
        self._topics = {x[0]: _topic(*x) for x in top.tables("topics", _TOPIC_KEYS)}
        feeds = tuple(self._feed(*each) for each in top.tables("feeds", _FEED_KEYS))
        return Config(self._path, self._sources, tuple(self._topics.values()), feeds)

    def _feed(self, name: str, slug: str, table: _Table) -> Feed:
        topics = table.texts("topics", "space", required=True)
        for topic in topics:
            if topic not in self._topics:
                why = f"there is no [topics.{topic}]; {_choices(topic, self._topics)}"
                raise table.mistake("topics", why)
        sources = self._sources_in(table, required="sources" in table.values)
        for source in sources:
            if not any(whole.holds(source.name) for whole in self._sources):
                raise table.mistake("sources", f"{source.name} is not among the sources at the top")
        archive = table.text("archive", "zip", "zip").lower().lstrip(".")
        if archive not in ARCHIVES:
            raise table.mistake("archive", f"it is {' or '.join(ARCHIVES)}, not {archive}")
        deliver = table.text("deliver", "outbox/")
        return Feed(
            name,
            slug,
            one_line(table.text("title", "News for Acme", name)),
            tuple(self._topics[topic] for topic in topics),
            sources,
            self._format(table),
            archive,
            self._address(table, "deliver", deliver, ("ftp", "ftps", "s3")),
            table.number("priority") or 0,
            table.number("max_stories", least=1),
        )

    def _format(self, table: _Table) -> Format:
        name = table.text("format", "nitf", "html")
        name = name if "." in name else name.lower()
        if name not in self._formats:
            try:
                self._formats[name] = load_format(name, self._path.parent)
            except ValueError as error:
                raise table.mistake("format", error) from None
        return self._formats[name]

    def _sources_in(self, table: _Table, required: bool) -> tuple[Address, ...]:
        written = table.texts("sources", "stories/", required=required)
        return tuple(self._address(table, "sources", x, ("http", "https")) for x in written)

    def _address(self, table: _Table, key: str, text: str, schemes: tuple[str, ...]) -> Address:
        try:
            return Address.read(text, self._path.parent, schemes, table.prefix + key)
        except ValueError as error:
            raise table.mistake(key, error) from None


def _topic(name: str, slug: str, table: _Table) -> Topic:
    def terms(key: str) -> frozenset[str]:
        texts = table.texts(key, "rocket")
        for text in texts:
            if not term_of(text) or "*" in text[:-1]:
                raise table.mistake(key, f'"{text}" must be words, perhaps with a * at the end')
        return frozenset(map(term_of, texts))

    title = one_line(table.text("title", "Space", name))
    own = frozenset(filter(None, (term_of(name), term_of(title))))
    categories = terms("categories") if "categories" in table.values else own
    return Topic(name, slug, title, terms("any"), terms("all"), terms("none"), categories)


def _choices(wrong: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(wrong.lower(), known, n=1)
    if close:
        return f"did you mean {close[0]}?"
    more = " and more" if len(known) > 10 else ""
    return f"there are {', '.join(known[:10])}{more}"

"""Reads feeds.toml. The message for a mistake names its key, as in `feeds.acme.format`.

The schemas check each value by itself. `_ConfigBuilder` then resolves what refers to something
else: a topic, a source, a template's file.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, ValidationInfo, field_validator

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import suggestion
from webstudy.runs.user_files import read_toml
from webstudy.runs.validation import InvalidKey, Schema, Text, Texts, validated
from webstudy.studies.feeds.addresses import Address, parse_host_key, resolve_path
from webstudy.studies.feeds.cleanup import collapse_whitespace
from webstudy.studies.feeds.desk.editors import EditorRule, read_rules
from webstudy.studies.feeds.editions.formats import Format, load_format
from webstudy.studies.feeds.editions.topics import Topic, normalize_term

_MAX_NAME_BYTES = 100
_SOURCE_SCHEMES = ("http", "https")
_DELIVERY_SCHEMES = ("ftp", "ftps", "sftp", "s3")

_Terms = Annotated[Texts, Field(examples=['["rocket"]'])]


@dataclass(frozen=True, slots=True)
class Feed:
    """One customer's subscription: which topics, in what format, and where to deliver them."""

    name: str
    slug: str
    """The name as it is used in file names."""
    title: str
    topics: tuple[Topic, ...]
    sources: tuple[Address, ...]
    """The sources that it draws on. If this is empty, it draws on all."""
    format: Format
    archive: str
    deliver: Address
    priority: int
    max_stories: int | None
    copies_pictures: bool = False


@dataclass(frozen=True, slots=True)
class FeedsConfig:
    """The whole of feeds.toml, read and checked."""

    path: Path
    sources: tuple[Address, ...]
    topics: tuple[Topic, ...]
    feeds: tuple[Feed, ...]
    editors_file: Path | None
    editor_rules: list[EditorRule]
    editors_text: str = ""
    zones: tuple[tuple[Address, ZoneInfo], ...] = ()

    def zone_of(self, origin: str) -> ZoneInfo | None:
        """Gives the time zone of a file or URL: that of the innermost source which has one."""
        containing = [pair for pair in self.zones if pair[0].contains(origin)]
        containing.sort(key=lambda pair: len(pair[0].path.parts))
        return containing[-1][1] if containing else None

    def is_released(self, line: str) -> bool:
        """True if the editors say that a headline, a paragraph or a note is no notice."""
        return any(rule.releases(line) for rule in self.editor_rules)

    def source_of(self, origin: str) -> str:
        """Names the source that a file or URL belongs to, or returns "" if there is none.

        A file or folder that a feed names counts as a source of its own.
        """
        if not any(source.contains(origin) for source in self.sources):
            return ""
        named = (*self.sources, *(source for feed in self.feeds for source in feed.sources))
        containing = (source for source in named if source.contains(origin))
        return max(containing, key=lambda source: len(source.path.parts)).name


def load_config(path: Path) -> FeedsConfig:
    """Reads and checks a configuration, with the editors' file and the templates that it names.

    It raises `OSError` if the file cannot be read, and `BadInput` for a mistake in it.
    """
    try:
        written = validated(_FeedsFile, read_toml(path))
        return _ConfigBuilder(Path(os.path.abspath(path)), written).build()  # noqa: PTH100
    except BadInput:  # it is about the editors' file, and names that
        raise
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None


class _TopicTable(Schema):
    """A `[topics.NAME]`, with its terms normalised."""

    title: Text | None = Field(None, examples=['"Space"'])
    any: _Terms = []
    all: _Terms = []
    none: _Terms = []
    categories: _Terms = []

    @field_validator("any", "all", "none", "categories")
    @classmethod
    def _normalize_terms(cls, terms: list[str]) -> list[str]:
        for term in terms:
            if not normalize_term(term) or "*" in term[:-1]:
                raise ValueError(f'"{term}" must be words, perhaps with a * at the end')
        return list(map(normalize_term, terms))


class _FeedTable(Schema):
    """A `[feeds.NAME]`, with its host keys as fingerprints."""

    title: Text | None = Field(None, examples=['"News for Acme"'])
    topics: Texts = Field(min_length=1, examples=['["space"]'])
    sources: Texts = Field([], min_length=1, examples=['["stories/"]'])
    format: Text = Field("html", examples=['"nitf"'])
    archive: Literal["zip", "tar.gz"] = "zip"
    deliver: Text = Field(examples=['"outbox/"'])
    priority: int = Field(0, examples=["10"])
    max_stories: int | None = Field(None, ge=1, examples=["10"])
    pictures: Literal["copy", "link"] = "link"
    host_key: Texts = Field([], examples=['["SHA256:…"]'])
    ssh_key: Text | None = Field(None, examples=['"keys/acme"'])

    @field_validator("archive", "pictures", mode="before")
    @classmethod
    def _normalize_choice(cls, choice: object) -> object:
        """Accepts `"ZIP"` and `".zip"` too."""
        return choice.strip().lower().lstrip(".") if isinstance(choice, str) else choice

    @field_validator("host_key")
    @classmethod
    def _parse_host_keys(cls, keys: list[str]) -> list[str]:
        return list(map(parse_host_key, keys))

    @field_validator("ssh_key")
    @classmethod
    def _refuse_a_pasted_key(cls, path: str) -> str:
        if "PRIVATE KEY" in path:
            raise ValueError("it is the path of the key's file, not the key")
        return path


class _FeedsFile(Schema):
    """feeds.toml as it is written."""

    sources: Texts = Field(min_length=1, examples=['["stories/"]'])
    editors: Text | None = Field(None, examples=['"editors.toml"'])
    zones: dict[str, Text] = Field({}, examples=['{ "stories/" = "Europe/Oslo" }'])
    topics: dict[str, _TopicTable] = Field({}, validate_default=True)
    feeds: dict[str, _FeedTable] = Field({}, validate_default=True)

    @field_validator("topics", "feeds", mode="before")
    @classmethod
    def _require_named_tables(cls, tables: object, info: ValidationInfo) -> object:
        if not isinstance(tables, dict) or not tables:
            raise ValueError(f"it needs at least one table, named like [{info.field_name}.NAME]")
        _check_file_names(tables)
        return tables


def _slug(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-")


def _check_file_names(names: Iterable[str]) -> None:
    """Refuses a name that makes no file name, or the same one as another where case is ignored."""
    names_by_slug: dict[str, str] = {}
    for name in names:
        slug = _slug(name)
        if not slug or len(slug.encode()) > _MAX_NAME_BYTES:
            raise InvalidKey(name, f"a name needs letters, at most {_MAX_NAME_BYTES}")
        other = names_by_slug.setdefault(slug.casefold(), name)
        if other != name:
            raise InvalidKey(name, f"its files would be named like those of {other}")


@contextmanager
def _errors_of(key: str) -> Iterator[None]:
    """Puts a key before the message of any `ValueError` from the block."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


class _ConfigBuilder:
    """Turns a validated file into a `FeedsConfig`. A bad reference raises `ValueError`."""

    def __init__(self, path: Path, written: _FeedsFile) -> None:
        self._path = path
        self._written = written
        self._sources = self._parse_sources(written.sources, "sources")
        self._topics = {name: _topic(name, table) for name, table in written.topics.items()}
        self._formats: dict[str, Format] = {}

    def build(self) -> FeedsConfig:
        if not any(source.is_remote or source.path.exists() for source in self._sources):
            raise ValueError(f"sources: there is no {self._sources[0].path}")
        feeds = tuple(self._feed(name, table) for name, table in self._written.feeds.items())
        editors_file = None
        rules: list[EditorRule] = []
        text = ""
        if self._written.editors:
            editors_file = resolve_path(self._path.parent, self._written.editors)
            rules, text = read_rules(editors_file, self._topics)
        topics = tuple(self._topics.values())
        zones = tuple(starmap(self._zone, self._written.zones.items()))
        return FeedsConfig(
            self._path, self._sources, topics, feeds, editors_file, rules, text, zones
        )

    def _zone(self, source: str, name: str) -> tuple[Address, ZoneInfo]:
        (address,) = self._chosen_sources([source], "zones")
        known = {zone.lower(): zone for zone in available_timezones()}
        if name.strip().lower() not in known:
            raise ValueError(f'zones: there is no time zone {name}; write one like "Europe/Oslo"')
        return address, ZoneInfo(known[name.strip().lower()])

    def _feed(self, name: str, table: _FeedTable) -> Feed:
        key = f"feeds.{name}"
        return Feed(
            name=name,
            slug=_slug(name),
            title=collapse_whitespace(table.title or name.strip()),
            topics=self._chosen_topics(table.topics, f"{key}.topics"),
            sources=self._chosen_sources(table.sources, f"{key}.sources"),
            format=self._format(table.format, f"{key}.format"),
            archive=table.archive,
            deliver=self._destination(table, key),
            priority=table.priority,
            max_stories=table.max_stories,
            copies_pictures=table.pictures == "copy",
        )

    def _chosen_topics(self, names: list[str], key: str) -> tuple[Topic, ...]:
        for name in names:
            if name not in self._topics:
                hint = suggestion(name, self._topics)
                raise ValueError(f"{key}: there is no [topics.{name}]; {hint}")
        return tuple(self._topics[name] for name in dict.fromkeys(names))

    def _chosen_sources(self, texts: list[str], key: str) -> tuple[Address, ...]:
        sources = self._parse_sources(texts, key)
        for source in sources:
            if not any(whole.contains(source.name) for whole in self._sources):
                raise ValueError(f"{key}: {source.name} is not among the sources at the top")
        return sources

    def _parse_sources(self, texts: list[str], key: str) -> tuple[Address, ...]:
        folder = self._path.parent
        with _errors_of(key):
            unique = dict.fromkeys(texts)
            return tuple(Address.parse(text, folder, _SOURCE_SCHEMES, key) for text in unique)

    def _format(self, name: str, key: str) -> Format:
        """Loads each format once, so that its feeds share the stories that are marked up in it."""
        name = name if "." in name else name.lower()
        if name not in self._formats:
            with _errors_of(key):
                self._formats[name] = load_format(name, self._path.parent)
        return self._formats[name]

    def _destination(self, table: _FeedTable, feed_key: str) -> Address:
        folder = self._path.parent
        key = f"{feed_key}.deliver"
        with _errors_of(key):
            address = Address.parse(table.deliver, folder, _DELIVERY_SCHEMES, key)
        for name in ("host_key", "ssh_key"):
            if name in table.model_fields_set and address.scheme != "sftp":
                why = "it is only for a feed that is delivered to sftp://"
                raise ValueError(f"{feed_key}.{name}: {why}")
        ssh_key = resolve_path(folder, table.ssh_key) if table.ssh_key else None
        return replace(address, ssh_key=ssh_key, host_keys=tuple(table.host_key))


def _topic(name: str, table: _TopicTable) -> Topic:
    title = collapse_whitespace(table.title or name.strip())
    categories = frozenset(table.categories)
    if "categories" not in table.model_fields_set:
        categories = frozenset({normalize_term(name), normalize_term(title)} - {""})
    return Topic(
        name=name,
        slug=_slug(name),
        title=title,
        any=frozenset(table.any),
        all=frozenset(table.all),
        none=frozenset(table.none),
        categories=categories,
    )

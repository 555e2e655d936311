"""Reads feeds.toml. The message for a mistake names its key."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from webstudy.runs.errors import BadInput
from webstudy.runs.user_files import read_toml
from webstudy.studies.feeds.addresses import Address, fingerprint_in, path_from
from webstudy.studies.feeds.cleanup import one_line
from webstudy.studies.feeds.desk.editors import Order, read_orders
from webstudy.studies.feeds.editions.formats import Format, load_format
from webstudy.studies.feeds.editions.packing import ARCHIVES
from webstudy.studies.feeds.editions.topics import Topic, term_of
from webstudy.studies.feeds.settings_files import Table, choices

_TOPIC_KEYS = ("title", "any", "all", "none", "categories")
_FEED_KEYS = (
    *("title", "topics", "sources", "format", "archive", "deliver", "priority", "max_stories"),
    *("pictures", "host_key", "ssh_key"),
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
    copies_pictures: bool = False


@dataclass(frozen=True, slots=True)
class Config:
    """The whole of feeds.toml, read and checked."""

    path: Path
    sources: tuple[Address, ...]
    topics: tuple[Topic, ...]
    feeds: tuple[Feed, ...]
    editors: Path | None
    """The editors' file, whose entries are the `orders`."""
    orders: list[Order]

    def source_of(self, origin: str) -> str:
        """Names the source that a file or URL belongs to, or gives an empty text if there is none.

        A file or folder that a feed names counts as a source of its own.
        """
        if not any(source.holds(origin) for source in self.sources):
            return ""
        named = (*self.sources, *(source for feed in self.feeds for source in feed.sources))
        holding = (source for source in named if source.holds(origin))
        return max(holding, key=lambda source: len(source.path.parts)).name


def load_config(path: Path) -> Config:
    """Reads and checks a configuration.

    It raises `OSError` if the file cannot be read, and `BadInput` for a mistake in it.
    """
    try:
        return _Reader(Path(os.path.abspath(path))).config(read_toml(path))  # noqa: PTH100
    except BadInput:  # it is about the editors' file, and names that
        raise
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._formats: dict[str, Format] = {}

    def config(self, document: dict[str, Any]) -> Config:
        top = Table("", document, ("sources", "editors", "topics", "feeds"))
        self._sources = self._sources_in(top, required=True)
        if not any(source.is_remote or source.path.exists() for source in self._sources):
            raise top.mistake("sources", f"there is no {self._sources[0].path}")
        self._topics = {x[0]: _topic(*x) for x in top.tables("topics", _TOPIC_KEYS)}
        feeds = tuple(self._feed(*each) for each in top.tables("feeds", _FEED_KEYS))
        editors = None
        orders = []
        if "editors" in top.values:
            editors = path_from(self._path.parent, top.text("editors", "editors.toml"))
            orders = read_orders(editors, self._topics)
        topics = tuple(self._topics.values())
        return Config(self._path, self._sources, topics, feeds, editors, orders)

    def _feed(self, name: str, slug: str, table: Table) -> Feed:
        topics = table.texts("topics", "space", required=True)
        for topic in topics:
            if topic not in self._topics:
                why = f"there is no [topics.{topic}]; {choices(topic, self._topics)}"
                raise table.mistake("topics", why)
        sources = self._sources_in(table, required="sources" in table.values)
        for source in sources:
            if not any(whole.holds(source.name) for whole in self._sources):
                raise table.mistake("sources", f"{source.name} is not among the sources at the top")
        archive = table.text("archive", "zip", "zip").lower().lstrip(".")
        if archive not in ARCHIVES:
            raise table.mistake("archive", f"it is {' or '.join(ARCHIVES)}, not {archive}")
        pictures = table.text("pictures", "copy", "link").lower()
        if pictures not in ("copy", "link"):
            raise table.mistake("pictures", f"it is copy or link, not {pictures}")
        return Feed(
            name,
            slug,
            one_line(table.text("title", "News for Acme", name)),
            tuple(self._topics[topic] for topic in topics),
            sources,
            self._format(table),
            archive,
            self._destination(table),
            table.number("priority") or 0,
            table.number("max_stories", least=1),
            pictures == "copy",
        )

    def _destination(self, table: Table) -> Address:
        deliver = table.text("deliver", "outbox/")
        address = self._address(table, "deliver", deliver, ("ftp", "ftps", "sftp", "s3"))
        for key in ("host_key", "ssh_key"):
            if key in table.values and address.scheme != "sftp":
                raise table.mistake(key, "it is only for a feed that is delivered to sftp://")
        if "ssh_key" in table.values:
            written = table.text("ssh_key", "keys/acme")
            if "PRIVATE KEY" in written:
                raise table.mistake("ssh_key", "it is the path of the key's file, not the key")
            address = replace(address, ssh_key=path_from(self._path.parent, written))
        host_keys = table.texts("host_key", "SHA256:…")
        try:
            return replace(address, host_keys=tuple(map(fingerprint_in, host_keys)))
        except ValueError as error:
            raise table.mistake("host_key", error) from None

    def _format(self, table: Table) -> Format:
        name = table.text("format", "nitf", "html")
        name = name if "." in name else name.lower()
        if name not in self._formats:
            try:
                self._formats[name] = load_format(name, self._path.parent)
            except ValueError as error:
                raise table.mistake("format", error) from None
        return self._formats[name]

    def _sources_in(self, table: Table, required: bool) -> tuple[Address, ...]:
        written = table.texts("sources", "stories/", required=required)
        return tuple(self._address(table, "sources", x, ("http", "https")) for x in written)

    def _address(self, table: Table, key: str, text: str, schemes: tuple[str, ...]) -> Address:
        try:
            return Address.read(text, self._path.parent, schemes, table.prefix + key)
        except ValueError as error:
            raise table.mistake(key, error) from None


def _topic(name: str, slug: str, table: Table) -> Topic:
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

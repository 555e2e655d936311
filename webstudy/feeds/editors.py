"""The editors' file, in which people pin, hold, drop, withdraw and re-file single stories."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from webstudy.feeds.settings_files import Table, choices, toml_in
from webstudy.feeds.state import State
from webstudy.feeds.story import Copy
from webstudy.items import Problem
from webstudy.pages.urls import page_key, web_url
from webstudy.reporting.text import counted, printable
from webstudy.runs.errors import BadInput

_LISTS = ("pin", "hold", "drop", "withdraw")
_OUR_ID = re.compile(r"(?:stories/)?([0-9a-f]{16})(?:\.\w+)?")
_AS_TYPED = str.maketrans("‘’“”–—", "''\"\"--")


class Order(NamedTuple):
    """One entry of the editors' file."""

    action: str
    name: str
    """How the editors name the story."""
    topics: tuple[str, ...] = ()


@dataclass
class Decisions:
    """What the editors' orders come to in one run, by the ids of the stories."""

    pinned: dict[str, int] = field(default_factory=dict)
    """The rank of each, where 0 is the top."""
    held: set[str] = field(default_factory=set)
    dropped: set[str] = field(default_factory=set)
    withdrawn: set[str] = field(default_factory=set)
    topics: dict[str, tuple[str, ...]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def add(self, order: Order, story: str) -> None:
        if order.action == "pin":
            self.pinned.setdefault(story, len(self.pinned))
        elif order.action == "refile":
            self.topics[story] = order.topics
        else:
            sets = {"hold": self.held, "drop": self.dropped, "withdraw": self.withdrawn}
            sets[order.action].add(story)


def read_orders(path: Path, topics: Collection[str]) -> list[Order]:
    """Reads the editors' file, or raises `BadInput`: with a hold unread, nothing may go out."""
    try:
        top = Table("", toml_in(path), (*_LISTS, "refile"))
        orders = [Order(x, name) for x in _LISTS for name in top.texts(x, "A headline")]
        written = top.values.get("refile", {})
        refile = Table("refile", written, written)
        for name in written:
            if name in _LISTS:
                raise top.mistake(name, "it must stand above [refile]")
            chosen = refile.texts(name, "space")
            for topic in set(chosen).difference(topics):
                raise refile.mistake(name, f"there is no topic {topic}; {choices(topic, topics)}")
            orders.append(Order("refile", name.strip(), tuple(chosen)))
    except OSError as error:
        raise BadInput(f"cannot read the editors' file {path}: {error.strerror}") from None
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None
    return orders


def decide(orders: list[Order], stories: Mapping[str, list[Copy]], state: State) -> Decisions:
    """Finds the stories that the orders name.

    An order stays with a story that it has once named, even if the headline changes. One that has
    never named a story is a problem, since a slip in it lets a story go out.
    """
    decisions, named = Decisions(), _by_name(stories if orders else {})
    remembered: dict[str, list[str]] = state.fact("orders") or {}
    found: dict[str, list[str]] = {}
    for order in orders:
        ids = [*remembered.get(order.name, ()), *named.get(_plain(order.name), ())]
        own = _OUR_ID.fullmatch(order.name)
        if own and state.rows("story", own[1]):
            ids.append(own[1])
        ids = found[order.name] = list(dict.fromkeys(ids))
        for story in ids:
            decisions.add(order, story)
        present = [stories[story][0].headline for story in ids if story in stories]
        if not ids:
            what = f'{order.action}: no story has the id, link, file or headline "{order.name}"'
            decisions.problems.append(Problem("the editors' file", printable(what)))
        elif present:
            more = f" and {counted(len(present) - 1, 'other')}" if present[1:] else ""
            decisions.notes.append(f'the editors {order.action} "{present[0]}"{more}')
    with state.transaction():
        state.note(orders=found)
    return decisions


def _by_name(stories: Mapping[str, Iterable[Copy]]) -> dict[str, list[str]]:
    named = defaultdict[str, list[str]](list)
    for story, copies in stories.items():
        for copy in copies:
            for name in filter(None, (copy.uri, copy.guid, copy.link, copy.origin, copy.headline)):
                named[_plain(name)].append(story)
    return named


def _plain(name: str) -> str:
    """Makes alike what differs only in the way it was typed."""
    url = web_url(name) if name.lower().startswith(("http://", "https://")) else None
    if url:
        return page_key(url) + name.partition("#")[2]
    return " ".join(name.translate(_AS_TYPED).replace("\\", "/").casefold().split())

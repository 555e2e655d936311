"""The editors' file, in which people pin, hold, drop, withdraw and re-file single stories."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from webstudy.items import Problem
from webstudy.pages.urls import page_key, web_url
from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import counted, printable
from webstudy.runs.user_files import read_toml
from webstudy.studies.feeds.settings_files import Table, choices
from webstudy.studies.feeds.state import State
from webstudy.studies.feeds.story import Copy

_LISTS = ("pin", "hold", "drop", "withdraw")
_OUR_ID = re.compile(r"(?:stories/)?([0-9a-f]{16})(?:\.\w+)?", re.IGNORECASE)
_AS_TYPED = str.maketrans(
    dict.fromkeys('"‘’‚“”„‹›«»`´ʼ', "'") | dict.fromkeys("‐‑–—", "-") | {"\\": "/", "\xad": ""}
)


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
        top = Table("", read_toml(path), (*_LISTS, "refile"))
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
    decisions = Decisions()
    named = defaultdict[str, list[str]](list)
    for copy in chain(*stories.values()) if orders else ():
        for name in filter(None, (copy.uri, copy.guid, copy.link, copy.origin, copy.headline)):
            named[_plain(name)].append(copy.id)
    remembered: dict[str, list[str]] = state.fact("orders") or {}
    found: dict[str, list[str]] = {}
    for order in orders:
        ids = [*remembered.get(order.name, ()), *named.get(_plain(order.name), ())]
        own = _OUR_ID.fullmatch(order.name)
        if own and state.rows("story", own[1].lower()):
            ids.append(own[1].lower())
        found[order.name] = list(dict.fromkeys(ids))
    # That search is slow, and an entry of an earlier run has seen each story that has left since.
    unmatched = [name for name, ids in found.items() if not ids and name not in remembered]
    found |= _among_the_departed(unmatched, state)
    for order in orders:
        ids = found[order.name]
        for story in ids:
            decisions.add(order, story)
        if ids:
            decisions.notes += _notes_on(order, ids, state)
        else:
            what = f'{order.action}: no story has the id, link, file or headline "{order.name}"'
            decisions.problems.append(Problem("the editors' file", printable(what)))
    # A withdrawal outlasts its entry, or tidying the file would send the story again.
    decisions.withdrawn.update(x for x in state.fact("withdrawn") or () if state.rows("story", x))
    with state.transaction():
        state.note(orders=found, withdrawn=sorted(decisions.withdrawn))
    return decisions


def _among_the_departed(names: list[str], state: State) -> dict[str, list[str]]:
    """Gives for each name the last story that it fits of those that have left their sources.

    It takes no more than one, as a headline such as "Weather" may fit a year of stories.
    """
    wanted = set(map(_plain, names))
    last: dict[str, str] = {}
    for story, *its_names in state.names_of_the_departed() if wanted else ():
        for name in wanted.intersection(map(_plain, its_names)):
            last.setdefault(name, story)
        if len(last) == len(wanted):
            break
    return {name: [last[_plain(name)]] for name in names if _plain(name) in last}


def _notes_on(order: Order, stories: list[str], state: State) -> Iterator[str]:
    """Says what an order has matched, and whether it comes too late for some feeds."""
    rows = state.rows("story", stories[-1])
    if not rows:  # it was forgotten long ago
        return
    headline = state.gist(max(rows, key=lambda row: row.seen)).headline or order.name
    more = f" and {counted(len(stories) - 1, 'other')}" if stories[1:] else ""
    feeds = state.count_feeds_with(stories) if order.action in ("hold", "drop") else 0
    too_late = f", but it has gone to {counted(feeds, 'feed')} already" if feeds else ""
    yield f'the editors {order.action} "{headline}"{more}{too_late}'


def _plain(name: str) -> str:
    """Makes alike what differs only in the way it was typed."""
    url = web_url(name) if name.lower().startswith(("http://", "https://")) else None
    if url:
        return page_key(url) + name.partition("#")[2]
    alike = unicodedata.normalize("NFKC", name.translate(_AS_TYPED))
    return " ".join(alike.casefold().split()).removeprefix("./")

"""Random sequences of versions, copies and kills, judged by what the customers end up with."""

import random
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import pytest

from tests.studies.feeds import news
from webstudy.studies.feeds import state
from webstudy.studies.feeds.config import load_config
from webstudy.studies.feeds.desk.intake import store_documents
from webstudy.studies.feeds.editions.edition import Edition
from webstudy.studies.feeds.editions.selection import StorySelector
from webstudy.studies.feeds.readers.documents import Document
from webstudy.studies.feeds.story import CANCELED, Story

FEEDS = {"all": {}, "agency": {"sources": ["a"]}, "papers": {"sources": ["b", "c"]}, "late": {}}
STORIES = 4


class Item(NamedTuple):
    """What a source sends about the true story `number`. Papers `b` and `c` copy agency `a`."""

    number: int
    source: str
    story: Story


def items_of(number, agency_id, style, chance):
    """Makes a story's versions, perhaps its kill, and copies that have ids of their own."""
    link = f"http://agency.test/{number}" if chance.random() < 0.4 else ""
    words = " ".join(f"story{number}word{n}" for n in range(20))
    count = chance.randint(1, 3)
    items = []
    for serial in range(1, count + 1 + (chance.random() < 0.7)):
        story = Story(
            headline=f"{number} {chance.choice('AB')}",
            body=f"<p>{words} version{serial}</p>",
            guid=f"{number}_{serial}" if style == "series" else agency_id,
            series=agency_id if style == "series" else "",
            serial=0 if style == "dates" else serial,
            updated=f"2026-03-0{number + 1}T1{serial}:00:00Z",
            link=link,
        )
        if serial > count:
            items.append(Item(number, "a", replace(story, body="", link="", status=CANCELED)))
            break
        items.append(Item(number, "a", story))
        for paper in "bc":
            own_id = f"{paper}{number}{chance.choice(['', serial])}"
            copy = Story(headline=story.headline, body=story.body, guid=own_id)
            if link and paper == "c":
                copy = replace(copy, guid=f"c{number}", link=link, body=f"<p>See {serial}.</p>")
            if chance.random() < 0.5:
                items.append(Item(number, paper, copy))
    return items


def arrivals(chance):
    """Shuffles all items, except that the agency uses an id again only when it is done with it.

    A kill then follows some version of its story. Before that, it would name the last story.
    """
    style = chance.choice(["numbers", "series", "dates"])
    ids = [str(chance.randrange(STORIES)) for _ in range(STORIES)]
    items = [x for number in range(STORIES) for x in items_of(number, ids[number], style, chance)]
    chance.shuffle(items)
    for agency_id in set(ids):
        places = [n for n, x in enumerate(items) if x.source == "a" and ids[x.number] == agency_id]
        in_turn = sorted((items[place] for place in places), key=lambda item: item.number)
        for n in range(1, len(in_turn)):
            if in_turn[n].story.is_withdrawn and in_turn[n].number != in_turn[n - 1].number:
                in_turn[n : n + 2] = in_turn[n + 1], in_turn[n]
        for place, item in zip(places, in_turn, strict=True):
            items[place] = item
    return items


class Newsroom:
    """Runs the desk, and keeps what each feed was sent under each file name."""

    def __init__(self, config, store):
        self.config = config
        self.store = store
        self.arrived = []
        self.documents = []
        self.received = defaultdict(list)

    def add(self, item):
        self.arrived.append(item)
        time = len(self.arrived)
        self.documents.append(
            Document(f"{item.source}/{time}", item.source, [item.story], [], time)
        )

    def run(self, outcomes):
        """A delivery is `done`, has `failed`, or is `cut off` after its archive has arrived."""
        store = self.store
        store.begin_run(outcomes)
        store_documents(store, self.documents, self.config.source_of)
        selector = StorySelector(self.config, store, 14 * state.DAY)
        list(selector.pool.load())
        for feed in self.config.feeds:
            if feed.name not in outcomes:
                continue
            edition = Edition(feed, "2026-06-01T00:00:00Z")
            selector.fill(edition)
            usable = [x for x in edition.stories if not x.is_withdrawn]
            assert not [x.origin for x in usable if self.is_known_as_killed(x)]
            if outcomes[feed.name] == "done":
                store.record_delivery(feed.name, edition.stories, edition.caught_up_to)
                for copy in edition.stories:
                    self.received[feed.name, copy.id].append(copy)
            elif outcomes[feed.name] == "cut off":
                store.set_in_transit(
                    feed.name, store.in_transit(feed.name) | {x.id for x in usable}
                )
                for copy in usable:
                    self.received[feed.name, copy.id].append(replace(copy, key="cut off"))

    def is_known_as_killed(self, copy):
        """True if the agency has sent both the kill and something that ties the copy to it."""
        sent = [x.story for x in self.arrived if (x.source, x.number) == ("a", number_of(copy))]
        is_tied = any(
            (x.headline, x.body) == (copy.headline, copy.body) or "" != x.link == copy.link
            for x in sent
        )
        return is_tied and any(x.is_withdrawn for x in sent)


def number_of(copy):
    return int(copy.headline[0])


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wires")
    news.put(folder, {"feeds.toml": news.toml(FEEDS, "abc"), "a/.keep": ""})
    return load_config(folder / "feeds.toml")


@pytest.mark.parametrize("seed", range(30))
def test_whoever_got_a_story_gets_its_kill_once_and_nobody_gets_it_after(config, tmp_path, seed):
    chance = random.Random(seed)
    items = arrivals(chance)
    joins_at = chance.randrange(len(items))
    with state.FeedState.open(tmp_path, write=True) as store:
        room = Newsroom(config, store)
        for position, item in enumerate(items):
            room.add(item)
            if chance.random() < 0.6:
                feeds = [name for name in FEEDS if name != "late" or position >= joins_at]
                room.run({x: chance.choice(["done", "done", "failed", "cut off"]) for x in feeds})
                room.documents = [x for x in room.documents if chance.random() < 0.8]
        for _ in range(2):
            room.run(dict.fromkeys(FEEDS, "done"))

    killed = {item.number for item in items if item.story.is_withdrawn}
    for copies in room.received.values():
        (number,) = set(map(number_of, copies))  # no story has overwritten another
        kills = [copy.is_withdrawn for copy in copies]
        assert kills == [False] * (len(copies) - 1) + [number in killed]
        assert not kills[0]
        versions = [copy.version for copy in copies if copy.key != "cut off"]
        assert all(map(str.__ne__, versions, versions[1:]))
    for feed in ("all", "agency"):
        had = {number_of(copies[0]) for (name, _), copies in room.received.items() if name == feed}
        assert had | killed == set(range(STORIES))

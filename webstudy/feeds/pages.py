"""MarkUp and Index: an edition's stories and pages become files."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from webstudy.feeds.edition import Edition
from webstudy.feeds.files import File
from webstudy.feeds.formats import Entry
from webstudy.feeds.story import urn
from webstudy.reporting.text import inert_cell

MANIFEST = "manifest.csv"


class TopicView(NamedTuple):
    """A topic as a format's template sees it."""

    title: str
    path: str
    uri: str
    entries: list[Entry]


class EditionView(NamedTuple):
    """An edition as a format's template sees it."""

    title: str
    number: int
    date: str
    uri: str
    topics: list[TopicView]
    entries: list[Entry]
    corrections: set[str]


def mark_up(edition: Edition) -> Iterator[None]:
    """Adds a file for each story to the edition, and pauses after each."""
    for story in edition.stories:
        file = edition.feed.format.entry(story).file
        edition.files[file.path] = file
        yield


def index(edition: Edition) -> Iterator[None]:
    """Adds the topic pages, the index, the manifest and the format's extra files.

    It pauses after each topic page.
    """
    feed, kind = edition.feed, edition.feed.format
    topics = {
        topic.slug: TopicView(
            topic.title,
            kind.page_path(topic.slug),
            urn(f"{feed.name}/{topic.name}"),
            list(map(kind.entry, stories)),
        )
        for topic, stories in edition.tree.items()
    }
    whole = EditionView(
        *(feed.title, edition.number, edition.date, urn(f"{feed.name}/")),
        *(list(topics.values()), list(map(kind.entry, edition.stories)), edition.corrections),
    )
    for slug, topic in topics.items():
        edition.files[topic.path] = kind.topic_page(slug, whole, topic)
        yield
    for file in (*kind.extras, kind.index_page(whole), _manifest(edition)):
        edition.files[file.path] = file


def _manifest(edition: Edition) -> File:
    topics = defaultdict[str, list[str]](list)
    for topic, stories in edition.tree.items():
        for story in stories:
            topics[story.id].append(topic.name)
    text = io.StringIO()
    rows = csv.writer(text)
    rows.writerow(("file", "status", "topics", "date", "headline", "link"))
    rows.writerows(
        (
            edition.feed.format.entry(story).path,
            "corrected" if story.id in edition.corrections else "new",
            inert_cell(";".join(topics[story.id])),
            story.date,
            inert_cell(story.headline),
            story.link,
        )
        for story in edition.stories
    )
    return File(MANIFEST, text.getvalue().encode())

"""MarkUp and Index: an edition's stories and pages become files."""

import csv
import html
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from webstudy.runs.formatting import inert_cell
from webstudy.studies.feeds.editions.edition import Edition
from webstudy.studies.feeds.editions.files import File
from webstudy.studies.feeds.editions.filters import PICTURE
from webstudy.studies.feeds.editions.formats import Entry
from webstudy.studies.feeds.editions.media import MediaFile, is_on_the_web
from webstudy.studies.feeds.story import Copy, urn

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
    """Adds an entry for each story to the edition, and pauses after each."""
    for story in edition.stories:
        illustrated = _with_pictures(story, edition.pictures.get(story.id, {}))
        edition.entries[story.id] = edition.feed.format.entry(illustrated)
        yield


def _with_pictures(story: Copy, copies: Mapping[str, MediaFile]) -> Copy:
    """Points a story at the copies of its files, and drops those that a customer cannot reach."""
    if not copies and not story.attachments:
        return story

    def copied(picture: re.Match[str]) -> str:
        file = copies.get(html.unescape(picture[1]))
        return f'<img src="../{file.path}" alt="{picture[2]}"/>' if file else picture[0]

    attachments = []
    for attachment in story.attachments:
        file = copies.get(attachment.url)
        if file:
            attachments.append(
                attachment._replace(url=f"../{file.path}", media_type=file.media_type)
            )
        elif is_on_the_web(attachment.url):
            attachments.append(attachment)
    return replace(story, body=PICTURE.sub(copied, story.body), attachments=tuple(attachments))


def index(edition: Edition) -> Iterator[None]:
    """Adds the stories' files, the topic pages, the index, the manifest and the format's extras.

    It pauses after each story and each topic page.
    """
    feed = edition.feed
    kind = edition.feed.format
    topics = {
        topic.slug: TopicView(
            topic.title,
            kind.page_path(topic.slug),
            urn(f"{feed.name}/{topic.name}"),
            [edition.entries[story.id] for story in stories],
        )
        for topic, stories in edition.tree.items()
    }
    whole = EditionView(
        *(feed.title, edition.number, edition.date, urn(f"{feed.name}/")),
        *(list(topics.values()), list(edition.entries.values()), edition.corrections),
    )
    filed_under = edition.topics_by_story()
    for entry in whole.entries:
        its_topics = [topics[topic.slug] for topic in filed_under[entry.story.id]]
        edition.files[entry.path] = kind.story_page(whole, entry, its_topics)
        yield
    for slug, topic in topics.items():
        edition.files[topic.path] = kind.topic_page(slug, whole, topic)
        yield
    for file in (*kind.extras, kind.index_page(whole), _manifest(edition)):
        edition.files[file.path] = file


def _manifest(edition: Edition) -> File:
    topics = edition.topics_by_story()
    text = io.StringIO()
    rows = csv.writer(text)
    rows.writerow(("file", "status", "topics", "date", "headline", "link"))
    rows.writerows(
        (
            edition.entries[story.id].path,
            edition.status_of(story),
            inert_cell(";".join(topic.name for topic in topics[story.id])),
            story.date,
            inert_cell(story.headline),
            story.link,
        )
        for story in edition.stories
    )
    return File(MANIFEST, text.getvalue().encode())

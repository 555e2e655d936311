"""Makes an edition's archive: the work of the stages MarkUp, Index, CheckFeed and Aggregate.

Each of these is a generator that yields after every file, so that other editions get a turn.
"""

import csv
import html
import io
import re
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from webstudy.runs.formatting import escape_formula
from webstudy.studies.feeds.editions.edition import HELD, Edition, EditionEnded
from webstudy.studies.feeds.editions.files import EditionFile, FileInspection
from webstudy.studies.feeds.editions.filters import PICTURE
from webstudy.studies.feeds.editions.formats import RenderedStory
from webstudy.studies.feeds.media import MediaFile, is_web_url
from webstudy.studies.feeds.story import StoryCopy, urn

_MANIFEST_FILE = "manifest.csv"

_COMPRESSION = 6
_READABLE_FILE = 0o100644


class TopicView(NamedTuple):
    """A topic as a format's template sees it."""

    title: str
    path: str
    uri: str
    entries: list[RenderedStory]


class EditionView(NamedTuple):
    """An edition as a format's template sees it."""

    title: str
    number: int
    date: str
    uri: str
    topics: list[TopicView]
    entries: list[RenderedStory]
    corrections: set[str]


def mark_up_stories(edition: Edition) -> Iterator[None]:
    """Renders each story in the feed's format, into `edition.entries`."""
    for story in edition.stories:
        illustrated = _with_pictures(story, edition.pictures.get(story.id, {}))
        edition.entries[story.id] = edition.feed.format.entry(illustrated)
        yield


def _with_pictures(story: StoryCopy, copies: Mapping[str, MediaFile]) -> StoryCopy:
    """Points a story at the copies of its files, and drops those that a customer cannot reach."""
    if not copies and not story.attachments:
        return story

    def point_at_copy(picture: re.Match[str]) -> str:
        file = copies.get(html.unescape(picture[1]))
        return f'<img src="../{file.path}" alt="{picture[2]}"/>' if file else picture[0]

    attachments = []
    for attachment in story.attachments:
        file = copies.get(attachment.url)
        if file:
            attachments.append(
                attachment._replace(url=f"../{file.path}", media_type=file.media_type)
            )
        elif is_web_url(attachment.url):
            attachments.append(attachment)
    return replace(
        story, body=PICTURE.sub(point_at_copy, story.body), attachments=tuple(attachments)
    )


def add_pages(edition: Edition) -> Iterator[None]:
    """Fills `edition.files`: stories, topic pages, index, manifest and the format's extras."""
    feed = edition.feed
    feed_format = edition.feed.format
    topics = {
        topic.slug: TopicView(
            topic.title,
            feed_format.page_path(topic.slug),
            urn(f"{feed.name}/{topic.name}"),
            [edition.entries[story.id] for story in stories],
        )
        for topic, stories in edition.tree.items()
    }
    view = EditionView(
        title=feed.title,
        number=edition.number,
        date=edition.date,
        uri=urn(f"{feed.name}/"),
        topics=list(topics.values()),
        entries=list(edition.entries.values()),
        corrections=edition.corrections,
    )
    topics_by_story = edition.topics_by_story()
    for entry in view.entries:
        story_topics = [topics[topic.slug] for topic in topics_by_story[entry.story.id]]
        edition.files[entry.path] = feed_format.story_page(view, entry, story_topics)
        yield
    for slug, topic in topics.items():
        edition.files[topic.path] = feed_format.topic_page(slug, view, topic)
        yield
    for file in (*feed_format.extras, feed_format.index_page(view), _manifest(edition)):
        edition.files[file.path] = file


def _manifest(edition: Edition) -> EditionFile:
    topics = edition.topics_by_story()
    text = io.StringIO()
    rows = csv.writer(text)
    rows.writerow(("file", "status", "topics", "date", "headline", "link"))
    rows.writerows(
        (
            edition.entries[story.id].path,
            edition.status_of(story),
            escape_formula(";".join(topic.name for topic in topics[story.id])),
            story.date,
            escape_formula(story.headline),
            story.link,
        )
        for story in edition.stories
    )
    return EditionFile(_MANIFEST_FILE, text.getvalue().encode())


def check_edition(edition: Edition) -> Iterator[None]:
    """Raises `EditionEnded` for a malformed file, a dangling link, or anything left unlisted."""
    pictures = edition.picture_files()
    for path, file in edition.files.items():
        flaw = file.inspection.flaw
        if flaw:
            about = f' ("{file.headline}")' if file.headline else ""
            raise EditionEnded(HELD, f"{path}{about} {flaw}")
        for link in file.inspection.links:
            if link not in edition.files and link not in pictures:
                raise EditionEnded(HELD, f"{path} has a dangling link to {link}")
        yield
    feed_format = edition.feed.format
    in_index = set(_inspect(edition, feed_format.page_path()).links)
    for topic, stories in edition.tree.items():
        path = feed_format.page_path(topic.slug)
        if path not in in_index:
            raise EditionEnded(
                HELD, f"{feed_format.page_path()} is incomplete: it lacks the topic {topic.name}"
            )
        page = _inspect(edition, path)
        listed = {*page.links, *page.entries}
        for entry in (edition.entries[story.id] for story in stories):
            _inspect(edition, entry.path)
            if entry.path not in listed and entry.story.uri not in listed:
                raise EditionEnded(HELD, f'{path} is incomplete: it lacks "{entry.story.headline}"')


def _inspect(edition: Edition, path: str) -> FileInspection:
    if path not in edition.files:
        raise EditionEnded(HELD, f"the feed is incomplete: it lacks {path}")
    return edition.files[path].inspection


def _write_zip(
    path: Path, files: Iterable[EditionFile | MediaFile], moment: datetime
) -> Iterator[None]:
    when = moment.timetuple()[:6]
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            member = zipfile.ZipInfo(file.path, when)
            member.external_attr = _READABLE_FILE << 16
            # Pictures, sound and video are compressed already.
            method = zipfile.ZIP_DEFLATED if isinstance(file, EditionFile) else zipfile.ZIP_STORED
            archive.writestr(member, file.data, method, _COMPRESSION)
            yield


def _write_tar(
    path: Path, files: Iterable[EditionFile | MediaFile], moment: datetime
) -> Iterator[None]:
    with tarfile.open(path, "w:gz", compresslevel=_COMPRESSION) as archive:
        for file in files:
            member = tarfile.TarInfo(file.path)
            data = file.data
            member.size = len(data)
            member.mtime = int(moment.timestamp())
            archive.addfile(member, io.BytesIO(data))
            yield


ARCHIVE_WRITERS = {"zip": _write_zip, "tar.gz": _write_tar}

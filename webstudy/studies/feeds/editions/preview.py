"""What a dry run shows: each story that a feed would get, and each that is kept back from it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from webstudy.runs.terminal import Terminal
from webstudy.studies.feeds.editions.edition import Edition

PREVIEW = "preview.csv"

_FEEDS_ON_THE_TERMINAL = 10
_STORIES_ON_THE_TERMINAL = 20


class PreviewRow(NamedTuple):
    """A row of preview.csv. `status` is as in the manifest, or says why a story is kept back."""

    feed: str
    status: str
    id: str
    headline: str
    topics: str
    date: str
    source: str
    source_id: str
    embargo: str
    expires: str


Preview = dict[str, list[PreviewRow]]
"""The rows of each feed, in the order of its edition."""


def preview_of(editions: Iterable[Edition]) -> Preview:
    return {edition.feed.name: list(_rows(edition)) for edition in editions}


def show_preview(preview: Preview, terminal: Terminal) -> None:
    """Prints the first stories of the first feeds."""
    terminal.say("This is a dry run: nothing was sent, and nothing is remembered.")
    feeds = {feed: rows for feed, rows in preview.items() if rows}
    for feed, rows in list(feeds.items())[:_FEEDS_ON_THE_TERMINAL]:
        terminal.say(f"{feed}:")
        for row in rows[:_STORIES_ON_THE_TERMINAL]:
            topics = f" [{row.topics}]" if row.topics else ""
            terminal.say(f"- {row.status} {row.id} {row.headline}{topics}")
        if len(rows) > _STORIES_ON_THE_TERMINAL:
            terminal.say(f"… and {len(rows) - _STORIES_ON_THE_TERMINAL:,} more in {PREVIEW}")
    if len(feeds) > _FEEDS_ON_THE_TERMINAL:
        terminal.say(f"The other feeds are in {PREVIEW}.")


def _rows(edition: Edition) -> Iterator[PreviewRow]:
    topics = edition.topics_by_story()
    going = ((edition.status_of(story), story) for story in edition.stories)
    for status, story in (*going, *edition.kept_back):
        yield PreviewRow(
            *(edition.feed.name, status, story.id, story.headline),
            *(";".join(topic.name for topic in topics.get(story.id, ())), story.date),
            *(story.origin, story.guid, story.embargo, story.expires),
        )

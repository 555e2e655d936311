"""CheckFeed: keeps back a feed that is not well formed, has a dangling link or is incomplete."""

from collections.abc import Iterator

from webstudy.studies.feeds.editions.edition import HELD, Edition, Ended
from webstudy.studies.feeds.editions.files import Inspection


def check(edition: Edition) -> Iterator[None]:
    """Inspects an edition, and raises `Ended` at the first flaw. It pauses after each file."""
    pictures = edition.picture_files()
    for path, file in edition.files.items():
        flaw = file.inspection.flaw
        if flaw:
            about = f' ("{file.headline}")' if file.headline else ""
            raise Ended(HELD, f"{path}{about} {flaw}")
        for link in file.inspection.links:
            if link not in edition.files and link not in pictures:
                raise Ended(HELD, f"{path} has a dangling link to {link}")
        yield
    kind = edition.feed.format
    in_index = set(_inspection(edition, kind.page_path()).links)
    for topic, stories in edition.tree.items():
        path = kind.page_path(topic.slug)
        if path not in in_index:
            raise Ended(HELD, f"{kind.page_path()} is incomplete: it lacks the topic {topic.name}")
        page = _inspection(edition, path)
        listed = {*page.links, *page.entries}
        for entry in (edition.entries[story.id] for story in stories):
            _inspection(edition, entry.path)
            if entry.path not in listed and entry.story.uri not in listed:
                raise Ended(HELD, f'{path} is incomplete: it lacks "{entry.story.headline}"')


def _inspection(edition: Edition, path: str) -> Inspection:
    if path not in edition.files:
        raise Ended(HELD, f"the feed is incomplete: it lacks {path}")
    return edition.files[path].inspection

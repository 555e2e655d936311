"""Finds the story of a kill in words, which is often an advisory with an id of its own."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from webstudy.items import Problem
from webstudy.runs.formatting import printable
from webstudy.studies.feeds.desk.identity import digest
from webstudy.studies.feeds.readers.articles import have_same_words
from webstudy.studies.feeds.readers.documents import Document
from webstudy.studies.feeds.state import FeedState
from webstudy.studies.feeds.story import Story


def aim_kills(
    state: FeedState, documents: list[Document], source_of: Callable[[str], str]
) -> Iterator[Document]:
    """Gives a kill in words the id of the one earlier story of its source that has its headline.

    A kill that has the id of a story keeps it. One that may be news, and has the headline of no
    earlier story, is only held.
    """
    for document in documents:
        if not document.kills_in_words:
            yield document
            continue
        source = source_of(document.origin)
        aimed = {}
        problems = list(document.problems)
        for kill in document.kills_in_words:
            earlier = [
                story
                for origin, file_time, story in _stories_like(kill, state, documents)
                if source_of(origin) == source
                and (
                    _id_of(story) == _id_of(kill) != ""
                    or (file_time <= document.file_time and not _is_dated_after(story, kill))
                )
            ]
            targets = {_id_of(story) or story.link: story for story in earlier}
            aimed[kill] = kill
            held = document.held_unless_aimed.get(kill)
            if held and not any(have_same_words(x.headline, kill.headline) for x in earlier):
                aimed[kill] = held
                what = f'"{held.headline}" may be a kill, so it is held back'
                problems.append(Problem(printable(document.origin), printable(what)))
            elif len(targets) == 1 and not targets.keys() & {_id_of(kill), ""}:
                [target] = targets.values()
                aimed[kill] = replace(
                    kill, guid=target.guid, series=target.series, link=target.link, serial=0
                )
        stories = [aimed.get(story, story) for story in document.stories]
        kills = [story for story in aimed.values() if story.is_withdrawn]
        yield document._replace(stories=stories, kills_in_words=kills, problems=problems)


def _is_dated_after(story: Story, kill: Story) -> bool:
    """A feed has a kill and its substitute in one file, so only their dates tell the order."""
    return story.published > (kill.updated or kill.published) > ""


def _id_of(story: Story) -> str:
    return story.series or story.guid


def _stories_like(
    kill: Story, state: FeedState, documents: list[Document]
) -> Iterator[tuple[str, float, Story]]:
    """Yields the origin, file time and story of all that have a kill's id, or else its headline."""
    for document in documents:
        for story in document.stories:
            has_its_id = _id_of(story) == _id_of(kill) != ""
            fits = has_its_id or have_same_words(story.headline, kill.headline)
            if fits and not story.is_withdrawn:
                yield document.origin, document.file_time, story
    rows = (
        state.rows("series", kill.series) if kill.series else state.rows("guid", digest(kill.guid))
    )
    rows = [row for row in rows if not row.is_an_early_kill]
    if not rows:  # this search is slow
        for story_id, *_, headline in state.names_of_removed_copies():
            if have_same_words(headline, kill.headline):
                rows += (row for row in state.rows("story", story_id) if not row.is_an_early_kill)
    for row in rows:
        story = state.stored_story(row)
        series = row.series if row.series != story.guid else ""
        yield row.origin, row.written, replace(story, series=series)


def kills_without_a_story(state: FeedState, documents: list[Document]) -> Iterator[Problem]:
    """Yields a problem for each kill in words that has withdrawn nothing but itself."""
    worded = {(each.origin, kill.guid) for each in documents for kill in each.kills_in_words}
    for row in state.kills() if worded else ():
        kill = state.stored_story(row)
        is_alone = row.is_an_early_kill and len(state.rows("story", row.story)) == 1
        if is_alone and (row.origin, kill.guid) in worded:
            what = (
                f'"{kill.headline}" is a kill in words, and is held back. Which story it means'
                " is not clear: withdraw that in the editors' file"
            )
            yield Problem(printable(row.origin), printable(what))

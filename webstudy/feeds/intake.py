"""Takes the stories of a run into the state: which are new, corrected or killed."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from webstudy.feeds.copies import Copies
from webstudy.feeds.identity import marks_of
from webstudy.feeds.kills import Kills
from webstudy.feeds.reading import Document
from webstudy.feeds.state import State
from webstudy.feeds.versions import Told


def take(state: State, documents: Iterable[Document], is_read: Callable[[str], bool]) -> list[str]:
    """Stores the stories of the documents, all in one transaction, and gives notes for the report.

    `is_read` says whether the configuration still has a source for an origin.
    """
    by_key, by_id, notices = defaultdict[str, list[Told]](list), dict[str, Told](), []
    now = time.time()
    for document in documents:
        for story, marks in marks_of(document):
            told = Told(story, marks, document.origin, min(document.written, now))
            if story.is_withdrawn:
                notices.append(told)
            else:
                by_key[marks.copy].append(told)
                by_id[marks.id_in_source] = told
    kills = Kills(state, Copies(state, is_read))
    with state.transaction():
        for notice in notices:
            by_key[kills.key_of(notice, by_key, by_id)].append(notice)
        for key, versions in by_key.items():
            kills.take(key, versions)
    return kills.notes

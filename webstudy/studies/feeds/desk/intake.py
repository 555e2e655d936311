"""Takes the stories of a run into the state: which are new, corrected or killed."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

from webstudy.studies.feeds.desk.copies import Copies
from webstudy.studies.feeds.desk.identity import marks_of
from webstudy.studies.feeds.desk.kills import Kills
from webstudy.studies.feeds.desk.targets import Targets
from webstudy.studies.feeds.desk.versions import Told
from webstudy.studies.feeds.reading import Document
from webstudy.studies.feeds.state import State
from webstudy.studies.feeds.story import Story


def take(state: State, documents: Iterable[Document], source_of: Callable[[str], str]) -> list[str]:
    """Stores the stories of the documents, all in one transaction, and gives notes for the report.

    `source_of` names the source of an origin, unless the configuration no longer has one.
    """
    by_key = defaultdict[str, list[Told]](list)
    notices = []
    now = time.time()
    for document in documents:
        for story, marks in marks_of(document):
            told = Told(story, marks, document.origin, min(document.written, now))
            if story.is_withdrawn:
                notices.append(told._replace(story=_with_a_supplier(story, document)))
            else:
                by_key[marks.copy].append(told)
    targets = Targets(state, chain(*by_key.values()), source_of)
    kills = Kills(state, Copies(state, source_of))
    with state.transaction():
        targets.hand_over_early_kills()
        for notice in notices:
            for key in targets.keys_for(notice):
                by_key[key].append(notice)
        for key, versions in by_key.items():
            kills.take(key, versions)
    return list(dict.fromkeys(kills.notes))


def _with_a_supplier(kill: Story, document: Document) -> Story:
    """Gives a feed's tombstone the feed's name, so that it spares other feeds in the folder."""
    if kill.supplier or document.scope != document.origin:
        return kill
    return replace(kill, supplier=next((x.supplier for x in document.stories if x.supplier), ""))

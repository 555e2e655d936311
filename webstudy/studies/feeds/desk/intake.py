"""Takes the documents of a run into the state."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

from webstudy.studies.feeds.desk.copies import CopyWriter
from webstudy.studies.feeds.desk.identity import fingerprint_stories
from webstudy.studies.feeds.desk.kills import KillMatcher, KillWriter
from webstudy.studies.feeds.desk.versions import IncomingCopy
from webstudy.studies.feeds.readers.documents import Document
from webstudy.studies.feeds.state import FeedState
from webstudy.studies.feeds.story import Story


def store_documents(
    state: FeedState, documents: Iterable[Document], source_of: Callable[[str], str]
) -> list[str]:
    """Stores the stories and kills of a run in one transaction, and returns notes on the kills.

    Everything is first grouped by key, so that a story, its corrections and its kill are judged
    together, whichever files they are in. `source_of` names the source of an origin, or returns ""
    if that is no longer configured.
    """
    by_key = defaultdict[str, list[IncomingCopy]](list)
    kills = []
    now = time.time()
    for document in documents:
        file_time = min(document.file_time, now)
        for story, fingerprints in fingerprint_stories(document):
            incoming = IncomingCopy(story, fingerprints, document.origin, file_time)
            if story.is_withdrawn:
                kills.append(incoming._replace(story=_with_supplier(story, document)))
            else:
                by_key[fingerprints.key].append(incoming)

    matcher = KillMatcher(state, chain(*by_key.values()), source_of)
    writer = KillWriter(state, CopyWriter(state, source_of))
    with state.transaction():
        matcher.move_early_kills()
        for kill in kills:
            for key in matcher.keys_for(kill):
                by_key[key].append(kill)
        for key, group in by_key.items():
            writer.store(key, group)
    return list(dict.fromkeys(writer.notes))


def _with_supplier(kill: Story, document: Document) -> Story:
    """Gives a kill in an RSS or Atom feed the supplier of that feed's stories.

    Atom's `deleted-entry` names no supplier. Without one, a paper's kill of its item 7 would also
    kill item 7 of every other feed in the same folder.
    """
    if kill.supplier or not document.is_a_feed:
        return kill
    suppliers = (story.supplier for story in document.stories if story.supplier)
    return replace(kill, supplier=next(suppliers, ""))

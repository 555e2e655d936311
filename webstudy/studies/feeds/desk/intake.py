"""Takes the documents of a run into the state."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from webstudy.studies.feeds.desk.copies import CopyWriter
from webstudy.studies.feeds.desk.identity import fingerprint_stories
from webstudy.studies.feeds.desk.kills import KillWriter
from webstudy.studies.feeds.desk.matching import StoryMatcher
from webstudy.studies.feeds.desk.versions import IncomingCopy, oldest_first
from webstudy.studies.feeds.readers.documents import Document
from webstudy.studies.feeds.state import FeedState
from webstudy.studies.feeds.story import Story


def store_documents(
    state: FeedState, documents: Iterable[Document], source_of: Callable[[str], str]
) -> list[str]:
    """Stores the stories and kills of a run in one transaction, and returns notes on the kills.

    What a source has under one id is taken oldest first, as if each had had a run of its own.
    `source_of` names the source of an origin, or returns "" if that is no longer configured.
    """
    by_id = defaultdict[tuple[str, str], list[IncomingCopy]](list)
    now = time.time()
    for document in documents:
        source = source_of(document.origin)
        file_time = min(document.file_time, now)
        for story, fingerprints in fingerprint_stories(document):
            told = _with_supplier(story, document) if story.is_withdrawn else story
            incoming = IncomingCopy(told, fingerprints, document.origin, file_time)
            by_id[source, fingerprints.series or fingerprints.name].append(incoming)

    matcher = StoryMatcher(state, source_of)
    kills = KillWriter(state, matcher, source_of)
    copies = CopyWriter(state, matcher, kills, source_of)
    with state.transaction():
        for group in by_id.values():
            # Files stay in their folders, so most kills were applied in an earlier run.
            pending = [x for x in oldest_first(group) if not x.story.status or kills.renew(x)]
            for position, incoming in enumerate(pending, 1):
                if incoming.story.is_withdrawn:
                    kills.store(incoming)
                else:
                    copies.store(incoming, following=pending[position:])
        kills.extend_to_reprints()
    return list(dict.fromkeys(kills.notes))


def _with_supplier(kill: Story, document: Document) -> Story:
    """Gives a kill in an RSS or Atom feed the supplier of that feed's stories.

    Atom's `deleted-entry` names no supplier. Without one, a paper's kill of its item 7 would also
    kill item 7 of every other feed in the same folder.
    """
    if kill.supplier or not document.is_a_feed:
        return kill
    suppliers = (story.supplier for story in document.stories if story.supplier)
    return replace(kill, supplier=next(suppliers, ""))

"""Finds the copies that a kill is meant for."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from webstudy.studies.feeds.desk.identity import copy_key
from webstudy.studies.feeds.desk.versions import Told
from webstudy.studies.feeds.state import State
from webstudy.studies.feeds.story import Story


class Targets:
    """Matches kills and stories by their id within a source, unless they name different suppliers.

    A copy's key depends on its supplier and its format too, so a kill's own key may be another.
    """

    def __init__(
        self, state: State, stories: Iterable[Told], source_of: Callable[[str], str]
    ) -> None:
        """`stories` are those that are in the sources now."""
        self._state = state
        self._source_of = source_of
        self._by_guid = defaultdict[str, list[Told]](list)
        for told in stories:
            if told.marks.guid:
                self._by_guid[told.marks.guid].append(told)

    def hand_over_early_kills(self) -> None:
        """Moves each stored kill that has overtaken its story to the key of that story."""
        state = self._state
        for row in state.early_kills():
            kill = state.gist(row)
            if row.key != copy_key(row.scope, kill.guid):  # it has made way for a later story
                continue
            fresh = self._by_guid.get(row.guid, ())
            if any(told.marks.copy == row.key for told in fresh):
                continue
            for told in fresh:
                is_new = not state.row(told.marks.copy)
                if is_new and self._fit(row.origin, kill, told.origin, told.story):
                    state.put(row._replace(scope=told.marks.scope), kill)
                    state.move(row.key, told.marks.copy)
                    break

    def keys_for(self, kill: Told) -> list[str]:
        """Returns the keys of the copies that a kill is for, or its own if there are none.

        If it fits the stories of several suppliers, it is for all, since to send a killed story is
        worse than to keep one back.
        """
        marks = kill.marks
        state = self._state
        if not marks.guid:
            return [marks.copy]
        fresh = self._by_guid.get(marks.guid, ())
        stored = [row for row in state.rows("guid", marks.guid) if not row.is_an_early_kill]
        if marks.scope in (*(x.marks.scope for x in fresh), *(row.scope for row in stored)):
            return [marks.copy]
        stored = [x for x in stored if self._fit(kill.origin, kill.story, x.origin, state.gist(x))]
        # A kill that stays in its folder keeps to its story, whatever else gets that id later.
        scopes = [
            row.scope
            for row in stored
            if row.status and (row.origin, row.written) == (kill.origin, kill.written)
        ]
        if not scopes:
            scopes += (row.scope for row in stored)
            fitting = (x for x in fresh if self._fit(kill.origin, kill.story, x.origin, x.story))
            scopes += (told.marks.scope for told in fitting)
        return [copy_key(x, kill.story.guid) for x in dict.fromkeys(scopes)] or [marks.copy]

    def _fit(self, kill_origin: str, kill: Story, origin: str, story: Story) -> bool:
        suppliers = {each.supplier.casefold() for each in (kill, story)} - {""}
        return len(suppliers) <= 1 and self._source_of(kill_origin) == self._source_of(origin)

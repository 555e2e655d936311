"""FeedPump: decides the order in which the editions are made."""

import asyncio
from bisect import bisect_left
from collections import deque
from collections.abc import Mapping

from webstudy.studies.feeds.editions.edition import Edition

LANES = (100, 1000)
"""The most stories of a feed in each lane but the last."""


class Pump:
    """Queues editions of like size in one lane, by priority and then by size.

    Each lane works on one edition at a time. The lanes run side by side, so small feeds pass big
    ones.
    """

    def __init__(self, sizes: Mapping[Edition, int]) -> None:
        self._absent = set(sizes)
        self._turns = {edition: asyncio.Future[None]() for edition in sizes}
        self._lane_of = {edition: bisect_left(LANES, size) for edition, size in sizes.items()}
        self._lanes = [deque[Edition]() for _ in range(len(LANES) + 1)]
        for edition in sorted(sizes, key=lambda each: (-each.feed.priority, sizes[each])):
            self._lanes[self._lane_of[edition]].append(edition)

    def turn_of(self, edition: Edition) -> asyncio.Future[None]:
        """Returns a future that is done when the edition may start.

        No turn comes before all have asked, or the first would keep the others from asking.
        """
        self._absent.remove(edition)
        if not self._absent:
            heads = (lane[0] for lane in self._lanes if lane)
            for head in sorted(heads, key=lambda each: -each.feed.priority):
                self._turns[head].set_result(None)
        return self._turns[edition]

    def make_way(self, edition: Edition) -> None:
        """Gives the turn to the next edition in this one's lane, if this one has it."""
        lane = self._lanes[self._lane_of[edition]]
        if lane and lane[0] is edition and self._turns[edition].done():
            lane.popleft()
            if lane:
                self._turns[lane[0]].set_result(None)

    def has_smaller_beside(self, edition: Edition) -> bool:
        """Says whether a lane of smaller feeds still has work to do."""
        return any(self._lanes[: self._lane_of[edition]])

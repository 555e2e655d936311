"""Runs the surveys of all pending names, a bounded number at a time."""

import asyncio
import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

from webstudy.items import SurveyedName
from webstudy.runs.errors import CannotContinue
from webstudy.services.scope import Queue
from webstudy.studies.census.live.outage import OutageWatch
from webstudy.studies.census.live.survey import Survey
from webstudy.studies.census.names import Target

logger = logging.getLogger(__name__)

LONG_QUEUE = 10
"""A new name is put aside if this many requests already wait for its server."""
SURVEYS_FOR_A_BUSY_SERVER = 40
UNFINISHED_FOR_EACH_PLACE = 10
"""No new name is begun while this many times `at_once` wait to be asked again."""

_TICK = 0.25


class SurveyScheduler:
    """Keeps up to `at_once` surveys at work, and pauses them while our network is in doubt.

    A survey that waits, for its next round or for a busy server, gives its place to another.
    `waiting` says how many requests wait for a server. With no `watch`, nothing is held back.
    """

    def __init__(
        self,
        survey_of: Callable[[Target], Survey],
        waiting: Callable[[], int],
        watch: OutageWatch | None,
        at_once: int,
    ) -> None:
        self._survey_of = survey_of
        self._waiting = waiting
        self._watch = watch
        self._at_once = at_once
        self._results: deque[SurveyedName] = deque()
        self._rounds: set[asyncio.Task[None]] = set()
        self._pausing: dict[Survey, asyncio.TimerHandle] = {}
        self._due: deque[Survey] = deque()
        self._aside: defaultdict[Queue, deque[Target]] = defaultdict(deque)
        self._taken_from_aside: Counter[Queue] = Counter()
        self._probe: asyncio.Task[None] | None = None
        self._woken = asyncio.Event()
        self._fault: CannotContinue | None = None
        self._started = 0
        self._stopped = False

    async def run(self, targets: Iterator[Target]) -> AsyncIterator[SurveyedName]:
        """Surveys the targets and yields each result when it is ready to be stored.

        It raises `CannotContinue` if our network is down or this machine cannot fetch.
        """
        watch = self._watch
        try:
            while not self._stopped:
                self._woken.clear()
                for survey in watch.cleared() if watch else ():
                    self._pause_or_finish(survey)
                while self._results:
                    yield self._results.popleft()
                if self._fault:
                    raise self._fault
                if self._probe is None or self._probe.done():
                    self._fill(targets)
                    is_idle = not (self._rounds or self._pausing or self._aside)
                    if watch and watch.is_in_doubt(is_idle):
                        self._probe = self._task(watch.settle(), "the network check")
                    elif is_idle and not self._results:
                        return
                elif watch and not watch.is_in_doubt(nothing_else_to_do=False):
                    self._fill(targets)  # others answered while the witness is slow
                tick = asyncio.get_running_loop().call_later(_TICK, self._woken.set)
                await self._woken.wait()
                tick.cancel()
        finally:
            self._stop()

    def _stop(self) -> None:
        """Cancels the unfinished surveys. Their names stay pending, for a resume to pick up."""
        self._stopped = True
        for unfinished in filter(None, (*self._rounds, *self._pausing.values(), self._probe)):
            unfinished.cancel()

    def _fill(self, targets: Iterator[Target]) -> None:
        """Starts what there is room for: later rounds, then names put aside, then new names."""
        room = self._at_once + min(self._waiting(), 2 * self._at_once) - len(self._rounds)
        while self._due and room > 0:
            self._start(self._due.popleft())
            room -= 1
        for queue in list(self._aside):
            if room > 0 and self._has_room(queue):
                self._start_from_aside(queue)
                room -= 1
        while room > 0 and self._may_begin_a_name():
            target = next(targets, None)
            if target is None:
                return
            self._started += 1
            self._start(self._survey_of(target), LONG_QUEUE)
            room -= 1

    def _has_room(self, queue: Queue) -> bool:
        is_short = queue.waiting < LONG_QUEUE
        return is_short and self._taken_from_aside[queue] < SURVEYS_FOR_A_BUSY_SERVER

    def _may_begin_a_name(self) -> bool:
        unfinished = len(self._pausing) + len(self._due) + (self._watch.held if self._watch else 0)
        has_room = unfinished < UNFINISHED_FOR_EACH_PLACE * self._at_once
        return has_room and (not self._watch or self._watch.may_start(self._started))

    def _start_from_aside(self, queue: Queue) -> None:
        task = self._start(self._survey_of(self._aside[queue].popleft()))
        self._taken_from_aside[queue] += 1
        task.add_done_callback(lambda _: self._taken_from_aside.subtract([queue]))
        if not self._aside[queue]:
            del self._aside[queue]

    def _start(self, survey: Survey, gives_way_from: int | None = None) -> asyncio.Task[None]:
        task = self._task(self._round(survey, gives_way_from), survey.target.name)
        self._rounds.add(task)
        task.add_done_callback(self._rounds.discard)
        return task

    def _task(self, work: Awaitable[None], about: str) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[None]) -> None:
            self._woken.set()
            if task.cancelled():  # downloads are cancelled when the spider closes
                self._stopped = True
                return
            error = task.exception()
            if isinstance(error, CannotContinue):
                self._fault = self._fault or error
            elif error:
                logger.error("Error in %s, which is left pending", about, exc_info=error)
                if task is self._probe:
                    self._fault = CannotContinue(f"the network check failed: {error}")

        task = asyncio.ensure_future(work)
        task.add_done_callback(ended)
        return task

    async def _round(self, survey: Survey, gives_way_from: int | None) -> None:
        watch = self._watch
        asked_at = time.monotonic()
        had_answered = survey.answered_from
        crowd = await survey.land(gives_way_from)
        if crowd:
            self._aside[crowd].append(survey.target)
            return
        if watch and survey.answered_from and not had_answered:
            watch.answered(survey.answered_from, asked_at)
            self._woken.set()
        await survey.explore()
        unanswered_at = survey.retries.unanswered_at
        is_in_doubt = watch and unanswered_at and not watch.was_up_since(unanswered_at)
        # Until some host has answered, the surveys themselves are our only test of the network.
        if watch and is_in_doubt and (watch.has_witnesses or survey.retries.next_pause() is None):
            watch.hold(survey)
        else:
            self._pause_or_finish(survey)

    def _pause_or_finish(self, survey: Survey) -> None:
        pause = survey.retries.next_pause()
        if pause is None:
            self._results.append(survey.result())
            return
        survey.retries.begin_round()
        self._pausing[survey] = asyncio.get_running_loop().call_later(pause, self._wake, survey)

    def _wake(self, survey: Survey) -> None:
        del self._pausing[survey]
        self._due.append(survey)
        self._woken.set()

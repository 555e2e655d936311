"""Runs the surveys of all pending names, a bounded number at a time."""

import asyncio
import heapq
import itertools
import logging
import sys
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from webstudy.items import SurveyedName
from webstudy.runs.errors import CannotContinue
from webstudy.runs.tasks import TaskPool
from webstudy.services.scope import ServerQueue
from webstudy.studies.census.live.outage import OutageWatch
from webstudy.studies.census.live.retries import now
from webstudy.studies.census.live.survey import Survey
from webstudy.studies.census.names import Target

logger = logging.getLogger(__name__)

LONG_QUEUE = 10
"""A new name is deferred if this many requests already wait for its server."""
MAX_SURVEYS_PER_BUSY_SERVER = 40
"""How many of the names that were deferred for one server may be in their first round at once."""
MAX_BACKLOG_PER_SLOT = 10
"""No new name is begun while this many times `slots` surveys wait for their next round."""

_POLL_SECONDS = 0.25  # the servers' queues and the outage watch change without a task ending
_DEFAULT_SLOTS = 1000
_RESERVED_FILES = 32
# A survey may hold its connection, an idle one, a DNS look-up, and one that is still closing.
_FILES_PER_SURVEY = 4


class _Round(NamedTuple):
    """One round of a survey, as a job in the pool."""

    survey: Survey
    deferred_for: ServerQueue | None = None
    """The queue of the busy server, if the name had to wait for one before this round."""


class SurveyScheduler:
    """Keeps up to `slots` surveys at work, and starts none while our network is in doubt.

    A survey that waits, for its next round or for a busy server, gives its slot to another.
    `waiting_requests` returns how many requests wait for a server. With no `watch`, every failure
    is believed.
    """

    def __init__(
        self,
        new_survey: Callable[[Target], Survey],
        waiting_requests: Callable[[], int],
        watch: OutageWatch | None,
        slots: int,
    ) -> None:
        self._new_survey = new_survey
        self._waiting_requests = waiting_requests
        self._watch = watch
        self._slots = slots
        self._pool: TaskPool[_Round | None, ServerQueue | None] = TaskPool(slots)
        """The running rounds, and with the job None the probe of the network."""
        self._is_probing = False
        self._paused: list[tuple[float, int, Survey]] = []
        """A heap of the surveys that need another round, by when it is due."""
        self._tiebreakers = itertools.count()
        self._deferred: defaultdict[ServerQueue, deque[Target]] = defaultdict(deque)
        self._running_deferred: Counter[ServerQueue] = Counter()
        self._results: deque[SurveyedName] = deque()
        self._names_started = 0

    async def run(self, targets: Iterator[Target]) -> AsyncIterator[SurveyedName]:
        """Surveys the targets, and yields each result when it is ready to be stored.

        It raises `CannotContinue` if our network is down or this machine cannot fetch. However it
        ends, the names of unfinished surveys stay pending, for a resume to pick up.
        """
        with self._pool:
            while True:
                for survey in self._watch.release() if self._watch else ():
                    self._pause_or_finish(survey)
                while self._results:
                    yield self._results.popleft()
                self._start_tasks(targets)
                if self._is_idle:
                    return
                try:
                    async with asyncio.timeout(self._seconds_to_wait()):
                        job, task = await self._pool.next_finished()
                except TimeoutError:
                    continue
                if task.cancelled():  # downloads are cancelled when the spider closes
                    return
                if job is None:
                    self._end_probe(task)
                else:
                    self._end_round(job, task)

    @property
    def _is_idle(self) -> bool:
        return not (self._pool or self._paused or self._deferred)

    def _seconds_to_wait(self) -> float:
        until_due = self._paused[0][0] - now() if self._paused else 0
        return min(until_due, _POLL_SECONDS) if until_due > 0 else _POLL_SECONDS

    def _start_tasks(self, targets: Iterator[Target]) -> None:
        """Starts the rounds that there is room for, and a probe if held surveys need one."""
        watch = self._watch
        # A slow probe must hold up nothing once other hosts have answered.
        if not (watch and self._is_probing and watch.is_overdue):
            self._start_rounds(targets)
        if not watch or not watch.held_count or self._is_probing:
            return
        if watch.is_overdue or self._is_idle:
            self._is_probing = True
            self._pool.start(None, watch.probe())

    def _start_rounds(self, targets: Iterator[Target]) -> None:
        """Fills the pool: first with retries, then with deferred names, then with new ones."""
        pool = self._pool
        # A survey that waits for a server costs little, so it is given an extra slot.
        extra_slots = min(self._waiting_requests(), 2 * self._slots)
        pool.size = self._slots + extra_slots + self._is_probing
        while pool.room and self._paused and self._paused[0][0] <= now():
            _, _, survey = heapq.heappop(self._paused)
            self._start(_Round(survey))
        for queue in list(self._deferred):
            if pool.room and self._server_has_room(queue):
                self._start_deferred(queue)
        while pool.room and self._may_begin_a_name():
            target = next(targets, None)
            if target is None:
                return
            self._names_started += 1
            self._start(_Round(self._new_survey(target)), LONG_QUEUE)

    def _server_has_room(self, queue: ServerQueue) -> bool:
        is_short = queue.waiting < LONG_QUEUE
        return is_short and self._running_deferred[queue] < MAX_SURVEYS_PER_BUSY_SERVER

    def _may_begin_a_name(self) -> bool:
        backlog = len(self._paused)
        if self._watch:
            if not self._watch.allows_another_name(self._names_started):
                return False
            backlog += self._watch.held_count
        return backlog < MAX_BACKLOG_PER_SLOT * self._slots

    def _start_deferred(self, queue: ServerQueue) -> None:
        target = self._deferred[queue].popleft()
        if not self._deferred[queue]:
            del self._deferred[queue]
        self._running_deferred[queue] += 1
        self._start(_Round(self._new_survey(target), queue))

    def _start(self, job: _Round, long_queue: int | None = None) -> None:
        self._pool.start(job, self._run_round(job.survey, long_queue))

    async def _run_round(self, survey: Survey, long_queue: int | None) -> ServerQueue | None:
        """Runs a round, or returns the server's queue if `long_queue` requests wait in it."""
        requested_at = now()
        had_answered = survey.answered_url is not None
        full_queue = await survey.find_home_page(long_queue)
        if full_queue is not None:
            return full_queue
        if self._watch and survey.answered_url and not had_answered:
            self._watch.note_first_answer(survey.answered_url, requested_at)
        await survey.count_pages()
        return None

    def _end_round(self, job: _Round, task: asyncio.Future[ServerQueue | None]) -> None:
        survey = job.survey
        if job.deferred_for is not None:
            self._running_deferred[job.deferred_for] -= 1
        try:
            full_queue = task.result()
            if full_queue is not None:
                self._deferred[full_queue].append(survey.target)
            elif not (self._watch and self._watch.hold_if_in_doubt(survey)):
                self._pause_or_finish(survey)
        except CannotContinue:
            raise
        except Exception:
            logger.exception("Error in %s, which is left pending", survey.target.name)

    def _end_probe(self, task: asyncio.Future[ServerQueue | None]) -> None:
        self._is_probing = False
        try:
            task.result()
        except CannotContinue:
            raise
        except Exception as error:
            logger.exception("Error in the network check")
            raise CannotContinue(f"the network check failed: {error}") from None

    def _pause_or_finish(self, survey: Survey) -> None:
        pause = survey.retries.plan_round()
        if pause is None:
            self._results.append(survey.result())
        else:
            heapq.heappush(self._paused, (now() + pause, next(self._tiebreakers), survey))


def available_slots(wanted: int) -> int:
    """Returns how many surveys can run at once without running out of file descriptors.

    That is `wanted` if the system allows it, and a `wanted` of 0 asks for as many as is sensible.
    The process's limit on open files is raised if need be. If it leaves no room for even one
    survey, `CannotContinue` is raised.
    """
    wanted = wanted or _DEFAULT_SLOTS
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = _RESERVED_FILES + _FILES_PER_SURVEY * wanted
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return wanted
    with suppress(ValueError, OSError):
        raised = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    possible = (soft - _RESERVED_FILES) // _FILES_PER_SURVEY
    if possible < 1:
        raise CannotContinue(f"only {soft} files may be open at once: raise `ulimit -n`")
    if possible < wanted:
        logger.warning("Surveying %d sites at once, since `ulimit -n` is %d", possible, soft)
    return possible

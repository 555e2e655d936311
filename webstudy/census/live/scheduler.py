"""Runs the surveys of all pending names, a bounded number at a time."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

from webstudy.census.live.outage import OutageWatch
from webstudy.census.live.survey import Survey
from webstudy.census.names import Target
from webstudy.items import SurveyedName
from webstudy.runs.errors import CannotContinue

logger = logging.getLogger(__name__)

_TICK = 0.5


class SurveyScheduler:
    """Keeps up to `at_once` surveys running, and pauses them while our network is in doubt.

    `is_outranked` says whether the site that a name lands on belongs to another name. With no
    `watch`, every result is believed as it is.
    """

    def __init__(
        self,
        survey_of: Callable[[Target], Survey],
        is_outranked: Callable[[str, str], bool],
        watch: OutageWatch | None,
        at_once: int,
    ) -> None:
        self._survey_of, self._is_outranked = survey_of, is_outranked
        self._watch, self._at_once = watch, at_once
        self._results: deque[SurveyedName] = deque()
        self._surveys: set[asyncio.Task[None]] = set()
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
                self._results.extend(watch.cleared() if watch else ())
                while self._results:
                    yield self._results.popleft()
                if self._fault:
                    raise self._fault
                if self._probe is None or self._probe.done():
                    self._start_surveys(targets)
                    if watch and watch.is_in_doubt(nothing_else_to_do=not self._surveys):
                        self._probe = self._task(watch.settle(), "the network check")
                    elif not self._surveys and not self._results:
                        return
                elif watch and not watch.is_in_doubt(nothing_else_to_do=False):
                    self._start_surveys(targets)  # others answered while the witness is slow
                tick = asyncio.get_running_loop().call_later(_TICK, self._woken.set)
                await self._woken.wait()
                tick.cancel()
        finally:
            self._stop()

    def _stop(self) -> None:
        """Cancels the unfinished surveys. Their names stay pending, for a resume to pick up."""
        self._stopped = True
        for task in filter(None, (*self._surveys, self._probe)):
            task.cancel()

    def _start_surveys(self, targets: Iterator[Target]) -> None:
        while len(self._surveys) < self._at_once:
            if self._watch and not self._watch.may_start(self._started):
                return
            second_tries = self._watch.second_tries if self._watch else None
            target = second_tries.popleft() if second_tries else next(targets, None)
            if target is None:
                return
            self._started += 1
            task = self._task(self._survey(target), target.name)
            self._surveys.add(task)
            task.add_done_callback(self._surveys.discard)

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

    async def _survey(self, target: Target) -> None:
        survey, asked_at = self._survey_of(target), time.monotonic()
        result = await survey.land()
        if self._watch and survey.answered_from:
            self._watch.answered(survey.answered_from, asked_at)
            self._woken.set()
        # If the site belongs to another name, this one is a duplicate and needs no pages.
        if result.outcome == "ok" and not self._is_outranked(result.name, result.landing_site):
            heard = self._watch.heard if self._watch else lambda: None
            result = await survey.explore(result, heard)
        if not self._watch or self._watch.admits(target, result, survey.silences):
            self._results.append(result)

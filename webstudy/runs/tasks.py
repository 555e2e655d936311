"""Runs a bounded number of coroutines at once, and hands each back as it ends."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Collection
from typing import Generic, Self, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class TaskPool(Generic[Job, Result]):
    """The running tasks of a scheduler, each with the job that it is for.

    The scheduler starts tasks while there is `room`, and then awaits `next_finished`. Unlike
    `asyncio.TaskGroup`, it may be used across a `yield`, and one task's error cancels no other.
    Leaving `with` cancels whatever still runs.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._jobs: dict[asyncio.Future[Result], Job] = {}
        self._finished: deque[asyncio.Future[Result]] = deque()
        self._has_finished = asyncio.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for task in self._jobs:
            task.cancel()

    def __len__(self) -> int:
        return len(self._jobs)

    @property
    def jobs(self) -> Collection[Job]:
        """The jobs that have been started and not yet handed back."""
        return self._jobs.values()

    @property
    def room(self) -> int:
        return max(0, self.size - len(self._jobs))

    def start(self, job: Job, work: Awaitable[Result]) -> None:
        task = asyncio.ensure_future(work)
        task.add_done_callback(self._note_finished)
        self._jobs[task] = job

    async def next_finished(self) -> tuple[Job, asyncio.Future[Result]]:
        """Waits for a task to end in any way. Cancelling this wait, as by a timeout, loses none."""
        while not self._finished:
            self._has_finished.clear()
            await self._has_finished.wait()
        task = self._finished.popleft()
        return self._jobs.pop(task), task

    def _note_finished(self, task: asyncio.Future[Result]) -> None:
        self._finished.append(task)
        self._has_finished.set()

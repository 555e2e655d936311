import asyncio

import pytest

from tests.fetching.virtual import VirtualLoop
from webstudy.runs.tasks import TaskPool


def run(work):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(work())


def test_tasks_come_back_as_they_end_and_a_timeout_loses_none():
    async def work():
        with TaskPool(2) as pool:
            pool.start("slow", asyncio.sleep(9, "s"))
            pool.start("quick", asyncio.sleep(3, "q"))
            assert (pool.room, list(pool.jobs)) == (0, ["slow", "quick"])
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(pool.next_finished(), 1)
            ended = [await pool.next_finished(), await pool.next_finished()]
            return [(job, task.result()) for job, task in ended], pool.room

    assert run(work) == ([("quick", "q"), ("slow", "s")], 2)


def test_leaving_the_pool_cancels_what_runs():
    async def work():
        task = asyncio.ensure_future(asyncio.sleep(9))
        with TaskPool(1) as pool:
            pool.start("a", task)
        await asyncio.wait([task])
        return task.cancelled()

    assert run(work)

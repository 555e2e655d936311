"""Keeps the parts of an index that were fetched last, for the names that need them next."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from functools import partial
from typing import Any


class Cache:
    """Holds up to `size` parts. Those who ask for one at the same time share one fetch."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._parts: OrderedDict[Hashable, asyncio.Task[bytes]] = OrderedDict()

    async def get(self, key: Hashable, fetch: Callable[[], Coroutine[Any, Any, bytes]]) -> bytes:
        task = self._parts.get(key)
        if task is None:
            task = self._parts[key] = asyncio.create_task(fetch())
            task.add_done_callback(partial(self._forget_if_failed, key))
            if len(self._parts) > self._size:
                self._parts.popitem(last=False)
        self._parts.move_to_end(key)
        # Only the end of the census cancels one who waits, and the fetch should end with it.
        return await task

    def _forget_if_failed(self, key: Hashable, task: asyncio.Task[bytes]) -> None:
        if (task.cancelled() or task.exception()) and self._parts.get(key) is task:
            del self._parts[key]

"""Finds every address of a name, and tells a name that has none from a look-up that failed."""

import asyncio
import errno
import socket
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from webstudy.fetching.client.errors import local_fault
from webstudy.fetching.client.messages import Fault
from webstudy.fetching.clock import within
from webstudy.pages.urls import literal_address

MAX_AGE = 300
_NO_SUCH_NAME = {socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME)}

Resolver = Callable[[str], Coroutine[Any, Any, list[str]]]
"""Gives a name's addresses, which are none if it does not exist, or raises `OSError`."""


class LookUps:
    """Keeps the addresses that were found, and makes one look-up for all who ask at once."""

    def __init__(self, resolver: Resolver, timeout: float, cache_size: int) -> None:
        self._resolver = resolver
        self._timeout = timeout
        self._cache_size = cache_size
        self._known: OrderedDict[str, tuple[float, list[str]]] = OrderedDict()
        self._running: dict[str, asyncio.Task[list[str] | Fault]] = {}

    async def addresses(self, hostname: str) -> list[str]:
        """Gives at least one address, or raises `Fault`."""
        if literal_address(hostname):
            return [hostname]
        expires, addresses = self._known.get(hostname, (0, []))
        if expires > time.monotonic():
            return addresses
        if hostname not in self._running:
            self._running[hostname] = asyncio.create_task(self._look_up(hostname))
        found = await asyncio.shield(self._running[hostname])
        if isinstance(found, Fault):
            raise Fault(found.kind, found.detail)
        return found

    def forget(self, hostname: str) -> None:
        self._known.pop(hostname, None)

    def close(self) -> None:
        for task in self._running.values():
            task.cancel()

    async def _look_up(self, hostname: str) -> list[str] | Fault:
        """Returns its fault, since by then nobody may be left to catch one."""
        try:
            with within(self._timeout):
                addresses = await self._resolver(hostname)
        except TimeoutError:
            return Fault("dns_error", f"the look-up of {hostname} took over {self._timeout:g} s")
        except OSError as error:
            detail = f"the look-up of {hostname} failed: {error.strerror or error}"
            return local_fault(error.errno) or Fault("dns_error", detail)
        finally:
            del self._running[hostname]
        if not addresses:
            return local_fault() or Fault("dns", f"{hostname} has no address")
        self.forget(hostname)
        self._known[hostname] = time.monotonic() + MAX_AGE, addresses
        if len(self._known) > self._cache_size:
            self._known.popitem(last=False)
        return addresses


async def ask_the_system(hostname: str) -> list[str]:
    """Looks a name up in a thread of its own, so that it never waits behind slow ones.

    The thread is a daemon, as a look-up cannot be cancelled and must not delay the exit.
    """
    loop = asyncio.get_running_loop()
    answer: asyncio.Future[list[str] | OSError] = loop.create_future()

    def settle(found: list[str] | OSError) -> None:
        if not answer.done():
            answer.set_result(found)

    def look_up() -> None:
        found = _blocking_look_up(hostname)
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(settle, found)

    try:
        threading.Thread(target=look_up, daemon=True).start()
    except RuntimeError:
        raise OSError(errno.ENOMEM, "no thread could be started") from None
    found = await answer
    if isinstance(found, OSError):
        raise found
    return found


def _blocking_look_up(hostname: str) -> list[str] | OSError:
    try:
        found = socket.getaddrinfo(hostname, None, type=socket.SOCK_STREAM)
    except UnicodeError:  # a label is empty or too long
        return []
    except OSError as error:
        return [] if error.errno in _NO_SUCH_NAME else error
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))

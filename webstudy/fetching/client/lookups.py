"""Finds every address of a name, and tells a name that has none from a look-up that failed."""

import asyncio
import errno
import socket
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from cachetools import TTLCache

from webstudy.fetching.client.errors import check_resources
from webstudy.fetching.client.messages import Fault, LocalFault
from webstudy.fetching.clock import within
from webstudy.pages.urls import literal_address

TTL_SECONDS = 300
_NO_SUCH_NAME = {socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME)}

Resolver = Callable[[str], Coroutine[Any, Any, list[str]]]
"""Gives a name's addresses, which are none if it does not exist, or raises `OSError`."""


class DnsCache:
    """Resolves host names, and caches the addresses. A `cache_size` of 0 caches nothing.

    Concurrent requests for one name share a look-up. A failure is never cached.
    """

    def __init__(self, resolver: Resolver, timeout: float, cache_size: int) -> None:
        self._resolver = resolver
        self._timeout = timeout
        self._cache: TTLCache[str, list[str]] = TTLCache(cache_size, TTL_SECONDS)
        self._running: dict[str, asyncio.Task[list[str] | Exception]] = {}

    async def addresses(self, hostname: str) -> list[str]:
        """Gives at least one address, or raises `Fault`."""
        if literal_address(hostname):
            return [hostname]
        cached = self._cache.get(hostname)
        if cached:
            return cached
        if hostname not in self._running:
            self._running[hostname] = asyncio.create_task(self._look_up(hostname))
        found = await asyncio.shield(self._running[hostname])
        if isinstance(found, Fault):
            raise Fault(found.kind, found.detail)
        if isinstance(found, Exception):
            raise found
        return found

    def forget(self, hostname: str) -> None:
        """Drops a cached answer, so that the next request looks the name up again."""
        self._cache.pop(hostname, None)

    def close(self) -> None:
        for task in self._running.values():
            task.cancel()

    async def _look_up(self, hostname: str) -> list[str] | Exception:
        """Returns an error in place of raising it, since every caller may be gone by then."""
        try:
            return await self._resolve(hostname)
        except Exception as error:
            return error
        finally:
            del self._running[hostname]

    async def _resolve(self, hostname: str) -> list[str] | Fault:
        try:
            with within(self._timeout):
                addresses = await self._resolver(hostname)
        except TimeoutError:
            return Fault("dns_error", f"the look-up of {hostname} took over {self._timeout:g} s")
        except OSError as error:
            check_resources(errno.ENOMEM if error.errno == socket.EAI_MEMORY else error.errno)
            detail = f"the look-up of {hostname} failed: {error.strerror or error}"
            return Fault("dns_error", detail)
        if not addresses:
            check_resources()
            return Fault("dns", f"{hostname} has no address")
        if self._cache.maxsize > 0:
            self._cache[hostname] = addresses
        return addresses


async def system_resolver(hostname: str) -> list[str]:
    """Looks a name up in a thread of its own, so that it never waits behind slow ones.

    The thread is a daemon, as a look-up cannot be cancelled and must not delay the exit.
    """
    loop = asyncio.get_running_loop()
    answer: asyncio.Future[list[str] | Exception] = loop.create_future()

    def settle(found: list[str] | Exception) -> None:
        if not answer.done():
            answer.set_result(found)

    def look_up() -> None:
        found = _blocking_look_up(hostname)
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(settle, found)

    try:
        threading.Thread(target=look_up, daemon=True).start()
    except RuntimeError:
        raise LocalFault("no thread could be started") from None
    found = await answer
    if isinstance(found, Exception):
        raise found
    return found


def _blocking_look_up(hostname: str) -> list[str] | Exception:
    try:
        found = socket.getaddrinfo(hostname, None, type=socket.SOCK_STREAM)
    except UnicodeError:  # a label is empty or too long
        return []
    except OSError as error:
        return [] if error.errno in _NO_SUCH_NAME else error
    except Exception as error:  # or the thread would die, and the look-up would seem to time out
        return error
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))

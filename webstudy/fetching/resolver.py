"""Looks names up with a resolver of the user's own, if Twisted's reactor has one."""

import asyncio
import sys
from typing import Any

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from webstudy.fetching.client.lookups import system_resolver

_STOCK = ("scrapy.", "twisted.internet.")


def has_custom_resolver(settings: BaseSettings) -> bool:
    """True if TWISTED_DNS_RESOLVER names a resolver that is not one of Scrapy's."""
    resolver = load_object(settings["TWISTED_DNS_RESOLVER"])
    return not resolver.__module__.startswith("scrapy.")


async def resolve(hostname: str) -> list[str]:
    """Returns a name's addresses. Scrapy's own resolver would return only one, and hide errors."""
    reactor: Any = sys.modules.get("twisted.internet.reactor")
    resolvers = (reactor.resolver, reactor.nameResolver) if reactor else ()
    if all(type(each).__module__.startswith(_STOCK) for each in resolvers):
        return await system_resolver(hostname)
    receiver = _ResolutionReceiver()
    reactor.nameResolver.resolveHostName(receiver, hostname)
    await receiver.is_done.wait()
    return receiver.addresses


class _ResolutionReceiver:
    """Takes the answers of a resolver, as Twisted's IResolutionReceiver does."""

    def __init__(self) -> None:
        self.addresses: list[str] = []
        self.is_done = asyncio.Event()

    def resolutionBegan(self, resolution: object) -> None:
        pass

    def addressResolved(self, address: Any) -> None:
        self.addresses.append(address.host)

    def resolutionComplete(self) -> None:
        self.is_done.set()

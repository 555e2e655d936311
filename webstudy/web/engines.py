"""The search engines that the front page offers."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from webstudy.pages.urls import evident_address, host_of, is_private, without_port
from webstudy.studies.search.config import load_engines
from webstudy.studies.search.engine import SLOTS, Engine
from webstudy.studies.search.secrets import secrets_of


class Offer(NamedTuple):
    """An engine, the hosts that a query to it goes to, and what keeps it from being asked."""

    name: str
    hosts: list[str]
    obstacle: str
    is_own: bool


class Engines:
    """The built-in engines, and those in the user's file, which is read anew each time."""

    def __init__(
        self, config: Path | None, environment: Mapping[str, str], allows_private: bool
    ) -> None:
        self.config = config
        self._environment = environment
        self._allows_private = allows_private
        self._built_in = load_engines(None)

    def offers(self) -> list[Offer]:
        """Lists the engines, the user's own first, or raises `BadInput` if their file is wrong."""
        engines = load_engines(self.config) if self.config else self._built_in
        offers = map(self._offer, engines.values())
        return sorted(offers, key=lambda offer: not offer.is_own)

    def _offer(self, engine: Engine) -> Offer:
        needed = sorted(engine.variables(required=True))
        unset = [name for name in needed if not self._environment.get(name)]
        built_in = self._built_in.get(engine.name)
        is_unchanged = built_in is not None and built_in.url == engine.url
        is_users_instance = engine.url[0].startswith("${") and not unset
        hosts = [] if unset else self._hosts(engine)
        if unset:
            obstacle = f"needs the environment variable {' and '.join(unset)}"
        elif not hosts:
            obstacle = "has a bad URL or header"
        elif "," in engine.name or engine.name != engine.name.strip():
            obstacle = "needs a name without commas or outer spaces"
        elif all(map(_is_evidently_private, hosts)) and not self._allows_private:
            obstacle = "is at a private address, which needs --allow-private"
        else:
            obstacle = ""
        return Offer(engine.name, hosts, obstacle, is_own=is_users_instance or not is_unchanged)

    def _hosts(self, engine: Engine) -> list[str]:
        try:
            requests = engine.requests(dict.fromkeys(SLOTS, 1), self._environment)
        except ValueError:
            return []
        hidden = secrets_of([engine], self._environment).hidden
        urls = filter(None, (request.first_url() for request in requests))
        return list(dict.fromkeys(hidden(host_of(url)) for url in urls))


def preselected(offers: list[Offer]) -> list[str]:
    """Names the engines that are ticked at first. With any of the user's own, no public one is."""
    own = [offer for offer in offers if offer.is_own]
    return [offer.name for offer in own or offers if not offer.obstacle]


def _is_evidently_private(host: str) -> bool:
    address = evident_address(without_port(host))
    return address is not None and is_private(address)

"""The search engines that the front page offers."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from webstudy.pages.urls import evident_address, is_private, without_port
from webstudy.studies.search.config import load_engines, own_engines
from webstudy.studies.search.engine import Engine, secrets_of


class EngineOption(NamedTuple):
    """One checkbox of the search form: an engine, and the hosts that a query would go to."""

    name: str
    hosts: list[str]
    why_unusable: str
    """Why it cannot be asked, or "" if it can."""
    is_own: bool
    """Whether it is the user's own engine, and not a public one."""


class EngineCatalogue:
    """The built-in engines, and those in the user's file, which is read anew each time."""

    def __init__(
        self, config: Path | None, environment: Mapping[str, str], allows_private: bool
    ) -> None:
        self.config = config
        self._environment = environment
        self._allows_private = allows_private

    def options(self) -> list[EngineOption]:
        """Lists the engines, the user's own first, or raises `BadInput` if their file is wrong."""
        engines = load_engines(self.config)
        own = own_engines(engines, self._environment)
        options = (self._option(engine, name in own) for name, engine in engines.items())
        return sorted(options, key=lambda option: not option.is_own)

    def _option(self, engine: Engine, is_own: bool) -> EngineOption:
        unset = engine.missing_variables(self._environment)
        hosts = [] if unset else self._hosts(engine)
        if unset:
            why_unusable = f"needs the environment variable {' and '.join(unset)}"
        elif not hosts:
            why_unusable = "has a bad URL or header"
        elif "," in engine.name or engine.name != engine.name.strip():
            why_unusable = "needs a name without commas or outer spaces"
        elif all(map(_is_evidently_private, hosts)) and not self._allows_private:
            why_unusable = "is at a private address, which needs --allow-private"
        else:
            why_unusable = ""
        return EngineOption(engine.name, hosts, why_unusable, is_own)

    def _hosts(self, engine: Engine) -> list[str]:
        try:
            hosts = engine.hosts(self._environment)
        except ValueError:
            return []
        secrets = secrets_of([engine], self._environment)
        return list(dict.fromkeys(map(secrets.hidden, hosts)))


def preselected(options: list[EngineOption]) -> list[str]:
    """Names the engines that are ticked at first. With any of the user's own, no public one is."""
    own = [option for option in options if option.is_own]
    return [option.name for option in own or options if not option.why_unusable]


def _is_evidently_private(host: str) -> bool:
    address = evident_address(without_port(host))
    return address is not None and is_private(address)

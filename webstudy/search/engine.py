"""An engine, as its description gives it, and the requests that it makes."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from webstudy.services import Service, get

VARIABLE = re.compile(r"\$\{(\w+)(\?)?\}")
SLOT = re.compile(r"(?<!\$)\{(\w+)\}")
SLOTS = ("query", "count", "offset", "page")


@dataclass(frozen=True)
class Engine:
    """Its fields are the keys of the TOML table. docs/engines.md explains them."""

    name: str
    url: list[str]
    results: str
    fields: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    format: str = "json"
    link: str = ""
    html: list[str] = field(default_factory=list)
    first_page: int = 1
    first_offset: int = 0
    page_size: int = 10
    max_results: int = 1000
    max_query: int = 2000
    interval: float = 1
    interval_with: dict[str, float] = field(default_factory=dict)
    weight: float = 1
    robots: bool = True
    more: str = ""
    empty: str = ""
    error: str = ""
    throttled: str = ""
    backoff: str = ""

    def templates(self) -> list[str]:
        return [*self.url, *self.params.values(), *self.headers.values()]

    def uses(self, slot: str) -> bool:
        return any(slot in SLOT.findall(template) for template in self.templates())

    def variables(self, *, required: bool = False) -> set[str]:
        found = (pair for template in self.templates() for pair in VARIABLE.findall(template))
        return {name for name, is_optional in found if not (required and is_optional)}

    def pause(self, environment: Mapping[str, str]) -> float:
        quicker = (seconds for name, seconds in self.interval_with.items() if environment.get(name))
        return min(self.interval, min(quicker, default=math.inf))

    def requests(
        self, slots: Mapping[str, object], environment: Mapping[str, str]
    ) -> list[Service]:
        """One for each mirror. What names an optional variable that is unset is left out."""

        def filled(template: str, in_url: bool = False) -> str:
            def value(match: re.Match[str]) -> str:
                if match[1]:
                    text = environment.get(match[1], "").strip()
                    is_address = in_url and match.start() == 0
                    return text.rstrip("/") if is_address else quote(text, "") if in_url else text
                return quote(str(slots[match[3]]), "") if in_url else str(slots[match[3]])

            return re.sub(f"{VARIABLE.pattern}|{SLOT.pattern}", value, template)

        params, headers = (
            {
                key: filled(template)
                for key, template in table.items()
                if all(environment.get(name) for name, _ in VARIABLE.findall(template))
            }
            for table in (self.params, self.headers)
        )
        return [get(filled(url, in_url=True), params, headers) for url in self.url]

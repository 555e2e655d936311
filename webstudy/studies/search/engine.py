"""An engine, as its description gives it, and the requests that it makes."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from webstudy.services import Service, get
from webstudy.studies.search import arxiv

VARIABLE = re.compile(r"\$\{(\w+)(\?)?\}")
SLOT = re.compile(r"(?<!\$)\{(\w+)\}")
SLOTS = ("query", "arxiv_query", "count", "offset", "page")


@dataclass(frozen=True)
class Engine:
    """A search engine: how to ask it, and where the results are in its reply.

    The fields are the keys of its TOML table, which docs/engines.md explains.
    """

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
    max_words: int = 1000
    interval: float = 1
    min_interval: float = 0
    interval_with: dict[str, float] = field(default_factory=dict)
    weight: float = 1
    robots: bool = True
    more: str = ""
    total: str = ""
    incomplete: str = ""
    empty: str = ""
    error: str = ""
    throttled: str = ""
    backoff: str = ""

    def templates(self) -> list[str]:
        """Returns every text that may hold a `{slot}` or a `${VARIABLE}`."""
        return [*self.url, *self.params.values(), *self.headers.values()]

    def uses(self, slot: str) -> bool:
        return any(slot in SLOT.findall(template) for template in self.templates())

    def variables(self, *, required: bool = False) -> set[str]:
        """Returns the environment variables that it names, or only those that it must have."""
        found = (pair for template in self.templates() for pair in VARIABLE.findall(template))
        return {name for name, is_optional in found if not (required and is_optional)}

    def pause(self, environment: Mapping[str, str]) -> float:
        """Returns the seconds between requests, which may be fewer if a secret is set."""
        quicker = (seconds for name, seconds in self.interval_with.items() if environment.get(name))
        return min(self.interval, min(quicker, default=math.inf))

    def spellings_of(self, query: str) -> dict[str, object]:
        """Gives the slots that hold the query, or raises `ValueError` if it cannot be sent."""
        if len(query) > self.max_query:
            raise ValueError(f"it takes at most {self.max_query} characters")
        if len(query.split()) > self.max_words:
            raise ValueError(f"it takes at most {self.max_words} words")
        if self.uses("arxiv_query"):
            return {"query": query, "arxiv_query": arxiv.search_query(query)}
        return {"query": query}

    def requests(
        self, slots: Mapping[str, object], environment: Mapping[str, str]
    ) -> list[Service]:
        """Makes a request for each mirror, with the slots and variables filled in.

        A parameter or header that names an unset optional variable is left out.
        """

        def filled(template: str, in_url: bool = False) -> str:
            def value(match: re.Match[str]) -> str:
                if match[1]:
                    text = environment.get(match[1], "").strip()
                    if in_url and match.start() == 0:  # the variable is the server's address
                        return text.rstrip("/")
                else:
                    text = str(slots[match[3]])
                return quote(text, "") if in_url else text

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

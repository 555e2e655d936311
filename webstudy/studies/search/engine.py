"""A search engine's description, the requests that it stands for, and the secrets in those."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Literal, Self
from urllib.parse import quote

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from webstudy.pages.urls import host_of
from webstudy.runs.formatting import suggestion
from webstudy.runs.secrets import VARIABLE, Secrets, expand_variables, variables_in
from webstudy.runs.validation import InvalidKey, Schema
from webstudy.services import Service, get
from webstudy.studies.search import arxiv

PLACEHOLDERS = ("query", "arxiv_query", "count", "offset", "page")
FIELDS = (
    *("url", "title", "snippet", "authors", "year", "venue", "doi"),
    *("subtitle", "type", "volume", "issue", "pages", "publisher"),
)

_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_PASSWORD_IN_URL = re.compile(r"//[^/:]*:([^/]*)@")


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _as_text(value: object) -> object:
    """Lets a whole number or a boolean be written without quotes, as in `{ page = 1 }`."""
    return str(value).lower() if isinstance(value, int) else value


_OneOrMoreTexts = Annotated[list[str], BeforeValidator(_as_list)]
_TableOfTexts = dict[str, Annotated[str, BeforeValidator(_as_text)]]


class Engine(Schema):
    """A search engine: how to ask it, and where the results are in its reply.

    Besides `name`, the fields are the keys of its TOML table, which docs/search.md explains.
    """

    name: str
    url: _OneOrMoreTexts = Field(min_length=1, examples=['"https://example.org/search"'])
    results: str = Field(min_length=1, examples=['"items"'])
    fields: _TableOfTexts = Field(examples=['{ url = "link", title = "name" }'])
    params: _TableOfTexts = Field(default={}, examples=['{ q = "{query}" }'])
    headers: _TableOfTexts = Field(default={}, examples=['{ Accept = "application/json" }'])
    format: Literal["json", "html", "xml"] = "json"
    link: str = ""
    html: _OneOrMoreTexts = Field(default=[], examples=['["snippet"]'])
    first_page: NonNegativeInt = 1
    first_offset: NonNegativeInt = 0
    page_size: PositiveInt = 10
    max_results: PositiveInt = 1000
    max_query: NonNegativeInt = 2000
    max_words: NonNegativeInt = 1000
    interval: NonNegativeFloat = Field(default=1, examples=["0.5"])
    min_interval: NonNegativeFloat = Field(default=0, examples=["0.1"])
    interval_with: dict[str, NonNegativeFloat] = Field(default={}, examples=["{ MY_KEY = 0.5 }"])
    weight: NonNegativeFloat = Field(default=1, examples=["0.5"])
    robots: bool = True
    more: str = ""
    total: str = ""
    incomplete: str = ""
    empty: str = ""
    error: str = ""
    throttled: str = ""
    throttled_statuses: list[int] = Field(default=[], examples=["[406]"])
    throttled_text: str = ""
    backoff: str = ""

    @field_validator("url")
    @classmethod
    def _check_schemes(cls, urls: list[str]) -> list[str]:
        if not all(url.startswith(("http://", "https://", "${")) for url in urls):
            raise ValueError("it must start with http:// or https://")
        return urls

    @field_validator("fields")
    @classmethod
    def _check_field_names(cls, fields: dict[str, str]) -> dict[str, str]:
        for name in fields:
            if name not in FIELDS:
                raise InvalidKey(name, f"there is no such field; {suggestion(name, FIELDS)}")
        if "url" not in fields:
            raise InvalidKey("url", "it is missing")
        return fields

    @model_validator(mode="after")
    def _check_placeholders(self) -> Self:
        used = self.placeholders()
        if used.isdisjoint(("query", "arxiv_query")) or not used.issubset(PLACEHOLDERS):
            why = "it must use {query} or {arxiv_query}, and may use {count}, {offset} and {page}"
            raise InvalidKey("params", why)
        return self

    def placeholders(self) -> set[str]:
        """Returns the names of the placeholders, such as `{page}`, that its requests use."""
        return {name for text in self._templates() for name in _PLACEHOLDER.findall(text)}

    def uses(self, placeholder: str) -> bool:
        return placeholder in self.placeholders()

    def variables(self) -> set[str]:
        """Returns the environment variables that its requests use, optional ones included."""
        return {name for text in self._templates() for name in variables_in(text)}

    def missing_variables(self, environment: Mapping[str, str]) -> list[str]:
        """Returns the required variables that are not set. With any, it cannot be asked."""
        required = {
            name
            for text in self._templates()
            for name, is_required in variables_in(text).items()
            if is_required
        }
        return sorted(name for name in required if not environment.get(name))

    def interval_in(self, environment: Mapping[str, str]) -> float:
        """Returns the seconds between requests, which may be fewer if an API key is set."""
        shorter = [seconds for name, seconds in self.interval_with.items() if environment.get(name)]
        return min([self.interval, *shorter])

    def hosts(self, environment: Mapping[str, str]) -> list[str]:
        """Returns the hosts that it sends to. Raises `ValueError` as `requests` does."""
        requests = self.requests(dict.fromkeys(PLACEHOLDERS, 1), environment)
        urls = filter(None, (request.first_url() for request in requests))
        return list(dict.fromkeys(map(host_of, urls)))

    def query_placeholders(self, query: str) -> dict[str, object]:
        """Returns the placeholders for a query, or raises `ValueError` if it cannot be sent."""
        if len(query) > self.max_query:
            raise ValueError(f"it takes at most {self.max_query} characters")
        if len(query.split()) > self.max_words:
            raise ValueError(f"it takes at most {self.max_words} words")
        if self.uses("arxiv_query"):
            return {"query": query, "arxiv_query": arxiv.search_query(query)}
        return {"query": query}

    def requests(
        self, placeholders: Mapping[str, object], environment: Mapping[str, str]
    ) -> list[Service]:
        """Makes a request for each mirror. Raises `ValueError` if a URL or a header is malformed.

        A parameter or header that names an unset optional variable is left out.
        """
        params = _fill_table(self.params, placeholders, environment)
        headers = _fill_table(self.headers, placeholders, environment)
        return [get(_fill_url(url, placeholders, environment), params, headers) for url in self.url]

    def _templates(self) -> list[str]:
        return [*self.url, *self.params.values(), *self.headers.values()]


def secrets_of(engines: Iterable[Engine], environment: Mapping[str, str]) -> Secrets:
    """Collects the values of the engines' variables, so that no log or report shows them.

    Of a variable whose name ends in `_URL`, only the password is a secret.
    """
    secrets = []
    for name in {name for engine in engines for name in engine.variables()}:
        value = environment.get(name, "").strip()
        if not name.endswith("_URL"):
            secrets.append(value)
        elif password := _PASSWORD_IN_URL.search(value):
            secrets.append(password[1])
    return Secrets(secrets)


def _fill_table(
    templates: Mapping[str, str], placeholders: Mapping[str, object], environment: Mapping[str, str]
) -> dict[str, str]:
    return {
        key: _fill(template, placeholders, environment, str)
        for key, template in templates.items()
        if all(environment.get(name) for name in variables_in(template))
    }


def _fill_url(
    template: str, placeholders: Mapping[str, object], environment: Mapping[str, str]
) -> str:
    server = ""
    leading = VARIABLE.match(template)
    if leading:  # this variable is the server's address, and so must not be escaped
        server = expand_variables(leading[0], environment).strip().rstrip("/")
        template = template[leading.end() :]
    return server + _fill(template, placeholders, environment, lambda text: quote(text, ""))


def _fill(
    template: str,
    placeholders: Mapping[str, object],
    environment: Mapping[str, str],
    escape: Callable[[str], str],
) -> str:
    """Fills in a template. No value is expanded in turn, so a query of `${KEY}` reveals no key."""
    filled = []
    for position, part in enumerate(_PLACEHOLDER.split(template)):
        is_placeholder = position % 2 == 1
        if is_placeholder:
            filled.append(escape(str(placeholders[part])))
        else:
            filled.append(expand_variables(part, environment, lambda text: escape(text.strip())))
    return "".join(filled)

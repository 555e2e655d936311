"""The arguments of a meta-search, read and checked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from webstudy.pages.urls import web_url
from webstudy.runs.arguments import Argument, Arguments
from webstudy.runs.errors import BadInput
from webstudy.runs.spreadsheets import read_sheet
from webstudy.runs.user_files import read_text
from webstudy.studies.search.config import load_engines, own_engines
from webstudy.studies.search.engine import Engine

ARGUMENTS = {
    "q": Argument("'markup algebra'", "What to search for."),
    "queries": Argument("queries.txt", "A list or spreadsheet of queries, instead of one."),
    "engines": Argument(
        "wikipedia,arxiv", "Which to ask. The default is your own, or else all public ones.", ","
    ),
    "limit": Argument("20", "How many results to give for each query. The default is 20."),
    "deadline": Argument("10", "How many seconds a query may take. The default is 10."),
    "max_wait": Argument(
        "300", "The longest pause, in seconds, that a list makes for an engine. The default is 300."
    ),
    "config": Argument("engines.toml", "A file that describes engines of your own."),
    "opensearch": Argument(
        "https://example.org/opensearch.xml",
        "OpenSearch descriptions of the only engines to ask.",
        ",",
    ),
}
_HEADING = r"q|quer(?:y|ies)|search(?:_?terms?)?|keywords?|terms?"
_Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_PositiveSeconds = Annotated[_Seconds, Field(gt=0)]


@dataclass(frozen=True)
class SearchJob:
    """What the user asked for: the queries, and the engines to send them to.

    `descriptions` are the URLs of OpenSearch descriptions, which become engines once fetched.
    """

    queries: list[str]
    engines: list[Engine]
    descriptions: list[str]
    limit: int
    deadline: float
    max_wait: float | None
    """It is None for a single query, which waits for nothing beyond its deadline."""


def read_job(arguments: Arguments, environment: Mapping[str, str]) -> SearchJob:
    """Makes the job from the spider's arguments, or raises `BadInput` for the first bad one."""
    arguments.exclude("q", "queries")
    arguments.exclude("opensearch", "engines", "config")
    arguments.exclude("q", "max_wait")
    deadline = arguments.value("deadline", _PositiveSeconds, 10)
    max_wait = arguments.value("max_wait", _Seconds, 300) if arguments.get("queries") else None
    descriptions = list(map(web_url, _comma_separated(arguments, "opensearch")))
    if None in descriptions:
        raise arguments.bad("opensearch", "a URL must start with http:// or https://")
    engines = [] if descriptions else _choose_engines(arguments, environment)
    limit = arguments.count("limit", 20)
    queries = _read_queries(arguments)
    return SearchJob(queries, engines, list(filter(None, descriptions)), limit, deadline, max_wait)


def _comma_separated(arguments: Arguments, key: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, arguments.get(key).split(",")))))


def _read_queries(arguments: Arguments) -> list[str]:
    if not arguments.get("queries"):
        if not arguments.get("q"):
            raise BadInput(f"give something to search for, as in -a q={ARGUMENTS['q'].example}")
        return [" ".join(arguments.get("q").split())]
    path = Path(arguments.get("queries")).expanduser()
    try:
        text = read_text(path)
        lines = _query_column(text) if path.suffix.lower() in (".csv", ".tsv") else text.split("\n")
    except OSError as error:
        raise arguments.bad("queries", error.strerror or str(error)) from None
    except ValueError as error:
        raise arguments.bad("queries", str(error)) from None
    tidied = (" ".join(line.split()) for line in lines)
    queries = [query for query in dict.fromkeys(tidied) if query and not query.startswith("# ")]
    if not queries:
        raise arguments.bad("queries", "the file has no query in it")
    return queries


def _query_column(text: str) -> list[str]:
    """Reads a spreadsheet's column of queries, or raises `ValueError` if it is unclear which."""
    sheet = read_sheet(text, _HEADING)
    rows = list(sheet.rows)
    for column, heading in enumerate(sheet.headings):
        if re.fullmatch(_HEADING, heading):
            return [row.cell(column) for row in rows]
    if any(cell.strip() for row in rows for cell in row.cells[1:]):
        raise ValueError("it has several columns, and none is headed query")
    return [row.cell(0).rstrip(";\t") for row in rows]  # empty columns may follow the only one


def _choose_engines(arguments: Arguments, environment: Mapping[str, str]) -> list[Engine]:
    config = arguments.get("config")
    known = load_engines(Path(config).expanduser() if config else None)
    usable = [name for name, engine in known.items() if not engine.missing_variables(environment)]
    own = own_engines(known, environment)
    if own:  # if none of them can be asked, that is an error below
        usable = [name for name in own if name in usable] or own
    names = _comma_separated(arguments, "engines") or usable
    for name in names:
        if name not in known:
            raise arguments.bad("engines", f"there is no {name}, only {', '.join(known)}")
        missing = known[name].missing_variables(environment)
        if missing:
            raise BadInput(f"the engine {name} needs the environment variable {missing[0]}")
        try:
            known[name].hosts(environment)
        except ValueError:
            # The message leaves out the values, which may be secrets.
            sources = " or ".join(["its description", *sorted(known[name].variables())])
            raise BadInput(f"the engine {name} gets a bad URL or header from {sources}") from None
    return [known[name] for name in names]

"""The arguments of a meta-search, read and checked."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from webstudy.pages.urls import web_url
from webstudy.runs.arguments import Argument, Arguments
from webstudy.runs.errors import BadInput
from webstudy.runs.spreadsheets import read_sheet, text_lines
from webstudy.studies.search.config import load_engines
from webstudy.studies.search.engine import SLOTS, Engine

ARGUMENTS = {
    "q": Argument("'markup algebra'", "What to search for."),
    "queries": Argument("queries.txt", "A list or spreadsheet of queries, instead of one."),
    "engines": Argument(
        "wikipedia,arxiv", "Which to ask. The default is all that can be asked.", ","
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
    deadline = _seconds(arguments, "deadline", 10)
    if not deadline:
        raise arguments.bad("deadline", "it must be more than 0")
    max_wait = _seconds(arguments, "max_wait", 300) if arguments.get("queries") else None
    descriptions = list(map(web_url, _listed(arguments, "opensearch")))
    if None in descriptions:
        raise arguments.bad("opensearch", "a URL must start with http:// or https://")
    engines = [] if descriptions else _engines(arguments, environment)
    limit = arguments.count("limit", 20)
    return SearchJob(
        _queries(arguments), engines, list(filter(None, descriptions)), limit, deadline, max_wait
    )


def _seconds(arguments: Arguments, key: str, default: float) -> float:
    try:
        seconds = float(arguments.get(key, str(default)))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise arguments.bad(key, "it is a number of seconds")
    return seconds


def _listed(arguments: Arguments, key: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, arguments.get(key).split(",")))))


def _queries(arguments: Arguments) -> list[str]:
    if not arguments.get("queries"):
        if not arguments.get("q"):
            raise BadInput(f"give something to search for, as in -a q={ARGUMENTS['q'].example}")
        return [" ".join(arguments.get("q").split())]
    path = Path(arguments.get("queries")).expanduser()
    try:
        with path.open("rb") as file:
            lines = list(text_lines(file, str(path)))
    except OSError as error:
        raise arguments.bad("queries", error.strerror or str(error)) from None
    if any("\ufffd" in line for line in lines):
        raise arguments.bad("queries", "it is not UTF-8 text")
    if path.suffix.lower() in (".csv", ".tsv"):
        sheet = read_sheet(iter(lines), _HEADING)
        rows = list(sheet.rows)
        if not sheet.headings and any(cell.strip() for row in rows for cell in row.cells[1:]):
            raise arguments.bad("queries", "it has several columns, and none is headed query")
        lines = [row.cell(sheet.column) for row in rows]
        if not sheet.headings:  # empty columns may follow the only one
            lines = [line.rstrip(";\t") for line in lines]
    tidied = (" ".join(line.split()) for line in lines)
    queries = [query for query in dict.fromkeys(tidied) if query and not query.startswith("# ")]
    if not queries:
        raise arguments.bad("queries", "the file has no query in it")
    return queries


def _engines(arguments: Arguments, environment: Mapping[str, str]) -> list[Engine]:
    known = load_engines(
        Path(arguments.get("config")).expanduser() if arguments.get("config") else None
    )

    def unset(engine: Engine) -> list[str]:
        return sorted(name for name in engine.variables(required=True) if not environment.get(name))

    names = _listed(arguments, "engines") or [name for name in known if not unset(known[name])]
    for name in names:
        if name not in known:
            raise arguments.bad("engines", f"there is no {name}, only {', '.join(known)}")
        absent = unset(known[name])
        if absent:
            raise BadInput(f"the engine {name} needs the environment variable {absent[0]}")
        try:
            known[name].requests(dict.fromkeys(SLOTS, 1), environment)
        except ValueError:
            # The message leaves out the values, which may be secrets.
            sources = " or ".join(["its description", *sorted(known[name].variables())])
            raise BadInput(f"the engine {name} gets a bad URL or header from {sources}") from None
    return [known[name] for name in names]

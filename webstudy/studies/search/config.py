"""Reads engines from TOML. The message for a mistake names its key."""

import dataclasses
import math
import tomllib
from importlib import resources
from pathlib import Path
from typing import Any, get_args, get_origin

from webstudy.runs.errors import BadInput
from webstudy.runs.user_files import read_toml
from webstudy.studies.search.engine import SLOT, SLOTS, Engine
from webstudy.studies.search.selecting import FIELDS, check_selectors

_TYPES: dict[str, Any] = {key.name: key.type for key in dataclasses.fields(Engine)[1:]}
_REQUIRED = ("url", "results", "fields")
_EXAMPLES = {str: '"text"', int: "10", float: "0.5", bool: "true"}


def load_engines(config: Path | None) -> dict[str, Engine]:
    """Returns the built-in engines by name, with those of the user's file laid over them."""
    built_in = (resources.files(__package__) / "engines.toml").read_text("utf-8")
    tables = tomllib.loads(built_in)["engines"]
    users_tables = _users_tables(config) if config else {}
    for name, table in users_tables.items():
        if not isinstance(table, dict):
            raise BadInput(f"{config}: engines.{name} must be a table: [engines.{name}]")
        like = str(table.pop("like", name))
        if like != name and like not in tables:
            raise BadInput(f"{config}: engines.{name}.like: there is no engine {like}")
        base = tables.get(like, {})
        if "interval" in table:  # the user's own interval holds, whatever the engine allows
            table.setdefault("min_interval", 0)
        merged = {
            key: base[key] | value
            for key, value in table.items()
            if all(isinstance(x, dict) for x in (value, base.get(key)))
        }
        tables[name] = base | table | merged
    try:
        return {name: _engine(name, table) for name, table in tables.items()}
    except ValueError as error:
        raise BadInput(f"{config}: {error}") from None


def _users_tables(config: Path) -> dict[str, Any]:
    try:
        document = read_toml(config)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {config}: {getattr(error, 'strerror', error)}") from None
    if set(document) != {"engines"} or not isinstance(document["engines"], dict):
        raise BadInput(f"{config}: each engine is a table named like [engines.mine], and no more")
    return document["engines"]


def _engine(name: str, table: dict[str, Any]) -> Engine:
    values = {}
    for key, value in table.items():
        if key not in _TYPES:
            raise ValueError(f"engines.{name}.{key} is unknown; there are {', '.join(_TYPES)}")
        values[key] = _typed(value, _TYPES[key], f"engines.{name}.{key}")
    for key in _REQUIRED:
        if not values.get(key):
            raise ValueError(f"engines.{name}.{key} is missing")
    engine = Engine(name, **values)
    used_slots = {slot for text in engine.templates() for slot in SLOT.findall(text)}
    unknown_slots = used_slots - set(SLOTS)
    for key, is_good, rule in (
        (
            "url",
            all(url.startswith(("http://", "https://", "${")) for url in engine.url),
            "must start with http:// or https://",
        ),
        (
            "params",
            not used_slots.isdisjoint(("query", "arxiv_query")) and not unknown_slots,
            "must use {query} or {arxiv_query}, and may use {count}, {offset} and {page}",
        ),
        ("format", engine.format in ("json", "html", "xml"), "is json, html or xml"),
        (
            "fields",
            "url" in engine.fields and set(engine.fields) <= set(FIELDS),
            f"must have url, and may have {', '.join(FIELDS[1:])}",
        ),
        ("page_size", engine.page_size > 0, "must be 1 or more"),
        ("max_results", engine.max_results > 0, "must be 1 or more"),
    ):
        if not is_good:
            raise ValueError(f"engines.{name}.{key} {rule}")
    check_selectors(engine)
    return engine


def _typed(value: Any, kind: Any, key: str) -> Any:
    """Returns a value as the type that its key takes, or raises `ValueError`."""
    if get_origin(kind) is list:
        return [_typed(x, str, key) for x in (value if isinstance(value, list) else [value])]
    if get_origin(kind) is dict:
        if not isinstance(value, dict):
            raise ValueError(f'{key} must be a table, such as {{ name = "value" }}')
        return {inner: _typed(x, get_args(kind)[1], f"{key}.{inner}") for inner, x in value.items()}
    if kind is str and isinstance(value, int) and key.count(".") > 2:
        return str(value).lower()
    is_number = kind in (int, float)
    if type(value) not in (kind, int if is_number else kind) or (
        is_number and not 0 <= value < math.inf
    ):
        raise ValueError(f"{key} must be like {_EXAMPLES[kind]}, not {value!r}")
    return value

"""Loads the built-in engines, and lays a user's file of engines over them."""

import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import suggestion
from webstudy.runs.user_files import read_toml
from webstudy.runs.validation import validated
from webstudy.studies.search.engine import Engine
from webstudy.studies.search.selectors import check_selectors

EngineTables = dict[str, dict[str, Any]]
"""The TOML table of each engine, by the engine's name."""


def load_engines(config: Path | None) -> dict[str, Engine]:
    """Returns the engines by name. Raises `BadInput`, naming the key, if `config` has a mistake."""
    built_in = (resources.files(__package__) / "engines.toml").read_text("utf-8")
    tables: EngineTables = tomllib.loads(built_in)["engines"]
    engines = {name: Engine(name=name, **table) for name, table in tables.items()}
    users_tables = _read_users_tables(config) if config else {}
    for name, table in users_tables.items():
        if not isinstance(table, dict):
            raise BadInput(f"{config}: engines.{name} must be a table: [engines.{name}]")
        try:
            if "name" in table:
                raise ValueError("name: there is no such key; an engine has the name of its table")
            tables[name] = _with_inherited_keys(name, table, tables)
            engines[name] = validated(Engine, tables[name] | {"name": name})
            check_selectors(engines[name])
        except ValueError as error:
            raise BadInput(f"{config}: engines.{name}.{error}") from None
    return engines


def own_engines(engines: Mapping[str, Engine], environment: Mapping[str, str]) -> list[str]:
    """Names the engines that are the user's own. A query for those may be no public matter.

    A built-in one that the user has only tuned is not, but one whose address they have set is.
    """
    built_in = load_engines(None)

    def is_own(engine: Engine) -> bool:
        if engine.name not in built_in or engine.url != built_in[engine.name].url:
            return True
        return engine.url[0].startswith("${") and not engine.missing_variables(environment)

    return [name for name, engine in engines.items() if is_own(engine)]


def _read_users_tables(config: Path) -> dict[str, Any]:
    try:
        document = read_toml(config)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {config}: {getattr(error, 'strerror', error)}") from None
    if set(document) != {"engines"} or not isinstance(document["engines"], dict):
        raise BadInput(f"{config}: each engine is a table named like [engines.mine], and no more")
    return document["engines"]


def _with_inherited_keys(name: str, table: dict[str, Any], known: EngineTables) -> dict[str, Any]:
    """Lays a table over that of the engine which it is `like`, or of the one with its own name.

    Inner tables, such as `params`, are merged key by key.
    """
    like = str(table.pop("like", name))
    if like != name and like not in known:
        raise ValueError(f"like: there is no engine {like}; {suggestion(like, known)}")
    merged = dict(known.get(like, {}))
    if "interval" in table:  # the user's own interval holds, whatever the engine allows
        merged["min_interval"] = 0
    for key, value in table.items():
        inherited = merged.get(key)
        are_tables = isinstance(value, dict) and isinstance(inherited, dict)
        merged[key] = merged[key] | value if are_tables else value
    return merged

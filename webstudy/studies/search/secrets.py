"""The secrets that engines take from the environment."""

import re
from collections.abc import Iterable, Mapping

from webstudy.runs.secrets import Secrets
from webstudy.studies.search.engine import Engine

_PASSWORD = re.compile(r"//[^/:]*:([^/]*)@")


def secrets_of(engines: Iterable[Engine], environment: Mapping[str, str]) -> Secrets:
    """Collects the values of the engines' variables, so that no report shows them.

    Of a variable whose name ends in `_URL`, only the password is a secret.
    """
    names = {name for engine in engines for name in engine.variables()}
    return Secrets(_secret_of(name, environment.get(name, "").strip()) for name in names)


def _secret_of(name: str, value: str) -> str:
    if not name.endswith("_URL"):
        return value
    password = _PASSWORD.search(value)
    return password[1] if password else ""

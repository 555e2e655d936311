"""Keeps the keys that engines take from the environment out of logs and reports."""

import logging
import re
import traceback
from collections.abc import Iterable, Mapping
from urllib.parse import quote, quote_plus

from webstudy.search.engine import Engine

_SHORTEST_KEY = 8
_PASSWORD = re.compile(r"//[^/:]*:([^/]*)@")


class Keys(logging.Filter):
    def __init__(self, engines: Iterable[Engine], environment: Mapping[str, str]) -> None:
        super().__init__()
        names = {name for engine in engines for name in engine.variables()}
        keys = {_secret_of(name, environment.get(name, "").strip()) for name in names} - {""}
        forms = {
            form for key in keys for form in (key, quote(key), quote(key, ""), quote_plus(key))
        }
        self._forms = sorted(forms, key=len, reverse=True)

    def hidden(self, text: str, shortest: int = 0) -> str:
        for form in self._forms:
            text = text.replace(form, "HIDDEN") if len(form) >= shortest else text
        return text

    def hidden_in_result(self, text: str) -> str:
        """A short value, such as a language, is no key, and stands in many an honest word."""
        return self.hidden(text, _SHORTEST_KEY)

    def filter(self, record: logging.LogRecord) -> bool:
        trace = traceback.format_exception(record.exc_info[1]) if record.exc_info else []
        record.msg = self.hidden("\n".join([record.getMessage(), *trace]))
        record.args = record.exc_info = record.exc_text = None
        return True


def _secret_of(name: str, value: str) -> str:
    if not name.endswith("_URL"):
        return value
    password = _PASSWORD.search(value)
    return password[1] if password else ""

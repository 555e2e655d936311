"""Keeps the keys that engines take from the environment out of logs and reports."""

import logging
import traceback
from collections.abc import Iterable, Mapping
from urllib.parse import quote, quote_plus

from webstudy.search.engine import Engine


class Keys(logging.Filter):
    def __init__(self, engines: Iterable[Engine], environment: Mapping[str, str]) -> None:
        super().__init__()
        names = {
            name for engine in engines for name in engine.variables() if not name.endswith("_URL")
        }
        keys = {environment.get(name, "").strip() for name in names} - {""}
        forms = {
            form for key in keys for form in (key, quote(key), quote(key, ""), quote_plus(key))
        }
        self._forms = sorted(forms, key=len, reverse=True)

    def hidden(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, "HIDDEN")
        return text

    def filter(self, record: logging.LogRecord) -> bool:
        trace = traceback.format_exception(record.exc_info[1]) if record.exc_info else []
        record.msg = self.hidden("\n".join([record.getMessage(), *trace]))
        record.args = record.exc_info = record.exc_text = None
        return True

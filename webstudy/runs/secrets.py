"""Takes keys and passwords from the environment, and keeps them out of logs and reports."""

import logging
import re
import traceback
from collections.abc import Callable, Iterable, Mapping
from urllib.parse import quote, quote_plus

VARIABLE = re.compile(r"\$\{(?P<name>\w+)(?P<optional>\?)?\}")
"""`${NAME}`, or `${NAME?}` for a variable that may be unset."""

_SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(
    r"secret|passw|(?:key(?:_?id)?|pass(?:phrase)?|pwd|token|credentials?|sig(?:nature)?|login"
    r"|auth(?:orization)?|cookies?|session(?:_?id)?|dsn|webhook(?:_url)?)$",
    re.IGNORECASE,
)
# A password may have been typed with a bare /, ? or #. What follows a colon may also be a port.
_LOGIN = re.compile(
    r"(?<=://)(?:[^/?#:@\[\s]*:(?!\d+(?:[/?#,\"\s]|$))(?:(?!://).)*?@(?=[^@/]*(?:/|$))"
    r"|[^/?#\s\"]*@)"
)
_WELL_FORMED_LOGIN = re.compile(r"""(?<=://)[^/\\?#\s"<>]*@""")
_URL_PARAMETER = re.compile(r"(?<=[?&])(?P<name>[\w.-]+)=[^&#,\"\s]+")


def variables_in(template: str) -> dict[str, bool]:
    """Names the variables in a text, and says of each whether it is required."""
    return {match["name"]: not match["optional"] for match in VARIABLE.finditer(template)}


def expand_variables(
    template: str, environment: Mapping[str, str], escape: Callable[[str], str] = str
) -> str:
    """Fills in the variables of a text. Raises `ValueError` if a required one is unset or empty."""

    def value(match: re.Match[str]) -> str:
        text = environment.get(match["name"], "")
        if not text and not match["optional"]:
            raise ValueError(f"the environment has no {match['name']}")
        return escape(text)

    return VARIABLE.sub(value, template)


def is_secret_name(name: str) -> bool:
    """True if a setting, a header or a URL's parameter of this name usually holds a secret."""
    return _SECRET_NAME.search(name) is not None


def without_logins(text: str) -> str:
    """Takes `user:password@` out of the URLs in any text, and changes nothing else."""
    return _WELL_FORMED_LOGIN.sub("", text) if "@" in text else text


def without_secrets(text: str) -> str:
    """Takes the logins out of URLs that a user has typed, and hides their keys and signatures."""

    def parameter(match: re.Match[str]) -> str:
        return f"{match['name']}=HIDDEN" if is_secret_name(match["name"]) else match[0]

    return _URL_PARAMETER.sub(parameter, _LOGIN.sub("", text)) if "://" in text else text


class Secrets(logging.Filter):
    """Replaces the given keys with `HIDDEN`, also where they are escaped, and removes logins."""

    def __init__(self, keys: Iterable[str] = ()) -> None:
        super().__init__()
        forms = {
            form for key in keys for form in (key, quote(key), quote(key, ""), quote_plus(key))
        }
        self._forms = sorted(forms - {""}, key=len, reverse=True)

    def guard_the_log(self) -> None:
        """Hides the keys in everything that is logged from now on, tracebacks included."""
        for handler in logging.root.handlers:
            handler.addFilter(self)

    def hidden(self, text: str, shortest: int = 0) -> str:
        """Gives the text with the keys hidden, except those shorter than `shortest`."""
        for form in self._forms:
            if len(form) >= shortest:
                text = text.replace(form, "HIDDEN")
        return without_logins(text)

    def hidden_in_result(self, text: str) -> str:
        """Hides only the longer keys, for text that has come from the web.

        A short value, such as a language code, is no secret and occurs in many ordinary words.
        """
        return self.hidden(text, _SHORTEST_SECRET)

    def filter(self, record: logging.LogRecord) -> bool:
        trace = traceback.format_exception(record.exc_info[1]) if record.exc_info else []
        record.msg = self.hidden("\n".join([record.getMessage(), *trace]))
        record.args = record.exc_info = record.exc_text = None
        return True

"""Reads the literal objects, arrays and strings of a JavaScript file, and runs none of it.

An expression counts as its last literal, which suits `require.resolve("x")`, `flag || "x"` and
`test ? "y" : "x"`.
"""

import re
from collections.abc import Iterator
from typing import Any

_TOKEN = re.compile(
    r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|(?<=[(,:=\s])/(?:\\.|[^/\\\n ])+/(?=[a-z]*[,.)\n])"""
    r"""|("(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|`(?s:\\.|[^`\\])*+`|[\w$.]+|[][{}(),:;=])"""
)
_CLOSING = ("]", "}", ")")
_DECLARATIONS = ("const", "let", "var")
_STATEMENTS = (*_DECLARATIONS, "export", "module.exports", "return", "function")


def literals(source: str) -> dict[str, Any]:
    """Returns the value of each statement. An array `["name", {…}]` is given as `{name: {…}}`."""
    tokens = filter(None, _TOKEN.findall(source))
    return dict(_entries(tokens, {}))


def _entries(tokens: Iterator[str], constants: dict[str, Any]) -> list[tuple[str, Any]]:
    """Reads up to a closing bracket. An entry that has no key is given its number."""
    entries: list[tuple[str, Any]] = []
    seen: list[str] = []
    value: Any = None
    for token in tokens:
        if token in _CLOSING:
            break
        if token in (",", ";", *_STATEMENTS):
            _add_entry(entries, seen, value, constants)
            seen = []
            value = None
        if token not in (",", ";"):
            seen.append(token)
            found = _value(token, tokens, constants)
            is_key = len(seen) == 2 and token == ":"
            value = None if is_key else value if found is None else found
    _add_entry(entries, seen, value, constants)
    return entries


def _add_entry(
    entries: list[tuple[str, Any]], tokens: list[str], value: Any, constants: dict[str, Any]
) -> None:
    if value is None:
        return
    if tokens[0] in _DECLARATIONS and len(tokens) > 1:
        constants[tokens[1]] = value
    has_key = tokens[1:2] == [":"] or (len(tokens) == 1 and tokens[0] in constants)
    entries.append((tokens[0].strip("'\"") if has_key else str(len(entries)), value))


def _value(token: str, tokens: Iterator[str], constants: dict[str, Any]) -> Any:
    if token == "{":
        return dict(_entries(tokens, constants))
    if token in ("[", "("):
        items = [item for _, item in _entries(tokens, constants)]
        if token == "(":
            return items[-1] if items else None
        is_plugin = [type(item) for item in items] == [str, dict]
        return {items[0]: items[1]} if is_plugin else items
    if token[0] in "'\"`":
        return None if "${" in token else token[1:-1]
    return token if token in ("true", "false") else constants.get(token)

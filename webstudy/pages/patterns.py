"""Runs the regular expressions that users write, under a time limit.

`re` cannot be stopped, and a pattern that backtracks may need years for one short text. The `regex`
package has a timeout, but reads some patterns differently: its `\\w` lacks `²`, and `a{e}` is a
fuzzy match. So `re` parses the pattern, and `regex` is given that meaning spelt out.
"""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from re import _parser  # type: ignore[attr-defined]
from typing import Any, AnyStr, Generic, TypeVar

SECONDS_A_PAGE = 2.0
"""What one pattern may take on one page, besides the time for each character."""
SECONDS_A_CHARACTER = 2e-6

_LEAST_SECONDS = 0.01
_FORGOTTEN_AFTER = 60
_LONGEST_SHOWN = 100

_FLAG_LETTERS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s"}
_ASCII_CLASSES = {"DIGIT": "0-9", "SPACE": r"\t-\r ", "WORD": "a-zA-Z0-9_"}
_UNICODE_CLASSES = {"DIGIT": r"\d", "SPACE": r"\s\x1c-\x1f", "WORD": r"\p{L}\p{N}_"}
_ANCHORS = {
    "AT_BEGINNING": "^",
    "AT_BEGINNING_STRING": r"\A",
    "AT_END": "$",
    "AT_END_STRING": r"\Z",
    "AT_BOUNDARY": "(?(?<={word})(?!{word})|(?={word}))",
    "AT_NON_BOUNDARY": "(?(?<={word})(?={word})|(?!{word}))",
}
_REPEAT_SUFFIXES = {"MAX_REPEAT": "", "MIN_REPEAT": "?", "POSSESSIVE_REPEAT": "+"}
_LETTERS_I = "iIıİ"  # `re` takes them all for one letter when it ignores case

Result = TypeVar("Result")


class RunawayPattern(ValueError):
    """A pattern has used up its time, so it is unknown whether it matches."""


class TimedPattern(Generic[AnyStr]):
    """A pattern with its time for one page. Its methods give what those of `re` would.

    They raise `RunawayPattern` once all their calls together have taken too long.
    """

    def __init__(self, pattern: re.Pattern[AnyStr]) -> None:
        self._written: AnyStr = pattern.pattern
        self._compiled = _compile(pattern)
        self._seconds_left = self._compiled.seconds_a_page()

    def search(self, text: AnyStr) -> re.Match[AnyStr] | None:
        match: re.Match[AnyStr] | None = self._run(self._compiled.regex.search, text)
        return match

    def fullmatch(self, text: AnyStr) -> re.Match[AnyStr] | None:
        match: re.Match[AnyStr] | None = self._run(self._compiled.regex.fullmatch, text)
        return match

    def matches(self, text: AnyStr) -> list[re.Match[AnyStr]]:
        """Gives all that `finditer` would yield."""
        finditer = self._compiled.regex.finditer
        return self._run(lambda text, **limits: list(finditer(text, **limits)), text)

    def sub(self, replacement: AnyStr, text: AnyStr, count: int = 0) -> AnyStr:
        sub: Callable[..., AnyStr] = partial(self._compiled.regex.sub, replacement, count=count)
        return self._run(sub, text)

    def _run(self, method: Callable[..., Result], text: AnyStr) -> Result:
        # The extra characters pay for the call, as a page may have very many empty cells.
        self._seconds_left += SECONDS_A_CHARACTER * (len(text) + 25)
        began = time.thread_time()
        try:
            # The timeout counts the whole process's time, so other threads must not run meanwhile.
            return method(text, concurrent=False, timeout=max(0, self._seconds_left))
        except (TimeoutError, MemoryError):
            self._compiled.note_runaway()
            raise RunawayPattern(f"the pattern {self._shown()} takes too long") from None
        finally:
            self._seconds_left -= time.thread_time() - began

    def _shown(self) -> str:
        written = self._written
        text = written.decode(errors="replace") if isinstance(written, bytes) else written
        return f"'{text[:_LONGEST_SHOWN]}...'" if len(text) > _LONGEST_SHOWN else f"'{text}'"


@dataclass
class _CompiledPattern:
    """A pattern of `regex`. Each runaway halves its time, so that many such pages pass quickly."""

    regex: Any
    runaways: int = 0
    last_runaway: float = 0

    def seconds_a_page(self) -> float:
        if self.runaways and time.monotonic() - self.last_runaway > _FORGOTTEN_AFTER:
            self.runaways = 0
        return max(_LEAST_SECONDS, SECONDS_A_PAGE * 0.5**self.runaways)

    def note_runaway(self) -> None:
        self.runaways += 1
        self.last_runaway = time.monotonic()


@lru_cache(maxsize=1024)
def _compile(pattern: re.Pattern[Any]) -> _CompiledPattern:
    import regex  # a run without a pattern starts sooner without it

    names = {number: name for name, number in pattern.groupindex.items()}
    flags = pattern.flags
    parsed = _parser.parse(pattern.pattern, flags)
    # Version 1 has sets within sets. Its full case folding, -f, would take ß for ss.
    spelt = f"(?{_flag_letters(flags)}-f:{_spell(parsed, flags, names)})"
    source = spelt.encode("latin-1") if isinstance(pattern.pattern, bytes) else spelt
    return _CompiledPattern(regex.compile(source, regex.VERSION1 | flags & re.ASCII))


def _spell(nodes: Any, flags: int, names: dict[int, str]) -> str:
    """Writes a part of `re`'s parse tree in the syntax of `regex`."""
    return "".join(_spell_node(kind.name, value, flags, names) for kind, value in nodes)


def _spell_node(kind: str, value: Any, flags: int, names: dict[int, str]) -> str:
    def inner(nodes: Any) -> str:
        return _spell(nodes, flags, names)

    match kind:
        case "ANY":
            return "."
        case "LITERAL":
            return _set([(_parser.LITERAL, value)], flags)
        case "NOT_LITERAL":
            return _set([(_parser.NEGATE, None), (_parser.LITERAL, value)], flags)
        case "IN":
            return _set(value, flags)
        case "AT":
            return _ANCHORS[value.name].format(word=f"(?-i:{_class('WORD', flags)})")
        case "BRANCH":
            return f"(?:{'|'.join(map(inner, value[1]))})"
        case "SUBPATTERN":
            return _group(value, flags, names)
        case "ATOMIC_GROUP":
            return f"(?>{inner(value)})"
        case "ASSERT" | "ASSERT_NOT":
            direction, nodes = value
            behind = "<" if direction < 0 else ""
            return f"(?{behind}{'=' if kind == 'ASSERT' else '!'}{inner(nodes)})"
        case "FAILURE":
            return "(?!)"
        case "GROUPREF":
            return rf"\g<{value}>"
        case "GROUPREF_EXISTS":
            number, if_matched, otherwise = value
            return f"(?({number}){inner(if_matched)}|{inner(otherwise or ())})"
        case _:
            least, most, nodes = value
            bounds = f"{least},{'' if most == _parser.MAXREPEAT else most}"
            return f"(?:{inner(nodes)}){{{bounds}}}{_REPEAT_SUFFIXES[kind]}"


def _group(value: Any, flags: int, names: dict[int, str]) -> str:
    number, added, removed, nodes = value
    if added & re.ASCII:
        flags &= ~re.UNICODE
    spelt = _spell(nodes, (flags | added) & ~removed, names)
    if number is None:
        return f"(?{_flag_letters(added)}-f{_flag_letters(removed)}:{spelt})"
    return f"(?P<{names[number]}>{spelt})" if number in names else f"({spelt})"


def _flag_letters(flags: int) -> str:
    return "".join(letter for flag, letter in _FLAG_LETTERS.items() if flags & flag)


def _set(members: Any, flags: int) -> str:
    is_negated = members[0][0].name == "NEGATE"
    classes = [_class(value.name, flags) for kind, value in members if kind.name == "CATEGORY"]
    ranges = [value for kind, value in members if kind.name == "RANGE"]
    ranges += [(value, value) for kind, value in members if kind.name == "LITERAL"]
    listed = "".join(f"{_character(low)}-{_character(high)}" for low, high in ranges)
    folds_unicode = flags & re.IGNORECASE and flags & re.UNICODE
    if folds_unicode and any(low <= ord(i) <= high for low, high in ranges for i in _LETTERS_I):
        listed += _LETTERS_I
    if not (classes and flags & re.IGNORECASE):
        return f"[{'^' if is_negated else ''}{listed}{''.join(classes)}]"
    # Ignoring case would change what a class such as \W holds.
    member = f"(?-i:[{''.join(classes)}])"
    if listed:
        member = f"(?>{member}|[{listed}])"
    return f"(?!{member})(?s:.)" if is_negated else member


def _class(name: str, flags: int) -> str:
    """Spells a class of characters such as CATEGORY_NOT_WORD."""
    classes = _UNICODE_CLASSES if flags & re.UNICODE else _ASCII_CLASSES
    return f"[{'^' if '_NOT_' in name else ''}{classes[name.rpartition('_')[2]]}]"


def _character(code: int) -> str:
    return rf"\x{code:02x}" if code < 128 else chr(code)

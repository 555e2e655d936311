"""The rules by which a user lets some links fail."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote

_KEYS = ("target", "fragment", "source")
_EXAMPLE = 'a good one is { target = "https://example.org/private/*", source = "CHANGELOG.md" }'


@dataclass(frozen=True)
class Rule:
    """Globs for a link's target, fragment and source. A link must match each kind that is given."""

    target: tuple[str, ...] = ()
    fragment: tuple[str, ...] = ()
    source: tuple[str, ...] = ()

    def covers(self, source: str, targets: Iterable[str], fragment: str | None = None) -> bool:
        """Says whether the rule holds for a link, given each way of naming its target.

        `fragment` is given only if it is all that is wrong with the link.
        """
        if self.fragment and (fragment is None or not _matches(self.fragment, fragment)):
            return False
        if self.source and not _matches(self.source, source):
            return False
        return not self.target or any(_matches(self.target, target) for target in targets)


def read_rules(written: object) -> list[Rule]:
    """Reads the setting `ignore`, or raises ValueError with the reason."""
    entries = written if isinstance(written, list) else [written]
    return [rule for number, entry in enumerate(entries, 1) for rule in _rules(number, entry)]


def _rules(number: int, entry: object) -> list[Rule]:
    table: dict[str, Any] = dict(entry) if isinstance(entry, dict) else {"target": entry}
    table.pop("reason", None)
    unknown = sorted(table.keys() - _KEYS)
    if unknown or not table:
        what = f"the unknown key {unknown[0]}" if unknown else "no target, fragment or source"
        raise ValueError(f"ignore rule {number} has {what}; {_EXAMPLE}")
    globs: dict[str, tuple[str, ...]] = {}
    for key, value in table.items():
        values = value if isinstance(value, list) else [value]
        if not values or not all(isinstance(each, str) and each.strip() for each in values):
            raise ValueError(f"the {key} of ignore rule {number} must be text; {_EXAMPLE}")
        globs[key] = tuple(each.strip().removeprefix("./") for each in values)
    fragments = tuple(each.removeprefix("#") for each in globs.get("fragment", ()))
    sources = tuple(each.replace("\\", "/") for each in globs.get("source", ()))
    # A target may be written with its fragment, as a failure shows it.
    targets = [each.partition("#") for each in globs.get("target", ("",))]
    return [
        Rule((target,) if target else (), (own,) if own else fragments, sources)
        for target, _, own in targets
        if target or own or "target" not in globs
    ]


def _matches(globs: Iterable[str], text: str) -> bool:
    """A glob also matches the very same text, and all that is under a directory that it names."""
    spellings = {text, unquote(text)}
    for glob in globs:
        forms = {glob, glob.replace("**/", "")}  # `**/` may stand for no directory at all
        forms |= {f"{form.rstrip('/')}/*" for form in forms}
        if glob in spellings or any(fnmatchcase(x, form) for x in spellings for form in forms):
            return True
    return False

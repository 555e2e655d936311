"""The rules by which users have the linter ignore links."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote


class IgnoreRule(NamedTuple):
    """Globs for a link's target, fragment and source. A link must match each kind that is given."""

    target: tuple[str, ...] = ()
    fragment: tuple[str, ...] = ()
    source: tuple[str, ...] = ()

    def matches(self, source: str, targets: Iterable[str], fragment: str | None = None) -> bool:
        """True if the rule ignores a link. `targets` are the ways in which its target is named.

        `fragment` is given only if it is all that is wrong with the link.
        """
        if self.fragment and (fragment is None or not _matches_any(self.fragment, fragment)):
            return False
        if self.source and not _matches_any(self.source, source):
            return False
        return not self.target or any(_matches_any(self.target, target) for target in targets)


def _matches_any(globs: Iterable[str], text: str) -> bool:
    """A glob also matches the very same text, and all that is under a directory that it names."""
    spellings = {text, unquote(text)}
    for glob in globs:
        forms = {glob, glob.replace("**/", "")}  # `**/` may stand for no directory at all
        forms |= {f"{form.rstrip('/')}/*" for form in forms}
        if glob in spellings or any(fnmatchcase(x, form) for x in spellings for form in forms):
            return True
    return False

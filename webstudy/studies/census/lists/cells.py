"""Finds the names in a cell or a line, which may have several, or other text beside them."""

import re
from collections.abc import Container, Iterator

from webstudy.pages.urls import has_known_tld, without_port
from webstudy.studies.census.names import Target, read_target

_BETWEEN_NAMES = re.compile(r"[,;|\t\n\u3001\uff0c\uff1b]")  # with the CJK commas
_BETWEEN_WORDS = re.compile(r"""[,;|\s\u3001\uff0c\uff1b"()<>]+""")
_CONJUNCTIONS = ("and", "or", "&", "+", "/")
_DOTTED_WORD = re.compile(r"\w\.+[^\W\d]{2}")
_PATH = re.compile(r"[^:/]/[^/\s]")


def names_in(cell: str) -> list[Target]:
    """Returns the names of a cell. It takes none out of a phrase, such as `my site.com`."""
    cell = cell.strip()
    if not _BETWEEN_WORDS.search(cell):
        return list(filter(None, [read_target(cell)]))
    names = []
    for position, part in enumerate(_BETWEEN_NAMES.split(cell)):
        words = [word for word in part.split() if word not in _CONJUNCTIONS]
        several = list(map(evident_name, words))
        if all(several):
            names += several
        elif position == 0:
            names.append(read_target(part))  # such as a URL with a space in its path
    return list(filter(None, names or [read_target(cell)]))


def evident_name(word: str) -> Target | None:
    """Reads a word that could hardly be anything but a name, as `logo.png` or `10.2.0.1` could."""
    target = read_target(word)
    if target is None or "://" in word:
        return target
    hostname = without_port(target.name)
    return target if hostname != target.name or has_known_tld(hostname) else None


def other_names(cell: str, known: Container[str], is_for_names: bool) -> Iterator[str]:
    """Yields the words of a cell that seem to be names, and are not among those that are `known`.

    In a cell that `is_for_names`, a misspelt name is one too, unless it may be a piece of a path.
    """
    may_be_misspelt = is_for_names and not _PATH.search(cell)
    for word in _BETWEEN_WORDS.split(cell):
        if not read_target(word):
            word = word.strip("[]{}'")  # as in a list that is pasted from a program
        target = read_target(word)
        if target and target.name in known:
            continue
        if evident_name(word) or (may_be_misspelt and _DOTTED_WORD.search(word)):
            yield word


def is_one_word(cell: str) -> bool:
    return not _BETWEEN_WORDS.search(cell)

"""Reads the names of authors, and tells people from organisations."""

import re
from collections.abc import Mapping

from webstudy.items import Author

_ORGANISATION = re.compile(
    r"\b(?:collaborations?|consortium|team|group|committee|project|initiative|network|survey"
    r"|universit\w+|institut\w*|laborator\w+|labs?|cent(?:er|re)s?|department|ministry|agency"
    r"|organi[sz]ation|association|society|foundation|council|commission|academy|office"
    r"|investigators|contributors|community|corporation|inc|ltd|llc|gmbh)\b",
    re.IGNORECASE,
)
_SUFFIX = re.compile(r"[JS]r\.?|II|III|IV")


def authors_in(value: str | Mapping[str, str]) -> list[Author]:
    """Reads the authors in a text, or the one whose name an engine gives in parts."""
    if isinstance(value, str):
        names = (name.strip(" ,") for part in value.split(";") for name in _split_names(part))
        return [_parse_name(name) for name in names if any(map(str.isalpha, name))]
    family = value.get("family", "")
    given = value.get("given", "")
    if family and given:
        return [Author(family, given, value.get("suffix", ""))]
    whole = family or given or value.get("organisation", "")
    return [Author(whole)] if whole else authors_in(value.get("name", ""))


def full_name(author: Author) -> str:
    """Writes a name as `Given Family Suffix`."""
    return " ".join(filter(None, (author.given, author.family, author.suffix)))


def _split_names(text: str) -> list[str]:
    """Splits a list such as `A Quill, B Reed and C Ink`, but not `Quill, Ada`."""
    if _ORGANISATION.search(text):
        return [text]
    names = []
    for piece in re.split(r",? (?:and|&) ", text):
        parts = [part.strip() for part in piece.split(",")]
        # One comma is most often that of "Family, Given".
        commas = sum(not _SUFFIX.fullmatch(part) for part in parts) - 1
        is_a_list = commas > 1 or (piece != text and all(" " in part for part in parts))
        names += parts if is_a_list else [piece]
    return names


def _parse_name(name: str) -> Author:
    if _ORGANISATION.search(name):
        return Author(name)
    words = name.replace(",", " , ").split()
    suffix = next((word for word in words[2:] if _SUFFIX.fullmatch(word)), "")
    rest = " ".join(word for word in words if word != suffix).strip(" ,")
    if "," in rest:
        family, _, given = rest.partition(",")
        return Author(family.strip(), given.strip(" ,"), suffix)
    # As in BibTeX, the family name is the last word, or starts at a particle such as "van".
    words = rest.split()
    start = len(words) - 1
    if not name.islower():
        start = next((at for at, word in enumerate(words) if word.islower()), start)
    return Author(" ".join(words[start:]), " ".join(words[:start]), suffix)

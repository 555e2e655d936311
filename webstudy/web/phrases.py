"""Finds what was typed on a keyboard in text that was set by a typographer."""

import re
import unicodedata

# The characters of one group match each other.
_ALIKE = ("'‘’‚‛′ʼʹʻ`´‹›＇", '"“”„‟″«»＂', "-‐‑‒–—―−﹘﹣－")
# Soft hyphens, spaces and joiners of no width, and marks of direction.
_UNSEEN = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_LIGATURES = {"ffi": "ﬃ", "ffl": "ﬄ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ", "...": "…"}

_PLAIN = str.maketrans(
    {ligature: letters for letters, ligature in _LIGATURES.items()} | dict.fromkeys(_UNSEEN)
)
_UNIT = re.compile("|".join([*map(re.escape, _LIGATURES), "."]), re.IGNORECASE)
_GAP = f"[{_UNSEEN}]*+"


def pattern_for(phrase: str) -> re.Pattern[str]:
    """Makes the pattern for a phrase in any letter case, with any quotes, dashes and spaces."""
    plain = " ".join(unicodedata.normalize("NFC", phrase).translate(_PLAIN).split())
    loose = _GAP.join(map(_spellings, _UNIT.findall(plain)))
    return re.compile(f"{re.escape(phrase)}|{loose}" if loose else re.escape(phrase), re.IGNORECASE)


def _spellings(unit: str) -> str:
    """Gives the pattern for one character, or for several that may be set as one."""
    if unit == " ":
        return rf"\s[\s{_UNSEEN}]*+"
    if len(unit) > 1:
        first = unit[0]
        rest = map(_spellings, _UNIT.findall(unit[1:]))
        apart = _GAP.join([re.escape(first), *rest])
        return f"(?:{apart}|{_LIGATURES.get(unit.lower(), apart)})"
    for group in _ALIKE:
        if unit in group:
            return f"[{re.escape(group)}]"
    decomposed = unicodedata.normalize("NFD", unit)
    if decomposed == unit:
        return re.escape(unit)
    return f"(?:{re.escape(unit)}|{re.escape(decomposed)})"
